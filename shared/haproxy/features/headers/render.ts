import type { FindingCode } from "../../../base/finding-codes.ts";
import { quote, shortList } from "../../../base/findings.ts";
import { changeableHeader } from "../../../base/headers.ts";
import { keyOf } from "../../../base/objects.ts";
import { InvalidValue, NO_NOTES } from "../../../base/parser.ts";
import { type Code, cfg, queryEscape } from "../../../base/printer.ts";
import type { HeaderSource } from "../../../routing/policy.ts";
import { blocksOf, type HeaderChange } from "../../../routing/program.ts";
import { literalOf, type Text } from "../../../routing/text.ts";
import type { Builder } from "../../builders/builder.ts";
import { bindToNoRoute, NO_ROUTE, type RouteBuilder, variesByRoute } from "../../builders/route.ts";
import { escapeBytes } from "../../explain/request.ts";
import type { Trace } from "../../explain/trace.ts";
import { backendValue, routeValue, script, type TrafficFeature } from "../../feature.ts";
import type { Flag } from "../../flags.ts";
import { type ProxyRule, when } from "../../proxy-rules.ts";
import { mapFile } from "../../runtime.ts";
import { headerChangesOf, programsOf, runsPrograms } from "../programs/blocks.ts";
import { FIXED_HEADERS_MAP, fixedHeaderRules, HEADERS_FROM_DATA, storeFixedHeaders } from "./fixed-headers.ts";

/** Headers that have a map of their own, keyed by backend, so that a fixed value needs no script. */
const UPSTREAM_HEADERS = {
  host: { name: "Host", map: "reqhdr-host.map", flag: "route_set_host" },
  prefix: { name: "X-Forwarded-Prefix", map: "reqhdr-xfwd-prefix.map", flag: "route_set_prefix" },
  connection: { name: "Connection", map: "reqhdr-connection.map", flag: "route_set_connection" },
} as const;

type UpstreamHeader = (typeof UPSTREAM_HEADERS)[keyof typeof UPSTREAM_HEADERS];

const HSTS_MAP = "hsts.map";
/** Most routes that have HSTS have this, so it takes no map entry. */
const USUAL_HSTS = "max-age=31536000; includeSubDomains";
const HIDING_MAP = "hiding-routes.map";
const changesResponses = when("route_response_headers");

function setFromMap({ name, map, flag }: UpstreamHeader, test?: Code): ProxyRule[] {
  // A request that has waited may find the value gone, along with the old version of its route.
  const isDue = when(flag).and`${test}`.and`{ ${backendValue(map)} -m found }`;
  return isDue.request`set-header ${name} %[${backendValue(map)},url_dec(1)]`;
}

function explainHeader(trace: Trace, { name }: UpstreamHeader, field: "upstreamHost" | "forwardedPrefix"): void {
  const text = trace.policy[field];
  trace.note(trace.rewrites, "header", text && `${name}: ${escapeBytes(trace.expand(text))}`, field);
}

function explainFilters(trace: Trace, field: "requestHeaders" | "responseHeaders", label: string): void {
  for (const { action, name, value = [], isLiteral } of trace.policy[field] ?? []) {
    const detail = action === "remove" ? `remove ${name}` : `${action} ${name}: ${trace.expand(value)}`;
    trace.note(trace.rewrites, label, isLiteral && detail, field);
  }
}

/** Stores a value that is the same for the whole backend; any other is returned for the script. */
function upstreamHeader(route: RouteBuilder, { name, map, flag }: UpstreamHeader, value?: Text): HeaderChange[] {
  if (!value) return [];
  const literal = !variesByRoute(value) && literalOf(route.bind(value));
  if (!literal || !route.backendValue(map, queryEscape(literal))) return [{ action: "set", name, value }];
  route.flag(flag);
  return [];
}

function changesFrom(route: Pick<Builder, "cluster" | "object" | "report">, source: HeaderSource): HeaderChange[] {
  const { configMap, annotation, allowedNames } = source;
  // The admin's own ConfigMap is reported once, not on every Ingress.
  const object = annotation ? route.object : { kind: "ConfigMap", ...configMap };
  const warn = (code: FindingCode, cause: string, remedy?: string): void =>
    route.report("warning", code, { annotation, cause: `ConfigMap ${keyOf(configMap)} ${cause}`, remedy }, object);
  const stored = route.cluster.objects.ConfigMap.get(keyOf(configMap));
  if (!stored) warn("ConfigMapNotFound", "does not exist, so its headers are not set");
  return Object.entries(stored?.data ?? {}).flatMap(([name, text]): HeaderChange[] => {
    try {
      if (allowedNames && !allowedNames.includes(name.toLowerCase())) {
        throw new InvalidValue(
          "not an allowed response header",
          `Ask the admin to add it to nginx.allowedResponseHeaders, which allows ${shortList(allowedNames) || "none"}.`,
        );
      }
      return [
        {
          action: "set",
          name: changeableHeader.parse(name, NO_NOTES),
          value: source.parseValue(text.trim(), source.variables),
        },
      ];
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      warn("InvalidHeader", `has the entry ${quote(name)}, which is skipped: ${error.message}`, error.remedy);
      return [];
    }
  });
}

