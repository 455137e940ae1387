import { onOff } from "../base/parser.ts";
import { type Dialect, defineFeature, type Feature, key } from "./declare.ts";

const haptic: Dialect = { name: "haptic", prefix: "haproxy-haptic.org/", original: "HAPTIC" };

const requestBuffering = defineFeature({
  dialect: haptic,
  title: "Request buffering",
  keys: {
    buffering: key("request-buffering", onOff, "Whether HAProxy waits for the body before it takes a connection."),
  },
  sets: "requestBuffering",
  translate: ({ buffering }) => ({ requestBuffering: buffering }),
});

export const hapticFeatures: Feature[] = [requestBuffering];
