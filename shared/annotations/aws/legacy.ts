import { defineFeature, inertKey } from "../declare.ts";
import { isHawsers } from "./dialect.ts";

const REASON = "Only the legacy cloud provider reads it.";
const DRAINING = "Use the deregistration_delay attributes in target-group-attributes.";

const ALTERNATIVES = {
  "access-log-emit-interval": "Remove it.",
  "connection-draining-enabled": DRAINING,
  "connection-draining-timeout": DRAINING,
  "connection-idle-timeout": "Remove it. Idle time is a listener attribute on AWS, and timeouts.tunnel in hawser.",
  "extra-security-groups": "Use spec.loadBalancerSourceRanges, or security-groups on AWS.",
};

/** Charts carry these over from Classic Load Balancers. */
export const legacy = defineFeature({
  on: ["Service"],
  title: "The legacy cloud provider's annotations",
  keys: Object.fromEntries(Object.entries(ALTERNATIVES).map(([name, other]) => [name, inertKey(name, REASON, other)])),
  translate(_values, context) {
    // A key without effect is reported only on hawser's own Services, but these have none on AWS either.
    for (const [name, remedy] of Object.entries(ALTERNATIVES)) {
      if (!context.isWritten(name) || isHawsers(context)) continue;
      context.noEffect(name, `has no effect. ${REASON}`, remedy);
    }
    return {};
  },
});
