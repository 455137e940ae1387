import { tryParse } from "../../../base/parser.ts";
import { type Code, cfg } from "../../../base/printer.ts";
import { type Bytes, LONGEST_TIMEOUT, size } from "../../../base/quantities.ts";
import { wordsOf } from "../../admin-rules.ts";
import type { ConfigContext, TrafficFeature } from "../../feature.ts";
import { Condition, flatRules, type ProxyRule, type ProxyRules } from "../../proxy-rules.ts";
import type { Runtime } from "../../runtime.ts";
import { COUNTERS } from "../../stick-counters.ts";
import { awaitBody, heldSilence, IS_WHOLE, refuseHeldExcess, WAIT_FOR_BODY } from "../request-body.ts";

/*
 * HAProxy gives a large buffer to every message that fills its usual one and asks. So a message first takes a place
 * in a table, which it leaves when its stream ends, however that happens. A place cannot be left earlier, so a request
 * whose body has gone enters a second table, which is subtracted.
 */

const LARGE_BUFFERS = 304;
const TABLE = "hawser-large-bodies";
const SENT_TABLE = "hawser-sent-bodies";
/** Room for the keys of requests that have left their place. */
const MOST_STREAMING_OWNERS = 100_000;
/** The script sets these to the keys that a place counts under. */
const SHARES = ["txn.large_everyone", "txn.large_namespace", "txn.large_owner"];
/** A blocking route waits for each so many bytes as long as for one pause. */
const BYTES_PER_PAUSE = 2 ** 19;

const track = (first: number, table: string): Code =>
  cfg`${SHARES.map((share, position) => cfg`track-sc${first + position} var(${share}) table ${table}`)}`;

const bufferIs = (state: string): Code => cfg`{ var(txn.large_buffer) -m str ${state} }`;

export function hasLargeBuffers({ version }: Runtime): boolean {
  return version >= LARGE_BUFFERS;
}

/** For the end of `global`. Beside the body there are the headers, and the room that is kept for adding more. */
export function largeBuffers(global: readonly Code[], { runtime, settings }: ConfigContext): Code[] {
  const lastValue = (keyword: string) => global.map(wordsOf).findLast(([first]) => first === keyword)?.[1];
  if (!hasLargeBuffers(runtime) || lastValue("tune.bufsize.large")) return [];
  const usual = tryParse(size, lastValue("tune.bufsize") ?? "") ?? settings.tune.bufsize;
  return [cfg`tune.bufsize.large ${settings.largeBodies.maxSize + 2 * usual}`];
}

function largestHeld({ runtime, settings }: ConfigContext): Bytes {
  return Math.max(settings.tune.bufsize, hasLargeBuffers(runtime) ? settings.largeBodies.maxSize : 0);
}

export function declaresTooMuch(context: ConfigContext): Code {
  return cfg`{ req.hdr_val(content-length) gt ${largestHeld(context)} }`;
}

interface Claim {
  phase: "http-request" | "http-response";
  /** The variable that names whose share the buffer comes from. */
  owner: `txn.${string}`;
  wait: Code;
  /** Whether to wait for a buffer if none is free. One that does not wait can do without, and leaves half to others. */
  queues: boolean;
  /** Where this holds, the wait for the body is bounded in all. */
  isHurried?: Code;
}

/** Goes on waiting for a message that has filled its buffer. Leaves `txn.large_buffer` as `taken` or `none`. */
export function inLargeBuffer(context: ConfigContext, isFull: Condition, claim: Claim): ProxyRule[] {
  if (!hasLargeBuffers(context.runtime)) return [];
  const { phase, owner, wait, queues, isHurried } = claim;
  const { maxSize, queueTimeout } = context.settings.largeBodies;
  const asks = isFull.and`!{ var(txn.large_buffer) -m found }`;
  const has = isFull.and`${bufferIs("taken")}`;
  const longest = Math.min(heldSilence(context) * Math.ceil(maxSize / BYTES_PER_PAUSE), LONGEST_TIMEOUT);
  return flatRules([
    asks.rules(phase, cfg`lua.claim_large_buffer ${TABLE} ${SENT_TABLE} ${owner} ${queues ? queueTimeout : "never"}`),
    has.rules(phase, track(COUNTERS.largeBodies, TABLE)),
    isHurried && has.and`${isHurried}`.rules(phase, cfg`wait-for-body time ${longest} use-large-buffer`),
    has.rules(phase, cfg`${wait} use-large-buffer`),
  ]);
}

/** HAProxy frees the buffer once it is empty, so a response that streams on need not keep the place. */
function leaveOnceSent(route: Condition): ProxyRules {
  return [
    route.and`${bufferIs("taken")}`.response`lua.leave_large_buffer`,
    route.and`${bufferIs("sent")}`.rules("http-response", track(COUNTERS.sentLargeBodies, SENT_TABLE)),
  ];
}

/** Like `awaitBody`, for a feature that needs the whole body. */
export function awaitLargeBody(
  context: ConfigContext,
  conditions: readonly [Condition, ...Condition[]],
  manner: Pick<Claim, "queues" | "isHurried">,
): ProxyRules {
  const claim: Claim = { phase: "http-request", owner: "txn.resource_id", wait: WAIT_FOR_BODY, ...manner };
  return [
    new Condition(conditions[0].gate).and`!${IS_WHOLE}`.request`lua.clear_timer`,
    awaitBody(context, conditions, (isFull) => inLargeBuffer(context, isFull, claim)),
    refuseHeldExcess(new Condition(conditions[0].gate)),
    hasLargeBuffers(context.runtime) && leaveOnceSent(new Condition(conditions[0].gate)),
  ];
}

export const largeBodies: TrafficFeature = {
  snippets({ builder, settings }) {
    const { maxHeld, maxSize } = settings.largeBodies;
    builder.luaValue("large-bodies", { maxHeld, maxSize });
    const tables = [TABLE, SENT_TABLE].map(
      (name) => cfg`
        backend ${name} from hawser
        stick-table type string len 320 size ${2 * maxHeld + MOST_STREAMING_OWNERS} expire 1s store conn_cur`,
    );
    return { "backends-905-large-bodies": cfg`${tables}` };
  },
};
