import { digest } from "../../base/digest.ts";
import { type Code, cfg } from "../../base/printer.ts";
import type { Milliseconds } from "../../base/quantities.ts";
import type { ClientLimits, RequestRate } from "../../routing/policy/guards.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { denialPage, routeValue, script, type TrafficFeature } from "../feature.ts";
import { mapFile } from "../runtime.ts";
import { COUNTERS, COUNTERS_IN_ALL } from "../stick-counters.ts";
import { inRanges, storeRanges } from "./source-ranges.ts";

export const LOCAL_PEER = "local";
export const PEERS_SOCKET = "peers.sock";

const LIMITS_MAP = "client-limits.map";
const TABLE = "localinstance/client_limits";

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
] as const;
type Field = (typeof FIELDS)[number];

const BUCKETS = [
  { field: "perSecond", flag: "route_limit_per_second", slot: 0, period: 1000 },
  { field: "perMinute", flag: "route_limit_per_minute", slot: 1, period: 60_000 },
] as const;
type Bucket = (typeof BUCKETS)[number];

/** The longest that a full bucket may take to drain, and so how long an idle client is remembered. */
const LONGEST_BURST: Milliseconds = 100 * 60_000;

/** Times have 32 bits and no sign, so a backlog above this is really below zero. */
const LONGEST_BACKLOG: Milliseconds = 2 ** 23;
const LOW_32_BITS = 2 ** 32 - 1;

function read(field: Field): Code {
  return cfg`var(req.limits),field(${FIELDS.indexOf(field) + 1},|)`;
}

function refuse(reason: string, field: Field, statuses: readonly number[], condition: Code): Code {
  const reply = (status: number): Code =>
    status === 429 || status === 503
      ? cfg`deny_status ${status}`
      : cfg`status ${status} content-type text/plain string "Too many requests\n"`;
  return cfg`
    http-request set-var(txn.denied_by) str(${reason}) if ${condition}
    ${statuses.map((status) => cfg`${denialPage(status, condition)} { ${read(field)} -m str ${status} }`)}
    ${statuses.map((status) => cfg`http-request deny ${reply(status)} if ${condition} { ${read(field)} -m str ${status} }`)}`;
}

/**
 * A bucket is empty at `start + admitted * period / rate`. Threads only add to `admitted`, which is atomic, and move
 * `start` only while the bucket is empty: so none undoes another's count, as a read and a write of one time would.
 */
function bucketRules({ field, slot, period }: Bucket, counter: number, flag: string): Code {
  const admitted = cfg`sc_get_gpc(${slot},${counter})`;
  const start = cfg`sc_get_gpt(${slot},${counter})`;
  const backlog = cfg`${start},add(req.spent),sub(req.now),and(${LOW_32_BITS})`;
  const restart = cfg`http-request sc-set-gpt(${slot},${counter}) var(req.now),sub(req.spent),and(${LOW_32_BITS})`;
  return cfg`
    http-request set-var(req.rate) ${read(field)} if ${flag}
    http-request set-var(req.burst) ${read(`${field}Burst`)} if ${flag}
    http-request set-var(req.spent) ${admitted},mul(${period}),div(req.rate) if ${flag}
    ${restart} if ${flag} { ${admitted} eq 0 }
    ${restart} if ${flag} { ${backlog} gt ${LONGEST_BACKLOG} }
    http-request set-var(req.too_fast) bool(true) if ${flag} { var(req.rate) -m int gt 0 } { ${backlog},sub(req.burst) -m int 1:${LONGEST_BACKLOG} }`;
}

/** Counts the request under the record in `req.limits`. `gate` gives the flag for a rule that has this one by default. */
function countingRules(counter: number, statuses: readonly number[], gate = (flag: string): string => flag): Code {
  const [any, connections] = [gate("route_limits"), gate("route_limit_connections")];
  const isCrowded = cfg`${connections} { var(req.connections) -m int gt 0 } { sc_conn_cur(${counter}),sub(req.connections) gt 0 }`;
  return cfg`
    http-request track-sc${counter} ${read("id")},concat(|,txn.source) table ${TABLE} if ${any}
    http-request set-var(req.now) date(0,ms) if ${any}
    ${BUCKETS.map((bucket) => bucketRules(bucket, counter, gate(bucket.flag)))}
    ${refuse("rate_limit_local", "rateStatus", statuses, cfg`${any} { var(req.too_fast) -m found }`)}
    ${BUCKETS.map(({ flag, slot }) => cfg`http-request sc-inc-gpc(${slot},${counter}) if ${gate(flag)}`)}
    http-request set-var(req.connections) ${read("connections")} if ${connections}
    ${refuse("rate_limit_connections", "connectionStatus", statuses, isCrowded)}`;
}

