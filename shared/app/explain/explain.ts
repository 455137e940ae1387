import { describeObject, type Finding } from "../../base/findings.ts";
import { keyOf, splitKey } from "../../base/objects.ts";
import { ACME_CHALLENGES } from "../../base/paths.ts";
import { NOT_FOUND_BACKEND } from "../../haproxy/builders/route.ts";
import { BuiltRoute } from "../../haproxy/explain/built-route.ts";
import { climbs, escapeBytes, expand, type Request, unescapeBytes } from "../../haproxy/explain/request.ts";
import { isChallenge } from "../../haproxy/features/challenges.ts";
import { CLUSTER_DEFAULT } from "../../haproxy/features/default-backend.ts";
import { relayedRoute } from "../../haproxy/features/passthrough.ts";
import { findChallenge, findHost, findRoute } from "../../haproxy/features/routing/explain.ts";
import { findItem } from "../../haproxy/items.ts";
import type { Text } from "../../routing/text.ts";
import type { Host } from "../../sources/ingress/hosts.ts";
import type { Route } from "../../sources/ingress/routes.ts";
import { ANY_HOST } from "../../sources/ingress/view.ts";
import type { Desired } from "../desired.ts";
import { type Alternative, alternativesOf, type Backend, customSteps, describeBackend } from "./backend.ts";
import { accessGuards, earlyGuards, type Step, snippetSteps } from "./guards.ts";
import { capturesOf, type Redirection, redirectOf, rewriteOf } from "./redirects.ts";
import type { Source } from "./sources.ts";

/** What happens to a request that passes the guards. */
export type Outcome =
  | { action: "forward"; uri: string }
  | { action: "pass-through" }
  | ({ action: "redirect" } & Redirection)
  | { action: "answer"; status: number; reason: string; sources?: Source[] };

export interface Explanation {
  url: string;
  /** The name that took the request, and the host whose rules serve it. */
  host?: { name: string; role: Host["role"]; ruleHost: string };
  route?: { ingress: string; path: string; match: Route["match"] };
  guards: Step[];
  rewrites: Step[];
  /** Snippets and custom annotations. They are not run here, and may change the outcome. */
  unevaluated: Step[];
  outcome: Outcome;
  backend?: Backend;
  alternatives: Alternative[];
  /** The warnings and errors on the objects involved, and on those that lost a claim to this host. */
  findings: Finding[];
}

type Verdict = Pick<Explanation, "outcome"> & Partial<Explanation>;

function answer(status: number, reason: string, sources?: Source[]): Verdict {
  return { outcome: { action: "answer", status, reason, sources } };
}

function clusterDefault(desired: Desired): Backend | undefined {
  const key = desired.cluster.configuration.get().settings.nginx.defaultBackendService;
  if (!key || !findItem(desired.items, "backend", CLUSTER_DEFAULT)) return undefined;
  return describeBackend(desired, { name: CLUSTER_DEFAULT, target: splitKey(key) });
}

function arrival(backend: Backend | undefined, uri: string): Verdict {
  if (!backend) return answer(404, "no rule takes this path");
  return {
    backend,
    ...(backend.isClosed ? answer(503, "the backend is closed") : { outcome: { action: "forward", uri } }),
  };
}

function backendOf(desired: Desired, route: BuiltRoute): Backend | undefined {
  if (route.backend === NOT_FOUND_BACKEND) return undefined;
  const request = route.fragment.backends.find(({ name }) => name === route.backend);
  return request ? describeBackend(desired, request) : clusterDefault(desired);
}

function headerSteps(route: BuiltRoute, show: (text: Text) => string): Step[] {
  const headers = [
    ["Host", "upstreamHost"],
    ["X-Forwarded-Prefix", "forwardedPrefix"],
  ] as const;
  return headers.flatMap(([header, field]) => {
    const text = route.policy[field];
    return text ? [{ name: "header", detail: `${header}: ${show(text)}`, sources: route.sources(field) }] : [];
  });
}

/** Follows the frontend's filters in their order. */
function follow(desired: Desired, route: BuiltRoute, request: Request): Verdict {
  const show = (text: Text): string => escapeBytes(expand(route.bind(text), request, capturesOf(route, request)));
  const [early, isPlain] = [earlyGuards(route), request.scheme === "http"];
  const all = [...early, ...accessGuards(route, show)];
  if (route.isClosed) {
    const reason = "the route is closed: a guard is broken, a policy is breached, or its backend is no Service";
    return { ...answer(503, reason), guards: all, backend: backendOf(desired, route) };
  }
  if (isPlain && route.flags.has("route_https_only")) {
    return answer(404, "plain HTTP is not served", route.sources("refusesPlainHttp"));
  }
  const redirect = redirectOf(route, request);
  if (redirect) return { guards: early, outcome: { action: "redirect", ...redirect } };
  const isExempt = route.flags.has("route_without_authentication");
  if (isPlain && !isExempt && route.flags.has("route_client_certificate")) {
    return { ...answer(403, "client certificates need HTTPS", route.hostSources("clientCertificate")), guards: early };
  }
  if (isExempt && /(\/|%2f|%5c|\\)(\.|%2e){2}/i.test(request.sentPath)) {
    return { ...answer(400, "a path that needs no authentication may not hold .."), guards: all };
  }
  const rewrite = rewriteOf(route, request);
  if (rewrite && "location" in rewrite) return { guards: all, outcome: { action: "redirect", ...rewrite } };
  const isWrittenToClimb = route.policy.rewrite?.target.some((part) => String(part).includes(".."));
  if (rewrite && !isWrittenToClimb && climbs(unescapeBytes(rewrite.uri.replace(/\?.*/, "")))) {
    return { ...answer(400, "the rewritten path would hold ..", route.sources("rewrite")), guards: all };
  }
  const path = rewrite && {
    name: "path",
    detail: `${request.uri} becomes ${rewrite.uri}`,
    sources: route.sources("rewrite"),
  };
  return {
    ...arrival(
      backendOf(desired, route),
      rewrite?.uri ?? (isChallenge(route) && request.path ? request.path : request.uri),
    ),
    guards: all,
    rewrites: [...headerSteps(route, show), ...(path ? [path] : [])],
    alternatives: alternativesOf(desired, route),
  };
}

