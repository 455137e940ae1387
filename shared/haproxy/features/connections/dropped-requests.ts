import { type Code, cfg } from "../../../base/printer.ts";
import { hasAny } from "../../flags.ts";
import type { Runtime } from "../../runtime.ts";

/*
 * If a reused connection to a pod ends without an answer, HAProxy closes the client's in silence, which asks the
 * client to send the request again. Only `tcp-response` rules run before it does, so one of those answers.
 */

const KNOWS_REUSE = 302;

/**
 * For requests that HAProxy will not send again: by their method, by their route, or since it holds only their start.
 * Subrequests have no flags, and their own scripts judge failures.
 * The script waits for the response, since HAProxy abandons a rule of a `defaults` section whose condition has to wait.
 */
export function answerDropped(isUnrepeatable: Code | false, { version }: Runtime): Code {
  const isReused = version >= KNOWS_REUSE && cfg`{ bc_reused }`;
  const cases = [isUnrepeatable, hasAny(["route_never_resends"]), cfg`!{ internal.htx.has_eom }`];
  const isFinal = cases.flatMap((one) => (one ? [cfg`${one} { var(txn.flags) -m found }`] : []));
  return cfg`
    http-request set-var(txn.is_sent_whole) internal.htx.has_eom if ${isFinal.reduce((a, b) => cfg`${a} || ${b}`)}
    tcp-response inspect-delay 24d
    tcp-response content lua.answer_dropped if { var(txn.is_sent_whole) -m found } ${isReused}`;
}

/** After so many retries, a request that a pod takes and fails gets 502 or 504, however many more HAProxy has left. */
export function stopResending(retries: number): Code {
  return cfg`tcp-response content lua.answer_last_attempt if { txn.conn_retries ge ${retries} }`;
}
