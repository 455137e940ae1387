import { digest } from "../../base/digest.ts";
import { keyOf } from "../../base/objects.ts";
import { type Code, cfg } from "../../base/printer.ts";
import { backendValue, deny, type TrafficFeature } from "../feature.ts";
import { when } from "../proxy-rules.ts";
import { POD_SHARE, sharesOf, UNLIMITED } from "../servers.ts";
import { COUNTERS } from "../stick-counters.ts";
import { speaksHttp2 } from "./protocols.ts";

/** A backend's name to its Service port's id, the most requests in flight, and the most that may be retried. */
const LIMITS_MAP = "service-limits.map";
const TABLE = "service_load";

function read(position: number): Code {
  return cfg`${backendValue(LIMITS_MAP)},field(${position},|)`;
}

const isLimited = when("route_service_limits");
const isCounted = isLimited.and`{ ${read(1)} -m found }`;
const isFull = isCounted.and`{ sc_conn_cur(${COUNTERS.serviceRequests}),sub(req.most_requests) gt 0 }`;
const rationsRetries = isLimited.and`{ var(req.most_retries) -m int gt 0 }`;

export const serviceLimits: TrafficFeature = {
  maps: { [LIMITS_MAP]: "values" },
  rules: () => ({
    serviceLimits: [
      isCounted.request`
        track-sc${COUNTERS.serviceRequests} ${read(1)} table ${TABLE}
        set-var(req.most_requests) ${read(2)}
        set-var(req.most_retries) ${read(3)}`,
      deny(503, "service_overflow", isFull),
      rationsRetries.and`!{ ${read(1)},concat(|retries),table_conn_cur(${TABLE}),sub(req.most_retries) ge 0 }`
        .request`track-sc${COUNTERS.serviceRetries} ${read(1)},concat(|retries) table ${TABLE}`,
      rationsRetries.and`!{ sc_tracked(${COUNTERS.serviceRetries}) }`.request`set-var(txn.single_attempt) bool(true)`,
    ],
    singleAttempt: isLimited.and`{ var(txn.single_attempt) -m found }`.request`disable-l7-retry`,
  }),
  snippets: () => ({
    "backends-810-service-limits": cfg`
      backend ${TABLE} from hawser
      stick-table type string len 32 size 100k expire 1m store conn_cur`,
  }),
  route(route) {
    const services = route.servingBackends.map(({ target }) => route.cluster.services.get(keyOf(target)));
    if (services.some((service) => service?.policy.limits)) route.flag("route_service_limits");
  },
  backend(backend) {
    const { cluster, request, serviceKey, servicePort, servers, policy } = backend;
    const limits = cluster.services.get(serviceKey)?.policy.limits;
    if (!limits || !servicePort || !request.routeOwner || request.mode === "tcp") return;
    // HAProxy's `maxconn` counts requests, and one HTTP/2 connection carries many.
    const pool = speaksHttp2(policy) ? undefined : limits.pool;
    const shares = pool ? sharesOf(pool, servers.filter(({ ready }) => ready).length) : [];
    if (pool) {
      backend.podTerms.pool = pool;
      backend.podOptions.push("maxconn", POD_SHARE);
    }

    const { requests = UNLIMITED, retries = 0 } = limits;
    const served = shares.reduce((sum, share) => sum + share, 0);
    // A request that waits does not count against the limit on requests.
    const most = pool && served <= requests ? served + pool.waiting : requests;
    const id = digest([serviceKey, servicePort.port]).slice(0, 20);
    backend.entry(LIMITS_MAP, request.name, [id, most, retries].join("|"));
  },
};
