import { digest } from "../../../base/digest.ts";
import { ACME_CHALLENGES } from "../../../base/paths.ts";
import { type Code, cfg } from "../../../base/printer.ts";
import { NOT_FOUND_BACKEND } from "../../builders/route.ts";
import { type ConfigContext, deny, type TrafficFeature, useBackend } from "../../feature.ts";
import { mapFile, STAND_IN_MAP } from "../../runtime.ts";
import { pointOf } from "../../snippets/points.ts";
import { borrowRoute, LENT_ROUTES_MAP } from "./redirected-backends.ts";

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
  unmatched: "path-unmatched.map",
  /** A host without a route for unmatched paths, to the `catchAllKey` of its namespace. */
  catchAll: "host-catch-all.map",
  /** A name and a path, to the record of an ACME challenge. */
  challenges: "acme-challenges.map",
  weighted: "weighted-multi-backend.map",
  /** The flags that the admin's map snippets give to a backend. */
  backendFlags: "backend-flags.map",
} as const;

/** What `txn.host_match` holds for a request that this host takes. */
export function hostGroup(name: string): string {
  return name.startsWith("~") ? `~${digest(name)}` : name.replace(/^\*\./, ".");
}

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

function setsBackendValues(snippet: string): boolean {
  const point = pointOf(snippet);
  return point !== undefined && "format" in point && !/^(hosts|paths|weights)$/.test(point.format);
}

/** The steps that only the admin's snippets can give work to are left out until there is such a snippet. */
function isExtended({ settings }: ConfigContext): boolean {
  return !Object.keys(settings.templateSnippets).every(setsBackendValues);
}

function hostCascade(context: ConfigContext): Code {
  const [exact, wildcard] = [
    cfg`var(txn.host),map(${maps.host})`,
    cfg`var(txn.host),regsub(^[^.]*,,),map(${maps.host})`,
  ];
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
  return cfg`
    http-request set-var(txn.host_match) ${first}
    ${steps.map((step) => cfg`http-request set-var(txn.host_match) ${step} unless { var(txn.host_match) -m found }`)}`;
}

function pathCascade(context: ConfigContext): Code {
  const unmatched = cfg`!{ var(txn.match) -m found }`;
  const lookUp = (sample: Code): Code => cfg`http-request set-var(txn.match) ${sample} if ${unmatched}`;
  const hasPatterns = cfg`${unmatched} { var(txn.host_match),map(${maps.patternHosts}) -m found }`;
  // A script that fails must not let a broader, unguarded route take the request: it leaves the route closed.
  const regex = [
    ...(isExtended(context) ? [lookUp(cfg`var(req.key),map_reg(${maps.regex})`)] : []),
    cfg`http-request set-var(txn.match) str(failed) if ${hasPatterns}`,
    cfg`http-request lua.match_patterns if { var(txn.match) -m str failed }`,
  ];
  const prefix = [
    lookUp(cfg`var(req.key),map(${maps.prefixExact})`),
    lookUp(cfg`var(req.key),map_beg(${maps.prefix})`),
  ];
  const notFound = `BACKEND:${NOT_FOUND_BACKEND}${isExtended(context) ? "" : `|0|${NOT_FOUND_BACKEND}`}`;
  return cfg`
    http-request set-var(txn.match) var(txn.host_match),concat(,txn.path),set-var(req.key),map(${maps.exact})
    http-request set-var(txn.match) var(txn.host),concat(,txn.path),map(${maps.challenges}) if { path_beg ${`${ACME_CHALLENGES}/`} }
    ${context.settings.routing.regexMatchOrder === "first" ? [...regex, ...prefix] : [...prefix, ...regex]}
    ${lookUp(cfg`var(txn.host_match),map(${maps.unmatched})`)}
    ${lookUp(cfg`var(txn.host_match),map(${maps.catchAll}),map(${maps.unmatched})`)}
    ${lookUp(cfg`str(${LAST_RESORT}),map(${maps.unmatched},${notFound})`)}
    http-request deny deny_status 500 if { var(txn.match) -m str failed }`;
}

function resourceFrom(variable: string): Code {
  return cfg`http-request set-var-fmt(txn.resource_id) %[var(${variable}),field(1,_)]/%[var(${variable}),field(2,_)] if { var(${variable}),field(3,_) -m found }`;
}

const UNPACK_FLAGS = cfg`
  http-request set-var(txn.flags) var(txn.backend_name),map_str_int(${maps.backendFlags},0)
  http-request set-var(txn.flags) var(txn.match),field(2,|),or(txn.flags)`;

