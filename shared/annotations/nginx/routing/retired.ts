import { defineFeature, inertConfigMapKey, inertKeys } from "../../declare.ts";

const retired = (names: string[], instead: string) =>
  inertKeys(names, "ingress-nginx removed it before v1.15.", instead, { extension: true });

/** The manual of v1.15 still lists these keys of the ConfigMap. */
const unread = (names: string[], reason: string, instead: string) =>
  Object.fromEntries(names.map((name) => [name, inertConfigMapKey(name, reason, instead)]));

const JAEGER_KEYS = [
  ...["collector-host", "collector-port", "endpoint", "service-name", "propagation-format"],
  ...["sampler-type", "sampler-param", "sampler-host", "sampler-port"],
  ...["trace-context-header-name", "debug-header", "baggage-header", "trace-baggage-header-prefix"],
].map((name) => `jaeger-${name}`);

export const retiredKeys = defineFeature({
  title: "Removed from ingress-nginx",
  keys: {
    ...unread(JAEGER_KEYS, "ingress-nginx v1.15 has no OpenTracing either.", "Use enable-opentelemetry."),
    ...unread(
      ["use-geoip"],
      "ingress-nginx v1.15 has no legacy GeoIP either.",
      "List networks with `geo` in http-snippet.",
    ),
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
