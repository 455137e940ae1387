import { parseAddress } from "../../base/addresses.ts";
import { byText } from "../../base/digest.ts";
import { type Finding, finding, isError } from "../../base/findings.ts";
import { GATEWAY_GROUP, type Gateway, type ListenerSet, type Reference } from "../../base/gateway-objects.ts";
import { matchesAny } from "../../base/globs.ts";
import { type KubeObject, keyOf, NOT_CREATED_YET, type ObjectRef, refOf } from "../../base/objects.ts";
import { boolean, tryParse } from "../../base/parser.ts";
import { isReadByHawser } from "../../governance/annotations.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import { infrastructureViolations, listenerViolations } from "../../governance/routes.ts";
import { classFault, isOwnGatewayClass } from "./classes.ts";
import type { Fault } from "./faults.ts";
import { type Listener, listenerOf, markConflicts } from "./listeners.ts";
import { admits } from "./references.ts";

export const JOIN_ANNOTATION = "hawser.dev/join-main-address";

/** What routes attach to: a Gateway, or one of its ListenerSets. */
export interface Parent {
  ref: ObjectRef;
  generation?: number;
  /** The Gateway's key. */
  gateway: string;
  className: string;
  joins: boolean;
  /** What the Gateway shows to pods that ask for a certificate. */
  clientCertificateRef?: Reference;
  /** Why none of its listeners is served. */
  refusal?: Fault;
  findings: Finding[];
  listeners: Listener[];
}

/** A Gateway of hawser's, with the ListenerSets that ask to be part of it, oldest first. */
export interface GatewayView {
  object: Gateway;
  own: Parent;
  sets: Parent[];
  /** The admin lets it have a Service. */
  hasService: boolean;
}

