import { createRegistry, metricsIn } from "../shared/io/metrics.ts";

export function createMetrics() {
  const registry = createRegistry();
  const { counter, gauge, histogram } = metricsIn(registry);
  return {
    registry,
    reloads: counter("hawser_reloads_total", "Reloads of HAProxy, by reason and result.", "reason", "result"),
    runtimeUpdates: counter("hawser_runtime_updates_total", "Changes applied without a reload."),
    driftChecks: counter("hawser_drift_checks_total", "Complete comparisons of HAProxy with the agent's record."),
    driftRepairs: counter(
      "hawser_drift_repairs_total",
      "Repairs of what something else changed in HAProxy, by kind.",
      "kind",
    ),
    saveFailures: counter("hawser_save_failures_total", "Attempts to write the state folder that failed."),
    spansSampled: counter("hawser_spans_sampled_total", "Spans that were to be exported."),
    spansExported: counter("hawser_spans_exported_total", "Spans that the collector has taken."),
    reconcileSeconds: histogram("hawser_reconcile_seconds", "Time from taking up a change to HAProxy having it."),
    inSync: gauge("hawser_in_sync", "1 while HAProxy holds every change that the agent has seen."),
    findings: gauge("hawser_findings", "Present findings, by severity and code.", "severity", "code"),
    isolatedObjects: gauge(
      "hawser_isolated_objects",
      "Objects with an error, of which a part is skipped or closed.",
      "kind",
    ),
    configurationValid: gauge(
      "hawser_configuration_valid",
      "0 while the stored settings or rules are bad and the last good ones serve.",
      "source",
    ),
  };
}

export type Metrics = ReturnType<typeof createMetrics>;
