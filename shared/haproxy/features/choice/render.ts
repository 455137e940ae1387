import { hasRegexSyntax } from "../../../base/paths.ts";
import { cfg } from "../../../base/printer.ts";
import type { WeightedBackend } from "../../../routing/model.ts";
import type { Affinity } from "../../../routing/policy.ts";
import { upstreamName } from "../../../routing/text.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { script, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { POD_COOKIE } from "../balancing.ts";
import { storeRanges } from "../source-ranges.ts";
import { explainChoice } from "./explain.ts";
import { sessionIdOf } from "./session-id.ts";

/** Stores the canary's own address lists, and says which it has. A client that they refuse gets the first backend. */
function describeCanary(route: RouteBuilder, canary: NonNullable<WeightedBackend["canary"]>) {
  const { header, cookie, needsMain } = canary;
  const { allowedSources, deniedSources } = canary.guards;
  if (allowedSources) storeRanges(route, "canary-allow", allowedSources);
  if (deniedSources) storeRanges(route, "canary-deny", deniedSources);
  return { header, cookie, needsMain, hasAllowlist: !!allowedSources, hasDenylist: !!deniedSources };
}

function describeAffinity(route: RouteBuilder, { cookie, isPinned }: Affinity) {
  const { path } = route.rule;
  const isUsable = !/[\s;"\\]/.test(path) && !(route.rule.match === "regex" && hasRegexSyntax(path));
  return { ...cookie, path: cookie.path ?? (isUsable ? path : "/"), isPinned };
}

/** One of the backends that choice.lua chooses among. */
function describeSide(route: RouteBuilder, { name, target, policy, weight, canary }: WeightedBackend) {
  const { affinity, hashing } = policy;
  return {
    backend: name,
    weight,
    canary: canary && { ...describeCanary(route, canary), name: upstreamName(target) },
    id: sessionIdOf(target),
    affinity: affinity && describeAffinity(route, affinity),
    hashKey: hashing && !affinity ? route.bind(hashing.key) : undefined,
    hasGroups: hashing?.groupSize !== undefined,
  };
}

const issued = cfg`${`^${POD_COOKIE}=([^;]*).*`}`;

const chooses = when("route_chooses");

/** Chooses among a rule's backends, and prepares the choice of a pod. See choice.lua. */
export const choice: TrafficFeature = {
  rules: () => ({
    choice: script("choose_backend", chooses),
    // HAProxy issues its own cookie when it picks a pod, which here becomes the route's.
    affinityCookie: [
      chooses.and`{ var(txn.hashed_cookie) -m found } { txn.conn_retries eq 0 }`
        .response`add-header Set-Cookie %[var(txn.hashed_cookie)]`,
      chooses.and`{ var(txn.cookie_start) -m found }`
        .afterResponse`replace-header Set-Cookie ${issued} %[var(txn.cookie_start)]\1%[var(txn.cookie_end)]`,
    ],
  }),
  route(route) {
    const [first, ...others] = route.rule.backends;
    for (const backend of others) route.use(backend);
    if (others.length === 0 && !first?.policy.affinity && !first?.policy.hashing) return;
    route.flag("route_chooses");
    const sides = route.rule.backends.map((backend) => describeSide(route, backend));
    route.data("choice", sides);
  },
  explain: { choice: explainChoice },
};
