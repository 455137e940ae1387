import { cfg } from "../../base/printer.ts";
import { formatSize } from "../../base/quantities.ts";
import { blocksOf } from "../../routing/program.ts";
import { tokensOf } from "../explain/request.ts";
import { backendValue, deny, type TrafficFeature } from "../feature.ts";
import { when } from "../proxy-rules.ts";
import { meterIf } from "./meter/render.ts";
import { programsOf } from "./programs/blocks.ts";
import { heldSilence } from "./request-body.ts";

const BODY_SIZE_MAP = "body-size.map";
const isLimited = when("route_body_limit");

/** HTTP/2 announces no body. Its clients cannot send Upgrade, so that header marks a WebSocket, which is no body. */
const isUndeclared = isLimited.and`!{ req.ver -m beg 1. } !{ req.hdr(content-length) -m found } !{ req.hdr(upgrade) -m found }`;

/** No stream uses these methods, so waiting for a first byte is safe, and ends at once where there is no body. */
const RARELY_HAS_BODY = cfg`{ method GET HEAD OPTIONS DELETE }`;

export const bodySize: TrafficFeature = {
  moot: { flag: "route_body_limit", when: cfg`{ internal.htx.has_eom } { req.body_len eq 0 }` },
  maps: { [BODY_SIZE_MAP]: "values" },
  rules: (context) => ({
    bodyExcess: isLimited.request`
      set-var(txn.body_limit,ifnotset) ${backendValue(BODY_SIZE_MAP)}
      set-var(txn.body_excess) req.hdr_val(content-length),sub(txn.body_limit)`,
    bodySize: deny(413, "body_size", isLimited.and`{ var(txn.body_excess) -m int gt 0 }`),
    // Only marked here, and sent on at dispatch: a late rule would keep all these routes from their early exit.
    unknownLength: [
      meterIf(isLimited.and`{ req.hdr(transfer-encoding) -m found }`),
      meterIf(isUndeclared.and`!${RARELY_HAS_BODY}`),
      isUndeclared.and`${RARELY_HAS_BODY}`.request`wait-for-body time ${heldSilence(context)} at-least 1`,
      meterIf(isUndeclared.and`{ req.body_len gt 0 }`),
    ],
  }),
  route(route) {
    const { bodyLimit } = route.policy;
    if (bodyLimit && route.backendValue(BODY_SIZE_MAP, bodyLimit)) route.flag("route_body_limit");
  },
  explain: {
    bodySize(trace) {
      const [{ bodyLimit }, [length]] = [trace.policy, tokensOf(trace.request, "content-length")];
      const maySnippetDecide = programsOf(trace)
        .flatMap(blocksOf)
        .some((block) => block.bodyLimit !== undefined);
      if (bodyLimit && !maySnippetDecide && Number(length) > bodyLimit)
        trace.answer(413, `the body is over ${formatSize(bodyLimit)}`, "bodyLimit");
    },
    // Told after the redirects, since the limit is nothing to a GET that is sent elsewhere.
    sourceKey(trace) {
      const { bodyLimit } = trace.policy;
      trace.guard("body-size", !!bodyLimit && `bodies over ${formatSize(bodyLimit)} get 413`, "bodyLimit");
    },
  },
};
