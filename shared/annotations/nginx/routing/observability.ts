import { boolean, listOf } from "../../../base/parser.ts";
import { configMapKey, defineFeature, inheritedKey, key } from "../../declare.ts";
import { headerPattern } from "../guards/blocklists.ts";
import { withVariables } from "../variables.ts";

const reloads = "always";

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
    spanName: "tracing",
  },
  translate({ logs, logsNothing, logsNoHttp, traces, trusts = true, spanName }, context) {
    if (!traces) context.needs(["trusts", "spanName"], "enable-opentelemetry set to true");
    const isUnlogged = !(logs ?? !(logsNothing || logsNoHttp));
    return { isUnlogged, tracing: traces ? { trustsClient: trusts, spanName } : undefined };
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
