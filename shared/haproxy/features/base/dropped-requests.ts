import { type Code, cfg } from "../../printer.ts";
import type { Runtime } from "../../runtime.ts";

/*
 * If a reused connection to a pod ends without an answer, HAProxy closes the client's in silence, which asks the
 * client to send the request again. Only `tcp-response` rules run before it does, so one of those answers.
 */

const KNOWS_REUSE = 302;

/**
 * For requests of which `isUnrepeatable` holds. Subrequests have no flags, and their own scripts judge failures.
 * The script waits for the response, since HAProxy abandons a rule of a `defaults` section whose condition has to wait.
 */
export function answerDropped(isUnrepeatable: Code, { version }: Runtime): Code {
  const isReused = version >= KNOWS_REUSE && cfg`{ bc_reused }`;
  return cfg`
    http-request set-var(txn.is_sent_whole) internal.htx.has_eom if ${isUnrepeatable} { var(txn.flags) -m found }
    tcp-response inspect-delay 24d
    tcp-response content lua.answer_dropped if { var(txn.is_sent_whole) -m found } ${isReused}`;
}
