// The thread that exports spans. It alone loads OpenTelemetry, and its work delays no change.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { ExportResultCode } from "@opentelemetry/core";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-grpc";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { AlwaysOnSampler, BatchSpanProcessor, type SpanExporter, TracerProvider } from "@opentelemetry/sdk-trace";
import { errorText } from "../../shared/base/findings.ts";
import { NEXT_REPORT_MS, takeReports } from "../reports.ts";
import { type RequestSpan, readSpan } from "./span.ts";
import type { ExportNews, ExportTask } from "./span-export.ts";

const { stateDir, pod, collector, serviceName, maxQueueSize = 2048, ...batches }: ExportTask = workerData;

const tell = (news: ExportNews): void => parentPort?.postMessage(news);

// Without a scheme OpenTelemetry would take TLS, and ingress-nginx did not.
const otlp = new OTLPTraceExporter({ url: collector.includes("://") ? collector : `http://${collector}` });
/** OpenTelemetry's queue drops spans without a word, so its length is followed here. */
let queued = 0;
const exporter: SpanExporter = {
  export(spans, done) {
    queued -= spans.length;
    otlp.export(spans, (result) => {
      tell(result.code === ExportResultCode.SUCCESS ? { exported: spans.length } : { fault: errorText(result.error) });
      done(result);
    });
  },
  shutdown: () => otlp.shutdown(),
};

const resource = defaultResource()
  .merge(
    resourceFromAttributes({ "service.name": "nginx", "k8s.pod.name": pod.name, "k8s.namespace.name": pod.namespace }),
  )
  .merge(detectResources({ detectors: [envDetector] }))
  .merge(resourceFromAttributes(serviceName ? { "service.name": serviceName } : {}));

/** HAProxy has sampled the span, and has told the pod its ids. */
const ids = { traceId: "", spanId: "" };
const provider = new TracerProvider({
  resource,
  sampler: new AlwaysOnSampler(),
  idGenerator: { generateTraceId: () => ids.traceId, generateSpanId: () => ids.spanId },
  spanProcessors: [new BatchSpanProcessor({ exporter, maxQueueSize, ...batches })],
});
const tracer = provider.getTracer("hawser");

function record({ traceId, spanId, parent, name, start, end, isError, attributes }: RequestSpan): void {
  queued += 1;
  Object.assign(ids, { traceId, spanId });
  const context = parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
  const span = tracer.startSpan(name, { kind: SpanKind.SERVER, startTime: start, attributes }, context);
  if (isError) span.setStatus({ code: SpanStatusCode.ERROR });
  span.end(end);
}

async function takeSpans(): Promise<void> {
  for await (const [dropped, ...lines] of takeReports(stateDir, "spans")) {
    let fault = Number(dropped) > 0 ? "they came faster than the agent took them" : undefined;
    for (const line of lines) {
      // Batches may leave meanwhile.
      await nextTurn();
      if (queued < maxQueueSize) record(readSpan(line));
      else fault = "the queue is full: see otel-max-queuesize";
    }
    tell({ sampled: lines.length + Number(dropped), fault });
  }
}

let isStopping = false;
parentPort?.once("message", () => {
  isStopping = true;
});
for (let isLast = false; !isLast; ) {
  isLast = isStopping;
  await sleep(NEXT_REPORT_MS);
  await takeSpans().catch((error) => tell({ fault: errorText(error) }));
}
// The exporter has told of any fault.
await provider.shutdown().catch(() => {});
process.exit();
