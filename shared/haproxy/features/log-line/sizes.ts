import { cfg } from "../../../base/printer.ts";
import type { Line, Moment } from "./line.ts";

/*
 * HAProxy counts a message's head as it stores it, and its body without any framing. So rules measure the stored head,
 * and the line has the count less that, plus the head as text where nginx counts it too.
 */

/** Older versions count a response only as it comes from the pod. */
const COUNTS_SENT_BYTES = 304;

/** HAProxy has an answer of its own ready for a client that went away before the pod's. */
export const HAS_LEFT = cfg`{ txn.sess_term_state -m beg C }`;
export const POD_HEAD = "txn.line_pod_head";
const NOT_NEGATIVE = "regsub(^-.*,0)";

function sum(line: Line, moment: Moment, variable: string, [first, ...others]: string[]): string {
  const steps = [first ?? "", ...others.map((one) => `${one},add(${variable})`)];
  for (const step of steps) line.run(moment, cfg`set-var(${variable}) ${step}`);
  return variable;
}

const storedHead = (side: "req" | "res"): string[] => [`${side}.body_len,neg`, "internal.htx.data"];
const textHead = (side: "req" | "res"): string[] => [
  `${side}.hdrs,length`,
  "internal.htx_blk.start_line(first),length,add(2)",
];

export function bytesReceived(line: Line): string {
  const parts = ["req.body_len", "internal.htx.data,neg", ...textHead("req")];
  return `%[bytes_in,add(${sum(line, "arrival", "txn.line_request_rest", parts)})]`;
}

/** The meter has taken out its own headers by then, and notes how much they were. */
function podHead(line: Line): string {
  return sum(line, "answered", POD_HEAD, [...storedHead("res"), "var(txn.metered_head,0)"]);
}

/** For a request that reached a pod. */
export function podBodyBytes(line: Line): string {
  return `bytes_out,sub(${podHead(line)}),${NOT_NEGATIVE}`;
}

/** A response that is all there is measured at once, as HAProxy miscounts its own. Any other is counted at its end. */
export function bytesSent(line: Line, withHead: boolean): string {
  const name = withHead ? "txn.line_sent" : "txn.line_body";
  const [known, uncounted] = [name, `${name}_uncounted`];
  const isCounted = line.runtime.version >= COUNTS_SENT_BYTES;
  const stored = sum(line, "response", "txn.line_stored_head", storedHead("res"));
  if (!isCounted) line.run("response", cfg`set-var(${stored}) var(${podHead(line)})`);
  const head = withHead ? `var(${sum(line, "response", "txn.line_text_head", textHead("res"))})` : "int(0)";
  const isStreamed = cfg`{ var(${uncounted}) -m found }`;
  const measure = cfg`set-var(${uncounted}) ${head},neg,add(${stored})`;
  for (const test of [cfg`!{ internal.htx.has_eom }`, cfg`{ res.comp }`, cfg`{ status 101 }`])
    line.run("response", measure, test);
  line.run("response", cfg`set-var(${known}) ${head}`);
  line.run("response", cfg`set-var(${known}) res.body_len,add(${known})`, cfg`!{ method HEAD }`);
  line.run("response", cfg`set-var(${known}) str()`, isStreamed);
  line.run("response", cfg`unset-var(${known})`, HAS_LEFT);
  return `%{-M}[var(${known},0)]%{-M}[${isCounted ? "res.bytes_out" : "bytes_out"},sub(${uncounted}),${NOT_NEGATIVE}]`;
}
