import type { Replacement } from "../../../routing/policy.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { routeNumber, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";

const HEADER_LIMIT_MAP = "response-header-limits.map";

function bound(route: RouteBuilder, replacement: Replacement | undefined): Replacement | undefined {
  if (!replacement) return undefined;
  const to = route.bind(replacement.to);
  return "from" in replacement ? { from: route.bind(replacement.from), to } : { ...replacement, to };
}

export const responseRewrites: TrafficFeature = {
  maps: { [HEADER_LIMIT_MAP]: "values" },
  rules: () => ({
    responseHeaderSize: [
      when("route_header_limit").response`set-var(txn.header_limit) ${routeNumber(HEADER_LIMIT_MAP)}`,
      when("route_header_limit").and`{ res.hdrs,length,sub(txn.header_limit) gt 0 }`.response`
        set-var(txn.denied_by) str(response_header_size)
        deny deny_status 502`,
    ],
    responseRewrites: when("route_rewrites_responses").response`lua.rewrite_response`,
  }),
  route(route) {
    const { responseHeaderLimit, responseHeaderRoom = 0, responseRewrites: wanted } = route.policy;
    // A snippet may have asked for more than the annotation or the ConfigMap.
    if (responseHeaderLimit && responseHeaderLimit >= responseHeaderRoom) {
      route.flag("route_header_limit");
      route.value(HEADER_LIMIT_MAP, responseHeaderLimit);
    }
    if (!wanted) return;
    route.flag("route_rewrites_responses");
    const { cookieFlags, ...replacements } = wanted;
    const entries = Object.entries(replacements).map(([name, replacement]) => [name, bound(route, replacement)]);
    route.data("response-rewrites", { ...Object.fromEntries(entries), cookieFlags });
  },
};
