import { type Code, cfg } from "../../../base/printer.ts";
import { mapFile, type Runtime } from "../../runtime.ts";

/*
 * A worker that stops during a QUIC handshake finishes it, and never reads the request. So just before a reload the
 * agent has it ignore new handshakes, which their clients then repeat to the new worker.
 */

/** Holds the span of the pause, in seconds since 1970. So it ends even if the agent does not live to end it. */
export const PAUSE_MAP = "quic-pause.map";

export const PAUSE_RULE = cfg`quic-initial dgram-drop if { date,map_int(${mapFile(PAUSE_MAP)}) -m found }`;

const HAS_INITIAL_RULES = 301;

export function pauseRule({ version }: Runtime): Code | false {
  return version >= HAS_INITIAL_RULES && PAUSE_RULE;
}
