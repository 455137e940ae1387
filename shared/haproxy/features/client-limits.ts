import { digest } from "../../base/digest.ts";
import { describeObject } from "../../base/findings.ts";
import type { ObjectRef } from "../../base/objects.ts";
import { type Code, cfg } from "../../base/printer.ts";
import type { Milliseconds } from "../../base/quantities.ts";
import { type ClientLimits, LONGEST_PERIOD, type RequestRate } from "../../routing/policy/guards.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { denialPage, routeValue, script, type TrafficFeature } from "../feature.ts";
import type { Flag } from "../flags.ts";
import { plainReply } from "../page-text.ts";
import { type Condition, type ProxyRules, when } from "../proxy-rules.ts";
import { mapFile } from "../runtime.ts";
import { COUNTERS, COUNTERS_IN_ALL } from "../stick-counters.ts";
import { PASSWORD_TABLE } from "./passwords/render.ts";
import { addressList, storeRanges } from "./source-ranges.ts";

export const LOCAL_PEER = "local";
export const PEERS_SOCKET = "peers.sock";

const LIMITS_MAP = "client-limits.map";
const TABLE = "localinstance/client_limits";
/** For the periods that are longer than the first table remembers a client. */
const SLOW_TABLE = "localinstance/slow_client_limits";

/** For a canary whose own limits differ from the main's. Its requests count against both. */
const CANARY_LIMITS = cfg`var(txn.route),concat(|canary),map(${mapFile(LIMITS_MAP)})`;

const FIELDS = [
  "id",
  "perSecond",
  "perSecondBurst",
  "perMinute",
  "perMinuteBurst",
  "connections",
  "rateStatus",
  "connectionStatus",
  "period",
] as const;
type Field = (typeof FIELDS)[number];

const MINUTE: Milliseconds = 60_000;

/** The second takes its period from the record. */
const BUCKETS = [
  { field: "perSecond", flag: "route_limit_per_second", slot: 0, period: 1000 },
  { field: "perMinute", flag: "route_limit_per_minute", slot: 1, period: undefined },
] as const;
type Bucket = (typeof BUCKETS)[number];

/** The longest that a full bucket may take to drain, and so how long an idle client is remembered. */
const LONGEST_BURST: Milliseconds = 100 * 60_000;

/** Times have 32 bits and no sign, so a backlog above this is really below zero. */
const LONGEST_BACKLOG: Milliseconds = 2 ** 30;
const LOW_32_BITS = 2 ** 32 - 1;

function read(field: Field): Code {
  return cfg`var(req.limits),field(${FIELDS.indexOf(field) + 1},|)`;
}

function refuse(reason: string, field: Field, statuses: readonly number[], condition: Condition): ProxyRules {
  const isAnswer = (status: number): Code => cfg`{ ${read(field)} -m str ${status} }`;
  const reply = (status: number): Code =>
    status === 429 || status === 503 ? cfg`deny_status ${status}` : plainReply(status, "Too many requests");
  return [
    condition.request`set-var(txn.denied_by) str(${reason})`,
    statuses.map((status) => denialPage(status, condition, isAnswer(status))),
    statuses.map((status) => condition.and`${isAnswer(status)}`.request`deny ${reply(status)}`),
    // A snippet's status is not among those, and takes no reload.
    condition.request`set-var(req.limit_status) ${read(field)}`,
    condition.and`{ var(req.limit_status) -m str 444 }`.request`reject`,
    condition.request`
      lua.refuse_over_limit
      deny deny_status 503`,
  ];
}

/**
 * A bucket is empty at `start + admitted * period / rate`. Threads only add to `admitted`, which is atomic, and move
 * `start` only while the bucket is empty: so none undoes another's count, as a read and a write of one time would.
 */
function bucketRules({ field, slot, period }: Bucket, counter: number, isOn: Condition): ProxyRules {
  const admitted = cfg`sc_get_gpc(${slot},${counter})`;
  const start = cfg`sc_get_gpt(${slot},${counter})`;
  const backlog = cfg`${start},add(req.spent),sub(req.now),and(${LOW_32_BITS})`;
  const restart = cfg`sc-set-gpt(${slot},${counter}) var(req.now),sub(req.spent),and(${LOW_32_BITS})`;
  return [
    isOn.request`
      set-var(req.rate) ${read(field)}
      set-var(req.burst) ${read(`${field}Burst`)}
      ${!period && cfg`set-var(req.period) ${read("period")}`}
      set-var(req.spent) ${admitted},mul(${period ?? "req.period"}),div(req.rate)`,
    isOn.and`{ ${admitted} eq 0 }`.request`${restart}`,
    isOn.and`{ ${backlog} gt ${LONGEST_BACKLOG} }`.request`${restart}`,
    isOn.and`{ var(req.rate) -m int gt 0 } { ${backlog},sub(req.burst) -m int 1:${LONGEST_BACKLOG} }`
      .request`set-var(req.too_fast) bool(true)`,
  ];
}

