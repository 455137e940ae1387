import type { GatewayClass } from "../../base/gateway-objects.ts";
import { refOf } from "../../base/objects.ts";
import type { ClusterReader } from "../../routing/cluster-reader.ts";
import type { Routing } from "../../routing/model.ts";
import type { Profile } from "../../settings/profiles.ts";
import type { Settings } from "../../settings/schema.ts";
import { conditionOf, type Fault, warningOf } from "./faults.ts";

/** In the names of the conformance suite, which runs the tests of each. The specification wants them in order. */
const FEATURES = [
  "BackendTLSPolicy",
  "BackendTLSPolicySANValidation",
  "GRPCRoute",
  "GRPCRouteNamedRouteRule",
  "Gateway",
  "GatewayAddressEmpty",
  "GatewayBackendClientCertificate",
  "GatewayFrontendClientCertificateValidation",
  "GatewayFrontendClientCertificateValidationInsecureFallback",
  "GatewayHTTPListenerIsolation",
  "GatewayHTTPSListenerDetectMisdirectedRequests",
  "GatewayPort8080",
  "GatewayStaticAddresses",
  "HTTPRoute",
  "HTTPRoute303RedirectStatusCode",
  "HTTPRoute307RedirectStatusCode",
  "HTTPRoute308RedirectStatusCode",
  "HTTPRouteBackendProtocolH2C",
  "HTTPRouteBackendProtocolWebSocket",
  "HTTPRouteBackendRequestHeaderModification",
  "HTTPRouteBackendTimeout",
  "HTTPRouteCORS",
  "HTTPRouteDestinationPortMatching",
  "HTTPRouteHostRewrite",
  "HTTPRouteMethodMatching",
  "HTTPRouteNamedRouteRule",
  "HTTPRouteParentRefPort",
  "HTTPRoutePathRedirect",
  "HTTPRoutePathRewrite",
  "HTTPRoutePortRedirect",
  "HTTPRouteQueryParamMatching",
  "HTTPRouteRequestMirror",
  "HTTPRouteRequestMultipleMirrors",
  "HTTPRouteRequestPercentageMirror",
  "HTTPRouteRequestTimeout",
  "HTTPRouteResponseHeaderModification",
  "HTTPRouteRetry",
  "HTTPRouteRetryBackendTimeout",
  "HTTPRouteRetryConnectionError",
  "HTTPRouteSchemeRedirect",
  "ListenerSet",
  "ReferenceGrant",
  "TCPRoute",
  "TLSRoute",
  "TLSRouteModeMixed",
  "TLSRouteModeTerminate",
];

/** Among files, a class that the chart would create counts as there. */
export function isOwnGatewayClass(cluster: ClusterReader, name: string): boolean {
  const { gateways, classes } = cluster.configuration.get().settings;
  const stored = cluster.objects.GatewayClass.get(name);
  if (stored) return stored.spec?.controllerName === gateways.controllerName;
  return !cluster.options.isLive && Object.hasOwn(classes, name);
}

/** A class that is named as an IngressClass is has that one's profile, so that a route can stand in for an Ingress. */
export function profileOfClass({ classes, profiles }: Settings, name: string): Profile {
  return profiles[(Object.hasOwn(classes, name) && classes[name]) || "standard"];
}

export function classFault(stored: GatewayClass | undefined): Fault | undefined {
  if (!stored?.spec?.parametersRef) return undefined;
  const cause = `GatewayClass ${stored.metadata.name} has parameters, and hawser takes none`;
  return { type: "Accepted", reason: "InvalidParameters", field: ["spec", "parametersRef"], cause };
}

export function compileClass(cluster: ClusterReader, stored: GatewayClass): Routing | undefined {
  if (stored.spec?.controllerName !== cluster.configuration.get().settings.gateways.controllerName) return undefined;
  const [object, fault] = [refOf(stored), classFault(stored)];
  const conditions = [conditionOf("Accepted", fault, stored.metadata.generation)];
  return {
    listeners: [],
    findings: fault ? [warningOf(object, fault)] : [],
    status: { object, status: { conditions, supportedFeatures: FEATURES.map((name) => ({ name })) } },
  };
}
