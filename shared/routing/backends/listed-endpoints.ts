import { isLocalTarget } from "../../base/addresses.ts";
import { type EndpointSlice, type Service, splitKey } from "../../base/objects.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { isKeptByKubernetes, type OwnedAddress, provenOwnersOf, usualAddresses } from "./address-owners.ts";
import { FOR_LOCAL, forbidden, type Obstacle, obstacleTo, type Use } from "./targets.ts";

/*
 * Whoever may write an EndpointSlice can list any address in it, and so have the proxy connect where they cannot
 * (CVE-2021-25740). So the slices that Kubernetes does not keep follow the rules for an ExternalName.
 */

/** Stands for the annotation in a grant for such endpoints. */
const ENDPOINTS = "endpoints";

/** By address, in its usual spelling. */
export type RefusedEndpoints = ReadonlyMap<string, Obstacle>;

/** The API server takes no loopback endpoint, so one comes from the admin's folder of manifests. */
const LOOPBACK = /^(127\.|::1$)/;
/** A quick test, so that the usual addresses of pods need not be parsed. */
const MAYBE_LOCAL = /^(0\.|169\.254\.)|:/;

function obstacleAt(
  cluster: ClusterReader,
  address: string,
  use: Use,
  arriving?: OwnedAddress[],
): Obstacle | undefined {
  if (MAYBE_LOCAL.test(address) && !LOOPBACK.test(address) && isLocalTarget(address)) {
    const { allowLocalTargets } = cluster.configuration.get().settings.security;
    return allowLocalTargets ? undefined : forbidden("leads to a local address of the proxy", FOR_LOCAL);
  }
  // Two tenants may list the same outside server, and neither may take it from the other.
  const owners = provenOwnersOf(cluster, address, arriving);
  const obstacles = owners.map(([, service]) => obstacleTo(cluster, splitKey(service), use));
  return obstacles.every(Boolean) ? obstacles[0] : undefined;
}

/**
 * The addresses in a Service's slices that it may not use, or undefined if there are none.
 * `arriving` gives the claims to an address that the cluster's tables do not hold yet.
 */
export function refusedEndpointsOf(
  cluster: ClusterReader,
  key: string,
  service: Service | undefined,
  slices: readonly EndpointSlice[],
  arriving?: (address: string) => OwnedAddress[] | undefined,
): RefusedEndpoints | undefined {
  const use: Use = { from: splitKey(key).namespace, annotation: ENDPOINTS, needs: "grant" };
  if (use.from === cluster.ownNamespace) return undefined;
  const listed = slices.flatMap((slice) => (isKeptByKubernetes(slice, service) ? [] : (slice.endpoints ?? [])));
  const refused = new Map<string, Obstacle>();
  for (const address of usualAddresses(listed.flatMap(({ addresses }) => addresses ?? []))) {
    const obstacle = obstacleAt(cluster, address, use, arriving?.(address));
    if (obstacle) refused.set(address, obstacle);
  }
  return refused.size > 0 ? refused : undefined;
}
