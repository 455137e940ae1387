import { type Code, cfg } from "../../../base/printer.ts";
import type { GlobalPolicy } from "../../../routing/policy.ts";
import { always, type ProxyRules } from "../../proxy-rules.ts";
import { COUNTERS } from "../../stick-counters.ts";

/* The limits that the controller ConfigMap puts on connections. Without them, no request pays for any of this. */

export function http2Limits({ requestsPerConnection, concurrentStreams }: GlobalPolicy): Code {
  return cfg`
    ${requestsPerConnection !== undefined && cfg`tune.h2.fe.max-total-streams ${requestsPerConnection}`}
    ${concurrentStreams !== undefined && cfg`tune.h2.fe.max-concurrent-streams ${concurrentStreams}`}`;
}

export function endWornConnection({ requestsPerConnection: most }: GlobalPolicy): ProxyRules {
  if (most === undefined) return undefined;
  const isLast = always.and`{ fc_http_major eq 1 } { var(sess.requests) -m int ge ${most} } !{ status 101 }`;
  return [
    always.request`set-var(sess.requests) var(sess.requests,0),add(1)`,
    isLast.afterResponse`set-header connection close`,
  ];
}

const REQUEST_TABLE = "hawser-pod-requests";

export function requestTable({ podConnections }: GlobalPolicy): Code | undefined {
  if (podConnections?.mostRequests === undefined) return undefined;
  return cfg`
    backend ${REQUEST_TABLE} from hawser
    stick-table type integer size 100k expire 1h store http_req_cnt`;
}

/**
 * HAProxy limits neither a connection's age nor, in HTTP/1, its requests. So as in young-connections.ts, a pool is named
 * after the period in which it is used, and after which batch of the backend's requests it serves.
 */
export function limitReuse({ podConnections: { mostIdle, mostRequests, longestUse } = {} }: GlobalPolicy): ProxyRules {
  return [
    mostIdle === 0 && cfg`option http-server-close`,
    longestUse !== undefined && always.request`set-var(txn.period) date(0,ms),div(${longestUse})`,
    mostRequests !== undefined &&
      always.request`
        track-sc${COUNTERS.podRequests} be_id table ${REQUEST_TABLE}
        set-var(txn.batch) sc_http_req_cnt(${COUNTERS.podRequests}),sub(1),div(${mostRequests})`,
  ];
}

/** Words for a backend's servers. */
export function reuseOptions({ podConnections: { mostIdle, mostRequests } = {} }: GlobalPolicy): string[] {
  const most = mostIdle === 0 ? 1 : mostRequests;
  return [
    ...(mostIdle === undefined ? [] : ["pool-max-conn", String(mostIdle)]),
    ...(most === undefined ? [] : ["max-reuse", String(most - 1)]),
  ];
}
