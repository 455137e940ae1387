import { boolean } from "../../../base/parser.ts";
import { configMapKey, defineFeature, inheritedKey, key } from "../../declare.ts";
import { withVariables } from "../variables.ts";

export const observability = defineFeature({
  title: "Access log and trace context",
  keys: {
    logs: key("enable-access-log", boolean, "false leaves the Ingress's requests out of the access log."),
    logsNothing: configMapKey("disable-access-log", boolean, "Logs only the Ingresses that set enable-access-log."),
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
  sets: { logs: "isUnlogged", logsNothing: "isUnlogged", traces: "tracing", trusts: "tracing", spanName: "tracing" },
  translate({ logs, logsNothing, traces, trusts = true, spanName }, context) {
    if (!traces) context.needs(["trusts", "spanName"], "enable-opentelemetry set to true");
    return { isUnlogged: !(logs ?? !logsNothing), tracing: traces ? { trustsClient: trusts, spanName } : undefined };
  },
});
