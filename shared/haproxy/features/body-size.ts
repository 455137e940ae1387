import { cfg } from "../../base/printer.ts";
import { backendValue, deny, type TrafficFeature } from "../feature.ts";
import { meterIf } from "./meter/render.ts";

const BODY_SIZE_MAP = "body-size.map";

/** HTTP/2 announces no body. Its clients cannot send Upgrade, so that header marks a WebSocket, which is no body. */
const isUndeclared = cfg`route_body_limit !{ req.ver -m beg 1. } !{ req.hdr(content-length) -m found } !{ req.hdr(upgrade) -m found }`;

/** No stream uses these methods, so waiting for a first byte is safe, and ends at once where there is no body. */
const RARELY_HAS_BODY = cfg`{ method GET HEAD OPTIONS DELETE }`;

export const bodySize: TrafficFeature = {
  flags: ["route_body_limit"],
  moot: { flag: "route_body_limit", when: cfg`{ internal.htx.has_eom } { req.body_len eq 0 }` },
  maps: { [BODY_SIZE_MAP]: "values" },
  snippets: ({ settings }) => ({
    // Measured before buffering, so that an oversized body is not waited for.
    "frontend-filters-080-request-body-excess": cfg`
      http-request set-var(txn.body_limit) ${backendValue(BODY_SIZE_MAP)} if route_body_limit
      http-request set-var(txn.body_excess) req.hdr_val(content-length),sub(txn.body_limit) if route_body_limit`,
    "frontend-filters-250-request-body-size": deny(
      413,
      "body_size",
      cfg`route_body_limit { var(txn.body_excess) -m int gt 0 }`,
    ),
    // Only marked here, and sent on at dispatch: a late rule would keep all these routes from their early exit.
    "frontend-filters-251-unknown-length": cfg`
      ${meterIf(cfg`route_body_limit { req.hdr(transfer-encoding) -m found }`)}
      ${meterIf(cfg`${isUndeclared} !${RARELY_HAS_BODY}`)}
      http-request wait-for-body time ${settings.requestBuffering.waitTimeout} at-least 1 if ${isUndeclared} ${RARELY_HAS_BODY}
      ${meterIf(cfg`${isUndeclared} { req.body_len gt 0 }`)}`,
  }),
  route(route) {
    const { bodyLimit } = route.policy;
    if (bodyLimit && route.backendValue(BODY_SIZE_MAP, bodyLimit)) route.flag("route_body_limit");
  },
};
