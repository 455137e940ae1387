import { cfg } from "../../base/printer.ts";
import { backendValue, type TrafficFeature } from "../feature.ts";

const BUFFERING_MAP = "request-buffering.map";

/** Only a request that declares its length is held: waiting for the end of a stream would deadlock it. */
export const requestBuffering: TrafficFeature = {
  maps: { [BUFFERING_MAP]: "values" },
  snippets({ settings: { requestBuffering: buffering } }) {
    const override = backendValue(BUFFERING_MAP);
    const isOn = buffering.enabled ? cfg`!{ ${override} -m str off }` : cfg`{ ${override} -m str on }`;
    const isStream = cfg`{ req.hdr(content-type) -i -m beg application/grpc }`;
    return {
      "frontend-filters-090-request-buffering": cfg`
        http-request wait-for-body time ${buffering.waitTimeout} if declares_body ${isOn} !${isStream} !{ var(txn.body_excess) -m int gt 0 }`,
    };
  },
  route(route) {
    const { requestBuffering: isOn } = route.policy;
    if (isOn !== undefined) route.backendValue(BUFFERING_MAP, isOn ? "on" : "off");
  },
};
