import { ANY_HOST } from "../../../routing/model.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import type { TrafficFeature } from "../../feature.ts";
import type { Item } from "../../items.ts";
import { always } from "../../proxy-rules.ts";
import { MEASURES, type Measure, SUM_AT } from "./measures.ts";

/** What the agent needs to label a route's answers: one item for each backend that may be chosen. */
function countedItems({ rule, key, backend, host: { host } }: RouteBuilder): Item<"counted">[] {
  const [first, ...others] = rule.backends;
  const route = {
    kind: "counted",
    owner: rule.owner,
    service: first?.target.name ?? "",
    host: host.name === ANY_HOST ? "_" : host.name.startsWith("~") ? host.canonicalName : host.name,
    path: rule.path || "/",
  } as const;
  const sides = others.map(({ name, owner, target, canary }) => ({
    ...route,
    name: `${name}|${key}`,
    ...(canary ? { canary: { owner, target } } : { service: target.name }),
  }));
  return [{ ...route, name: `${backend}|${key}` }, ...sides];
}

export const requestCounting: TrafficFeature = {
  // A log format may not read this timer.
  rules: ({ settings: { metrics } }) => ({
    metrics: metrics.requests && metrics.ingressNginxNames && always.request`set-var(txn.head_time) req.timer.hdr`,
  }),
  anyRoute(route) {
    if (route.settings.metrics.requests) for (const item of countedItems(route)) route.host.add(item);
  },
  global(builder) {
    const layouts = Object.entries(MEASURES).map(([name, { bounds }]) => [
      name,
      { at: SUM_AT[name as Measure], bounds },
    ]);
    builder.luaValue("measures", Object.fromEntries(layouts));
  },
};
