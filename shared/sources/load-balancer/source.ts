import { translate } from "../../annotations/translate.ts";
import { type Cidr, cidr } from "../../base/addresses.ts";
import type { FindingCode } from "../../base/finding-codes.ts";
import { type Finding, type FindingDetails, finding } from "../../base/findings.ts";
import { matchesAny } from "../../base/globs.ts";
import { NOT_CREATED_YET, refOf, type Service, type ServicePort } from "../../base/objects.ts";
import { tryParse } from "../../base/parser.ts";
import { WAF_HEALTH_PORT } from "../../base/ports.ts";
import { enforce } from "../../governance/enforce.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import type { ClusterReader } from "../../routing/cluster-reader.ts";
import type { Backend, Source, TcpListener } from "../../routing/model.ts";
import type { Policy } from "../../routing/policy.ts";
import { type PortClaims, portSource } from "../../routing/ports.ts";
import { isOwnLoadBalancer } from "../../settings/load-balancers.ts";

/** HTTP and HTTPS on the user-facing Service, and the WAF's health port. */
const ALWAYS_OWN_PORTS = [80, 443, WAF_HEALTH_PORT];

type Refusal = Pick<FindingDetails, "cause" | "remedy"> & { code: FindingCode };

function refusalOf(
  cluster: ClusterReader,
  namespace: string,
  { port, protocol = "TCP" }: ServicePort,
): Refusal | undefined {
  const { loadBalancers, service } = cluster.configuration.get().settings;
  if (protocol !== "TCP") {
    const cause = `port ${port} is ${protocol}, and HAProxy balances only TCP`;
    return { code: "UnsupportedProtocol", cause, remedy: "Move it to a Service of another class." };
  }
  const extra = service.extraPorts.flatMap((one) => (one.protocol === "TCP" ? [one.port, one.targetPort] : []));
  if ([...ALWAYS_OWN_PORTS, ...cluster.agentPorts.get(), ...extra].includes(port)) {
    const remedy = "Choose another port, or use an Ingress.";
    return { code: "PortReserved", cause: `port ${port} is one of hawser's own`, remedy };
  }
  const granted = loadBalancers.grants.flatMap((grant) => (matchesAny(grant.namespaces, namespace) ? grant.ports : []));
  if (granted.some(({ from, to }) => from <= port && port <= to)) return undefined;
  const ranges = granted.map(({ from, to }) => (from === to ? from : `${from}-${to}`)).join(", ");
  return {
    code: "PortNotGranted",
    cause: `port ${port} is not granted to namespace ${namespace}`,
    remedy: `${ranges ? `Use ${ranges}, or ask` : "Ask"} the admin for an entry in loadBalancers.grants.`,
  };
}

function sourceRanges(service: Service): { ranges: Cidr[]; faults: Finding[] } {
  const [ranges, faults]: [Cidr[], Finding[]] = [[], []];
  service.spec?.loadBalancerSourceRanges?.forEach((value, position) => {
    const range = tryParse(cidr, value.trim());
    const details = { field: ["spec", "loadBalancerSourceRanges", position], value, cause: "is not a CIDR" };
    if (range) ranges.push(range);
    else faults.push(finding("error", "InvalidSourceRange", refOf(service), details));
  });
  return { ranges, faults };
}

function listenerOf(cluster: ClusterReader, service: Service, policy: Policy, port: number): TcpListener {
  const owner = refOf(service);
  const { namespace, name } = owner;
  const { ipFamilies, sessionAffinity } = service.spec ?? {};
  const {
    tls: anyTls,
    allowedSources,
    listensOnIpv6 = ipFamilies?.includes("IPv6") || undefined,
  } = policy.listeners ?? {};
  const tls = anyTls?.ports.includes(port) ? anyTls : undefined;
  const backend: Backend = {
    owner,
    name: `${namespace}_${name}_${port}:balanced`,
    target: { namespace, name, port },
    policy: {
      ...(sessionAffinity === "ClientIP" && { balance: "client-address" }),
      ...(tls && policy.speaksTls?.[port] && { protocol: "https" }),
      ...policy.listenerUpstream,
    },
    defaults: cluster.global.ownBackends,
  };
  return { protocol: "tcp", port, backend, tls, allowedSources, listensOnIpv6 };
}

/** The ports that a Service of hawser's class asks for and may have. A refused port costs the others nothing. */
function claimsOf(cluster: ClusterReader, service: Service, policy: Policy): PortClaims | undefined {
  const owner = refOf(service);
  const { settings } = cluster.configuration.get();
  if (!isOwnLoadBalancer(service, settings) || !cluster.covers(owner.namespace)) return undefined;
  const { ranges, faults } = sourceRanges(service);
  const isOpen = !policy.closed && faults.length === 0;
  const created = service.metadata.creationTimestamp ?? NOT_CREATED_YET;
  const result: PortClaims = { owner, created, claims: [], findings: faults, publishes: true };
  service.spec?.ports?.forEach((servicePort, position) => {
    const [{ port }, field] = [servicePort, ["spec", "ports", position]];
    const refusal = refusalOf(cluster, owner.namespace, servicePort);
    const listener = {
      ...listenerOf(cluster, service, policy, port),
      ...(ranges.length > 0 && { allowedSources: ranges }),
    };
    if (refusal) result.findings.push(finding("error", refusal.code, owner, { ...refusal, field }));
    else result.claims.push({ port, field, ...(isOpen && { listener }) });
  });
  return result;
}

export function loadBalancerSource(cluster: GovernedCluster): Source {
  const stored = cluster.graph.derive(cluster.enforcedServices, ({ object, isClosed }, key) =>
    claimsOf(cluster, object, { ...cluster.services.get(key)?.policy, ...(isClosed && { closed: true }) }),
  );
  return portSource(cluster, stored, (written) => {
    if (written.kind !== "Service" || !isOwnLoadBalancer(written, cluster.configuration.get().settings))
      return undefined;
    const { object } = enforce(cluster, written);
    return claimsOf(cluster, object, translate(object, cluster.configuration.get()).policy);
  });
}
