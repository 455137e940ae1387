import type { TrafficFeature } from "../feature.ts";

export const backendDirectives: TrafficFeature = {
  backend(backend) {
    if (backend.request.routeOwner?.kind === "Ingress") backend.inputs.adminSnippets.extend(backend);
  },
};
