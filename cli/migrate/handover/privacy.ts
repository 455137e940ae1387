// What keeps a load balancer from the internet.
import { isIP } from "node:net";
import { isPrivateAddress } from "../../../shared/base/addresses.ts";
import type { Service } from "../../../shared/base/objects.ts";

/** A Service, in the form of the chart's values. */
export interface Entrance {
  type?: string;
  annotations?: Record<string, unknown>;
  externalIPs?: string[];
  loadBalancerIP?: string;
  loadBalancerClass?: string;
  loadBalancerSourceRanges?: string[];
}

const EXISTING_BALANCER = /(load-?balancer|nodebalancer|elb)[-.]id$|lbid$/i;

/** The annotations by which a cloud may make a load balancer private. */
export function privacyMarksOf({ annotations = {} }: Entrance): [string, unknown][] {
  return Object.entries(annotations).filter(
    (entry) => /internal|intranet|private/i.test(entry.join()) && String(entry[1]) !== "false",
  );
}

/** A team's name or a subnet can hold such a word too, and must not be relied on. */
export function hasPrivateScheme(entrance: Entrance): boolean {
  const isScheme = (key: string): boolean =>
    /load-?balancer/.test(key) && /internal|(scheme|type|network|private)$/.test(key);
  return privacyMarksOf(entrance).some(([key]) => isScheme(key));
}

/** Empty if it admits everyone. The field goes before the annotation. */
export function sourceRangesOf({ annotations = {}, loadBalancerSourceRanges: field = [] }: Entrance): string[] {
  const annotated = String(annotations["service.beta.kubernetes.io/load-balancer-source-ranges"] ?? "");
  const ranges = field.length > 0 ? field : annotated.split(/[\s,]+/).filter(Boolean);
  return ranges.includes("0.0.0.0/0") ? [] : ranges;
}

export function addressesOf({ status }: Service): string[] {
  return (status?.loadBalancer?.ingress ?? []).flatMap(({ ip, hostname }) => ip ?? hostname ?? []);
}

export function hasPublicAddress(names: readonly string[]): boolean {
  return names.some((name) => isIP(name) > 0 && !isPrivateAddress(name));
}

/** Whether only its reserved address or its id, which are among the `withheld` values, may keep it private. */
export function isPrivateByClaim(service: Service, copied: Entrance, withheld: Entrance): boolean {
  const isLimited =
    copied.type !== "LoadBalancer" ||
    sourceRangesOf(copied).length > 0 ||
    hasPrivateScheme(copied) ||
    Object.keys(copied.annotations ?? {}).some((key) => key.endsWith("address-pool"));
  const claims = withheld.annotations ?? {};
  const reserved = [withheld.loadBalancerIP, ...Object.values(claims)]
    .flatMap((value) => String(value).split(/[\s,]+/))
    .filter((name) => isIP(name) > 0);
  const isClaimed = reserved.length > 0 || Object.keys(claims).some((key) => EXISTING_BALANCER.test(key));
  return !isLimited && isClaimed && !hasPublicAddress([...reserved, ...addressesOf(service)]);
}
