import { type ClusterName, clusterNameOf, isUsualTopLevelDomain } from "../../api/cluster-names.ts";
import { isHostname, isLocalTarget } from "../../base/addresses.ts";
import type { FindingCode } from "../../base/finding-codes.ts";
import type { FindingDetails, Severity } from "../../base/findings.ts";
import { keyOf, type NamespacedName, splitKey } from "../../base/objects.ts";
import { grantedTargets, mayRefer } from "../../settings/grants.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import type { ExternalAuth } from "../policy.ts";
import { leadsAstray, ownersOf, usualAddress } from "./address-owners.ts";

/** Stands for the annotation in a grant for an ExternalName Service. */
const EXTERNAL_NAME = "externalName";

const LONGEST_CHAIN = 8;

/** Who sends requests to a host. */
export interface Use {
  from: string;
  annotation: string;
  /** `sign-on` is a question with a safe method, which may go to any tenant. */
  needs: "grant" | "sign-on" | "nothing";
  /** Left out for an ExternalName, which does not know how it will be spoken to. */
  scheme?: "http" | "https";
}

/** The names by which `security.referenceGrants` knows the two kinds of subrequest. */
export const AUTH_URL = "nginx.ingress.kubernetes.io/auth-url";
export const MIRROR_TARGET = "nginx.ingress.kubernetes.io/mirror-target";
const SAFE_METHODS = ["GET", "HEAD", "OPTIONS"];

export function authUse(from: string, { method = "GET", isAdmins }: Pick<ExternalAuth, "method" | "isAdmins">): Use {
  const needs = isAdmins ? "nothing" : SAFE_METHODS.includes(method) ? "sign-on" : "grant";
  return { from, annotation: AUTH_URL, needs };
}

export function mirrorUse(from: string): Use {
  return { from, annotation: MIRROR_TARGET, needs: "grant" };
}

/** An entry of `security.referenceGrants` with these values admits the step. */
export interface Crossing {
  from: string;
  to: string;
  name: string;
  annotation: string;
}

/** A step that is not taken, and why. */
export interface Obstacle extends Pick<FindingDetails, "cause" | "remedy"> {
  severity: Severity;
  code: FindingCode;
  crossing?: Crossing;
}

/** Where a host leads, after any ExternalName Services. */
export interface Target {
  /** An address, or a complete name. */
  host: string;
  /** The last one on the way, who answers for where DNS leads. */
  use: Use;
  /** What the host stands for in the cluster. */
  inside?: NamespacedName;
  /** The host is that Service's own name, so its pods can be reached without DNS. */
  isService?: boolean;
  /** Nothing may be sent. */
  refusal?: Obstacle;
  /** What a short name means if DNS has no address for it. */
  otherwise?: Target;
  /** `otherwise` applies only once DNS has denied the name, and not while DNS fails to answer. */
  needsDenial?: boolean;
  /** The name has no final dot and is not known to be the cluster's, so a search domain may complete it. */
  isOpenEnded?: boolean;
  /** A Service that the cluster's search domains would take this public-looking name for. */
  namesake?: ClusterName;
}

export const FOR_LOCAL = "Ask the admin for security.allowLocalTargets.";

export function forbidden(cause: string, remedy: string): Obstacle {
  return { severity: "error", code: "ForbiddenTarget", cause, remedy };
}

export function obstacleTo(
  cluster: ClusterReader,
  { namespace, name }: NamespacedName,
  use: Use,
): Obstacle | undefined {
  const { settings } = cluster.configuration.get();
  const { from, annotation, needs } = use;
  if (needs === "nothing" || namespace === from) return undefined;
  if (namespace === cluster.ownNamespace && !settings.security.allowLocalTargets) {
    return forbidden(`leads into ${namespace}, hawser's own namespace`, "Run the server in another namespace.");
  }
  if (needs === "sign-on" || mayRefer(settings, from, { namespace, name }, annotation)) return undefined;
  const grant = `{from: [${from}], to: [${namespace}], names: [${name}], annotations: [${annotation}]}`;
  return {
    severity: "error",
    code: "CrossNamespaceReference",
    cause: `leads to ${namespace}/${name}, around the guards of that namespace`,
    remedy: `Ask the admin for this entry in security.referenceGrants: ${grant}.${grantedTargets(settings, from, annotation)}`,
    crossing: { from, to: namespace, name, annotation },
  };
}

/** A pod may stand behind several Services, and permission to reach one of them is enough. */
function toAddress(cluster: ClusterReader, address: string, use: Use): Target {
  const claims = ownersOf(cluster, address);
  const astray = use.needs !== "nothing" && claims.find((claim) => leadsAstray(cluster, claim));
  if (astray) {
    const cause = `leads to Service ${astray[1]}, which lists an endpoint that it may not use`;
    return { host: address, use, refusal: forbidden(cause, "Remove that endpoint, or have it granted.") };
  }
  const owners = claims.map(([, service]) => splitKey(service));
  const inside = owners.find((owner) => !obstacleTo(cluster, owner, use)) ?? owners[0];
  return { host: address, use, inside, refusal: inside && obstacleTo(cluster, inside, use) };
}

