import { isIngressOrRoute } from "../../base/objects.ts";
import type { TrafficFeature } from "../feature.ts";

export const backendDirectives: TrafficFeature = {
  backend(backend) {
    if (backend.request.routeOwner && isIngressOrRoute(backend.request.routeOwner))
      backend.inputs.adminSnippets.extend(backend);
  },
};
