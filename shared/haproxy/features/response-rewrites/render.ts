import { cfg } from "../../../base/printer.ts";
import type { Replacement } from "../../../routing/policy/backends.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { routeNumber, type TrafficFeature } from "../../feature.ts";

const HEADER_LIMIT_MAP = "response-header-limits.map";

function bound(route: RouteBuilder, replacement: Replacement | undefined): Replacement | undefined {
  if (!replacement) return undefined;
  const to = route.bind(replacement.to);
  return "from" in replacement ? { from: route.bind(replacement.from), to } : { ...replacement, to };
}

export const responses: TrafficFeature = {
  flags: ["route_header_limit", "route_rewrites_responses"],
  maps: { [HEADER_LIMIT_MAP]: "values" },
  snippets: () => {
    const isTooLarge = cfg`route_header_limit { res.hdrs,length,sub(txn.header_limit) gt 0 }`;
    return {
      "frontend-filters-780-response-header-size": cfg`
        http-response set-var(txn.header_limit) ${routeNumber(HEADER_LIMIT_MAP)} if route_header_limit
        http-response set-var(txn.denied_by) str(response_header_size) if ${isTooLarge}
        http-response deny deny_status 502 if ${isTooLarge}`,
      "frontend-filters-800-cookies-and-redirects": cfg`http-response lua.rewrite_response if route_rewrites_responses`,
    };
  },
  route(route) {
    const { responseHeaderLimit, responseRewrites } = route.policy;
    if (responseHeaderLimit) {
      route.flag("route_header_limit");
      route.value(HEADER_LIMIT_MAP, responseHeaderLimit);
    }
    if (!responseRewrites) return;
    route.flag("route_rewrites_responses");
    const { cookieFlags, ...replacements } = responseRewrites;
    const entries = Object.entries(replacements).map(([name, replacement]) => [name, bound(route, replacement)]);
    route.data("response-rewrites", { ...Object.fromEntries(entries), cookieFlags });
  },
};
