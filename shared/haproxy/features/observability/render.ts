import { cfg } from "../../../base/printer.ts";
import type { GlobalPolicy } from "../../../routing/policy.ts";
import type { Builder } from "../../builders/builder.ts";
import { NO_ROUTE } from "../../builders/route.ts";
import { DATA_INDEX_MAP } from "../../builders/shared-values.ts";
import type { TrafficFeature } from "../../feature.ts";
import type { Flag } from "../../flags.ts";
import { findItem, type ItemSet } from "../../items.ts";
import { when } from "../../proxy-rules.ts";
import type { Runtime } from "../../runtime.ts";
import { unloggedRequests } from "./unlogged.ts";

/** Where spans go, if anywhere. The environment comes first, as it does for ingress-nginx. */
export function collectorOf({ spanExport }: GlobalPolicy, runtime: Runtime): string | undefined {
  return runtime.collector || spanExport?.collector;
}

const EXPORTS_SPANS = "exports-spans";

/** Tells tracing.lua and the agent that something is traced, if there is a collector. */
function askForExport(builder: Builder): boolean {
  const hasCollector = !!collectorOf(builder.cluster.global, builder.runtime);
  if (hasCollector) builder.luaValue(EXPORTS_SPANS, true);
  return hasCollector;
}

export function exportsSpans(items: ItemSet): boolean {
  return !!findItem(items, "entry", `${DATA_INDEX_MAP} ${EXPORTS_SPANS}`);
}

/** Also for closed routes, which have no values of their own. */
export function tracingForNoRoute(builder: Builder): Flag[] {
  const { tracing } = builder.cluster.global;
  if (!tracing) return [];
  askForExport(builder);
  builder.luaValue(`${NO_ROUTE}|tracing`, tracing);
  return ["route_traced"];
}

export const observability: TrafficFeature = {
  rules: ({ global }) => ({
    unlogged: unloggedRequests(global),
    observability: [
      when("route_unlogged").request`set-log-level silent`,
      when("route_traced").request`lua.trace`,
      when("route_closed").request`lua.trace`,
    ],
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
    const path = askForExport(route) && route.rule.path;
    route.data("tracing", {
      ...tracing,
      spanName: tracing.spanName && route.bind(tracing.spanName),
      path: path || undefined,
    });
  },
};
