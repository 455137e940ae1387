import { type Code, cfg, logLiteral } from "../../../base/printer.ts";
import type { GlobalPolicy, LogLine } from "../../../routing/policy.ts";
import { filledWith, type Text } from "../../../routing/text.ts";
import type { ConfigContext, TrafficFeature } from "../../feature.ts";
import { bufferSizes } from "../../global-section.ts";
import { always, type ProxyRules } from "../../proxy-rules.ts";
import type { Runtime } from "../../runtime.ts";
import { TCP_LOG_FORMAT } from "../access-log.ts";
import { withCaptures } from "../captures/render.ts";
import { KEEP_SENT_REQUEST } from "../routing/render.ts";
import { OF_CONNECTIONS } from "./connection-values.ts";
import { Line, type Room } from "./line.ts";
import { OF_REQUESTS, OF_UNREAD_REQUESTS } from "./request-values.ts";
import { ROUTE_VALUES_MAP, recordOf, routeItem } from "./route-values.ts";
import type { Kind, Reader } from "./samples.ts";

/* The admin's own line for the access log, as a log format and the rules that keep its values. */

/** Room for each value that is a number, a name or an address, and for a syslog header. */
const USUAL_VALUE = " ".repeat(48);
const HEADER_BYTES = 128;

/** HAProxy writes a line early unless some format of its frontend has an alias that needs the end. */
const LOG_AT_END = always.and`FALSE`.rules("tcp-request connection", cfg`set-var-fmt(sess.never) %B`);

function formatOf(text: Text, line: Line, readers: Partial<Record<Kind, Reader>>, ofRoute?: typeof routeItem): string {
  const items = text.map((part) => {
    if (typeof part === "string") return logLiteral(part);
    const item =
      "route" in part
        ? (ofRoute?.(line, part.route) ?? "")
        : part.value === "sample"
          ? undefined
          : readers[part.value]?.(line, "name" in part ? part.name : "");
    // Even an empty value keeps the spaces around it apart.
    return (item ?? line.missing) || "%{-M}[str()]";
  });
  return items.join("");
}

/** For each frontend in TCP mode. */
export function connectionLogFormat({ connectionLog: wanted, nativeLog }: GlobalPolicy, runtime: Runtime): Code {
  if (!wanted) return nativeLog?.connection ? cfg`log-format ${nativeLog.connection}` : TCP_LOG_FORMAT;
  return cfg`
    log-format ${formatOf(wanted.text, new Line(wanted.escaping, runtime), OF_CONNECTIONS)}
    ${LOG_AT_END}`;
}

function requestRules({ text, escaping }: LogLine, { runtime, settings, builder, point }: ConfigContext) {
  const line = new Line(escaping, runtime);
  const format = formatOf(text, line, OF_REQUESTS, routeItem);
  const unread = formatOf(text, line, OF_UNREAD_REQUESTS);
  const free = settings.accessLog.maxLineBytes - HEADER_BYTES - Buffer.byteLength(filledWith(text, USUAL_VALUE));
  for (const [list, values] of Object.entries(line.scripted))
    if (values.size > 0) builder.luaValue(`logged|${list}`, Object.fromEntries(values));
  // Snippets have a say in the size of a buffer, so the rules wait for them.
  const room = (): Room => ({ line: free, buffer: bufferSizes(point, runtime.version).whole });
  const loggedArrival = (): ProxyRules => [
    line.scripted.response.size > 0 && always.request`${KEEP_SENT_REQUEST}`,
    line.rules("arrival", room()),
    line.rules("answered", room()),
  ];
  const loggedResponse = (): ProxyRules => [
    // For a request that was refused before it got that far.
    line.rules("routed", room(), "http-after-response", cfg`!{ var(txn.line_routed) -m found }`),
    line.rules("response", room()),
  ];
  return {
    logFormat: [cfg`log-format ${format}`, cfg`error-log-format ${unread}`, LOG_AT_END],
    loggedArrival,
    loggedRoute() {
      const routed = line.rules("routed", room());
      return routed.length > 0 && [routed, always.request`set-var(txn.line_routed) bool(true)`];
    },
    loggedResponse,
    loggedProbe: () => [loggedArrival(), loggedResponse()],
  };
}

/** It comes after `accessLog` among the features, and so its format takes the place of that one's. */
export const logLine: TrafficFeature = {
  maps: { [ROUTE_VALUES_MAP]: "values" },
  rules(context) {
    const { requestLog, nativeLog } = context.global;
    if (requestLog) return requestRules(requestLog, context);
    return nativeLog?.request ? { logFormat: [cfg`log-format ${withCaptures(nativeLog.request)}`, LOG_AT_END] } : {};
  },
  anyRoute(route) {
    const isRead = route.cluster.global.requestLog?.text.some((part) => typeof part !== "string" && "route" in part);
    if (isRead) route.host.entry(ROUTE_VALUES_MAP, route.key, recordOf(route.values));
  },
};
