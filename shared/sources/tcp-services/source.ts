import { finding } from "../../base/findings.ts";
import { type AnyObject, type ConfigMap, keyOf, type ObjectRef, refOf } from "../../base/objects.ts";
import { InvalidValue, integer, NO_NOTES } from "../../base/parser.ts";
import type { ClusterReader } from "../../routing/cluster-reader.ts";
import { relayFieldsOf } from "../../routing/fields.ts";
import type { Backend, Source, TcpListener } from "../../routing/model.ts";
import type { Policy } from "../../routing/policy.ts";
import { type PortClaims, portSource } from "../../routing/ports.ts";
import { annotationFor } from "../../routing/setters.ts";

const ENTRY = /^([a-z0-9-]{1,63})\/([a-z0-9-]{1,63}):([a-z0-9-]{1,63})(?::(PROXY)?(?::(PROXY)?)?)?$/i;
const portNumber = integer(1, 65_535);

/** What the Service's annotations ask of the way to its pods. */
function askedBy(cluster: ClusterReader, service: string): Policy {
  const { policy = {}, setBy = [] } = cluster.services.get(service) ?? {};
  const broken = annotationFor({ setBy }, "closed");
  if (broken)
    throw new InvalidValue(
      `Service ${service} has a guard in ${broken} that cannot hold`,
      "Correct that, or remove it.",
    );
  const { protocol, backendTls, timeouts, rawBackendLines } = policy;
  return {
    ...relayFieldsOf(policy),
    ...(protocol === "https" && { protocol, backendTls: { ...backendTls, alpn: undefined } }),
    ...(timeouts?.tunnel && { timeouts: { tunnel: timeouts.tunnel } }),
    rawBackendLines,
  };
}

/** One entry of ingress-nginx's `tcp-services` ConfigMap. */
function listenerOf(cluster: ClusterReader, owner: ObjectRef, key: string, value: string): TcpListener {
  if (!/^[1-9]\d*$/.test(key) || Number(key) > 65_535) {
    throw new InvalidValue("the key is not a port", "Use a number from 1 to 65535.");
  }
  const port = Number(key);
  if (cluster.agentPorts.get().includes(port))
    throw new InvalidValue(`hawser itself listens on port ${port}`, "Choose another port.");
  const [, namespace, name, servicePort, accepts, sends] = ENTRY.exec(value.trim()) ?? [];
  if (!namespace || !name || !servicePort) throw new InvalidValue("malformed");
  const number = /^\d+$/.test(servicePort) ? portNumber.parse(servicePort, NO_NOTES) : servicePort;
  const { idleTimeout, retries } = cluster.global.tcpServices ?? {};
  const backend: Backend = {
    // By the port alone, so pointing a port at another Service takes no reload.
    name: `tcp-${port}-service`,
    owner,
    target: { namespace, name, port: number },
    policy: {
      ...askedBy(cluster, `${namespace}/${name}`),
      ...(sends && { sendsProxyProtocol: "v1" }),
      ...(idleTimeout !== undefined && { timeouts: { tunnel: idleTimeout } }),
      ...(retries !== undefined && { retries: { count: retries } }),
    },
    defaults: cluster.global.ownBackends,
  };
  return { protocol: "tcp", port, backend, acceptsProxyProtocol: !!accepts, listensOnIpv6: true };
}

/** A bad entry costs only its own port. */
function claimsOf(cluster: ClusterReader, map: ConfigMap): PortClaims {
  const result: PortClaims = { owner: refOf(map), created: "", claims: [], findings: [] };
  for (const [key, value] of Object.entries(map.data ?? {})) {
    const field = ["data", key];
    try {
      const listener = listenerOf(cluster, result.owner, key, value);
      result.claims.push({ port: listener.port, field, listener });
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      const remedy =
        error.remedy ?? "Write namespace/service:port, and then :PROXY, :PROXY:PROXY or ::PROXY if needed.";
      result.findings.push(
        finding("error", "InvalidTcpService", result.owner, { field, value, cause: error.message, remedy }),
      );
    }
  }
  return result;
}

export function tcpServicesKey({ configuration, options }: ClusterReader): string | undefined {
  return configuration.get().settings.nginx.tcpServicesConfigMap ?? options.tcpServicesConfigmap;
}

export function tcpServiceSource(cluster: ClusterReader): Source {
  const claimsIfOwn = (object?: AnyObject): PortClaims | undefined =>
    object?.kind === "ConfigMap" && keyOf(object.metadata) === tcpServicesKey(cluster)
      ? claimsOf(cluster, object)
      : undefined;
  const stored = cluster.graph.single(() => claimsIfOwn(cluster.objects.ConfigMap.get(tcpServicesKey(cluster) ?? "")));
  return portSource(cluster, stored, claimsIfOwn);
}