/** Every record is hawser's own, with all three fields. */
const UNPACK_RECORD = cfg`
  http-request set-var(txn.backend_name) var(txn.match),field(1,|),set-var(txn.path_match),field(2,:,0)
  ${UNPACK_FLAGS}
  http-request set-var(txn.route) var(txn.match),field(3,|)
  ${resourceFrom("txn.route")}`;

/** The admin's records may be weighted or bare, and the admin's matchers may overrule any. */
function unpackAnyRecord(context: ConfigContext): Code[] {
  const isWeighted = cfg`{ var(txn.path_match) -m beg MULTIBACKEND: }`;
  return [
    cfg`http-request set-var(txn.path_match) var(txn.match),field(1,|)`,
    ...context.point("frontend-matchers-advanced-"),
    cfg`
      http-request set-var(txn.backend_name) var(txn.path_match),field(2,:,0)
      http-request set-var(req.total) var(txn.path_match),field(2,:) if ${isWeighted}
      http-request set-var(req.weights) var(txn.path_match),field(3,:,0) if ${isWeighted}
      http-request set-var(txn.backend_name) rand,mod(req.total),concat(:,req.weights),map(${maps.weighted},${NOT_FOUND_BACKEND}) if ${isWeighted}
      ${borrowRoute(context)}
      ${UNPACK_FLAGS}
      http-request set-var(txn.route) var(txn.match),field(3,|)
      http-request set-var(txn.route,ifnotset) var(txn.backend_name)
      ${resourceFrom("txn.route")}
      ${resourceFrom("req.weights")}`,
  ];
}

function routingLogic(context: ConfigContext): Code[] {
  return [
    cfg`
      http-request set-var(txn.request_id) unique-id
      http-request set-var(txn.host) req.fhdr(host),lower,${isExtended(context) && cfg`set-var(txn.host_full),`}host_only,rtrim(.)
      http-request set-var(txn.path) path unless { path -m reg [^!-$&-~]|/[/.]|\\\\[.] }
      http-request lua.normalise_path unless { var(txn.path) -m found }
      http-request deny deny_status 400 unless { var(txn.path) -m found }
      http-request set-var(txn.listener_port) dst_port`,
    ...context.point("frontend-routing-listener-port-"),
    hostCascade(context),
    pathCascade(context),
    ...(isExtended(context) ? unpackAnyRecord(context) : [UNPACK_RECORD]),
    cfg`
      http-request set-var(txn.sent_headers) req.hdrs if route_scripted
      http-request set-var-fmt(txn.protocol) HTTP/%[req.ver] if route_scripted
      http-request set-var(txn.request_uri) pathq if route_scripted`,
  ];
}

const routingHeaders = cfg`
  http-after-response set-header X-HAProxy-Backend %[var(txn.backend_name)]
  http-after-response set-header X-HAProxy-Host-Match %[var(txn.host_match)]
  http-after-response set-header X-HAProxy-Path-Match %[var(txn.path_match)]
  http-after-response set-header X-HAProxy-Path-Match-Qualifier %[var(txn.path_match),field(1,:)]`;

export const routing: TrafficFeature = {
  flags: ["route_closed"],
  maps: {
    [ROUTING_MAPS.host]: "hosts",
    [ROUTING_MAPS.hostRegex]: "hosts",
    [ROUTING_MAPS.aliasPatterns]: "hosts",
    [ROUTING_MAPS.exact]: "routes",
    [ROUTING_MAPS.regex]: "routes",
    [ROUTING_MAPS.prefixExact]: "routes",
    [ROUTING_MAPS.prefix]: "routes",
    [ROUTING_MAPS.patternHosts]: "routes",
    [ROUTING_MAPS.unmatched]: "routes",
    [ROUTING_MAPS.catchAll]: "routes",
    [ROUTING_MAPS.challenges]: "routes",
    [ROUTING_MAPS.weighted]: "values",
    [ROUTING_MAPS.backendFlags]: "routes",
    [LENT_ROUTES_MAP]: "routes",
    [STAND_IN_MAP]: "values",
  },
  snippets: (context) => ({
    "frontend-routing-logic": () => routingLogic(context),
    "frontend-filters-001-routing-headers": context.settings.diagnostics.routingHeaders.enabled && routingHeaders,
    "frontend-filters-020-closed": deny(503, "route_closed", cfg`route_closed`),
    "frontend-dispatch-900-backend": cfg`
      ${useBackend("txn.backend_name")}
      default_backend ${NOT_FOUND_BACKEND}`,
  }),
};
