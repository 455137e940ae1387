import { cfg } from "../../base/printer.ts";
import { routeNumber, type TrafficFeature } from "../feature.ts";
import { when } from "../proxy-rules.ts";
import { FILTERS_AFTER_CLOSE, meterIf } from "./meter/render.ts";
import { IS_STREAM } from "./request-body.ts";

const RATE_MAP = "bandwidth.map";
const HEAD_START_MAP = "bandwidth-head-start.map";

/** HAProxy keeps the limit in 32 bits. */
const HIGHEST_RATE = 2 ** 31 - 1;
const isLimited = when("route_bandwidth");

export const bandwidth: TrafficFeature = {
  maps: { [RATE_MAP]: "values", [HEAD_START_MAP]: "values" },
  rules: ({ runtime }) => ({
    // HAProxy's filter throttles from the first byte, so a route with a head start needs the meter.
    // So does gRPC, since that filter holds back the client's side of a two-way stream.
    // Before 3.4 so does HTTP/2, whose clients lose what that filter still holds when the server closes.
    bandwidthMeter: [
      isLimited.request`set-var(txn.rate) ${routeNumber(RATE_MAP)}`,
      isLimited.and`!{ req.hdr(upgrade) -m found }`.request`set-var(txn.head_start) ${routeNumber(HEAD_START_MAP)}`,
      isLimited.and`${IS_STREAM}`.request`set-var(txn.head_start,ifnotset) int(0)`,
      runtime.version < FILTERS_AFTER_CLOSE &&
        isLimited.and`{ fc_http_major ge 2 } !{ req.hdr(upgrade) -m found }`
          .request`set-var(txn.head_start,ifnotset) int(0)`,
      meterIf(isLimited.and`{ var(txn.head_start) -m found }`),
    ],
    bandwidthFilter: [
      cfg`filter bwlim-out bandwidth default-limit 1g default-period 1s min-size 2896`,
      isLimited.and`!{ var(txn.head_start) -m found }`
        .request`set-bandwidth-limit bandwidth limit var(txn.rate) period 1s`,
    ],
  }),
  route(route) {
    const { bandwidth: limit } = route.policy;
    if (!limit) return;
    route.flag("route_bandwidth");
    route.value(RATE_MAP, Math.min(limit.rate, HIGHEST_RATE));
    if (limit.after) route.value(HEAD_START_MAP, limit.after);
  },
};
