import { json } from "node:stream/consumers";
import { freshAddress } from "./addresses.js";
import { startApp } from "./app.js";
import { start } from "./processes.js";
import { until } from "./wait.js";

const plain = (attributes = []) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, value.stringValue ?? Number(value.intValue)]));

/** The OpenTelemetry Collector, listening for OTLP over gRPC. `spans` holds what it has passed on. */
export async function startCollector({ address, port = 4317 } = {}) {
  const spans = [];
  const sink = await startApp("sink", {
    async handler(request, response) {
      for (const { resource, scopeSpans } of (await json(request)).resourceSpans) {
        for (const span of scopeSpans.flatMap((scope) => scope.spans))
          spans.push({ ...span, attributes: plain(span.attributes), resource: plain(resource.attributes) });
      }
      response.end();
    },
  });
  const host = address ?? (await freshAddress());
  const out = { endpoint: `http://${sink.address}:${sink.port}`, encoding: "json", compression: "none" };
  const config = {
    receivers: { otlp: { protocols: { grpc: { endpoint: `${host}:${port}` } } } },
    exporters: { otlp_http: out },
    service: {
      telemetry: { metrics: { level: "none" } },
      pipelines: { traces: { receivers: ["otlp"], exporters: ["otlp_http"] } },
    },
  };
  const program = start(process.env.LAB_COLLECTOR, [`--config=yaml:${JSON.stringify(config)}`]);
  await until(
    () => `the collector, which says:\n${program.lines.join("\n")}`,
    () => program.lines.some((line) => line.includes("Everything is ready")),
  );
  return {
    address: host,
    pid: program.pid,
    spans,
    span: (spanId) => until(`the span ${spanId}`, () => spans.find((span) => span.spanId === spanId)),
    async stop() {
      await program.stop();
      sink.stop();
    },
  };
}