/** Stores the admin's response headers for the requests that no route takes, and gives the flag that they need. */
export function headersForNoRoute(builder: Builder): Flag[] {
  const { cluster, object } = builder;
  const { addedHeaders: source, variables = {} } = cluster.global;
  // The routes report the faults, since only they know every variable.
  const silent = { cluster, object, report: () => {} };
  const changes = source ? changesFrom(silent, { ...source, variables: new Set(Object.keys(variables)) }) : [];
  if (changes.length === 0) return [];
  const bound = changes.map((change) => ({ ...change, value: change.value && bindToNoRoute(change.value) }));
  builder.luaValue(`${NO_ROUTE}|response-headers`, bound);
  return ["route_response_headers"];
}

export const headers: TrafficFeature = {
  shortcuts: [
    {
      flag: "route_fixed_request_headers",
      rules: (isDue) => fixedHeaderRules("request", isDue),
    },
  ],
  maps: {
    [FIXED_HEADERS_MAP]: "data",
    ...Object.fromEntries(Object.values(UPSTREAM_HEADERS).map(({ map }) => [map, "values"])),
    [HSTS_MAP]: "values",
    [HIDING_MAP]: "values",
  },
  rules: ({ runtime: { version } }) => ({
    setHost: setFromMap(UPSTREAM_HEADERS.host),
    setPrefix: setFromMap(UPSTREAM_HEADERS.prefix),
    setConnection: setFromMap(UPSTREAM_HEADERS.connection, cfg`!{ req.hdr(upgrade) -m found }`),
    requestHeaders: [
      version >= HEADERS_FROM_DATA && fixedHeaderRules("request", when("route_fixed_request_headers")),
      script("change_request_headers", when("route_request_headers")),
    ],
    serverHeader: when("route_hides_server").afterResponse`del-header Server`,
    hsts: when("route_hsts").and`{ ssl_fc }`
      .afterResponse`set-header Strict-Transport-Security ${`%[var(txn.route),map(${mapFile(HSTS_MAP).code},'${USUAL_HSTS}')]`}`,
    hiddenHeaders: changesResponses.and`{ ${routeValue(HIDING_MAP)} -m found }`.response`lua.hide_response_headers`,
    responseHeaders: [
      version >= HEADERS_FROM_DATA && fixedHeaderRules("response", when("route_fixed_response_headers")),
      changesResponses.and`!{ var(txn.script_answered) -m found }`.afterResponse`lua.change_response_headers`,
    ],
  }),
  route(route) {
    const { policy } = route;
    const { headerSources: sources = [], connectionHeader } = policy;
    const sourced = (direction: HeaderSource["direction"]): HeaderChange[] =>
      sources.filter((one) => one.direction === direction).flatMap((one) => changesFrom(route, one));
    const ofIdleBlocks = headerChangesOf(route);
    const changes = {
      request: [
        ...upstreamHeader(route, UPSTREAM_HEADERS.host, policy.upstreamHost),
        ...upstreamHeader(route, UPSTREAM_HEADERS.prefix, policy.forwardedPrefix),
        ...upstreamHeader(route, UPSTREAM_HEADERS.connection, connectionHeader ? [connectionHeader] : undefined),
        ...sourced("request"),
        ...(policy.requestHeaders ?? []),
        ...ofIdleBlocks.request,
      ],
      response: [...(policy.responseHeaders ?? []), ...sourced("response"), ...ofIdleBlocks.response],
    };
    // What else a script changes comes before some of these changes, or after.
    const isScripted = runsPrograms(route) || !!policy.directives?.length || !!policy.omitsForwardedFor;
    for (const direction of ["request", "response"] as const) {
      const list = changes[direction].map((change) => ({ ...change, value: change.value && route.bind(change.value) }));
      if (list.length === 0 || (!isScripted && storeFixedHeaders(route, direction, list))) continue;
      route.flag(`route_${direction}_headers`);
      route.data(`${direction}-headers`, list);
    }
    const ofSnippets = programsOf(route)
      .flatMap(blocksOf)
      .flatMap((block) => block.responseHeaders);
    if ([...changes.response, ...ofSnippets].some(({ action }) => action === "hide")) route.value(HIDING_MAP, 1);
    if (policy.hidesServerHeader) route.flag("route_hides_server");
    if (!policy.hsts) return;
    route.flag("route_hsts");
    if (policy.hsts !== USUAL_HSTS) route.value(HSTS_MAP, policy.hsts);
  },
  explain: {
    setHost: (trace) => explainHeader(trace, UPSTREAM_HEADERS.host, "upstreamHost"),
    setPrefix: (trace) => explainHeader(trace, UPSTREAM_HEADERS.prefix, "forwardedPrefix"),
    requestHeaders: (trace) => explainFilters(trace, "requestHeaders", "request-header"),
    responseHeaders: (trace) => explainFilters(trace, "responseHeaders", "response-header"),
  },
};
