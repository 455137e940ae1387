import type { TrafficFeature } from "../../feature.ts";
import { challenges } from "./challenges.ts";
import { compression } from "./compression.ts";
import { cors } from "./cors.ts";
import { headers } from "./headers.ts";
import { httpsRedirect } from "./https-redirect.ts";
import { observability } from "./observability.ts";
import { programs } from "./programs.ts";
import { redirects } from "./redirects.ts";
import { rewrite } from "./rewrite.ts";
import { websockets } from "./websockets.ts";

export const routingFeatures: TrafficFeature[] = [
  challenges,
  httpsRedirect,
  redirects,
  rewrite,
  headers,
  cors,
  observability,
  programs,
  compression,
  websockets,
];
