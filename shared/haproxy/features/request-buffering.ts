import { cfg } from "../../base/printer.ts";
import { backendValue, type TrafficFeature } from "../feature.ts";
import { when } from "../proxy-rules.ts";
import { awaitBody, IS_STREAM } from "./request-body.ts";

const BUFFERING_MAP = "request-buffering.map";

/** Only a request that declares its length is held: waiting for the end of a stream would deadlock it. */
export const requestBuffering: TrafficFeature = {
  maps: { [BUFFERING_MAP]: "values" },
  rules({ settings }) {
    const override = backendValue(BUFFERING_MAP);
    const isOn = settings.requestBuffering.enabled ? cfg`!{ ${override} -m str off }` : cfg`{ ${override} -m str on }`;
    const isHeld = when("declares_body").and`${isOn} !${IS_STREAM} !{ var(txn.body_excess) -m int gt 0 }`;
    return { requestBuffering: awaitBody(settings, isHeld) };
  },
  route(route) {
    const { requestBuffering: isOn } = route.policy;
    if (isOn !== undefined) route.backendValue(BUFFERING_MAP, isOn ? "on" : "off");
  },
};
