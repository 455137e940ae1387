import { cfg } from "../../../base/printer.ts";
import type { TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { unloggedRequests } from "./unlogged.ts";

export const observability: TrafficFeature = {
  rules: ({ global }) => ({
    unlogged: unloggedRequests(global),
    observability: [when("route_unlogged").request`set-log-level silent`, when("route_traced").request`lua.trace`],
  }),
  snippets: ({ global }) => ({
    "log-fields-210-authentication": global.logsAuthentication && cfg`%(auth)[var(txn.auth_verdict)]`,
    "log-fields-200-trace": cfg`%(trace_id)[var(txn.trace_id)] %(span_id)[var(txn.span_id)] %(span_name)[var(txn.span_name)]`,
  }),
  route(route) {
    const { isUnlogged, tracing } = route.policy;
    if (isUnlogged) route.flag("route_unlogged");
    if (!tracing) return;
    route.flag("route_traced");
    route.data("tracing", { ...tracing, spanName: tracing.spanName && route.bind(tracing.spanName) });
  },
};
