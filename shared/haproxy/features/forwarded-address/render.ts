import { formatCidr } from "../../../base/addresses.ts";
import { digest } from "../../../base/digest.ts";
import { script, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";

const isForwarded = when("route_forwarded_address");

/** For a route that stands behind a proxy of its own, such as a CDN. */
export const forwardedAddress: TrafficFeature = {
  rules: () => ({
    forwardedAddress: [
      script("read_forwarded_address", isForwarded),
      isForwarded.and`{ var(txn.claimed_address) -m found }`.request`
        set-var(txn.peer,ifnotset) src
        set-var(req.earlier_address) src
        set-src var(txn.claimed_address)`,
    ],
  }),
  route(route) {
    const { forwardedAddress: wanted } = route.policy;
    if (!wanted) return;
    route.flag("route_forwarded_address");
    route.data("forwarded-address", { ...wanted, id: digest(wanted) });
  },
  explain: {
    forwardedAddress(trace) {
      const { header, trusted } = trace.policy.forwardedAddress ?? {};
      const detail = header && `is read from ${header}, of ${trusted?.map(formatCidr).join(", ") ?? "any peer"}`;
      trace.note(trace.rewrites, "client-address", detail, "forwardedAddress");
    },
  },
};
