import { digest } from "../../../base/digest.ts";
import { hasRegexSyntax } from "../../../base/paths.ts";
import { cfg } from "../../../base/printer.ts";
import type { Affinity, Canary } from "../../../routing/policy/backends.ts";
import type { Policy } from "../../../routing/policy.ts";
import { type BackendRequest, Builder } from "../../builders/builder.ts";
import { backendName, type RouteBuilder } from "../../builders/route.ts";
import { servingBackends } from "../../builders/serving.ts";
import { script, type TrafficFeature } from "../../feature.ts";
import { POD_COOKIE } from "../balancing.ts";
import { storeRanges } from "../source-ranges.ts";

function canaryPolicy(main: Policy, own: Policy, { own: fields, isSticky }: Canary): Policy {
  const overrides = Object.fromEntries(fields.map((field) => [field, own[field]]));
  return { ...main, ...(!isSticky && { affinity: undefined }), ...overrides };
}

/** The backend is built as the main Ingress's, so that what guards the main's backend guards this one too. */
function requestCanary(route: RouteBuilder): Canary | undefined {
  const { canary, ingress: main } = route.route;
  const split = canary?.ingress.policy.canary;
  if (!canary || !split || canary.ingress.policy.closed || servingBackends(route).length === 0) return undefined;
  const { ref, paths, policy: own } = canary.ingress;
  const { target } = canary;
  // One canary can serve several mains, whose values differ.
  const mayBeShared = paths.length > 1 || !paths.some(({ path }) => path === route.route.path);
  const name = backendName(ref, target) + (mayBeShared ? `:for:${main.ref.name}` : "");
  const policy = canaryPolicy(route.policy, own, split);
  new Builder(route.inputs, ref, route.fragment).requestBackend({
    name,
    target,
    ingress: main,
    profile: main.profile,
    policy,
  });
  return split;
}

/** Stores the canary's own address lists, and says which it has. A client that they refuse gets the main. */
function canaryLists(route: RouteBuilder): { hasAllowlist: boolean; hasDenylist: boolean } {
  const { guards = [], ingress } = route.route.canary ?? {};
  const store = (field: "allowedSources" | "deniedSources", list: string): boolean => {
    const ranges = guards.includes(field) && ingress?.policy[field];
    if (ranges) storeRanges(route, list, ranges);
    return Boolean(ranges);
  };
  return { hasAllowlist: store("allowedSources", "canary-allow"), hasDenylist: store("deniedSources", "canary-deny") };
}

function describeAffinity(route: RouteBuilder, { cookie, isPinned }: Affinity) {
  const { path } = route.route;
  const isUsable = !/[\s;"\\]/.test(path) && !(route.route.match === "regex" && hasRegexSyntax(path));
  return { ...cookie, path: cookie.path ?? (isUsable ? path : "/"), isPinned };
}

function describeSide(route: RouteBuilder, { name, target, policy: { affinity, hashing } }: BackendRequest) {
  return {
    backend: name,
    // Ingresses that share a Service port share their sessions.
    id: digest([target.namespace, target.name, target.port]).slice(0, 12),
    affinity: affinity && describeAffinity(route, affinity),
    hashKey: hashing && !affinity ? route.bind(hashing.key) : undefined,
    hasGroups: hashing?.groupSize !== undefined,
  };
}

const issued = cfg`${`^${POD_COOKIE}=([^;]*).*`}`;

/** Chooses between a route's main and its canary, and prepares the choice of a pod. See shared/haproxy/features/choice/choice.lua. */
export const choice: TrafficFeature = {
  flags: ["route_chooses"],
  snippets: () => ({
    // Last, so that all that is looked up by the main's name has been applied.
    "frontend-filters-700-canary-and-affinity": script("choose_backend", cfg`route_chooses`),
    // HAProxy issues its own cookie when it picks a pod, which here becomes the route's.
    "frontend-filters-805-affinity-cookie": cfg`
      http-response add-header Set-Cookie %[var(txn.hashed_cookie)] if route_chooses { var(txn.hashed_cookie) -m found } { txn.conn_retries eq 0 }
      http-after-response replace-header Set-Cookie ${issued} %[var(txn.cookie_start)]\1%[var(txn.cookie_end)] if route_chooses { var(txn.cookie_start) -m found }`,
  }),
  route(route) {
    const split = requestCanary(route);
    const backends = servingBackends(route);
    if (!split && !backends[0]?.policy.affinity && !backends[0]?.policy.hashing) return;
    const [main, canary] = backends.map((backend) => describeSide(route, backend));
    if (!main) return;
    route.flag("route_chooses");
    if (!split) return route.data("choice", { main });
    const { weight, weightTotal, header, cookie, needsMain } = split;
    route.data("choice", {
      main,
      canary,
      split: { weight, weightTotal, header, cookie, needsMain, ...canaryLists(route) },
    });
  },
};
