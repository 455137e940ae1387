import { type Code, cfg } from "../../base/printer.ts";
import type { TrafficFeature } from "../feature.ts";
import { mapFile } from "../runtime.ts";

/** Keyed by route, then by an allowed origin or by a header's name. */
const CORS_MAP = "cors.map";

const HEADERS = ["Allow-Methods", "Allow-Headers", "Expose-Headers", "Max-Age", "Allow-Credentials"] as const;

function stored(suffix: Code): Code {
  return cfg`var(txn.route),concat(|${suffix}),map(${mapFile(CORS_MAP)})`;
}

const isAllowed = cfg`route_cors { var(txn.cors_origin) -m found }`;
const originIsListed = cfg`route_cors { ${stored(cfg`origin=,req.origin`)} -m found }`;

export const cors: TrafficFeature = {
  flags: ["route_cors"],
  maps: { [CORS_MAP]: "values" },
  snippets: () => ({
    // Decided before any refusal, since a script can read a refusal only if it carries the headers.
    "frontend-filters-190-cors-origin": cfg`
      http-request set-var(txn.cors_origin) ${stored(cfg`any`)} if route_cors
      http-request set-var(req.origin) req.fhdr(origin),lower if route_cors
      http-request set-var(txn.cors_origin) req.fhdr(origin) if ${originIsListed}
      http-request set-var(req.origin) 'var(req.origin),regsub("://[a-z0-9-]+[.]","://*.")' if route_cors
      http-request set-var(txn.cors_origin) req.fhdr(origin) if ${originIsListed}`,
    "frontend-filters-255-cors-preflight": cfg`http-request return status 204 if ${isAllowed} METH_OPTIONS`,
    "frontend-filters-820-cors": cfg`
      http-after-response set-header Access-Control-Allow-Origin %[var(txn.cors_origin)] if ${isAllowed}
      http-after-response add-header Vary Origin if route_cors !{ var(txn.cors_origin) -m str * } !{ res.hdr(vary) -i -m str origin }
      ${HEADERS.map((name) => {
        const value = stored(cfg`${name}`);
        return cfg`http-after-response set-header Access-Control-${name} %[${value}] if ${isAllowed} { ${value} -m found }`;
      })}`,
  }),
  route(route) {
    const { cors: wanted } = route.policy;
    if (!wanted) return;
    route.flag("route_cors");
    const values: Record<(typeof HEADERS)[number], string | undefined> = {
      "Allow-Methods": wanted.methods,
      "Allow-Headers": wanted.headers,
      "Expose-Headers": wanted.exposedHeaders,
      "Max-Age": String(wanted.maxAge),
      "Allow-Credentials": wanted.credentials ? "true" : undefined,
    };
    for (const [name, value] of Object.entries(values)) if (value) route.entry(CORS_MAP, `${route.key}|${name}`, value);
    for (const origin of wanted.origins)
      route.entry(CORS_MAP, `${route.key}|${origin === "*" ? "any" : `origin=${origin}`}`, origin);
  },
};
