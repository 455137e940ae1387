// A real Prometheus, and the little of the Prometheus Operator that the chart's ServiceMonitor needs.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freshAddress } from "./addresses.js";
import { asFlags } from "./cluster.js";
import { send } from "./http.js";
import { start } from "./processes.js";
import { until } from "./wait.js";

const PORT = 9090;

const inSnakeCase = (rule) =>
  Object.fromEntries(Object.entries(rule).map(([key, value]) => [key.replace("Label", "_label"), value]));

/** The scrapes of a rendered chart's ServiceMonitor, for a proxy's pod with this name and address. */
export function scrapesOf(objects, pod, address) {
  const { endpoints } = objects.find(({ kind }) => kind === "ServiceMonitor").spec;
  const { metadata, spec } = objects.find(({ metadata }) => metadata.name.endsWith("-haproxy-metrics"));
  return spec.ports.map(({ name, port }) => {
    const { params, honorLabels, relabelings, metricRelabelings = [] } = endpoints.find((one) => one.port === name);
    const labels = { namespace: metadata.namespace, service: metadata.name, pod, endpoint: name };
    return {
      job_name: name,
      params,
      honor_labels: honorLabels,
      static_configs: [{ targets: [`${address}:${port}`], labels }],
      relabel_configs: relabelings.map(inSnakeCase),
      metric_relabel_configs: metricRelabelings.map(inSnakeCase),
    };
  });
}

export async function startPrometheus(scrapes) {
  const [folder, address] = [mkdtempSync(join(tmpdir(), "hawser-")), await freshAddress()];
  const config = join(folder, "prometheus.yaml");
  writeFileSync(config, JSON.stringify({ global: { scrape_interval: "500ms" }, scrape_configs: scrapes }));
  const flags = asFlags({
    "config.file": config,
    "storage.tsdb.path": folder,
    "web.listen-address": `${address}:${PORT}`,
    // Otherwise it takes five seconds to see its targets.
    "scrape.discovery-reload-interval": "50ms",
  });
  const program = start(process.env.LAB_PROMETHEUS, flags);

  async function result(query, time) {
    const path = `/api/v1/query?${new URLSearchParams({ query, ...(time && { time }) })}`;
    const { status, text } = await send(address, path, { port: PORT });
    if (status !== 200) throw new Error(`${query}: ${text}`);
    return JSON.parse(text).data.result;
  }

  return {
    result,
    /** Each series' value, under the values of its labels. Those are in the order of their names. */
    async values(query, time) {
      const entryOf = ({ metric, value }) => [Object.values(metric).join(" "), Number(value[1])];
      return Object.fromEntries((await result(query, time)).map(entryOf));
    },
    /** Waits for the query to have a result. */
    sees(query) {
      const what = () => `${query}. Prometheus's log ends:\n${program.lines.slice(-5).join("\n")}\n`;
      return until(what, async () => (await result(query))[0]);
    },
    async stop() {
      await program.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
