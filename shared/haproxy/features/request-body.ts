import { cfg } from "../../base/printer.ts";
import type { Settings } from "../../settings/schema.ts";
import type { Condition, ProxyRule } from "../proxy-rules.ts";

/** A body that may never end. */
export const IS_STREAM = cfg`{ req.hdr(content-type) -i -m beg application/grpc }`;

/** Waits until the body is whole or fills the buffer. */
export function awaitBody({ requestBuffering }: Settings, condition: Condition): ProxyRule[] {
  return condition.request`wait-for-body time ${requestBuffering.waitTimeout}`;
}
