import { digest } from "../../../base/digest.ts";
import { ACME_CHALLENGES } from "../../../base/paths.ts";
import { type Code, cfg } from "../../../base/printer.ts";
import type { HostBuilder } from "../../builders/host.ts";
import { NOT_FOUND_BACKEND } from "../../builders/route.ts";
import { type ConfigContext, deny, type TrafficFeature, USE_BACKEND } from "../../feature.ts";
import { FLAG_MAP, maskOf } from "../../flags.ts";
import { always, type ProxyRules, when } from "../../proxy-rules.ts";
import { mapFile, STAND_IN_MAP } from "../../runtime.ts";
import { pointOf } from "../../snippets/points.ts";
import { GATEWAY_HOSTS, IS_FOR_GATEWAY } from "../gateways/scope.ts";
import { BACKEND_ROUTES_MAP, followBackend } from "./redirected-backends.ts";
import { END_OF_PATH } from "./simple-patterns.ts";

export const ROUTING_MAPS = {
  host: "host.map",
  hostRegex: "host-regex.map",
  aliasPatterns: "alias-regex.map",
  exact: "path-exact.map",
  regex: "path-regex.map",
  prefixExact: "path-prefix-exact.map",
  prefix: "path-prefix.map",
  /** The hosts that have regex paths. Lua tries only the request's own host's patterns. */
  patternHosts: "pattern-hosts.map",
  /** The beginnings of the paths that those can match. See simple-patterns.ts. */
  patternPaths: "pattern-paths.map",
  unmatched: "path-unmatched.map",
  /** A host without a route for unmatched paths, to the `catchAllKey` of its namespace. */
  catchAll: "host-catch-all.map",
  /** A name and a path, to the record of an ACME challenge. */
  challenges: "acme-challenges.map",
  weighted: "weighted-multi-backend.map",
  /** The flags that the admin's map snippets give to a backend. */
  backendFlags: "backend-flags.map",
} as const;

/** Keys the default backend of an Ingress without rules, for the hosts of its own namespace alone. */
export function catchAllKey(namespace: string): string {
  return `namespace:${namespace}`;
}

/** Keys the admin's default backend, which takes what is left. */
export const LAST_RESORT = "cluster:default";

const maps = Object.fromEntries(Object.entries(ROUTING_MAPS).map(([key, name]) => [key, mapFile(name)])) as Record<
  keyof typeof ROUTING_MAPS,
  Code
>;

function routesRequests(snippet: string): boolean {
  const point = pointOf(snippet);
  if (point && "format" in point) return /^(hosts|paths|weights)$/.test(point.format);
  return /^frontend-(routing|matchers)-/.test(snippet);
}

/** The steps that only the admin's snippets can give work to are left out until there is such a snippet. */
function isExtended({ settings }: ConfigContext): boolean {
  return Object.keys(settings.templateSnippets).some(routesRequests);
}

function hostCascade(context: ConfigContext): Code {
  const exact = cfg`var(txn.host),map(${maps.host})`;
  const wildcard = cfg`var(txn.host),regsub(^[^.]*,,),map(${maps.host})`;
  const [first, ...steps] = isExtended(context)
    ? [
        cfg`var(txn.host_full),map(${maps.host}) if { var(txn.host_full) -m sub : }`,
        exact,
        wildcard,
        cfg`var(txn.host),map_reg(${maps.hostRegex})`,
        cfg`var(txn.host),map_reg(${maps.aliasPatterns})`,
        cfg`var(txn.host),concat(:,txn.listener_port),map(${maps.host})`,
        cfg`str(:),concat(,txn.listener_port),map(${maps.host},*)`,
      ]
    : [exact, wildcard, cfg`var(txn.host),map_reg(${maps.aliasPatterns})`, cfg`str(*)`];
  const otherwise = (step: Code): Code => cfg`set-var(txn.host_match) ${step} unless { var(txn.host_match) -m found }`;
  return cfg`
    ${context.settings.gateways.enabled ? [GATEWAY_HOSTS, otherwise(first)] : cfg`set-var(txn.host_match) ${first}`}
    ${steps.map(otherwise)}`;
}

/** For candidates that `match_by_headers` in routing.lua can choose among. */
const BY_HEADERS = "CANDIDATES:headers:";

