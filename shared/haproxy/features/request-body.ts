import { cfg } from "../../base/printer.ts";
import { LONGEST_TIMEOUT, type Milliseconds } from "../../base/quantities.ts";
import { type ConfigContext, deny } from "../feature.ts";
import { Condition, type ProxyRule, type ProxyRules } from "../proxy-rules.ts";

/** A body that may never end. */
export const IS_STREAM = cfg`{ req.hdr(content-type) -i -m beg application/grpc }`;

export const IS_WHOLE = cfg`{ internal.htx.has_eom }`;

export const HAS_LENGTH = cfg`{ req.hdr(content-length) -m found }`;

/** The gate `has_body`. The last line is for a chunked body that is empty. */
export const BODY_ACL = [
  cfg`acl has_body internal.htx.has_eom,not -m bool`,
  cfg`acl has_body req.body_len gt 0`,
  cfg`acl has_body req.fhdr(transfer-encoding) -m found`,
];

/** The longest pause in a body that is held back from its pod. */
export function heldSilence({ global, settings }: ConfigContext): Milliseconds {
  return global.bodyTimeout ?? settings.requestBuffering.waitTimeout;
}

/**
 * Waits until the body is whole or fills the buffer. This action's own time is a total, which would end a slow
 * upload. So it is never reached, and the client's timeout, which measures silence, gives the 408.
 */
export const WAIT_FOR_BODY = cfg`wait-for-body time ${LONGEST_TIMEOUT}`;

/** Holds the body where one of the conditions holds, which share a gate. `more` adds rules under the same timeout. */
export function awaitBody(
  context: ConfigContext,
  conditions: readonly [Condition, ...Condition[]],
  more?: (isUnfinished: Condition) => ProxyRules,
): ProxyRules {
  const waits = new Condition(conditions[0].gate).and`{ var(req.client_timeout) -m found }`;
  return [
    conditions.map((one) => one.and`!${IS_WHOLE}`.request`set-var(req.client_timeout) cur_client_timeout`),
    waits.request`
      set-timeout client ${heldSilence(context)}
      ${WAIT_FOR_BODY}`,
    more?.(waits.and`!${IS_WHOLE}`),
    waits.request`
      set-timeout client var(req.client_timeout)
      unset-var(req.client_timeout)`,
  ];
}

/** For a body that declared no length, once some of it is held. */
export function refuseHeldExcess(condition: Condition): ProxyRule[] {
  return deny(413, "body_size", condition.and`{ req.body_len,sub(txn.body_limit) gt 0 }`);
}
