import { defineFeature, inertKeys } from "../../declare.ts";

const retired = (names: string[], instead: string) =>
  inertKeys(names, "ingress-nginx removed it before v1.15.", instead, { extension: true });

export const retiredKeys = defineFeature({
  title: "Removed from ingress-nginx",
  keys: {
    ...retired(["enable-opentracing", "opentracing-trust-incoming-span"], "Use enable-opentelemetry."),
    ...retired(
      ["enable-influxdb", "influxdb-measurement", "influxdb-port", "influxdb-host", "influxdb-server-name"],
      "Scrape HAProxy's Prometheus exporter on the status port.",
    ),
    ...retired(["secure-backends", "grpc-backend"], "Use backend-protocol."),
    ...retired(["secure-verify-ca-secret"], "Use proxy-ssl-secret."),
    ...retired(["add-base-url", "base-url-scheme"], "Set the base URL in the application."),
    ...retired(
      ["global-rate-limit", "global-rate-limit-window", "global-rate-limit-key", "global-rate-limit-ignored-cidrs"],
      "Use limit-rps, which counts in each replica.",
    ),
  },
});
