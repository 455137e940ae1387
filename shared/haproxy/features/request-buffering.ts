import { cfg } from "../../base/printer.ts";
import type { Milliseconds } from "../../base/quantities.ts";
import { bodyMeasuring } from "../../routing/body-measuring.ts";
import { DEFAULT_SETTINGS } from "../../settings/schema.ts";
import { backendValue, type ConfigContext, type TrafficFeature } from "../feature.ts";
import { type Flag, hasAny } from "../flags.ts";
import { always, type ProxyRules, when } from "../proxy-rules.ts";
import { meterIf } from "./meter/render.ts";
import { awaitBody, HAS_LENGTH, heldSilence, IS_STREAM, IS_WHOLE, WAIT_FOR_BODY } from "./request-body.ts";

const BUFFERING_MAP = "request-buffering.map";
/** The backends whose pods are told the length of every body. */
const MEASURING_MAP = "body-measuring.map";

const hasWaited = when("has_body").and`{ var(req.held_since) -m found } { date(0,ms),sub(req.held_since) gt 0 }`;
/** What these have made of a request before its body came holds for one route alone. */
const DECIDED_EARLY: Flag[] = ["route_program", "route_has_mapped_flags"];

/** The longest pause in a body that flows on to its pod. An admin who has lowered the client's timeout means it. */
function flowingSilence({ global, settings: { timeouts, requestBuffering } }: ConfigContext): Milliseconds {
  const isLowered = timeouts.client < DEFAULT_SETTINGS.timeouts.client;
  return global.bodyTimeout ?? Math.max(timeouts.client, isLowered ? 0 : requestBuffering.waitTimeout);
}

/** The client has one timeout for sending and for reading, so a short one must end with the request. */
function timeoutRules(context: ConfigContext): ProxyRules {
  const [usual, flowing] = [context.settings.timeouts.client, flowingSilence(context)];
  // A route that has a longer timeout of its own keeps it.
  const isUsual = cfg`{ cur_client_timeout le ${Math.max(usual, flowing)} }`;
  const short = new Set([flowing, heldSilence(context)].filter((silence) => silence < usual));
  return [
    flowing !== usual && when("has_body").and`!${IS_WHOLE} ${isUsual}`.request`set-timeout client ${flowing}`,
    [...short].map((silence) => always.and`{ cur_client_timeout eq ${silence} }`.response`set-timeout client ${usual}`),
    // HAProxy says 400 where the pause comes once the body flows.
    always.and`{ status 400 } { txn.sess_term_state -m beg c }`.afterResponse`set-status 408`,
  ];
}

/**
 * A body that declares its length is held up to one buffer. One that does not may be a stream, which would deadlock,
 * so it is held only on routes that ask for that. The meter does it, after the guards.
 */
export const requestBuffering: TrafficFeature = {
  maps: { [BUFFERING_MAP]: "values", [MEASURING_MAP]: "values" },
  rules(context) {
    const [override, measuring] = [backendValue(BUFFERING_MAP), backendValue(MEASURING_MAP)];
    const isOn = context.settings.requestBuffering.enabled
      ? cfg`!{ ${override} -m str off }`
      : cfg`{ ${override} -m str on }`;
    const isHeld = when("has_body").and`${HAS_LENGTH} ${isOn} !${IS_STREAM} !{ var(txn.body_excess) -m int gt 0 }`;
    // An HTTP/2 WebSocket has no end either. Only there does Upgrade stand without Transfer-Encoding.
    const isUndeclared = when("has_body").and`!${HAS_LENGTH} !${IS_STREAM}`;
    const undeclared = [
      isUndeclared.and`{ req.hdr(transfer-encoding) -m found }`,
      isUndeclared.and`!{ req.ver -m beg 1. } !{ req.hdr(upgrade) -m found }`,
    ];
    const isMeasured = when("has_body").and`{ var(txn.needs_length) -m found }`;
    return {
      requestBuffering: [
        timeoutRules(context),
        isHeld.and`!${IS_WHOLE}`.request`set-var(req.held_since) date(0,ms)`,
        awaitBody(context, [isHeld]),
        hasWaited.and`!${hasAny(DECIDED_EARLY)}`.request`lua.catch_up`,
        // The wait also answers Expect and removes it, which a body that came unasked needs too.
        isHeld.and`{ req.fhdr(expect) -m found }`.request`${WAIT_FOR_BODY}`,
        undeclared.map((one) => one.request`set-var(req.measuring) ${measuring}`),
        when("has_body").and`{ var(req.measuring) -m str always }`.request`set-var(txn.needs_length) bool(true)`,
        when("has_body").and`{ var(req.measuring) -m found } ${isOn}`.request`set-var(txn.needs_length) bool(true)`,
        isMeasured.request`set-timeout client ${heldSilence(context)}`,
        meterIf(isMeasured),
      ],
    };
  },
  route(route) {
    const { requestBuffering: isOn } = route.policy;
    if (isOn !== undefined) route.backendValue(BUFFERING_MAP, isOn ? "on" : "off");
    const measuring = bodyMeasuring({ ...route.policy, ...route.servingBackends[0]?.policy });
    if (measuring) route.backendValue(MEASURING_MAP, measuring);
  },
};
