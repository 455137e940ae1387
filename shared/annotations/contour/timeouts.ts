import { LONGEST_TIMEOUT } from "../../base/quantities.ts";
import { defineFeature, key } from "../declare.ts";
import { timeout } from "./dialect.ts";

export const responseTimeoutKey = key(
  "response-timeout",
  timeout,
  "Longest wait for the backend; gives 504. 0s means the default, and infinity 24 days.",
  {
    aliases: ["request-timeout"],
    differs: "It limits each silence of the backend, where Envoy limits the whole response.",
    isSame: (value) => value === LONGEST_TIMEOUT,
  },
);

export const timeouts = defineFeature({
  title: "Response timeout",
  keys: { response: responseTimeoutKey },
  sets: { response: ["timeouts.server", "retries.window"] },
  translate({ response }, context) {
    if (response === 0) {
      const details = { cause: "means the default timeout, as in Contour", remedy: "For no limit, write infinity." };
      context.report("info", "DefaultApplies", "response", details);
    }
    // The window keeps a profile that retries timeouts from multiplying the wait.
    return response ? { timeouts: { server: response }, retries: { window: response } } : {};
  },
});
