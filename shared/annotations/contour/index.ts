import type { FeatureDefinition } from "../declare.ts";
import { ingressClass } from "./class.ts";
import { limits } from "./limits.ts";
import { plainHttp } from "./plain-http.ts";
import { retries } from "./retries.ts";
import { timeouts } from "./timeouts.ts";
import { tls } from "./tls.ts";
import { upstreamProtocol } from "./upstream-protocol.ts";
import { websockets } from "./websockets.ts";

export const contourFeatures: FeatureDefinition[] = [
  ingressClass,
  plainHttp,
  timeouts,
  retries,
  tls,
  websockets,
  limits,
  upstreamProtocol,
];
