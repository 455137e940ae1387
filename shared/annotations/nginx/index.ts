import type { FeatureDefinition } from "../declare.ts";
import { affinity } from "./backends/affinity.ts";
import { balancing } from "./backends/balancing.ts";
import { buffering } from "./backends/buffering.ts";
import { canary } from "./backends/canary.ts";
import { defaultBackend } from "./backends/default-backend.ts";
import { passthrough } from "./backends/passthrough.ts";
import { protocols } from "./backends/protocols.ts";
import { requestBodies } from "./backends/request-bodies.ts";
import { responseRewrites } from "./backends/response-rewrites.ts";
import { retries } from "./backends/retries.ts";
import { timeouts } from "./backends/timeouts.ts";
import { backendTls } from "./backends/tls.ts";
import { bandwidth } from "./guards/bandwidth.ts";
import { blocklists } from "./guards/blocklists.ts";
import { bodySize } from "./guards/body-size.ts";
import { clientAddress } from "./guards/client-address.ts";
import { clientCertificates } from "./guards/client-certificates.ts";
import { clientLimits } from "./guards/client-limits.ts";
import { passwords } from "./guards/passwords.ts";
import { satisfy } from "./guards/satisfy.ts";
import { sourceRanges } from "./guards/source-ranges.ts";
import { tls } from "./guards/tls.ts";
import { tlsSessions } from "./guards/tls-sessions.ts";
import { idleConfigMapKeys } from "./idle-keys/index.ts";
import { aliases } from "./routing/aliases.ts";
import { clientConnections, podConnections, tcpConnections } from "./routing/client-connections.ts";
import { compression } from "./routing/compression.ts";
import { cors } from "./routing/cors.ts";
import { customHeaders } from "./routing/custom-headers.ts";
import { hsts } from "./routing/hsts.ts";
import { httpsRedirect } from "./routing/https-redirect.ts";
import { logFormat } from "./routing/log-format.ts";
import { messages } from "./routing/messages.ts";
import { observability } from "./routing/observability.ts";
import { originalRequest } from "./routing/original-request.ts";
import { redirects } from "./routing/redirects.ts";
import { retiredKeys } from "./routing/retired.ts";
import { rewrite } from "./routing/rewrite.ts";
import { tracing } from "./routing/tracing.ts";
import { upstreamHeaders } from "./routing/upstream-headers.ts";
import { externalAuth, globalAuth } from "./subrequests/auth.ts";
import { errorPages } from "./subrequests/error-pages.ts";
import { mirror } from "./subrequests/mirror.ts";
import { waf } from "./subrequests/waf.ts";

export const nginxFeatures: FeatureDefinition[] = [
  timeouts,
  retries,
  balancing,
  affinity,
  canary,
  protocols,
  backendTls,
  buffering,
  requestBodies,
  responseRewrites,
  defaultBackend,
  passthrough,
  rewrite,
  httpsRedirect,
  redirects,
  aliases,
  upstreamHeaders,
  originalRequest,
  customHeaders,
  hsts,
  cors,
  observability,
  tracing,
  logFormat,
  clientConnections,
  podConnections,
  tcpConnections,
  compression,
  idleConfigMapKeys,
  messages,
  retiredKeys,
  sourceRanges,
  blocklists,
  clientLimits,
  bandwidth,
  bodySize,
  passwords,
  satisfy,
  clientCertificates,
  tls,
  tlsSessions,
  clientAddress,
  externalAuth,
  globalAuth,
  mirror,
  errorPages,
  waf,
];
