import { escapeRegex } from "../../../base/paths.ts";
import { cfg } from "../../../base/printer.ts";
import { USUAL_PORTS } from "../../../routing/model.ts";
import { CORS_HEADERS, type Cors } from "../../../routing/policy.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { linesOf, type Request } from "../../explain/request.ts";
import { when } from "../../proxy-rules.ts";

/* For `Cors.isStandard`. cors.lua leaves each header's value in a variable. */

const hasCors = when("route_standard_cors");
const hasOrigin = hasCors.and`{ req.fhdr(origin) -m found }`;
const HEADERS = { origin: "Access-Control-Allow-Origin", ...CORS_HEADERS };

export const STANDARD_RULES = {
  origin: hasOrigin.request`lua.judge_origin`,
  preflight: hasOrigin.and`METH_OPTIONS { req.fhdr(access-control-request-method) -m found }`
    .request`return status 204`,
  headers: [
    // The pod must not allow what the route does not.
    hasCors.afterResponse`del-header ${`(?i)^(${Object.values(HEADERS).join("|")})$`} -m reg`,
    hasCors.and`{ var(txn.cors_exposes_all) -m found }`.afterResponse`set-var(txn.cors_exposedheaders) res.hdr_names`,
    Object.entries(HEADERS).map(([part, name]) => {
      const value = cfg`var(txn.cors_${part.toLowerCase()})`;
      return hasCors.and`{ ${value} -m found }`.afterResponse`set-header ${name} %[${value}]`;
    }),
    hasCors.and`!{ res.hdr(vary) -i -m str origin }`.afterResponse`add-header Vary Origin`,
  ],
};

function patternOf(origin: string): string {
  const [, scheme, host = "", port] = /^(https?):\/\/([^:]+)(?::(\d+))?$/.exec(origin) ?? [];
  if (scheme !== "http" && scheme !== "https") return ".+";
  const usual = USUAL_PORTS[scheme];
  const name = host === "*" ? String.raw`(?:[\w.-]+|\[[\da-f:.]+\])` : escapeRegex(host).replace("\\*", "[\\w.-]+");
  return `${scheme}://${name}${Number(port ?? usual) === usual ? `(?::${usual})?` : `:${Number(port)}`}`;
}

/** For an origin in lower case. PCRE and JavaScript read it alike. */
function originPattern({ origins }: Cors): string {
  return origins.length > 0 ? `^(?:${origins.map(patternOf).join("|")})$` : "(?!)";
}

export function storeStandard(route: RouteBuilder, cors: Cors): void {
  const { origins, isStandard, ...parts } = cors;
  route.flag("route_standard_cors");
  route.luaValue(`${route.key}|cors`, { ...parts, pattern: originPattern(cors), takesAny: origins.includes("*") });
}

export function allowsStandardOrigin(cors: Cors, origin: string): boolean {
  return new RegExp(originPattern(cors)).test(origin);
}

export function isPreflight(request: Request): boolean {
  return ["origin", "access-control-request-method"].every((name) => linesOf(request, name).length > 0);
}