export function byAge({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  return (
    byText(a.creationTimestamp ?? NOT_CREATED_YET, b.creationTimestamp ?? NOT_CREATED_YET) || byText(keyOf(a), keyOf(b))
  );
}

export function gatewayKeyOf({ metadata, spec }: ListenerSet): string | undefined {
  const { group = GATEWAY_GROUP, kind = "Gateway", namespace = metadata.namespace, name } = spec?.parentRef ?? {};
  return name && group === GATEWAY_GROUP && kind === "Gateway" ? keyOf({ namespace, name }) : undefined;
}

function refusal(reason: string, field: string, cause: string, remedy?: string): Fault {
  return { type: "Accepted", reason, field: field.split("."), cause, remedy };
}

function grantFault(cluster: GovernedCluster, namespace: string, joins: boolean): Fault | undefined {
  const { gateways } = cluster.configuration.get().settings;
  const setting = joins ? "joiningNamespaces" : "namespaces";
  if (!gateways.enabled)
    return refusal("NotAllowed", "spec.gatewayClassName", "Gateways are off", "Ask the admin for gateways.enabled.");
  if (namespace === cluster.ownNamespace || matchesAny(gateways[setting], namespace)) return undefined;
  const cause = `a Gateway in ${namespace} may not ${joins ? "join the main address" : "have an address"}`;
  return refusal("NotAllowed", "metadata.namespace", cause, `Ask the admin to add it to gateways.${setting}.`);
}

function specFault({ spec }: Gateway, joins: boolean): Fault | undefined {
  const { addresses = [], infrastructure, tls } = spec ?? {};
  if (infrastructure?.parametersRef)
    return refusal("InvalidParameters", "spec.infrastructure.parametersRef", "hawser takes no parameters");
  const ownAddress = `Remove it, or the annotation ${JOIN_ANNOTATION}.`;
  if (joins && addresses.some(({ value }) => value))
    return refusal("UnsupportedAddress", "spec.addresses", "the main address cannot be chosen", ownAddress);
  if (
    joins &&
    [tls?.frontend?.default, ...(tls?.frontend?.perPort ?? []).map((one) => one.tls)].some((one) => one?.validation)
  ) {
    const remedy = "Put nginx.ingress.kubernetes.io/auth-tls-secret on the routes.";
    return refusal("Invalid", "spec.tls.frontend", "the main address checks client certificates by host", remedy);
  }
  const isUsable = addresses.every(
    ({ type = "IPAddress", value }) => type === "IPAddress" && (!value || parseAddress(value)),
  );
  return isUsable ? undefined : refusal("UnsupportedAddress", "spec.addresses", "only an IP address can be asked for");
}

/** A guard on a Gateway would look as if it held for the routes. */
function annotationFindings(object: Gateway | ListenerSet): Finding[] {
  return Object.entries(object.metadata.annotations ?? {}).flatMap(([annotation, value]) => {
    if (isReadByHawser(annotation)) {
      const details = { annotation, value, cause: `is not read on a ${object.kind}`, remedy: "Put it on the routes." };
      return finding("error", "InvalidAnnotation", refOf(object), details);
    }
    if (annotation !== JOIN_ANNOTATION || tryParse(boolean, value) !== undefined) return [];
    return finding("error", "InvalidAnnotation", refOf(object), { annotation, value, cause: "is not true or false" });
  });
}

export function errorAsFault(findings: readonly Finding[]): Fault | undefined {
  const error = findings.find(isError);
  return error && { type: "Accepted", reason: error.code, field: [], cause: error.message };
}

function setOf(cluster: GovernedCluster, gateway: Gateway, own: Parent, set: ListenerSet): Parent {
  const [ref, allowed] = [refOf(set), gateway.spec?.allowedListeners?.namespaces ?? {}];
  const name = `Gateway ${own.gateway}`;
  const fault = !admits(cluster, allowed, own.ref.namespace, ref.namespace)
    ? refusal("NotAllowed", "spec.parentRef", `${name} takes no ListenerSet from ${ref.namespace}`)
    : own.refusal && refusal("ParentNotAccepted", "spec.parentRef", `${name} is not accepted`);
  const findings = [...annotationFindings(set), ...listenerViolations(cluster, set)];
  return {
    ...own,
    findings,
    ref,
    generation: set.metadata.generation,
    refusal: fault ?? errorAsFault(findings),
    listeners: (set.spec?.listeners ?? []).map((spec, position) => listenerOf(ref, spec, position, own.joins)),
  };
}

export function viewGateway(
  cluster: GovernedCluster,
  object: Gateway,
  listenerSets: readonly ListenerSet[],
): GatewayView | undefined {
  const [ref, className] = [refOf(object), object.spec?.gatewayClassName ?? ""];
  if (!cluster.covers(ref.namespace) || !isOwnGatewayClass(cluster, className)) return undefined;
  // A value that cannot be read has the Gateway refused, which neither buys a load balancer nor gives one up.
  const joins = tryParse(boolean, object.metadata.annotations?.[JOIN_ANNOTATION] ?? "false") === true;
  const ungranted = grantFault(cluster, ref.namespace, joins);
  const findings = [...annotationFindings(object), ...infrastructureViolations(cluster, object)];
  const own: Parent = {
    ref,
    generation: object.metadata.generation,
    gateway: keyOf(ref),
    className,
    joins,
    clientCertificateRef: object.spec?.tls?.backend?.clientCertificateRef,
    refusal:
      ungranted ??
      classFault(cluster.objects.GatewayClass.get(className)) ??
      specFault(object, joins) ??
      errorAsFault(findings),
    findings,
    listeners: (object.spec?.listeners ?? []).map((spec, position) => listenerOf(ref, spec, position, joins)),
  };
  const sets = listenerSets
    .filter(({ metadata }) => cluster.covers(metadata.namespace ?? ""))
    .sort(byAge)
    .map((set) => setOf(cluster, object, own, set));
  markConflicts(
    [own, ...sets.filter((set) => !set.refusal)].map(({ listeners }) => listeners),
    joins,
  );
  return { object, own, sets, hasService: !joins && !ungranted };
}

/** The listeners of the Gateway and of the ListenerSets that it has taken in. */
export function listenersOf({ own, sets }: GatewayView): Listener[] {
  return [own, ...sets].flatMap(({ refusal, listeners }) => (refusal ? [] : listeners));
}
