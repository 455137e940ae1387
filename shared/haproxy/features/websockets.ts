import { cfg } from "../../base/printer.ts";
import { tokensOf } from "../explain/request.ts";
import { deny, type TrafficFeature } from "../feature.ts";
import { when } from "../proxy-rules.ts";

export const websockets: TrafficFeature = {
  moot: { flag: "route_no_websocket", when: cfg`!{ req.hdr(upgrade) -m found }` },
  rules: () => ({
    websockets: deny(403, "websocket", when("route_no_websocket").and`{ req.hdr(upgrade) -i -m beg websocket }`),
  }),
  route(route) {
    if (route.policy.refusesWebSockets) route.flag("route_no_websocket");
  },
  explain: {
    websockets(trace) {
      if (
        trace.policy.refusesWebSockets &&
        tokensOf(trace.request, "upgrade").some((one) => one.startsWith("websocket"))
      )
        trace.answer(403, "the route takes no WebSockets", "refusesWebSockets");
    },
  },
};
