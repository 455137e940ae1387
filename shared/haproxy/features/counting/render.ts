import { type Code, cfg } from "../../../base/printer.ts";
import { ANY_HOST } from "../../../routing/model.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import type { ConfigContext, TrafficFeature } from "../../feature.ts";
import type { Item } from "../../items.ts";
import { always } from "../../proxy-rules.ts";
import { collectorOf } from "../observability/render.ts";
import { MEASURES, type Measure, SUM_AT } from "./measures.ts";

/** Only what a log format calls runs once an answer is complete. These samples are there by then. */
const OUTCOME = { transfer: "res.timer.data", status: "txn.status", state: "txn.sess_term_state" };
const DETAILS = {
  connect: "bc.timer.connect",
  queue: "req.timer.queue",
  received: "bytes_in",
  sent: "bytes_out",
  method: "capture.req.method",
};

/** Items of a log format that print nothing: no value has so many fields. */
function keep(samples: Record<string, string>): string[] {
  return Object.entries(samples).map(([name, sample]) => `${sample},set-var(txn.end_${name}),field(9,|)`);
}

/** Appends variables, with a space before each. One that is not set leaves its place empty. */
function append(...variables: string[]): string {
  return variables.map((name) => `concat(' ',txn.${name})`).join();
}

const ENDING = `${append("end_transfer", "end_state")},concat(,txn.end_status)`;

function counting({ ingressNginxNames }: ConfigContext["settings"]["metrics"]): string[] {
  const route = `${ENDING},${append("end_method", "side", "match")}`;
  if (!ingressNginxNames) return [`txn.timer.total,${route},lua.count`];
  const details = append("end_head", "end_queue", "end_connect", "end_received", "end_sent");
  return [...keep(DETAILS), `txn.timer.total,${route},${details},lua.count_in_detail`];
}

/** A log format that counts the answer and ends its span, and prints nothing. Undefined if neither is wanted. */
export function endOfRequest({ settings: { metrics }, global, runtime }: ConfigContext): Code | undefined {
  if (!metrics.requests && !collectorOf(global, runtime)) return undefined;
  const samples = [
    ...keep(OUTCOME),
    ...(metrics.requests ? counting(metrics) : []),
    `var(txn.span),${append("end_state")},concat(,txn.end_status),${append("denied_by")},lua.end_span`,
  ];
  return cfg`${`%{-M}o${samples.map((sample) => `%[${sample}]`).join("")}`}`;
}

/** What the agent needs to label a route's answers: one item for each backend that may be chosen. */
export function countedItems({ rule, key, backend, host: { host } }: RouteBuilder): Item<"counted">[] {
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
    metrics: metrics.requests && metrics.ingressNginxNames && always.request`set-var(txn.end_head) req.timer.hdr`,
  }),
  global(builder) {
    const layouts = Object.entries(MEASURES).map(([name, { bounds }]) => [
      name,
      { at: SUM_AT[name as Measure], bounds },
    ]);
    builder.luaValue("measures", Object.fromEntries(layouts));
  },
};
