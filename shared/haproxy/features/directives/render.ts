import { isDeepStrictEqual } from "node:util";
import { type Directive, isForRequests, isRefusal, PHASES } from "../../../routing/directives.ts";
import { annotationFor } from "../../../routing/setters.ts";
import type { TrafficFeature } from "../../feature.ts";
import { explainDirectives } from "./explain.ts";

/** They run from the scripts for header changes: last for a request, and first for an answer. See lib/directives.lua. */
export const directives: TrafficFeature = {
  route(route) {
    const { directives: all = [], omitsForwardedFor } = route.policy;
    for (const phase of PHASES) {
      const own = all.filter((one) => one.phase === phase);
      if (own.length === 0) continue;
      route.flag(own.some(isForRequests) ? "route_request_headers" : "route_response_headers");
      route.data(`${phase}-directives`, own);
    }
    if (!omitsForwardedFor) return;
    route.flag("route_request_headers");
    route.data("omits-forwarded-for", true);
  },
  // An HTTPRoute, a canary or a snippet reaches a Service without reading its annotations.
  backend(backend) {
    const { cluster, serviceKey, request, policy } = backend;
    const asked = request.routeOwner && !policy.closed && cluster.services.get(serviceKey);
    if (!asked || request.mode === "tcp") return;
    const isLost = (one: Directive): boolean =>
      isRefusal(one) && !policy.directives?.some((own) => isDeepStrictEqual(own, one));
    const annotation =
      annotationFor(asked, "closed") ?? (asked.policy.directives?.some(isLost) && annotationFor(asked, "directives"));
    if (!annotation) return;
    const cause = `the guard in ${annotation} of Service ${serviceKey} would not hold on this route, so its requests get 503`;
    backend.close("GuardBypassed", { cause, remedy: "Give this object the same annotation." });
  },
  guardsBackend: (_, { policy }) => policy.directives?.some(isRefusal) === true,
  explain: { requestHeaders: explainDirectives },
};
