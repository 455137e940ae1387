import { tryParse } from "../../../base/parser.ts";
import { type Code, cfg } from "../../../base/printer.ts";
import { type Bytes, size } from "../../../base/quantities.ts";
import { wordsOf } from "../../admin-rules.ts";
import type { ConfigContext, TrafficFeature } from "../../feature.ts";
import { Condition, type ProxyRule, type ProxyRules } from "../../proxy-rules.ts";
import type { Runtime } from "../../runtime.ts";
import { COUNTERS } from "../../stick-counters.ts";
import { awaitBody, IS_WHOLE, refuseHeldExcess, WAIT_FOR_BODY } from "../request-body.ts";

/*
 * HAProxy gives a large buffer to every message that fills its usual one and asks. So a message first takes a place
 * in a table, which it leaves when its stream ends, however that happens.
 */

const LARGE_BUFFERS = 304;
const TABLE = "hawser-large-bodies";
/** No owner has this name. */
const EVERYONE = "*";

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
  /** Whether to wait for a buffer if none is free. */
  queues: boolean;
}

/** Goes on waiting for a message that has filled its buffer. Leaves `txn.large_buffer` as `taken` or `none`. */
export function inLargeBuffer({ runtime, settings }: ConfigContext, isFull: Condition, claim: Claim): ProxyRule[] {
  if (!hasLargeBuffers(runtime)) return [];
  const { phase, owner, wait, queues } = claim;
  const patience = queues ? settings.largeBodies.queueTimeout : 0;
  const asks = isFull.and`!{ var(txn.large_buffer) -m found }`;
  return [
    ...asks.rules(phase, cfg`lua.claim_large_buffer ${TABLE} ${EVERYONE} ${owner} ${patience}`),
    ...isFull.and`{ var(txn.large_buffer) -m str taken }`.rules(
      phase,
      cfg`
        track-sc${COUNTERS.largeBodies} str(${EVERYONE}) table ${TABLE}
        track-sc${COUNTERS.ownLargeBodies} var(${owner}) table ${TABLE}
        ${wait} use-large-buffer`,
    ),
  ];
}

/** Like `awaitBody`, for a feature that needs the whole body. */
export function awaitLargeBody(
  context: ConfigContext,
  conditions: readonly [Condition, ...Condition[]],
  { queues }: Pick<Claim, "queues">,
): ProxyRules {
  const claim: Claim = { phase: "http-request", owner: "txn.resource_id", wait: WAIT_FOR_BODY, queues };
  return [
    new Condition(conditions[0].gate).and`!${IS_WHOLE}`.request`lua.clear_timer`,
    awaitBody(context, conditions, (isFull) => inLargeBuffer(context, isFull, claim)),
    refuseHeldExcess(new Condition(conditions[0].gate)),
  ];
}

export const largeBodies: TrafficFeature = {
  snippets({ builder, settings }) {
    const { maxHeld, maxSize } = settings.largeBodies;
    builder.luaValue("large-bodies", { maxHeld, maxSize });
    return {
      "backends-905-large-bodies": cfg`
        backend ${TABLE} from hawser
        stick-table type string len 320 size ${2 * maxHeld + 1024} expire 1s store conn_cur`,
    };
  },
};