function describeRoute({ ingress, path, match }: Route): Explanation["route"] {
  return { ingress: ingress.key, path, match };
}

/** The TLS of such a host is not opened, so its path plays no part. */
function passThrough(desired: Desired, host: Host, name: string): Verdict | undefined {
  const route = relayedRoute(host);
  const isDeep = host.name.startsWith("*.") && name.split(".").length !== host.name.split(".").length;
  const built = route && !isDeep ? BuiltRoute.of(desired, host, route) : undefined;
  const request = built?.fragment.backends.find(({ mode }) => mode === "tcp");
  if (!built || built.isClosed || !request) return undefined;
  return {
    route: describeRoute(built.route),
    guards: accessGuards(built, () => "").filter((guard) => guard.name.endsWith("list")),
    outcome: { action: "pass-through" },
    backend: describeBackend(desired, request),
  };
}

function verdictOn(desired: Desired, host: Host | undefined, request: Request): Verdict {
  const relayed = host && request.scheme === "https" && passThrough(desired, host, request.host);
  if (relayed) return relayed;
  if (request.path === undefined)
    return answer(400, "the path climbs above the root, or has a bad escape, %00, ..; or \\..");
  const { classes } = desired.cluster.configuration.get().settings;
  if (classes.nginx === "ingress-nginx" && request.path === "/healthz" && (host?.name ?? ANY_HOST) === ANY_HOST) {
    return answer(200, "this is ingress-nginx's health check", [
      { type: "setting", from: "settings", key: "classes.nginx" },
    ]);
  }
  const challenge = request.sentPath.startsWith(ACME_CHALLENGES) && findChallenge(desired, request.host, request.path);
  const found = challenge || (host && findRoute(desired, host, request.path));
  if (!found) {
    const backend = clusterDefault(desired);
    return host || backend ? arrival(backend, request.uri) : answer(404, "no Ingress serves this host");
  }
  const route = BuiltRoute.of(desired, found.host, found.route);
  const verdict = follow(desired, route, request);
  const unevaluated = [...snippetSteps(route), ...customSteps(route, verdict.backend)];
  return { ...verdict, route: describeRoute(found.route), unevaluated };
}

function adminSnippets({ cluster }: Desired): Step[] {
  const names = Object.keys(cluster.configuration.get().settings.templateSnippets);
  const sources = names
    .filter((name) => /^(frontend-(?!log)|map-|features-|backend-directives-)/.test(name))
    .map((name): Source => ({ type: "setting", from: "settings", key: `templateSnippets.${name}` }));
  return sources.length > 0 ? [{ name: "template-snippets", detail: "may route, refuse or answer", sources }] : [];
}

function findingsFor({ items, cluster }: Desired, request: Request, { route, backend }: Verdict): Finding[] {
  const subjects = [`Ingress ${route?.ingress}`, `Service ${backend?.service}`];
  const owners = (cluster.hosts.get(request.host)?.owners ?? []).map(({ key }) => key);
  // A host-wide guard that is broken in one Ingress closes the routes of the others.
  const isInvolved = ({ object, severity }: Finding): boolean =>
    subjects.includes(describeObject(object)) ||
    (severity === "error" && object.kind === "Ingress" && owners.includes(keyOf(object)));
  const all = [...items.values()].flatMap((item) => (item.kind === "finding" ? [item.finding] : []));
  const own = [...all.filter(isInvolved), ...(cluster.hosts.get(request.host)?.findings ?? [])];
  const distinct = new Map(own.map((one) => [`${describeObject(one.object)} ${one.message}`, one]));
  return [...distinct.values()].filter(({ severity }) => severity !== "info");
}

/** What HAProxy, given the settled state, would do with a request. */
export function explain(desired: Desired, request: Request): Explanation {
  const host = findHost(desired, request.host);
  const verdict = verdictOn(desired, host, request);
  const { route, guards = [], rewrites = [], unevaluated = [], outcome, backend, alternatives = [] } = verdict;
  return {
    url: `${request.scheme}://${request.authority}${request.uri}`,
    host: host && { name: host.name, role: host.role, ruleHost: host.ruleHost },
    route,
    guards,
    rewrites,
    unevaluated: [...adminSnippets(desired), ...unevaluated],
    outcome,
    backend,
    alternatives,
    findings: findingsFor(desired, request, verdict),
  };
}
