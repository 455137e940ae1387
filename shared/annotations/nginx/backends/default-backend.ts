import { defineFeature, key } from "../../declare.ts";
import { reference } from "../../parsers.ts";

const defaultBackendKey = key(
  "default-backend",
  reference("Service"),
  "Its first port serves error pages, requests whose Service has no endpoints and, under `standard`, unmatched paths.",
);

export const defaultBackend = defineFeature({
  title: "Default backend",
  keys: { service: defaultBackendKey },
  sets: { service: ["fallbackService", "unmatchedPathsService"] },
  translate({ service }, context) {
    const resolved = service && context.resolve("service", service);
    if (!resolved) return {};
    return {
      fallbackService: resolved,
      ...(context.profile.defaultBackendTakesUnmatchedPaths && { unmatchedPathsService: resolved }),
    };
  },
});
