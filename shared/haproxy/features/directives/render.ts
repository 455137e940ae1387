import { isRefusal } from "../../../routing/directives.ts";
import type { TrafficFeature } from "../../feature.ts";
import { explainDirectives } from "./explain.ts";

/** They run from the scripts for header changes: last for a request, and first for an answer. See lib/directives.lua. */
export const directives: TrafficFeature = {
  route(route) {
    const { directives: all = [], omitsForwardedFor } = route.policy;
    for (const phase of ["request", "response", "answer"]) {
      const own = all.filter((one) => one.phase === phase);
      if (own.length === 0) continue;
      route.flag(phase === "request" ? "route_request_headers" : "route_response_headers");
      route.data(`${phase}-directives`, own);
    }
    if (!omitsForwardedFor) return;
    route.flag("route_request_headers");
    route.data("omits-forwarded-for", true);
  },
  guardsBackend: (_, { policy }) => policy.directives?.some(isRefusal) === true,
  explain: { requestHeaders: explainDirectives },
};
