import { ANY_HOST } from "../../../routing/model.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import type { TrafficFeature } from "../../feature.ts";
import type { Item } from "../../items.ts";
import { always } from "../../proxy-rules.ts";
import { MEASURES, type Measure, SUM_AT } from "./measures.ts";

/** What the agent needs to label a route's answers: one item for each backend that may be chosen. */
function countedItems({ rule, key, backend, host: { host } }: RouteBuilder): Item<"counted">[] {
  const [first, ...others] = rule.backends;
  // One literal for all: after a spread, V8 gives each item a layout of its own, which is larger than the item.
  const counted = (name: string, service = ""): Item<"counted"> => ({
    kind: "counted",
    owner: rule.owner,
    service,
    host: host.name === ANY_HOST ? "_" : host.name.startsWith("~") ? host.canonicalName : host.name,
    path: rule.path || "/",
    name: `${name}|${key}`,
  });
  const sides = others.map(({ name, owner, target, canary }) =>
    canary ? { ...counted(name, first?.target.name), canary: { owner, target } } : counted(name, target.name),
  );
  return [counted(backend, first?.target.name), ...sides];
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
