import { Counter, Gauge, Histogram } from "prom-client";
import { createRegistry, SECONDS_BUCKETS } from "../shared/io/metrics.ts";

export function createMetrics() {
  const registry = createRegistry();
  const registers = [registry];
  return {
    registry,
    reviews: new Counter({
      name: "hawser_admission_reviews_total",
      help: "Validating reviews, by kind and result: allowed, warned, denied, would_deny or malformed.",
      labelNames: ["kind", "result"],
      registers,
    }),
    findings: new Counter({
      name: "hawser_admission_findings_total",
      help: "Findings on submitted objects, by severity and code.",
      labelNames: ["severity", "code"],
      registers,
    }),
    seconds: new Histogram({
      name: "hawser_admission_seconds",
      help: "Time taken by a validating review.",
      buckets: SECONDS_BUCKETS,
      registers,
    }),
    certificateExpiry: new Gauge({
      name: "hawser_webhook_certificate_expiry_timestamp_seconds",
      help: "When the certificate that is being served expires.",
      registers,
    }),
  };
}

export type Metrics = ReturnType<typeof createMetrics>;
