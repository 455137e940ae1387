import { cfg } from "../../../base/printer.ts";
import { KEEP_POD_ADDRESS, POD_ADDRESS } from "../access-log.ts";
import type { Line } from "./line.ts";
import { AS_SECONDS, BEFORE_PORT, type Reader } from "./samples.ts";
import { HAS_LEFT, POD_HEAD, podBodyBytes } from "./sizes.ts";

/* They are missing for a request that was sent to no pod. For a metered one, the meter has set some of the variables. */

const WAS_SENT = cfg`{ var(${POD_ADDRESS}) -m found }`;
/** Behind the meter, HAProxy's own errors arrive as responses too. */
const WAS_ANSWERED = [
  cfg`{ server_status gt 0 } !{ var(txn.metered_pod) -m found }`,
  cfg`{ var(txn.metered_answer) -m found }`,
];

function ofPod(read: (line: Line) => string): Reader {
  return (line) => {
    line.run("response", KEEP_POD_ADDRESS);
    return read(line);
  };
}

export const OF_THE_POD = {
  podAddress: ofPod((line) => {
    line.run("response", cfg`set-var(txn.pod_port,ifnotset) bc_dst_port`);
    return line.item(`var(${POD_ADDRESS}),${BEFORE_PORT},concat(:,txn.pod_port)`);
  }),
  podStatus: ofPod((line) => {
    const variable = line.keep("response", "status", cfg`${WAS_SENT} !${HAS_LEFT}`);
    line.run("response", cfg`set-var(${variable}) server_status`, cfg`${WAS_SENT} { server_status gt 0 }`);
    return line.item(`var(${variable})`);
  }),
  podConnected: ofPod((line) => {
    line.run("response", cfg`set-var(txn.pod_connect_ms,ifnotset) bc.timer.connect`, WAS_SENT);
    return line.item(`var(txn.pod_connect_ms),${AS_SECONDS}`);
  }),
  podElapsed: ofPod((line) => {
    line.run("response", cfg`set-var(txn.line_connect) bc.timer.connect`);
    for (const test of WAS_ANSWERED)
      line.run(
        "response",
        cfg`set-var(txn.line_header_ms) res.timer.hdr,add(txn.line_connect)`,
        cfg`${WAS_SENT} ${test}`,
      );
    return line.item(`var(txn.line_header_ms),${AS_SECONDS}`);
  }),
  podFinished: ofPod((line) => {
    const before = line.keep("response", `req.timer.queue,add(${line.keep("arrival", "req.timer.hdr")})`, WAS_SENT);
    return line.item(`txn.timer.total,sub(${before}),${AS_SECONDS}`);
  }),
  // Two items, of which one is empty: the count at the end, or what stands for it where no pod answered.
  podBodyBytes: ofPod((line) => {
    const count = podBodyBytes(line);
    const stand = line.keep("response", "int(0)", WAS_SENT);
    for (const test of WAS_ANSWERED) line.run("response", cfg`set-var(${stand}) str()`, cfg`${WAS_SENT} ${test}`);
    line.run("response", cfg`unset-var(${POD_HEAD})`, cfg`!{ var(${stand}) -m len 0 }`);
    return `${line.stored(stand)}%{-M}[${count}]`;
  }),
} satisfies Record<string, Reader>;