/** The backlog at which the bucket still has room for one request. */
function burstOf(rate: RequestRate | undefined, { period }: Bucket): Milliseconds {
  return rate ? Math.min(Math.ceil(((rate.capacity - 1) * period) / rate.count), LONGEST_BURST) : 0;
}

function recordOf(route: RouteBuilder, key: string, limits: ClientLimits, exemptList: string): string {
  const { perSecond, perMinute, connections = 0 } = limits;
  const record: Record<Field, string | number> = {
    ...limits,
    // A count means nothing at another rate, so a new rate starts new buckets.
    id: digest([key, perSecond?.count, perMinute?.count]),
    perSecond: perSecond?.count ?? 0,
    perSecondBurst: burstOf(perSecond, BUCKETS[0]),
    perMinute: perMinute?.count ?? 0,
    perMinuteBurst: burstOf(perMinute, BUCKETS[1]),
    connections,
  };
  storeRanges(route, exemptList, limits.exempt ?? []);
  return FIELDS.map((field) => record[field]).join("|");
}

export const clientLimits: TrafficFeature = {
  flags: ["route_limits", "route_canary_limits", "route_limit_connections", ...BUCKETS.map(({ flag }) => flag)],
  maps: { [LIMITS_MAP]: "values" },
  snippets({ settings, global, runtime }) {
    const ofProfiles = Object.values(settings.profiles).map(({ rateLimitStatus }) => rateLimitStatus);
    const statuses = [...new Set([...ofProfiles, ...(global.limitStatuses ?? [])])].sort();
    return {
      // By default HAProxy pauses a request every 50 rules. A pause between test and count would let a crowd through.
      "global-settings-400-client-limits": cfg`
        ${runtime.version >= 302 && cfg`tune.max-rules-at-once 100000`}
        localpeer ${LOCAL_PEER}
        tune.stick-counters ${COUNTERS_IN_ALL}`,
      // At a reload the old worker hands the table to the new one through this socket.
      "global-top-200-client-limits": cfg`
        peers localinstance
        bind ${`unix@${runtime.stateDir}/${PEERS_SOCKET}`} mode 600
        server ${LOCAL_PEER}
        table client_limits type string len 64 size ${settings.rateLimits.maxClients} expire ${LONGEST_BURST} store gpt(2),gpc(2),conn_cur`,
      "frontend-filters-300-client-limits": cfg`
        http-request set-var(req.limits) ${routeValue(LIMITS_MAP)} if route_limits !${inRanges("unlimited")}
        ${countingRules(COUNTERS.clientLimits, statuses)}`,
      "frontend-filters-305-canary-limits": cfg`
        ${script("choose_side", cfg`route_canary_limits`)}
        http-request unset-var(req.limits) if route_canary_limits
        http-request set-var(req.limits) ${CANARY_LIMITS} if route_canary_limits { var(req.side) -m str canary } !${inRanges("unlimited-canary")}
        ${countingRules(COUNTERS.canaryLimits, statuses, () => "route_canary_limits")}`,
    };
  },
  route(route) {
    const { ingress, canary } = route.route;
    const { clientLimits: limits } = ingress.policy;
    if (limits) {
      route.value(LIMITS_MAP, recordOf(route, ingress.key, limits, "unlimited"));
      route.flag("route_limits");
      if (limits.connections) route.flag("route_limit_connections");
      for (const { field, flag } of BUCKETS) if (limits[field]) route.flag(flag);
    }
    const ofCanary = canary?.guards?.includes("clientLimits") && canary.ingress.policy.clientLimits;
    if (!canary || !ofCanary) return;
    route.entry(LIMITS_MAP, `${route.key}|canary`, recordOf(route, canary.ingress.key, ofCanary, "unlimited-canary"));
    route.flag("route_canary_limits");
  },
};
