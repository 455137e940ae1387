import { type Attributes, createTraceState, type SpanContext, TraceFlags } from "@opentelemetry/api";
import { statusOf } from "../reports.ts";

export interface RequestSpan {
  traceId: string;
  spanId: string;
  parent?: SpanContext;
  name: string;
  /** Milliseconds since the epoch. */
  start: number;
  end: number;
  isError: boolean;
  attributes: Attributes;
}

const KNOWN_METHOD = /^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT|TRACE|QUERY)$/;

/** A line of tracing.lua, as OpenTelemetry's conventions for HTTP servers have it. */
export function readSpan(line: string): RequestSpan {
  const [end, query, ending = "", deniedBy, canary] = line.split(" ");
  const fields = Object.fromEntries(new URLSearchParams(query));
  const { trace: traceId = "", span: spanId = "", parent, state, name, start, resource, ...attributes } = fields;
  const { "http.request.method": method = "", "http.route": route } = attributes;
  const [status, isKnown] = [statusOf(ending), KNOWN_METHOD.test(method)];
  const traceState = state ? createTraceState(state) : undefined;
  return {
    traceId,
    spanId,
    parent: parent
      ? { traceId, spanId: parent, traceFlags: TraceFlags.SAMPLED, traceState, isRemote: true }
      : undefined,
    name: name || [isKnown ? method : "HTTP", route].join(" ").trim(),
    start: Number(start) / 1000,
    end: Number(end) / 1000,
    isError: status >= 500,
    attributes: {
      ...attributes,
      ...(!isKnown && { "http.request.method": "_OTHER", "http.request.method_original": method }),
      "http.response.status_code": status,
      "error.type": status >= 500 ? String(status) : undefined,
      "hawser.resource": resource,
      "hawser.denied_by": deniedBy || undefined,
      "hawser.canary": canary || undefined,
    },
  };
}
