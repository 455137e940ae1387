import { cfg } from "../../../base/printer.ts";
import { script, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";

/** HAProxy's own slots for captures are the same for all routes, and a new one would take a reload. */
export function withCaptures(format: string): string {
  return format.replace(/%%|%(\{[^}]*\})?hrl?\b/g, (item) =>
    item === "%%" ? item : `${item}%{-M,-Q}[var(txn.captures)]`,
  );
}

export const captures: TrafficFeature = {
  rules: () => ({ captures: script("capture", when("route_captures")) }),
  route(route) {
    if (!route.policy.captures) return;
    route.flag("route_captures");
    route.data("captures", route.policy.captures);
    route.snippet("log-fields-310-captures", cfg`%(captures)[var(txn.captures)]`);
  },
};
