import type { ConfigMap, Service } from "../../../shared/base/objects.ts";
import { WAF_HEALTH_PORT } from "../../../shared/base/ports.ts";
import { headOf, pathOf } from "../../../shared/io/kube/resources.ts";
import { list } from "../../../shared/io/kube/watch.ts";
import type { WriterContext } from "../writer.ts";
import { choosePorts, podPortsOf } from "./pod-ports.ts";

const HISTORY_KEY = "given";

export interface PortOffer {
  ports: number[];
  /** Fails if another leader has taken any ports since the offer was made. */
  take(): Promise<unknown>;
}

/** Free pod ports, by what the API server holds now. Undefined if too few are left. */
export async function offerPorts(context: WriterContext, count: number): Promise<PortOffer | undefined> {
  const { connection, installation, cluster } = context;
  const { client } = connection;
  const { gatewayPorts: place, namespace, fieldManager } = installation;
  const path = pathOf("ConfigMap", place);
  const ledger = await client.find<ConfigMap>(path);
  const inUse = new Set<number>();
  await list<Service>(client, { kind: "Service", namespace }, (service) => {
    for (const port of podPortsOf(service).values()) inUse.add(port);
  });
  const { gateways, service } = cluster.configuration.get().settings;
  const own = [WAF_HEALTH_PORT, ...cluster.agentPorts.get(), ...service.extraPorts.map((one) => one.targetPort)];
  const chosen = choosePorts(count, {
    range: gateways.podPorts,
    history: ledger?.data?.[HISTORY_KEY]?.match(/\d+/g)?.map(Number) ?? [],
    inUse,
    isReserved: (port) => own.includes(port) || cluster.ports.isClaimed(port),
  });
  if (!chosen) return undefined;
  const head = headOf("ConfigMap", { ...place, resourceVersion: ledger?.metadata.resourceVersion });
  const body = { ...head, data: { [HISTORY_KEY]: chosen.history.join(" ") } };
  return { ports: chosen.ports, take: () => client.apply(path, body, fieldManager, true) };
}
