import { cfg } from "../../base/printer.ts";
import { routeNumber, type TrafficFeature } from "../feature.ts";
import { meterIf } from "./meter/render.ts";

const RATE_MAP = "bandwidth.map";
const HEAD_START_MAP = "bandwidth-head-start.map";

/** HAProxy keeps the limit in 32 bits. */
const HIGHEST_RATE = 2 ** 31 - 1;

export const bandwidth: TrafficFeature = {
  flags: ["route_bandwidth"],
  maps: { [RATE_MAP]: "values", [HEAD_START_MAP]: "values" },
  snippets: () => ({
    // HAProxy's filter throttles from the first byte, so a route with a head start needs the meter.
    // So does gRPC, since that filter holds back the client's side of a two-way stream.
    "frontend-filters-740-bandwidth": cfg`
      http-request set-var(txn.rate) ${routeNumber(RATE_MAP)} if route_bandwidth
      http-request set-var(txn.head_start) ${routeNumber(HEAD_START_MAP)} if route_bandwidth !{ req.hdr(upgrade) -m found }
      http-request set-var(txn.head_start,ifnotset) int(0) if route_bandwidth { req.hdr(content-type) -i -m beg application/grpc }
      ${meterIf(cfg`route_bandwidth { var(txn.head_start) -m found }`)}`,
    "frontend-filters-870-bandwidth": cfg`
      filter bwlim-out bandwidth default-limit 1g default-period 1s min-size 2896
      http-request set-bandwidth-limit bandwidth limit var(txn.rate) period 1s if route_bandwidth !{ var(txn.head_start) -m found }`,
  }),
  route(route) {
    const { bandwidth: limit } = route.policy;
    if (!limit) return;
    route.flag("route_bandwidth");
    route.value(RATE_MAP, Math.min(limit.rate, HIGHEST_RATE));
    if (limit.after) route.value(HEAD_START_MAP, limit.after);
  },
};
