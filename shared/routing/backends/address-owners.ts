import ipaddr from "ipaddr.js";
import { parseAddress } from "../../base/addresses.ts";
import { type EndpointSlice, keyOf, type Service } from "../../base/objects.ts";
import { isOwnLoadBalancer } from "../../settings/load-balancers.ts";
import type { ClusterReader } from "../cluster-reader.ts";

/** A tenant can write the weaker proofs for any address, and must not become the owner of another's that way. */
const STRENGTHS = { clusterIp: 3, pod: 3, loadBalancer: 2, externalIp: 1, listed: 0 };

/** An address, the `namespace/name` of a Service that it leads to, and what says so. */
export type OwnedAddress = readonly [address: string, service: string, proof: keyof typeof STRENGTHS];

const MANAGED_BY = "endpointslice.kubernetes.io/managed-by";
const SLICE_CONTROLLER = "endpointslice-controller.k8s.io";

const DOTTED_QUAD = /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/;

/** One spelling for each address, in which one that maps IPv4 into IPv6 is IPv4. */
export function usualAddress(text: string): string | undefined {
  // Nearly all are plain IPv4, for which parsing is slow and changes nothing.
  if (DOTTED_QUAD.test(text)) return text;
  return parseAddress(text) && ipaddr.process(text).toString();
}

export function usualAddresses(addresses: readonly string[]): string[] {
  return addresses.flatMap((text) => usualAddress(text) ?? []);
}

function owned(addresses: readonly string[], service: string, proof: OwnedAddress[2]): OwnedAddress[] {
  return usualAddresses(addresses).map((address) => [address, service, proof]);
}

/** Those at which a Service is reached from outside the cluster. */
export function frontAddressesOf({ metadata, spec, status }: Service): OwnedAddress[] {
  const assigned = (status?.loadBalancer?.ingress ?? []).flatMap(({ ip }) => ip ?? []);
  const key = keyOf(metadata);
  return [...owned(assigned, key, "loadBalancer"), ...owned(spec?.externalIPs ?? [], key, "externalIp")];
}

/** Anyone can reach a public address anyway, and a request to one of hawser's own meets its guards. */
export function serviceAddressesOf(cluster: ClusterReader, service: Service): OwnedAddress[] {
  const { metadata, spec } = service;
  const fronts = frontAddressesOf(service).filter(([address, , proof]) => {
    const isPublic = !parseAddress(address) || ipaddr.parse(address).range() === "unicast";
    if (isPublic || cluster.isOwnFront(address)) return false;
    return proof !== "loadBalancer" || !isOwnLoadBalancer(service, cluster.configuration.get().settings);
  });
  return [...owned(spec?.clusterIPs ?? [spec?.clusterIP ?? ""], keyOf(metadata), "clusterIp"), ...fronts];
}

export function serviceKeyOf({ metadata: { namespace, labels } }: EndpointSlice): string | undefined {
  const name = labels?.["kubernetes.io/service-name"];
  return name ? keyOf({ namespace, name }) : undefined;
}

/** Kubernetes fills such a slice from the Service's own pods, and undoes whatever else is written into it. */
export function isKeptByKubernetes({ metadata }: EndpointSlice, service: Service | undefined): boolean {
  if (metadata.labels?.[MANAGED_BY] !== SLICE_CONTROLLER || metadata.deletionTimestamp) return false;
  return service?.spec?.type !== "ExternalName" && Object.keys(service?.spec?.selector ?? {}).length > 0;
}

/** An endpoint that is no pod of the slice's namespace may be anywhere, and listing it makes it nobody's. */
export function podAddressesOf(slice: EndpointSlice, service: Service | undefined): OwnedAddress[] {
  const [key, { namespace }] = [serviceKeyOf(slice), slice.metadata];
  const addresses = (slice.endpoints ?? []).flatMap(
    ({ addresses, targetRef }) => (targetRef && (targetRef.namespace ?? namespace) === namespace && addresses) || [],
  );
  return key ? owned(addresses, key, isKeptByKubernetes(slice, service) ? "pod" : "listed") : [];
}

export function ownersOf(cluster: ClusterReader, address: string): OwnedAddress[] {
  const proven = provenOwnersOf(cluster, address);
  return proven.length > 0 ? proven : (cluster.listedAddresses.get(address) ?? []);
}

/** The claims to the address that have the strongest proof, without those of hand-written slices. */
export function provenOwnersOf(cluster: ClusterReader, address: string, more?: OwnedAddress[]): OwnedAddress[] {
  const known = cluster.provenAddresses.get(address) ?? [];
  const claims = more ? known.concat(more) : known;
  const strongest = claims.reduce((most, [, , proof]) => Math.max(most, STRENGTHS[proof]), 0);
  return claims.filter(([, , proof]) => STRENGTHS[proof] === strongest);
}

/** kube-proxy sends what comes to a Service's own address to any of its endpoints, also to those that hawser refuses. */
export function leadsAstray(cluster: ClusterReader, [, service, proof]: OwnedAddress): boolean {
  return proof !== "pod" && proof !== "listed" && cluster.refusedEndpoints.get(service) !== undefined;
}