function toClusterName(cluster: ClusterReader, named: ClusterName, use: Use, depth: number): Target {
  const { namespace, name, fullName: host, form, address } = named;
  const inside = { namespace, name };
  if (address) {
    const pod = follow(cluster, address, use, depth);
    return pod.inside || pod.refusal ? pod : { ...pod, inside, refusal: obstacleTo(cluster, inside, use) };
  }
  const isService = form === "service" || form === "short";
  const refusal = obstacleTo(cluster, inside, use);
  const alias = isService && !refusal ? cluster.externalNames.get(keyOf(inside)) : undefined;
  if (alias === undefined) return { host, use, inside, isService, refusal };
  return follow(cluster, alias, { from: namespace, annotation: EXTERNAL_NAME, needs: use.needs }, depth + 1);
}

/** Anyone can create the Service `myco` in a namespace `dev`, so DNS has the first word on `myco.dev`. */
function toShortName(cluster: ClusterReader, host: string, named: ClusterName, use: Use, depth: number): Target {
  const looksPublic = isUsualTopLevelDomain(named.namespace);
  const isKnown = cluster.objects.Service.get(keyOf(named)) !== undefined;
  const namesake = looksPublic && isKnown ? named : undefined;
  if (looksPublic && use.scheme !== "http") return { host, use, namesake };
  const otherwise = toClusterName(cluster, named, use, depth);
  if (named.namespace === cluster.ownNamespace && otherwise.refusal) return otherwise;
  if (!isKnown && (looksPublic || use.scheme === "https" || !otherwise.refusal)) return { host, use };
  const refusal = otherwise.refusal && {
    ...otherwise.refusal,
    severity: isKnown ? ("error" as const) : ("warning" as const),
    cause: `${otherwise.refusal.cause}, unless DNS knows ${host}`,
    remedy: `${otherwise.refusal.remedy} For a host outside the cluster, end its name with a dot.`,
  };
  // A Service proves no name, so an outage of DNS must not hand it what was meant to be verified.
  const needsDenial = looksPublic || use.scheme === "https";
  return { host, use, namesake, otherwise: { ...otherwise, refusal }, needsDenial };
}

/** `pod.service.namespace`, which ingress-nginx completes for an ExternalName and for nothing else. */
function shortMember(cluster: ClusterReader, written: string, use: Use): ClusterName | undefined {
  if (use.annotation !== EXTERNAL_NAME || !/^([^.]+\.){2}[^.]+$/.test(written)) return undefined;
  const named = clusterNameOf(`${written}.svc`, use.from, cluster.configuration.get().settings.dns.clusterDomain);
  return named && cluster.objects.Service.get(keyOf(named)) ? named : undefined;
}

function toName(cluster: ClusterReader, written: string, use: Use, depth: number): Target {
  const host = written.replace(/\.$/, "");
  const named = clusterNameOf(written, use.from, cluster.configuration.get().settings.dns.clusterDomain);
  const isStray = named && !host.includes(".") && !cluster.objects.Service.get(keyOf(named));
  if (named && named.form !== "short" && !isStray) return toClusterName(cluster, named, use, depth);
  const short = named?.form === "short" ? named : shortMember(cluster, written, use);
  const target = short ? toShortName(cluster, host, short, use, depth) : { host, use };
  return target.host === written && !target.inside ? { ...target, isOpenEnded: true } : target;
}

/** `written` is an address or a name in lower case, which may end in a dot. */
export function follow(cluster: ClusterReader, written: string, use: Use, depth = 0): Target {
  const { security } = cluster.configuration.get().settings;
  const host = written.replace(/\.$/, "");
  const refuse = (cause: string, remedy: string): Target => ({ host, use, refusal: forbidden(cause, remedy) });
  if (isLocalTarget(host)) {
    if (use.needs !== "nothing" && !security.allowLocalTargets)
      return refuse("leads to a local address of the proxy", FOR_LOCAL);
    return { host: usualAddress(host) ?? (host.endsWith("localhost") ? "127.0.0.1" : host), use };
  }
  const address = usualAddress(host);
  if (address) return toAddress(cluster, address, use);
  if (!isHostname(host)) return refuse("leads to no valid host name", "Name a host or an IP address.");
  if (depth > LONGEST_CHAIN) return refuse("leads round a loop of ExternalName Services", "Name the server itself.");
  return toName(cluster, written, use, depth);
}

/** Undefined for a Service of another type. */
export function followExternalName(cluster: ClusterReader, service: NamespacedName): Target | undefined {
  const name = cluster.externalNames.get(keyOf(service));
  const use: Use = { from: service.namespace, annotation: EXTERNAL_NAME, needs: "grant" };
  return name === undefined ? undefined : follow(cluster, name, use);
}

/** The target's refusal, or else that of a short name's second meaning. */
export function obstacleOn({ refusal, otherwise }: Target): Obstacle | undefined {
  return refusal ?? (otherwise && obstacleOn(otherwise));
}

/** Whether the server must prove its name over TLS. Those in the cluster and on this pod have no public authority. */
export function isOutside({ host, inside }: Target): boolean {
  return !inside && !isLocalTarget(host);
}
