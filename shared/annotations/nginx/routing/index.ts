import type { Feature } from "../../declare.ts";
import { aliases } from "./aliases.ts";
import { clientConnections } from "./client-connections.ts";
import { cors } from "./cors.ts";
import { customHeaders } from "./custom-headers.ts";
import { hsts } from "./hsts.ts";
import { httpsRedirect } from "./https-redirect.ts";
import { observability } from "./observability.ts";
import { redirects } from "./redirects.ts";
import { retiredKeys } from "./retired.ts";
import { rewrite } from "./rewrite.ts";
import { upstreamHeaders } from "./upstream-headers.ts";

export const routingFeatures: Feature[] = [
  rewrite,
  httpsRedirect,
  redirects,
  aliases,
  upstreamHeaders,
  customHeaders,
  hsts,
  cors,
  observability,
  clientConnections,
  retiredKeys,
];
