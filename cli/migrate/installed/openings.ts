// Whether a release's Services let in more than the installation's do.
import { isIP } from "node:net";
import type { Service } from "../../../shared/base/objects.ts";
import type { Handover } from "../handover/handover.ts";
import {
  addressesOf,
  type Entrance,
  hasPrivateScheme,
  hasPublicAddress,
  privacyMarksOf,
  sourceRangesOf,
} from "../handover/privacy.ts";

/** Stands for both the ports of HTTP and HTTPS. A TCP service goes by its number. */
const WEB = "web";

/** A Service that leads in from outside the cluster. */
export interface Opening extends Entrance {
  targets: string[];
  /** The agent may add the TCP services to it. */
  isPublished: boolean;
  /** Undefined until its load balancer has an IP address. */
  isPublic?: boolean;
}

function targetOf({ port, targetPort = port }: { port?: number; targetPort?: number | string }): string {
  return targetPort === "http" || targetPort === "https" ? WEB : String(targetPort);
}

function isExternal({ type, externalIPs }: Entrance): boolean {
  return type !== "ClusterIP" || Boolean(externalIPs?.length);
}

/** The chart's Services under `haproxy`, by their suffix. */
function servicesIn(haproxy: unknown): Record<string, Entrance> {
  const { service = {}, extraServices } = Object(haproxy);
  return { "": service, ...extraServices };
}

function openingOf(values: object): Opening[] {
  const { enabled, publish, type = "LoadBalancer", http, https, extraPorts = [] } = Object(values);
  const targets = [...(http?.port === 0 && https?.port === 0 ? [] : [WEB]), ...extraPorts.map(targetOf)];
  return enabled === false ? [] : [{ ...values, type, targets, isPublished: publish !== false }].filter(isExternal);
}

export function openingsInValues(haproxy: unknown): Opening[] {
  return Object.values(servicesIn(haproxy)).flatMap(openingOf);
}

export function openingsAmong(services: readonly Service[]): Opening[] {
  return services
    .map((service) => {
      const { metadata, spec } = service;
      const addresses = addressesOf(service);
      return {
        type: "ClusterIP",
        ...spec,
        annotations: metadata.annotations,
        targets: (spec?.ports ?? []).map(targetOf),
        isPublished: metadata.labels?.["app.kubernetes.io/component"] === "loadbalancer",
        isPublic: addresses.some(isIP) ? hasPublicAddress(addresses) : undefined,
      };
    })
    .filter(isExternal);
}

/** Here `isPublic: false` marks a load balancer that is private by its address alone. */
function oldOpeningsOf(handover: Handover): Opening[] {
  const { values, withheld, interimRanges } = handover;
  const [later, interim] = [servicesIn(withheld.haproxy), servicesIn(interimRanges.haproxy)];
  const services = Object.entries(servicesIn(values.haproxy)).flatMap(([suffix, service]) =>
    openingOf({
      ...service,
      externalIPs: later[suffix]?.externalIPs,
      isPublic: !interim[suffix]?.loadBalancerSourceRanges,
    }),
  );
  const { hostNetwork, hostPorts } = Object(values.haproxy);
  const tcp = hostNetwork ? handover.tcpPorts.map(String) : Object.keys(hostPorts?.tcp ?? {});
  const onNodes = { type: "NodePort", targets: [WEB, ...tcp], isPublished: false };
  return hostNetwork || hostPorts ? [...services, onNodes] : services;
}

/** Whether the Service keeps out all that the old one does. */
function isAsClosed(present: Opening, old: Opening): boolean {
  if (present.type !== "LoadBalancer") return true;
  const [own, ranges] = [sourceRangesOf(present), sourceRangesOf(old)];
  if (old.type !== "LoadBalancer") return own.length > 0 || hasPrivateScheme(present) || present.isPublic === false;
  return (
    privacyMarksOf(old).every(([key, value]) => String(present.annotations?.[key]) === value) &&
    (!old.loadBalancerClass || present.loadBalancerClass === old.loadBalancerClass) &&
    (ranges.length === 0 || (own.length > 0 && own.every((range) => ranges.includes(range)))) &&
    (old.isPublic || !present.isPublic || own.length > 0)
  );
}

/** What more clients reach through these Services than through the old ones. */
export function openedBy(present: readonly Opening[], handover: Handover, addsTcpServices: boolean): string[] {
  if (!handover.isReachKnown) return [];
  const [olds, tcpPorts] = [oldOpeningsOf(handover), handover.tcpPorts.map(String)];
  const opens = (one: Opening, target: string): boolean =>
    (one.targets.includes(target) || (target !== WEB && one.isPublished && addsTcpServices)) &&
    !olds.some((old) => old.targets.includes(target) && isAsClosed(one, old));
  return [WEB, ...tcpPorts]
    .filter((target) => present.some((one) => opens(one, target)))
    .map((target) => (target === WEB ? "its Ingresses" : `the TCP service on ${target}`));
}
