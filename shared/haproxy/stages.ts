/**
 * Where features put their rules, in the order in which they run. The values are the names of built-in snippets,
 * which admins rely on: theirs go among these in name order, or replace one.
 */
export const STAGES = {
  logFormat: "frontend-log-format",
  proxyProtocol: "frontend-extra-000-proxy-protocol",
  stopping: "frontend-extra-005-stopping",
  draining: "frontend-extra-010-draining",
  keepAlive: "frontend-extra-015-keep-alive",
  // Before anything changes the request or refuses it.
  loggedClient: "frontend-extra-020-logged-client",
  loggedArrival: "frontend-extra-021-logged-arrival",
  base: "frontend-extra-022-base",
  compression: "frontend-extra-100-compression",
  parsing: "frontend-client-040-parsing",
  requestTarget: "frontend-client-050-target",
  scheme: "frontend-client-100-scheme",
  clientAddress: "frontend-client-200-address",
  // Before routing, so that no snippet and no subrequest reads them.
  spoofedHeaders: "frontend-client-300-certificate-headers",
  routing: "frontend-routing-logic",
  customHttp: "custom-annotations-http:",
  customHttps: "custom-annotations-https:",
  unlogged: "frontend-filters-000-unlogged",
  routingHeaders: "frontend-filters-001-routing-headers",
  healthCheck: "frontend-filters-002-health",
  metrics: "frontend-filters-004-metrics",
  logFields: "frontend-filters-005-access-log",
  headerLimits: "frontend-filters-006-header-limits",
  malformedRequests: "frontend-filters-007-malformed",
  hopHeaders: "frontend-filters-008-hop-headers",
  forwardedAddress: "frontend-filters-009-forwarded-address",
  forwardedHeaders: "frontend-filters-010-forwarded-headers",
  loggedRoute: "frontend-filters-011-logged-route",
  http3: "frontend-filters-011-tcp-only",
  internalRedirects: "frontend-filters-011-x-accel",
  // Early, since a rewrite can lead to another route, whose guards must then apply. Its verdicts wait their turn.
  programs: "frontend-filters-012-snippets",
  emptiedQuery: "frontend-filters-013-emptied-query",
  observability: "frontend-filters-015-observability",
  allClosed: "frontend-filters-017-closed",
  blocklists: "frontend-filters-018-blocklists",
  // From here on every rule has a gate, so that a request without features can leave.
  closed: "frontend-filters-020-closed",
  tlsVersion: "frontend-filters-021-tls-version",
  httpsOnly: "frontend-filters-022-https-only",
  challenges: "frontend-filters-023-challenges",
  captures: "frontend-filters-024-captures",
  websockets: "frontend-filters-025-websockets",
  // Before buffering, so that an oversized body is not waited for.
  bodyExcess: "frontend-filters-080-request-body-excess",
  clientTimeout: "frontend-filters-085-client-timeout",
  requestBuffering: "frontend-filters-090-request-buffering",
  // Before any refusal, since a script can read a refusal only if it carries the headers.
  corsOrigin: "frontend-filters-190-cors-origin",
  clientCertificates: "frontend-filters-200-client-certificates",
  pathRedirects: "frontend-filters-220-app-root",
  bodySize: "frontend-filters-250-request-body-size",
  unknownLength: "frontend-filters-251-unknown-length",
  corsPreflight: "frontend-filters-255-cors-preflight",
  setHost: "frontend-filters-260-request-set-host",
  setPrefix: "frontend-filters-261-request-set-xfwd-prefix",
  setConnection: "frontend-filters-262-request-set-connection",
  programAnswer: "frontend-filters-270-snippet-answer",
  redirects: "frontend-filters-275-redirects",
  httpsRedirect: "frontend-filters-280-https-redirect",
  // After the HTTPS redirect, which is the better answer where the route has one.
  certificateNeedsTls: "frontend-filters-284-client-certificates",
  countEndpoints: "frontend-filters-285-no-endpoints",
  sourceKey: "frontend-filters-290-source",
  clientLimits: "frontend-filters-300-client-limits",
  canaryLimits: "frontend-filters-305-canary-limits",
  programAccess: "frontend-filters-319-snippet-access",
  sourceRanges: "frontend-filters-320-source-ranges",
  exemptPaths: "frontend-filters-325-exempt-paths",
  passwords: "frontend-filters-330-passwords",
  externalAuth: "frontend-filters-340-external-auth",
  satisfy: "frontend-filters-345-satisfy",
  // After external authentication, which gets the header.
  dropPassword: "frontend-filters-346-passwords",
  waf: "frontend-filters-350-waf",
  mirror: "frontend-filters-360-mirror",
  rewrite: "frontend-filters-400-path-rewrite",
  requestHeaders: "frontend-filters-500-request-headers",
  // The copy is of the request as the pod gets it.
  serviceMirrors: "frontend-filters-600-service-mirrors",
  // The backend changes only now, so the guards and all that is looked up by the first backend's name have applied.
  choice: "frontend-filters-700-canary-and-affinity",
  programBackend: "frontend-filters-702-snippet-backend",
  tlsTwin: "frontend-filters-705-scheme",
  fallback: "frontend-filters-710-no-endpoints",
  fastcgi: "frontend-filters-720-fastcgi",
  tlsName: "frontend-filters-720-tls-name",
  serviceLimits: "frontend-filters-730-service-limits",
  bandwidthMeter: "frontend-filters-740-bandwidth",
  substitutions: "frontend-filters-750-substitutions",
  proxysHeaders: "frontend-filters-775-proxy-headers",
  responseHeaderSize: "frontend-filters-780-response-header-size",
  serverHeader: "frontend-filters-780-server-header",
  hsts: "frontend-filters-781-hsts",
  authAnswer: "frontend-filters-785-external-auth",
  programPages: "frontend-filters-789-snippet-pages",
  errorPages: "frontend-filters-790-error-pages",
  hiddenHeaders: "frontend-filters-795-hidden-headers",
  responseRewrites: "frontend-filters-800-cookies-and-redirects",
  affinityCookie: "frontend-filters-805-affinity-cookie",
  corsHeaders: "frontend-filters-820-cors",
  responseHeaders: "frontend-filters-850-response-headers",
  bandwidthFilter: "frontend-filters-870-bandwidth",
  dispatchToMeter: "frontend-dispatch-800-meter",
  dispatchToDetour: "frontend-dispatch-810-detour",
  dispatch: "frontend-dispatch-900-backend",
  loggedResponse: "frontend-dispatch-950-logged-response",

  // In every generated backend.
  replay: "backend-defaults-100-replay",
  dropped: "backend-defaults-105-dropped",
  pool: "backend-defaults-106-pool",
  reuse: "backend-defaults-107-reuse",
  singleAttempt: "backend-defaults-110-service-limits",
  patience: "backend-defaults-190-patience",
  timeouts: "backend-defaults-200-timeouts",

  // On the status port.
  customStats: "custom-annotations-stats:",
  loggedProbe: "status-extra-040-logged-probe",
  unconfigured: "status-extra-050-unconfigured",
  probes: "status-extra-100-health",
  prometheus: "status-extra-200-prometheus",
  statusDefault: "status-extra-zzz-default",
} as const;

export type Stage = keyof typeof STAGES;

/** The extension points of the `http` or the `https` frontend, in order. */
export function trafficPoints(frontend: string): string[] {
  const beforeRouting = ["frontend-log-", "frontend-extra-", "frontend-client-"];
  const spoe = ["filters", "set-pass-headers", "set-fail-headers"].map((name) => `frontend-spoe-${name}-`);
  return [
    ...beforeRouting,
    STAGES.routing,
    `custom-annotations-${frontend}:`,
    ...spoe,
    "frontend-filters-",
    "frontend-dispatch-",
  ];
}