/** Counts the request under the record in `req.limits`. `gate` gives the condition for a rule of this flag. */
function countingRules(counter: number, statuses: readonly number[], gate: (flag: Flag) => Condition): ProxyRules {
  const [any, connections] = [gate("route_limits"), gate("route_limit_connections")];
  const isCrowded = connections.and`{ var(req.connections) -m int gt 0 } { sc_conn_cur(${counter}),sub(req.connections) gt 0 }`;
  const track = cfg`track-sc${counter} ${read("id")},concat(|,txn.source) table`;
  return [
    // A counter stays with the first table that it tracks.
    gate("route_limit_per_minute").and`{ ${read("period")} -m int gt ${LONGEST_BURST} }`
      .request`${track} ${SLOW_TABLE}`,
    any.request`
      ${track} ${TABLE}
      set-var(req.now) date(0,ms)`,
    BUCKETS.map((bucket) => bucketRules(bucket, counter, gate(bucket.flag))),
    refuse("rate_limit_local", "rateStatus", statuses, any.and`{ var(req.too_fast) -m found }`),
    BUCKETS.map(({ flag, slot }) => gate(flag).request`sc-inc-gpc(${slot},${counter})`),
    connections.request`set-var(req.connections) ${read("connections")}`,
    refuse("rate_limit_connections", "connectionStatus", statuses, isCrowded),
  ];
}

/** The backlog at which the bucket still has room for one request. */
function burstOf(rate: RequestRate | undefined, period: Milliseconds): Milliseconds {
  return rate ? Math.min(Math.ceil(((rate.capacity - 1) * period) / rate.count), Math.max(LONGEST_BURST, period)) : 0;
}

function recordOf(route: RouteBuilder, owner: ObjectRef, limits: ClientLimits, exemptList: string): string {
  const { perSecond, perMinute, connections = 0, period = MINUTE } = limits;
  const record: Record<Field, string | number> = {
    ...limits,
    ...route.policy.limitStatuses,
    // A count means nothing at another rate, so a new rate starts new buckets.
    id: digest([describeObject(owner), perSecond?.count, perMinute?.count, ...(period === MINUTE ? [] : [period])]),
    perSecond: perSecond?.count ?? 0,
    perSecondBurst: burstOf(perSecond, BUCKETS[0].period),
    perMinute: perMinute?.count ?? 0,
    perMinuteBurst: burstOf(perMinute, period),
    period,
    connections,
  };
  storeRanges(route, exemptList, limits.exempt ?? []);
  return FIELDS.map((field) => record[field]).join("|");
}

export const clientLimits: TrafficFeature = {
  maps: { [LIMITS_MAP]: "values" },
  snippets: ({ settings, runtime }) => ({
    // By default HAProxy pauses a request every 50 rules. A pause between test and count would let a crowd through.
    "global-settings-400-client-limits": cfg`
        ${runtime.version >= 302 && cfg`tune.max-rules-at-once 100000`}
        localpeer ${LOCAL_PEER}
        tune.stick-counters ${COUNTERS_IN_ALL}`,
    // At a reload the old worker hands the tables to the new one through this socket.
    "global-top-200-client-limits": cfg`
        peers localinstance
        bind ${`unix@${runtime.stateDir}/${PEERS_SOCKET}`} mode 600
        server ${LOCAL_PEER}
        ${PASSWORD_TABLE}
        ${Object.entries({ client_limits: LONGEST_BURST, slow_client_limits: LONGEST_PERIOD }).map(
          ([name, expiry]) =>
            cfg`table ${name} type string len 64 size ${settings.rateLimits.maxClients} expire ${expiry} store gpt(2),gpc(2),conn_cur`,
        )}`,
  }),
  rules({ global }) {
    const [statuses, ofCanary] = [[...new Set(global.limitStatuses)].sort(), when("route_canary_limits")];
    const [isExempt, isExemptOnCanary] = [addressList("unlimited"), addressList("unlimited-canary")];
    return {
      clientLimits: [
        isExempt.definition,
        when("route_limits").and`!${isExempt}`.request`set-var(req.limits) ${routeValue(LIMITS_MAP)}`,
        countingRules(COUNTERS.clientLimits, statuses, when),
      ],
      canaryLimits: [
        isExemptOnCanary.definition,
        script("choose_side", ofCanary),
        ofCanary.request`unset-var(req.limits)`,
        ofCanary.and`{ var(req.is_canary) -m found } !${isExemptOnCanary}`
          .request`set-var(req.limits) ${CANARY_LIMITS}`,
        countingRules(COUNTERS.canaryLimits, statuses, () => ofCanary),
      ],
    };
  },
  route(route) {
    const { clientLimits: limits } = route.policy;
    if (limits) {
      route.value(LIMITS_MAP, recordOf(route, route.object, limits, "unlimited"));
      route.flag("route_limits");
      if (limits.connections) route.flag("route_limit_connections");
      for (const { field, flag } of BUCKETS) if (limits[field]) route.flag(flag);
    }
    for (const { owner, canary } of route.rule.backends) {
      if (!canary?.guards.clientLimits) continue;
      const record = recordOf(route, owner, canary.guards.clientLimits, "unlimited-canary");
      route.entry(LIMITS_MAP, `${route.key}|canary`, record);
      route.flag("route_canary_limits");
    }
  },
  explain: {
    clientLimits(trace) {
      const { perSecond, perMinute, connections, period = MINUTE } = trace.policy.clientLimits ?? {};
      const rates = [
        perSecond && `${perSecond.count} requests a second`,
        perMinute && `${perMinute.count} requests ${period === MINUTE ? "a minute" : `in ${period / 1000}s`}`,
        connections && `${connections} requests at once`,
      ].filter(Boolean);
      trace.guard("rate-limit", rates.length > 0 && `${rates.join(", ")} for each client`, "clientLimits");
    },
  },
};
