import { AS_SECONDS, BEFORE_PORT, type Kind, OF_ANY_LINE, type Reader, sample } from "./samples.ts";

/** The values of a TCP connection. All are read as its line is written. */
export const OF_CONNECTIONS: Partial<Record<Kind, Reader>> = {
  ...OF_ANY_LINE,
  proxiedAddress: sample("src"),
  proxiedPort: sample("src_port"),
  serverPort: sample("dst_port"),
  // By HAProxy's termination state: a rule refused it, or it reached no pod.
  status: sample("txn.sess_term_state,regsub(^P.,403),regsub('^[Ss][QC]',502),regsub('^..$',200)"),
  elapsed: sample(`fc.timer.total,${AS_SECONDS}`),
  bytesReceived: sample("bytes_in"),
  bytesSent: sample("bytes_out"),
  podAddress: (line) => `${line.item(`bc_dst,${BEFORE_PORT}`)}%{-M}[bc_dst_port,regsub(^,:)]`,
  podConnected: sample(`bc.timer.connect,${AS_SECONDS}`),
};
