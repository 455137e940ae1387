import type { Cluster } from "../app/cluster.ts";
import { byText } from "../base/digest.ts";
import { describeObject, type Finding, finding } from "../base/findings.ts";
import type { Table } from "../base/incremental/graph.ts";
import { type ConfigMap, keyOf, type ObjectRef, refOf, type Service } from "../base/objects.ts";
import type { ServiceTarget } from "../sources/ingress/view.ts";
import { loadBalancerClaims } from "../sources/load-balancer/source.ts";
import { readTcpServices } from "../sources/tcp-services/source.ts";
import type { Upstream } from "./policy/backends.ts";
import type { ListenerPolicy } from "./policy/services.ts";
import type { ServicePolicy } from "./policy.ts";

/** A TCP port that leads to one port of one Service. */
export interface Listener extends ListenerPolicy {
  port: number;
  backend: string;
  target: ServiceTarget;
  upstream: Upstream;
  /** Left out, as on the HTTP and HTTPS ports. */
  acceptsProxyProtocol?: boolean;
}

/** What one object asks for. */
export interface PortClaims {
  owner: ObjectRef;
  created: string;
  /** A claim without a listener keeps its port closed, and from others. */
  claims: { port: number; field: Finding["field"]; listener?: Listener }[];
  findings: Finding[];
}

/** What one object gets. */
export interface OpenPorts {
  owner: ObjectRef;
  listeners: Listener[];
  findings: Finding[];
}

type Claimant = Pick<PortClaims, "owner" | "created">;

/** The admin's TCP services count as older than any Service. */
function tcpServiceClaims(cluster: Cluster, map: ConfigMap): PortClaims {
  const { services, findings } = readTcpServices(map, cluster.agentPorts.get());
  const claims = services.map(({ port, target, acceptsProxyProtocol, sendsProxyProtocol }) => {
    // The backend is named by the port alone, so pointing a port at another Service takes no reload.
    const backend = `tcp-${port}-service`;
    const upstream: Upstream = sendsProxyProtocol ? { sendsProxyProtocol: "v1" } : {};
    const listener: Listener = { port, backend, target, upstream, acceptsProxyProtocol, listensOnIpv6: true };
    return { port, field: ["data", String(port)], listener };
  });
  return { owner: refOf(map), created: "", claims, findings };
}

function isOlder(a: Claimant, b: Claimant): boolean {
  return (byText(a.created, b.created) || byText(keyOf(a.owner), keyOf(b.owner))) < 0;
}

/** Who gets each TCP port: the TCP services, then the Services of type LoadBalancer, the oldest first. */
export class Listeners {
  readonly open: Table<OpenPorts>[];
  /** Has its one key while a listener sends to Nodes. */
  readonly nodeUsers: Table<string[]>;
  readonly #claimants: Table<Claimant[]>;

  constructor(readonly cluster: Cluster) {
    const { graph } = cluster;
    const admins = graph.table<true>();
    admins.set("", true);
    const sources = [
      graph.derive(admins, () => {
        const map = cluster.objects.ConfigMap.get(cluster.tcpServicesKey ?? "");
        return map && tcpServiceClaims(cluster, map);
      }),
      graph.derive(cluster.enforcedServices, ({ object, isClosed }, key) =>
        loadBalancerClaims(cluster, object, {
          ...cluster.services.get(key)?.policy,
          ...(isClosed && { closed: true }),
        }),
      ),
    ];
    this.#claimants = graph.group(sources, ({ owner, created, claims }) =>
      claims.map(({ port }) => [String(port), { owner, created }]),
    );
    this.open = sources.map((source) => graph.derive(source, (claims) => this.#settle(claims)));
    this.nodeUsers = graph.group(this.open, ({ owner, listeners }) =>
      listeners.some(({ upstream }) => upstream.viaNodes) ? [["", keyOf(owner)]] : [],
    );
  }

  isClaimed(port: number): boolean {
    return this.#claimants.get(String(port)) !== undefined;
  }

  /** What the Service's ports would run into, in place of its stored version. */
  findingsOn(service: Service, policy: ServicePolicy): Finding[] {
    const claims = loadBalancerClaims(this.cluster, service, policy);
    return claims ? this.#settle(claims).findings : [];
  }

  /** The same for the ConfigMap of TCP services. */
  findingsOnTcpServices(map: ConfigMap): Finding[] {
    return this.#settle(tcpServiceClaims(this.cluster, map)).findings;
  }

  #settle(own: PortClaims): OpenPorts {
    const { owner } = own;
    const result: OpenPorts = { owner, listeners: [], findings: [...own.findings] };
    for (const { port, field, listener } of own.claims) {
      const rivals = (this.#claimants.get(String(port)) ?? []).filter(
        (other) => describeObject(other.owner) !== describeObject(owner),
      );
      const holder = rivals.reduce((oldest, other) => (isOlder(other, oldest) ? other : oldest), own);
      // Admission stops a Service from taking a port, but the admin may.
      for (const rival of owner.kind === "ConfigMap" ? rivals : []) {
        const details = { field, cause: `takes port ${port} from ${describeObject(rival.owner)}` };
        result.findings.push(finding("warning", "PortConflict", owner, { ...details, remedy: "Move one of them." }));
      }
      if (holder !== own) {
        const details = { field, cause: `port ${port} belongs to ${describeObject(holder.owner)}` };
        result.findings.push(finding("error", "PortConflict", owner, { ...details, remedy: "Choose another port." }));
      } else if (listener) result.listeners.push(listener);
    }
    return result;
  }
}
