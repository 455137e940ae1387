import { duration, LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import { configMapKey, defineFeature } from "../../declare.ts";

export const requestBodies = defineFeature({
  title: "Request bodies",
  keys: {
    timeout: configMapKey(
      "client-body-timeout",
      duration("s"),
      "The longest pause in a request's body, after which the client gets 408.",
    ),
  },
  translate: (_, { profile }) => (profile.conventions === "ingress-nginx" ? { measuresBodies: true } : {}),
  translateGlobal: ({ timeout }) => ({
    bodyTimeout: timeout === undefined ? undefined : Math.min(Math.max(timeout, 1), LONGEST_TIMEOUT),
  }),
});
