import { boolean, listOf, matching, oneOf } from "../../../base/parser.ts";
import { configMapKey, defineFeature, inheritedKey, key } from "../../declare.ts";
import { headerPattern } from "../guards/blocklists.ts";
import { withVariables } from "../variables.ts";

const reloads = "always";

const sampler = configMapKey(
  "otel-sampler",
  oneOf("AlwaysOn", "AlwaysOff", "TraceIdRatioBased"),
  "Which of the traces that hawser begins are marked as sampled.",
);

const ratio = matching(/^(0|1|0?\.\d+|1\.0+|\d(\.\d+)?e-\d+)$/, "a number from 0 to 1");

/** ingress-nginx's defaults are AlwaysOn and 0.01. */
function sampledShare(kind: string | undefined, written: string | undefined): number {
  if (kind === "AlwaysOff") return 0;
  return kind === "AlwaysOn" || (kind ?? written) === undefined ? 1 : Number(written ?? 0.01);
}

export const observability = defineFeature({
  title: "Access log and trace context",
  keys: {
    logs: key("enable-access-log", boolean, "false leaves the Ingress's requests out of the access log."),
    logsNothing: configMapKey("disable-access-log", boolean, "Logs only the Ingresses that set enable-access-log.", {
      reloads,
    }),
    logsNoHttp: configMapKey("disable-http-access-log", boolean, "The same, but TCP connections are still logged.", {
      reloads,
    }),
    logsNoTcp: configMapKey("disable-stream-access-log", boolean, "Logs no TCP or passed-through connection.", {
      reloads,
    }),
    skippedUrls: configMapKey(
      "skip-access-log-urls",
      listOf(headerPattern),
      "Requests with such a path and query are not logged.",
      { reloads },
    ),
    logsUnknownHosts: configMapKey(
      "enable-access-log-for-default-backend",
      boolean,
      "false leaves out the requests for unknown hosts that no Ingress takes. Default: true.",
      { reloads },
    ),
    logsAuthentication: configMapKey(
      "enable-auth-access-log",
      boolean,
      "Adds the field `auth`, with the outcome of external authentication.",
      { reloads, differs: "The question to the service gets no line of its own.", isSame: (isOn) => !isOn },
    ),
    traces: inheritedKey(
      "enable-opentelemetry",
      boolean,
      "Gives each request a W3C traceparent, and logs its trace and span.",
      {
        isSame: (isOn) => !isOn,
        differs: "hawser exports no spans: the access log carries trace_id, span_id, span_name and the timings.",
      },
    ),
    trusts: inheritedKey(
      "opentelemetry-trust-incoming-span",
      boolean,
      "false replaces the client's trace context with a new one.",
    ),
    sampler,
    ratio: configMapKey("otel-sampler-ratio", ratio, "Their share, under TraceIdRatioBased. Default: 0.01.", {
      isSame: (_, others) => others.peek(sampler) !== undefined,
      differs: "It also holds where otel-sampler is not set, and ingress-nginx samples every trace.",
    }),
    spanName: inheritedKey(
      "opentelemetry-operation-name",
      withVariables("a name", /["\\]/),
      "The access log's span_name.",
    ),
  },
  sets: {
    logs: "isUnlogged",
    logsNothing: "isUnlogged",
    logsNoHttp: "isUnlogged",
    traces: "tracing",
    trusts: "tracing",
    sampler: "tracing",
    ratio: "tracing",
    spanName: "tracing",
  },
  translate(
    { logs, logsNothing, logsNoHttp, traces, trusts = true, sampler: kind, ratio: written, spanName },
    context,
  ) {
    if (!traces) context.needs(["trusts", "spanName"], "enable-opentelemetry set to true");
    const isUnlogged = !(logs ?? !(logsNothing || logsNoHttp));
    return {
      isUnlogged,
      tracing: traces ? { trustsClient: trusts, sampledShare: sampledShare(kind, written), spanName } : undefined,
    };
  },
  translateGlobal: ({ logsNothing, logsNoHttp, logsNoTcp, skippedUrls, logsUnknownHosts, logsAuthentication }) => ({
    unlogged: {
      unrouted: logsNothing || logsNoHttp,
      unknownHosts: logsUnknownHosts === false,
      urls: skippedUrls,
      tcp: logsNothing || logsNoTcp,
    },
    logsAuthentication,
  }),
});
