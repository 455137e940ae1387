import { Counter, Gauge, Histogram } from "prom-client";
import { createRegistry, SECONDS_BUCKETS } from "../shared/io/metrics.ts";

export function createMetrics() {
  const registry = createRegistry();
  const registers = [registry];
  return {
    registry,
    reloads: new Counter({
      name: "hawser_reloads_total",
      help: "Reloads of HAProxy, by reason and result.",
      labelNames: ["reason", "result"],
      registers,
    }),
    runtimeUpdates: new Counter({
      name: "hawser_runtime_updates_total",
      help: "Changes applied without a reload.",
      registers,
    }),
    driftChecks: new Counter({
      name: "hawser_drift_checks_total",
      help: "Complete comparisons of HAProxy with the agent's record.",
      registers,
    }),
    driftRepairs: new Counter({
      name: "hawser_drift_repairs_total",
      help: "Repairs of what something else changed in HAProxy, by kind.",
      labelNames: ["kind"],
      registers,
    }),
    saveFailures: new Counter({
      name: "hawser_save_failures_total",
      help: "Attempts to write the state folder that failed.",
      registers,
    }),
    reconcileSeconds: new Histogram({
      name: "hawser_reconcile_seconds",
      help: "Time from taking up a change to HAProxy having it.",
      buckets: SECONDS_BUCKETS,
      registers,
    }),
    inSync: new Gauge({
      name: "hawser_in_sync",
      help: "1 while HAProxy holds every change that the agent has seen.",
      registers,
    }),
    findings: new Gauge({
      name: "hawser_findings",
      help: "Present findings, by severity and code.",
      labelNames: ["severity", "code"],
      registers,
    }),
    isolatedObjects: new Gauge({
      name: "hawser_isolated_objects",
      help: "Objects with an error, of which a part is skipped or closed.",
      labelNames: ["kind"],
      registers,
    }),
    configurationValid: new Gauge({
      name: "hawser_configuration_valid",
      help: "0 while the stored settings or rules are bad and the last good ones serve.",
      labelNames: ["source"],
      registers,
    }),
  };
}

export type Metrics = ReturnType<typeof createMetrics>;
