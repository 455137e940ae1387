import { collectDefaultMetrics, Gauge, Registry } from "prom-client";
import manifest from "../../package.json" with { type: "json" };

export const SECONDS_BUCKETS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

/** With the metrics of the Node process in it. */
export function createRegistry(): Registry {
  const register = new Registry();
  collectDefaultMetrics({ register });
  const build = { name: "hawser_build_info", help: "Always 1.", labelNames: ["version"], registers: [register] };
  new Gauge(build).set({ version: manifest.version }, 1);
  return register;
}
