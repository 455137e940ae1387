import { type Code, cfg } from "../../../base/printer.ts";
import { always, type ProxyRule } from "../../proxy-rules.ts";

/*
 * A new worker has the pods of the moment when its load began, and all of a Service's may have gone since.
 * So its clients wait, in worker.lua, until the agent has told it of the moves that it missed.
 */

const isBehind = always.and`!{ var(proc.has_caught_up) -m found }`;

export const HOLD_REQUEST: ProxyRule[] = isBehind.request`lua.await_pods`;

/** It can wait only in a frontend with an `inspect-delay`. */
export const HOLD_CONNECTION: Code = cfg`tcp-request content lua.await_pods if ${isBehind}`;

export const INSPECT_DELAY: Code = cfg`tcp-request inspect-delay 10s`;
