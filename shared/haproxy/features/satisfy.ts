import type { TrafficFeature } from "../feature.ts";
import { when } from "../proxy-rules.ts";
import { challenge } from "./passwords/render.ts";
import { refuseUnlisted } from "./source-ranges.ts";

const isUnsatisfied = when("route_satisfy_any").and`!{ var(txn.satisfied) -m found }`;

export const satisfy: TrafficFeature = {
  rules: () => ({ satisfy: [challenge(isUnsatisfied.and`route_password`), refuseUnlisted(isUnsatisfied)] }),
  route(route) {
    if (route.policy.satisfyAny) route.flag("route_satisfy_any");
  },
  explain: {
    satisfy(trace) {
      if (trace.flags.has("route_satisfy_any"))
        trace.guard("satisfy-any", "one passed access check is enough", "satisfyAny");
    },
  },
};
