import { type Code, cfg } from "../../../base/printer.ts";
import { CORS_HEADERS, type Policy } from "../../../routing/policy.ts";
import { type Entries, sharedEntries, sharedId } from "../../builders/shared-values.ts";
import { matchPcre } from "../../explain/pcre.ts";
import { linesOf } from "../../explain/request.ts";
import type { Trace } from "../../explain/trace.ts";
import type { TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { mapFile } from "../../runtime.ts";
import { allowsStandardOrigin, isPreflight, STANDARD_RULES, storeStandard } from "./standard.ts";

/** Keyed by policy, then by an allowed origin or by a part of the policy. */
const CORS_MAP = "cors.map";

function stored(suffix: Code): Code {
  return cfg`${sharedId("origins")},concat(|${suffix}),map(${mapFile(CORS_MAP)})`;
}

const hasCors = when("route_cors");
const isAllowed = hasCors.and`{ var(txn.cors_origin) -m found }`;
const acceptListed = hasCors.and`{ ${stored(cfg`origin=,req.origin`)} -m found }`
  .request`set-var(txn.cors_origin) req.fhdr(origin)`;

function entriesOf(wanted: NonNullable<Policy["cors"]>): Entries {
  const parts = (Object.keys(CORS_HEADERS) as (keyof typeof CORS_HEADERS)[])
    .filter((part) => wanted[part] || wanted[part] === 0)
    .map((part) => [part, String(wanted[part])] as const);
  if (wanted.onRequest) return [...parts, ["on-request", wanted.onRequest.answersOptions ? "answers" : "passes"]];
  return [...parts, ...wanted.origins.map((origin) => [origin === "*" ? "any" : `origin=${origin}`, origin] as const)];
}

function allowsOrigin({ policy, request }: Trace): boolean {
  const sent = linesOf(request, "origin").at(-1);
  if (policy.cors?.onRequest) return sent !== undefined && !!matchPcre(policy.cors.onRequest.pattern ?? "", sent);
  const origin = sent?.toLowerCase();
  if (policy.cors?.isStandard) return origin !== undefined && allowsStandardOrigin(policy.cors, origin);
  const spellings = ["*", origin, origin?.replace(/:\/\/[a-z0-9-]+\./, "://*.")];
  return policy.cors?.origins.some((one) => spellings.includes(one)) ?? false;
}

export const cors: TrafficFeature = {
  maps: { [CORS_MAP]: "data" },
  rules: ({ settings: { gateways } }) => ({
    corsOrigin: [
      hasCors.request`
        set-var(txn.cors_origin) ${stored(cfg`any`)}
        set-var(req.origin) req.fhdr(origin),lower`,
      acceptListed,
      hasCors.request`set-var(req.origin) 'var(req.origin),regsub("://[a-z0-9-]+[.]","://*.")'`,
      acceptListed,
      hasCors.and`{ req.fhdr(origin) -m found } { ${stored(cfg`on-request`)} -m found }`.request`lua.match_origin`,
      gateways.enabled && STANDARD_RULES.origin,
    ],
    corsPreflight: [
      isAllowed.and`METH_OPTIONS !{ ${stored(cfg`on-request`)} -m found }`.request`return status 204`,
      hasCors.and`METH_OPTIONS { ${stored(cfg`on-request`)} -m str answers }`.request`return status 204`,
      gateways.enabled && STANDARD_RULES.preflight,
    ],
    corsHeaders: [
      isAllowed.afterResponse`set-header Access-Control-Allow-Origin %[var(txn.cors_origin)]`,
      hasCors.and`!{ var(txn.cors_origin) -m str * } !{ res.hdr(vary) -i -m str origin }`
        .afterResponse`add-header Vary Origin`,
      Object.entries(CORS_HEADERS).map(([part, name]) => {
        const value = stored(cfg`${part}`);
        return isAllowed.and`{ ${value} -m found }`.afterResponse`set-header ${name} %[${value}]`;
      }),
      gateways.enabled && STANDARD_RULES.headers,
    ],
  }),
  route(route) {
    const { cors: wanted } = route.policy;
    if (!wanted) return;
    if (wanted.isStandard) return storeStandard(route, wanted);
    route.flag("route_cors");
    route.sharedValue(`${route.key}|origins`, sharedEntries(CORS_MAP, wanted, entriesOf));
    if (wanted.onRequest) route.luaValue(`${route.key}|cors`, wanted.onRequest);
  },
  explain: {
    corsOrigin(trace) {
      const { cors: wanted } = trace.policy;
      if (!wanted || linesOf(trace.request, "origin").length === 0) return;
      const detail = allowsOrigin(trace)
        ? "the origin is allowed"
        : "the origin is not allowed, so a browser withholds the answer";
      trace.guard("cors", detail, "cors");
    },
    corsPreflight(trace) {
      const { isStandard, onRequest } = trace.policy.cors ?? {};
      const isDue = isStandard ? isPreflight(trace.request) : (onRequest?.answersOptions ?? allowsOrigin(trace));
      if (trace.request.method === "OPTIONS" && isDue) trace.answer(204, "a CORS preflight", "cors");
    },
  },
};
