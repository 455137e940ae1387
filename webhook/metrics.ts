import { createRegistry, metricsIn } from "../shared/io/metrics.ts";

export function createMetrics() {
  const registry = createRegistry();
  const { counter, gauge, histogram } = metricsIn(registry);
  return {
    registry,
    reviews: counter(
      "hawser_admission_reviews_total",
      "Validating reviews, by kind and result: allowed, warned, denied, would_deny or malformed.",
      "kind",
      "result",
    ),
    findings: counter(
      "hawser_admission_findings_total",
      "Findings on submitted objects, by severity and code.",
      "severity",
      "code",
    ),
    seconds: histogram("hawser_admission_seconds", "Time taken by a validating review."),
    certificateExpiry: gauge(
      "hawser_webhook_certificate_expiry_timestamp_seconds",
      "When the certificate that is being served expires.",
    ),
  };
}

export type Metrics = ReturnType<typeof createMetrics>;
