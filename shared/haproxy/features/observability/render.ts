import { cfg } from "../../../base/printer.ts";
import type { TrafficFeature } from "../../feature.ts";

export const observability: TrafficFeature = {
  flags: ["route_unlogged", "route_traced"],
  snippets: () => ({
    "frontend-filters-015-observability": cfg`
      http-request set-log-level silent if route_unlogged
      http-request lua.trace if route_traced`,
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
