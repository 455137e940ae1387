import type { TrafficFeature } from "../feature.ts";
import { accessLog } from "./access-log.ts";
import { externalAuth } from "./auth/render.ts";
import { backendDefaults } from "./backend-defaults.ts";
import { backendTls } from "./backend-tls/render.ts";
import { balancing } from "./balancing.ts";
import { bandwidth } from "./bandwidth.ts";
import { httpBinds } from "./binds/render.ts";
import { blocklists } from "./blocklists.ts";
import { bodySize } from "./body-size.ts";
import { captures } from "./captures/render.ts";
import { certificates } from "./certificates/render.ts";
import { challenges } from "./challenges.ts";
import { choice } from "./choice/render.ts";
import { clientAddress } from "./client-address.ts";
import { clientCertificates } from "./client-certificates/render.ts";
import { clientLimits } from "./client-limits.ts";
import { compression } from "./compression.ts";
import { connections } from "./connections/render.ts";
import { cors } from "./cors/render.ts";
import { requestCounting } from "./counting/render.ts";
import { defaultBackend } from "./default-backend.ts";
import { directives } from "./directives/render.ts";
import { detour } from "./error-pages/detour.ts";
import { errorPages } from "./error-pages/render.ts";
import { exemption } from "./exemption.ts";
import { fastcgi } from "./fastcgi/render.ts";
import { forwardedAddress } from "./forwarded-address/render.ts";
import { forwardedHeaders } from "./forwarded-headers/render.ts";
import { gateways } from "./gateways/render.ts";
import { headerRoom } from "./header-room/render.ts";
import { headers } from "./headers/render.ts";
import { healthChecks } from "./health-checks.ts";
import { hostTls } from "./host-tls.ts";
import { http3 } from "./http3/render.ts";
import { httpsRedirect } from "./https-redirect.ts";
import { largeBodies } from "./large-bodies/render.ts";
import { logLine } from "./log-line/render.ts";
import { messages } from "./messages/render.ts";
import { meter } from "./meter/render.ts";
import { mirror } from "./mirror/render.ts";
import { observability } from "./observability/render.ts";
import { ownPages } from "./own-pages.ts";
import { parsing } from "./parsing.ts";
import { passthrough } from "./passthrough.ts";
import { passwords } from "./passwords/render.ts";
import { patience } from "./patience.ts";
import { portBackends } from "./port-backends.ts";
import { haproxyProcess } from "./process/render.ts";
import { alternates, programs } from "./programs/render.ts";
import { protocols } from "./protocols.ts";
import { redirects } from "./redirects/render.ts";
import { refusedEndpoints } from "./refused-endpoints.ts";
import { relay } from "./relay/render.ts";
import { externalName } from "./remote/external-name.ts";
import { lookups } from "./remote/lookups.ts";
import { reach } from "./remote/reach.ts";
import { secondTry } from "./remote/second-try.ts";
import { requestBuffering } from "./request-buffering.ts";
import { responseRewrites } from "./response-rewrites/render.ts";
import { lastRetry, retries } from "./retries.ts";
import { rewrite } from "./rewrite/render.ts";
import { routing } from "./routing/render.ts";
import { satisfy } from "./satisfy.ts";
import { serviceLimits } from "./service-limits.ts";
import { snippetAids } from "./snippet-aids.ts";
import { sourceRanges } from "./source-ranges.ts";
import { statusFrontend } from "./status.ts";
import { substitutions } from "./substitutions/render.ts";
import { timeouts } from "./timeouts.ts";
import { waf } from "./waf/render.ts";
import { websockets } from "./websockets.ts";

/** They build a route or a backend in this order. Their rules run in the order of stages.ts. */
export const FEATURES: readonly TrafficFeature[] = [
  haproxyProcess,
  connections,
  ownPages,
  accessLog,
  logLine,
  statusFrontend,
  httpBinds,
  certificates,
  routing,
  gateways,
  parsing,
  headerRoom,
  messages,
  requestBuffering,
  // `choice`, `alternates` and `protocols` add backends to a route, and the next two set servers, which later features read.
  backendDefaults,
  refusedEndpoints,
  choice,
  alternates,
  protocols,
  externalName,
  portBackends,
  balancing,
  timeouts,
  retries,
  backendTls,
  fastcgi,
  responseRewrites,
  passthrough,
  defaultBackend,
  serviceLimits,
  healthChecks,
  lookups,
  reach,
  secondTry,
  clientAddress,
  forwardedAddress,
  forwardedHeaders,
  blocklists,
  clientCertificates,
  hostTls,
  http3,
  bodySize,
  clientLimits,
  sourceRanges,
  exemption,
  passwords,
  satisfy,
  bandwidth,
  challenges,
  httpsRedirect,
  redirects,
  rewrite,
  headers,
  directives,
  cors,
  observability,
  captures,
  snippetAids,
  requestCounting,
  compression,
  websockets,
  largeBodies,
  relay,
  externalAuth,
  mirror,
  errorPages,
  programs,
  substitutions,
  waf,
];

/** These look at all that has been put into a backend, the admin's lines too. */
export const LAST_FEATURES: readonly TrafficFeature[] = [patience, lastRetry, meter, detour];
