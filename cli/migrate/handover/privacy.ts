// What keeps a load balancer from the internet.
import { isIP } from "node:net";
import { isPrivateAddress } from "../../../shared/base/addresses.ts";
import type { Service } from "../../../shared/base/objects.ts";

/** A Service, in the form of the chart's values. */
export interface Entrance {
  enabled?: boolean;
  type?: string;
  annotations?: Record<string, unknown>;
  loadBalancerIP?: string;
  loadBalancerClass?: string;
  loadBalancerSourceRanges?: string[];
}

const EXISTING_BALANCER = /(load-?balancer|nodebalancer|elb)[-.]id$|lbid$/i;
const OTHER_LIMITS = /address-pool$|source-ranges$/;

/** The annotations by which clouds make a load balancer private. */
export function privacyMarksOf({ annotations = {} }: Entrance): [string, unknown][] {
  return Object.entries(annotations).filter(
    (entry) => /internal|intranet|private/i.test(entry.join()) && String(entry[1]) !== "false",
  );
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
    Boolean(copied.loadBalancerSourceRanges?.length) ||
    privacyMarksOf(copied).length > 0 ||
    Object.keys(copied.annotations ?? {}).some((key) => OTHER_LIMITS.test(key));
  const claims = withheld.annotations ?? {};
  const reserved = [withheld.loadBalancerIP, ...Object.values(claims)]
    .flatMap((value) => String(value).split(/[\s,]+/))
    .filter((name) => isIP(name) > 0);
  const isClaimed = reserved.length > 0 || Object.keys(claims).some((key) => EXISTING_BALANCER.test(key));
  return !isLimited && isClaimed && !hasPublicAddress([...reserved, ...addressesOf(service)]);
}
