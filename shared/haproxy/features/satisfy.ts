import { cfg } from "../../base/printer.ts";
import type { TrafficFeature } from "../feature.ts";
import { challenge } from "./passwords/render.ts";
import { refuseUnlisted } from "./source-ranges.ts";

const isUnsatisfied = cfg`route_satisfy_any !{ var(txn.satisfied) -m found }`;

export const satisfy: TrafficFeature = {
  flags: ["route_satisfy_any"],
  snippets: () => ({
    "frontend-filters-345-satisfy": cfg`
      ${challenge(cfg`${isUnsatisfied} route_password`)}
      ${refuseUnlisted(isUnsatisfied)}`,
  }),
  route(route) {
    if (route.policy.satisfyAny) route.flag("route_satisfy_any");
  },
};