/** The record for a path whose rules have conditions. It is closed, and stays so unless routing.lua finds better. */
export function storeCandidates(host: HostBuilder, candidates: readonly object[]): string {
  const id = digest(candidates);
  host.luaValue(`candidates|${id}`, candidates);
  const isSimple = candidates.every((one) =>
    Object.entries(one).every(([name, value]) => value === undefined || ["scheme", "headers", "record"].includes(name)),
  );
  return `${isSimple ? BY_HEADERS : "CANDIDATES:"}${id}|${maskOf(["route_closed"])}|${id}`;
}

/** In place of a record, until routing.lua has tried the host's patterns. */
export const UNDECIDED = "failed";
const isUndecided = cfg`{ var(req.pattern_key) -m found } { var(txn.match) -m str ${UNDECIDED} }`;

/** In the order of `pathCascade`. A host's patterns count once it is among the `patternHosts`, so that map follows. */
function pathMaps(isRegexFirst: boolean): string[] {
  const { exact, patternPaths, patternHosts, prefixExact, prefix, unmatched, catchAll } = ROUTING_MAPS;
  const kinds = [
    [patternPaths, patternHosts],
    [prefixExact, prefix],
  ];
  return [exact, ...(isRegexFirst ? kinds : kinds.toReversed()).flat(), unmatched, catchAll];
}

function pathCascade(context: ConfigContext): Code {
  const unmatched = cfg`!{ var(txn.match) -m found }`;
  const hasGateways = context.settings.gateways.enabled;
  const lookUp = (sample: Code): Code => cfg`set-var(txn.match) ${sample} if ${unmatched}`;
  const hasPatterns = cfg`${unmatched} { var(txn.host_match),map(${maps.patternHosts}) -m found }`;
  // A script that fails must not let a broader, unguarded route take the request: it leaves the route closed.
  const regex = [
    ...(isExtended(context) ? [lookUp(cfg`var(req.key),map_reg(${maps.regex})`)] : []),
    cfg`set-var(req.pattern_key) var(req.key),lower,concat(${END_OF_PATH}) if ${hasPatterns}`,
    cfg`set-var(txn.match) var(req.pattern_key),map_beg(${maps.patternPaths})`,
    cfg`set-var(txn.match) str(${UNDECIDED}) if { var(req.pattern_key) -m sub % }`,
    cfg`lua.match_patterns if ${isUndecided}`,
  ];
  const prefix = [
    lookUp(cfg`var(req.key),map(${maps.prefixExact})`),
    lookUp(cfg`var(req.key),map_beg(${maps.prefix})`),
  ];
  const notFound = `BACKEND:${NOT_FOUND_BACKEND}${isExtended(context) ? "" : `|0|${NOT_FOUND_BACKEND}`}`;
  return cfg`
    set-var(txn.match) var(txn.host_match),concat(,txn.path),set-var(req.key),map(${maps.exact})
    set-var(txn.match) var(txn.host),concat(,txn.path),map(${maps.challenges}) if { path_beg ${`${ACME_CHALLENGES}/`} } ${hasGateways && cfg`!${IS_FOR_GATEWAY}`}
    ${context.settings.routing.regexMatchOrder === "first" ? [...regex, ...prefix] : [...prefix, ...regex]}
    ${lookUp(cfg`var(txn.host_match),map(${maps.unmatched})`)}
    ${hasGateways && cfg`set-var(txn.match) req.hdrs,concat(,txn.scheme),concat(|,txn.match),lua.match_by_headers if { var(txn.match) -m beg ${BY_HEADERS} }`}
    lua.match_candidates if { var(txn.match) -m beg CANDIDATES: }
    ${hasGateways && cfg`lua.match_wider_hosts if ${unmatched} ${IS_FOR_GATEWAY}`}
    ${lookUp(cfg`var(txn.host_match),map(${maps.catchAll}),map(${maps.unmatched})`)}
    ${lookUp(cfg`str(${LAST_RESORT}),map(${maps.unmatched},${notFound})`)}
    deny deny_status 500 if ${isUndecided}`;
}

function resourceFrom(variable: string): Code {
  return cfg`set-var-fmt(txn.resource_id) %[var(${variable}),field(1,_)]/%[var(${variable}),field(2,_)] if { var(${variable}),field(3,_) -m found }`;
}

const UNPACK_FLAGS = cfg`
  set-var(txn.flags) var(txn.backend_name),map_str_int(${maps.backendFlags},0)
  set-var(txn.flags) var(txn.match),field(2,|),or(txn.flags)
  set-var(txn.route) var(txn.match),field(3,|)`;

