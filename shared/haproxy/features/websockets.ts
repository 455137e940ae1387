import { cfg } from "../../base/printer.ts";
import { deny, type TrafficFeature } from "../feature.ts";

export const websockets: TrafficFeature = {
  flags: ["route_no_websocket"],
  moot: { flag: "route_no_websocket", when: cfg`!{ req.hdr(upgrade) -m found }` },
  snippets: () => ({
    "frontend-filters-025-websockets": deny(
      403,
      "websocket",
      cfg`route_no_websocket { req.hdr(upgrade) -i -m beg websocket }`,
    ),
  }),
  route(route) {
    const { ingress, path, target } = route.route;
    const paths = route.policy.websocketPaths ?? (ingress.profile.websockets === "listed" ? [] : undefined);
    if (target && paths && !paths.includes(path)) route.flag("route_no_websocket");
  },
};
