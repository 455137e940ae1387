import { byText } from "../../base/digest.ts";
import type { EndpointSlice, Service, ServicePort } from "../../base/objects.ts";
import type { ServiceTarget } from "../model.ts";
import { usualAddress } from "./address-owners.ts";

export interface Endpoint {
  /** The pod's name, or the address where there is no pod. */
  name: string;
  address: string;
  port: number;
  /** An endpoint that is not ready, or is terminating, finishes its requests and gets no new ones. */
  ready: boolean;
}

export function servicePortOf(service: Service, wanted: ServiceTarget["port"]): ServicePort | undefined {
  const ports = (service.spec?.ports ?? []).filter(({ protocol = "TCP" }) => protocol === "TCP");
  const found = ports.find(({ name, port }) => wanted === undefined || wanted === name || wanted === port);
  if (found) return found;
  // An ExternalName Service needs no ports of its own.
  if (service.spec?.type === "ExternalName") return typeof wanted === "number" ? { port: wanted } : undefined;
  return ports.find(({ targetPort }) => wanted === targetPort);
}

/** A hand-written slice often names its ports otherwise than the Service does, or has none. */
function podPortIn({ ports }: EndpointSlice, { name = "", targetPort }: ServicePort): number | undefined {
  const offered = (ports ?? []).filter(({ protocol = "TCP" }) => protocol === "TCP");
  const listed = offered.find((port) => (port.name ?? "") === name) ?? (name === "" ? offered[0] : undefined);
  return listed?.port ?? (typeof targetPort === "number" ? targetPort : undefined);
}

/** A pod may stand in several slices, in one for each address family or while it moves between them. */
export function endpointsOf(service: Service, servicePort: ServicePort, slices: readonly EndpointSlice[]): Endpoint[] {
  const primary = service.spec?.clusterIP?.includes(":") ? "IPv6" : "IPv4";
  const rank = ({ addressType = "IPv4" }: EndpointSlice): number => (addressType === primary ? 0 : 1);
  const found = new Map<string, Endpoint>();
  for (const slice of slices.toSorted((a, b) => rank(a) - rank(b))) {
    // The API server checks these only as names, and `127.0.0.1` passes for one.
    if (slice.addressType === "FQDN") continue;
    const port = podPortIn(slice, servicePort);
    for (const { addresses, conditions, targetRef } of port ? (slice.endpoints ?? []) : []) {
      const address = usualAddress(addresses?.[0] ?? "");
      if (!address || !port) continue;
      const name = (targetRef?.name || `${address}_${port}`).replace(/[^\w.-]/g, "-");
      const ready = conditions?.ready !== false && conditions?.terminating !== true;
      if (!found.has(name) || (ready && !found.get(name)?.ready)) found.set(name, { name, address, port, ready });
    }
  }
  return [...found.values()].sort((a, b) => byText(a.name, b.name));
}