/** Every record is hawser's own, with all three fields. */
const UNPACK_RECORD = always.request`
  set-var(txn.backend_name) var(txn.match),field(1,|),set-var(txn.path_match),field(2,:,0)
  ${UNPACK_FLAGS}
  ${resourceFrom("txn.route")}`;

/** The admin's records may be weighted or bare, and the admin's matchers may overrule any. */
function unpackAnyRecord(context: ConfigContext): ProxyRules {
  return [
    always.request`set-var(txn.path_match) var(txn.match),field(1,|)`,
    context.point("frontend-matchers-advanced-"),
    always.request`set-var(txn.backend_name) var(txn.path_match),field(2,:,0)`,
    always.and`{ var(txn.path_match) -m beg MULTIBACKEND: }`.request`
      set-var(req.total) var(txn.path_match),field(2,:)
      set-var(req.weights) var(txn.path_match),field(3,:,0)
      set-var(txn.backend_name) rand,mod(req.total),concat(:,req.weights),map(${maps.weighted},${NOT_FOUND_BACKEND})`,
    followBackend(context),
    always.request`
      ${UNPACK_FLAGS}
      set-var(txn.route,ifnotset) var(txn.backend_name)
      ${resourceFrom("txn.route")}
      ${resourceFrom("req.weights")}`,
  ];
}

/** What lib/text.lua reads of a request. */
export const KEEP_SENT_REQUEST = cfg`
  set-var(txn.sent_headers) req.hdrs
  set-var-fmt(txn.protocol) HTTP/%[req.ver]
  set-var(txn.request_uri) pathq`;

function routingLogic(context: ConfigContext): ProxyRules {
  return [
    always.request`
      set-var(txn.request_id) unique-id
      set-var(txn.host) req.fhdr(host),lower,${isExtended(context) && cfg`set-var(txn.host_full),`}host_only,rtrim(.)
      set-var(txn.path) path unless { path -m reg [^!-$&-~]|/[/.]|\\\\[.] }
      lua.normalise_path unless { var(txn.path) -m found }
      deny deny_status 400 unless { var(txn.path) -m found }
      set-var(txn.listener_port) dst_port`,
    context.point("frontend-routing-listener-port-"),
    always.request`
      ${hostCascade(context)}
      ${pathCascade(context)}`,
    isExtended(context) ? unpackAnyRecord(context) : UNPACK_RECORD,
    when("route_scripted").request`${KEEP_SENT_REQUEST}`,
  ];
}

const routingHeaders = always.afterResponse`
  set-header X-HAProxy-Backend %[var(txn.backend_name)]
  set-header X-HAProxy-Host-Match %[var(txn.host_match)]
  set-header X-HAProxy-Path-Match %[var(txn.path_match)]
  set-header X-HAProxy-Path-Match-Qualifier %[var(txn.path_match),field(1,:)]`;

export const routing: TrafficFeature = {
  maps: {
    [ROUTING_MAPS.host]: "hosts",
    [ROUTING_MAPS.hostRegex]: "hosts",
    [ROUTING_MAPS.aliasPatterns]: "hosts",
    [ROUTING_MAPS.regex]: "routes",
    [ROUTING_MAPS.challenges]: "routes",
    [ROUTING_MAPS.weighted]: "values",
    [ROUTING_MAPS.backendFlags]: "routes",
    [BACKEND_ROUTES_MAP]: "routes",
    [STAND_IN_MAP]: "values",
    [FLAG_MAP]: "values",
  },
  rules: (context) => ({
    routing: () => routingLogic(context),
    routingHeaders: context.settings.diagnostics.routingHeaders.enabled && routingHeaders,
    closed: deny(503, "route_closed", when("route_closed")),
    dispatch: [USE_BACKEND, cfg`default_backend ${NOT_FOUND_BACKEND}`],
  }),
  global(builder) {
    const isRegexFirst = builder.settings.routing.regexMatchOrder === "first";
    builder.luaValue("regex-first", isRegexFirst);
    for (const [position, name] of pathMaps(isRegexFirst).entries())
      builder.add({ kind: "map", name, role: "routes", rank: position + 1 });
  },
  explain: {
    closed(trace) {
      const reason = "the route is closed: a guard is broken, a policy is breached, or its backend is no Service";
      if (trace.isClosed) trace.answer(503, reason);
    },
  },
};
