import type { TrafficFeature } from "../feature.ts";

export const backendDirectives: TrafficFeature = {
  backend(backend) {
    if (backend.request.ingress) backend.inputs.adminSnippets.extend(backend);
  },
};
