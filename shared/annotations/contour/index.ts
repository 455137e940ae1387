import { classFeature } from "../class-key.ts";
import type { FeatureDefinition } from "../declare.ts";
import { limits } from "./limits.ts";
import { plainHttp } from "./plain-http.ts";
import { retries } from "./retries.ts";
import { timeouts } from "./timeouts.ts";
import { tls } from "./tls.ts";
import { upstreamProtocol } from "./upstream-protocol.ts";
import { websockets } from "./websockets.ts";

export const contourFeatures: FeatureDefinition[] = [
  classFeature("Ingress", "HTTPProxy"),
  plainHttp,
  timeouts,
  retries,
  tls,
  websockets,
  limits,
  upstreamProtocol,
];
