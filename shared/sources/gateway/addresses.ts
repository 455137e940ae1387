import type { Table } from "../../base/incremental/graph.ts";
import { keyOf, type Service } from "../../base/objects.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import type { PortClaims } from "../../routing/ports.ts";
import { type GatewayService, gatewayServiceName } from "../../routing/publishing.ts";
import type { Fault } from "./faults.ts";
import { byAge, type GatewayView, listenersOf } from "./gateways.ts";
import { isAccepted } from "./listeners.ts";

const FIRST_UNPRIVILEGED_PORT = 1024;

/** Where clients reach a Gateway. */
export interface Front {
  /** The pod's port for each of the listeners' ports. */
  podPorts: Record<number, number>;
  /** Left out where no Service stands before the pods. */
  addresses?: readonly string[];
}

function serviceNameOf(cluster: GovernedCluster, { own }: GatewayView): string {
  return gatewayServiceName(own.ref, cluster.configuration.get().settings.gateways.controllerName);
}

function storedService(cluster: GovernedCluster, view: GatewayView): Service | undefined {
  return cluster.objects.Service.get(keyOf({ namespace: cluster.ownNamespace, name: serviceNameOf(cluster, view) }));
}

function portsOf(view: GatewayView): number[] {
  const ports = listenersOf(view).flatMap((listener) => (isAccepted(listener) ? listener.port : []));
  return [...new Set(ports)].sort((a, b) => a - b);
}

function askedAddresses({ object }: GatewayView): string[] {
  return (object.spec?.addresses ?? []).flatMap(({ value }) => value || []);
}

export function serviceOf(cluster: GovernedCluster, view: GatewayView): GatewayService | undefined {
  if (!view.hasService) return undefined;
  const { labels = {}, annotations = {} } = view.object.spec?.infrastructure ?? {};
  const [name, [loadBalancerIP]] = [serviceNameOf(cluster, view), askedAddresses(view)];
  return { name, gateway: view.own.ref, ports: portsOf(view), labels, annotations, loadBalancerIP };
}

function frontOf({ spec, status }: Service): Front {
  const ports = (spec?.ports ?? []).filter(({ targetPort }) => typeof targetPort === "number");
  const outer = (status?.loadBalancer?.ingress ?? []).flatMap(({ ip, hostname }) => ip ?? hostname ?? []);
  return {
    podPorts: Object.fromEntries(ports.map(({ port, targetPort }) => [port, Number(targetPort)])),
    addresses: spec?.type === "LoadBalancer" ? outer : (spec?.clusterIPs ?? [spec?.clusterIP ?? []].flat()),
  };
}

/** Among files no leader makes Services. A listener then gets its own port if that is free, and else one of `podPorts`. */
function frontsWithoutServices(cluster: GovernedCluster, views: readonly GatewayView[]): Record<string, Front> {
  const { from, to } = cluster.configuration.get().settings.gateways.podPorts;
  const stored = views.flatMap((view) => storedService(cluster, view) ?? []);
  const taken = new Set([
    ...cluster.agentPorts.get(),
    ...stored.flatMap((one) => Object.values(frontOf(one).podPorts)),
  ]);
  const take = (wanted: number): [number, number][] => {
    let port = wanted >= FIRST_UNPRIVILEGED_PORT && !taken.has(wanted) ? wanted : from;
    while (taken.has(port)) port += 1;
    taken.add(port);
    return port === wanted || port <= to ? [[wanted, port]] : [];
  };
  const lacking = views.filter((view) => view.hasService && !storedService(cluster, view));
  return Object.fromEntries(
    lacking
      .sort((a, b) => byAge(a.object, b.object))
      .map((view) => [view.own.gateway, { podPorts: Object.fromEntries(portsOf(view).flatMap(take)) }]),
  );
}

/** By Gateway. One that joins the main address has no ports of its own. */
export function frontsOf(cluster: GovernedCluster, views: Table<GatewayView>): Table<Front> {
  const standIns = cluster.graph.single(() => {
    const all = cluster.options.isLive ? [] : views.entries();
    return frontsWithoutServices(
      cluster,
      all.map(([, view]) => view),
    );
  });
  return cluster.graph.derive(views, (view, key): Front => {
    if (view.own.joins)
      return { podPorts: {}, addresses: cluster.options.isLive ? cluster.addresses.get() : undefined };
    const service = view.hasService ? storedService(cluster, view) : undefined;
    return service ? frontOf(service) : (standIns.get("")?.[key] ?? { podPorts: {}, addresses: [] });
  });
}

/** The pod ports count as the admin's, or an older Service of a tenant's could take a Gateway's traffic. */
export function portClaimsOf({ own }: GatewayView, { podPorts }: Front): PortClaims {
  const claims = Object.values(podPorts).map((port) => ({ port, field: ["spec", "listeners"] }));
  return { owner: own.ref, created: "", claims, findings: [] };
}

export function addressFault(view: GatewayView, { addresses }: Front): Fault | undefined {
  if (!addresses) return undefined;
  const [asked, field] = [askedAddresses(view), ["spec", "addresses"]];
  const unusable = (cause: string): Fault => ({ type: "Programmed", reason: "AddressNotUsable", field, cause });
  if (asked.length > 1) return unusable("a load balancer can be asked for one address at most");
  if (addresses.length === 0) {
    const cause = `${view.own.joins ? "the release's" : "its"} Service has no address yet`;
    return { type: "Programmed", reason: "AddressNotAssigned", field, cause };
  }
  const isGiven = asked.every((address) => addresses.includes(address));
  return isGiven ? undefined : unusable(`its Service has ${addresses.join(" and ")} in place of ${asked.join()}`);
}
