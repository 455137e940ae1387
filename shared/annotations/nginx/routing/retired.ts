import { defineFeature, inertKey } from "../../declare.ts";

const RETIRED = [
  { names: ["enable-opentracing", "opentracing-trust-incoming-span"], instead: "Use enable-opentelemetry." },
  {
    names: ["enable-influxdb", ...["measurement", "port", "host", "server-name"].map((name) => `influxdb-${name}`)],
    instead: "Scrape HAProxy's Prometheus exporter on the status port.",
  },
  { names: ["secure-backends", "grpc-backend"], instead: "Use backend-protocol." },
  { names: ["secure-verify-ca-secret"], instead: "Use proxy-ssl-secret." },
  { names: ["add-base-url", "base-url-scheme"], instead: "Set the base URL in the application." },
  {
    names: ["", "-window", "-key", "-ignored-cidrs"].map((end) => `global-rate-limit${end}`),
    instead: "Use limit-rps, which counts in each replica.",
  },
];

export const retiredKeys = defineFeature({
  title: "Removed from ingress-nginx",
  keys: Object.fromEntries(
    RETIRED.flatMap(({ names, instead }) =>
      names.map((name) => [
        name,
        inertKey(name, "ingress-nginx removed it before v1.15.", instead, { extension: true }),
      ]),
    ),
  ),
});
