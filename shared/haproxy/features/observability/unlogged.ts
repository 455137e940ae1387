import { type Code, cfg } from "../../../base/printer.ts";
import type { GlobalPolicy } from "../../../routing/policy.ts";
import { NOT_FOUND_BACKEND } from "../../builders/route.ts";
import { always, type ProxyRules } from "../../proxy-rules.ts";
import { CLUSTER_DEFAULT } from "../default-backend.ts";

/** For what no route's flag can keep out of the access log. */
export function unloggedRequests({ unlogged: { unrouted, unknownHosts, urls = [] } = {} }: GlobalPolicy): ProxyRules {
  const isUnrouted = cfg`{ var(txn.backend_name) -m str ${NOT_FOUND_BACKEND} ${CLUSTER_DEFAULT} }`;
  const tests = [
    ...(unrouted ? [isUnrouted, cfg`route_closed`] : []),
    ...(unknownHosts && !unrouted ? [cfg`${isUnrouted} { var(txn.host_match) -m str * }`] : []),
    ...urls.map((pattern) => cfg`{ pathq -m reg -- ${pattern} }`),
  ];
  return tests.map((test) => always.and`${test}`.request`set-log-level silent`);
}

/** For each frontend in TCP mode. */
export function unloggedConnections({ unlogged }: GlobalPolicy): Code | undefined {
  return unlogged?.tcp ? cfg`no log` : undefined;
}
