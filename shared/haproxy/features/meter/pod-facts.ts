import { cfg } from "../../../base/printer.ts";
import { USE_BACKEND } from "../../feature.ts";

/* Only the last of HAProxy's inner hops sees the pod. It sends what the log line needs back in a header. */

const HEADER = "x-hawser-pod";

/** Each variable, and its source. The last is set only for an answer that a pod gave. */
const FACTS = {
  "txn.metered_server": "srv_name",
  "txn.pod_address": "bc_dst",
  "txn.pod_port": "bc_dst_port",
  "txn.pod_connect_ms": "bc.timer.connect",
  "txn.metered_answer": "var(txn.pod_has_answered)",
};

const ownFacts = Object.values(FACTS).map((sample) => `%[${sample}]`);

/** The end of an inner frontend. After a second pass, the facts have come back with the response. */
export const DEPARTURE = cfg`
  http-response set-var(txn.pod_has_answered) bool(true)
  http-after-response set-header ${HEADER} ${ownFacts.join("|")} unless { var(txn.packed) -m found }
  http-after-response set-header ${HEADER} %[var(txn.metered_pod)] if { var(txn.packed) -m found }
  ${USE_BACKEND}`;

/** For the backend that leads to it. */
export const READ_POD_FACTS = cfg`
  http-response set-var(txn.metered_head) internal.htx.data
  http-response set-var(txn.metered_pod) res.fhdr(${HEADER})
  http-response del-header ${HEADER}
  ${Object.keys(FACTS).map((name, at) => cfg`http-response set-var(${name},ifnotempty) var(txn.metered_pod),field(${at + 1},|)`)}
  http-response set-var(txn.metered_head) internal.htx.data,neg,add(txn.metered_head)`;
