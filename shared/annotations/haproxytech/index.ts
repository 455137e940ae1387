import { classFeature } from "../class-key.ts";
import type { FeatureDefinition } from "../declare.ts";
import { addressLists, clientCertificates, passwords } from "./access.ts";
import { balancing } from "./balancing.ts";
import { backendTls, proxyProtocol, timeouts } from "./connections.ts";
import { cors } from "./cors.ts";
import { healthChecks } from "./health-checks.ts";
import { idleKeys } from "./idle-keys.ts";
import { accessLog, captures } from "./logs.ts";
import { passthrough } from "./passthrough.ts";
import { clientConnections, settings } from "./proxy.ts";
import { rateLimits } from "./rate-limits.ts";
import { hostRedirect, httpsRedirect } from "./redirects.ts";
import { forwardedFor, headers, pathRewrite } from "./rewrites.ts";
import { routeAcl } from "./route-acl.ts";
import { adminSnippets } from "./snippets/admin.ts";
import { snippets } from "./snippets/feature.ts";

export const haproxytechFeatures: FeatureDefinition[] = [
  classFeature("Ingress"),
  addressLists,
  passwords,
  clientCertificates,
  rateLimits,
  httpsRedirect,
  hostRedirect,
  pathRewrite,
  headers,
  forwardedFor,
  cors,
  routeAcl,
  balancing,
  healthChecks,
  timeouts,
  proxyProtocol,
  backendTls,
  passthrough,
  captures,
  accessLog,
  settings,
  clientConnections,
  adminSnippets,
  // After the others, since its lines come last in the original's backend.
  snippets,
  idleKeys,
];
