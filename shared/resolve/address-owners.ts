import ipaddr from "ipaddr.js";
import { parseAddress } from "../model/addresses.ts";
import { type EndpointSlice, keyOf, type Service } from "../model/objects.ts";

/** An address, and the `namespace/name` of a Service that it leads to. */
export type OwnedAddress = readonly [address: string, service: string];

/** One spelling for each address, in which one that maps IPv4 into IPv6 is IPv4. */
export function usualAddress(text: string): string | undefined {
  return parseAddress(text) && ipaddr.process(text).toString();
}

/** The API server has checked these, and parsing each IPv4 address again would be slow. */
function owned(addresses: readonly string[], service: string): OwnedAddress[] {
  return addresses.flatMap((text) => {
    const address = /^\d+\.\d+\.\d+\.\d+$/.test(text) ? text : usualAddress(text);
    return address ? [[address, service] as const] : [];
  });
}

export function clusterIpsOf({ metadata, spec }: Service): OwnedAddress[] {
  return owned(spec?.clusterIPs ?? [spec?.clusterIP ?? ""], keyOf(metadata));
}

/** An endpoint that is no pod may be anywhere, and listing it makes it nobody's. */
export function podAddressesOf({ metadata, endpoints }: EndpointSlice): OwnedAddress[] {
  const name = metadata.labels?.["kubernetes.io/service-name"];
  const addresses = (endpoints ?? []).flatMap(({ addresses, targetRef }) => (targetRef && addresses) || []);
  return name ? owned(addresses, keyOf({ namespace: metadata.namespace, name })) : [];
}
