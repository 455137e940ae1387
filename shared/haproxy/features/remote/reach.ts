import { isLocalTarget, LOCAL_NETWORKS, parseAddress } from "../../../base/addresses.ts";
import { splitKey } from "../../../base/objects.ts";
import { WAF_HEALTH_PORT } from "../../../base/ports.ts";
import { leadsAstray, type OwnedAddress, ownersOf, usualAddress } from "../../../routing/backends/address-owners.ts";
import type { Target } from "../../../routing/backends/targets.ts";
import { grantsFrom, grantsTo } from "../../../settings/grants.ts";
import { Builder, type Fragment, type RenderInputs } from "../../builders/builder.ts";
import type { TrafficFeature } from "../../feature.ts";
import type { Runtime } from "../../runtime.ts";

/*
 * Where a name leads is known only to HAProxy, so lib/remote.lua checks each address. One in the cluster has tags:
 * its namespace, the grants that cover it, and ANY_TENANT. A target may reach it if they have a tag in common.
 */

const CLUSTER_ADDRESS_MAP = "cluster-addresses.map";
/** Network to the ports that are barred on it, or `all`. It never changes in a pod, so it is a plain file. */
const LOCAL_ADDRESS_FILE = "general/local-addresses.map";

const ANY_TENANT = "*";
const NOBODY = "!";
const grantTag = (position: number): string => `@${position}`;

/** A server that is no Service's pod, as lib/remote.lua reads it. */
export interface Remote {
  name?: string;
  address?: string;
  port: number;
  mayBeLocal: boolean;
  /** Left out, any address in the cluster may be reached. */
  tags?: string[];
  needsDenial?: boolean;
}

export function remoteOf({ settings }: Builder, { host, use, inside, needsDenial }: Target, port: number): Remote {
  const { allowLocalTargets, allowCrossNamespaceReferences } = settings.security;
  const isAdmins = use.needs === "nothing";
  const others =
    use.needs === "sign-on" || allowCrossNamespaceReferences
      ? [ANY_TENANT]
      : grantsFrom(settings, use.from, use.annotation).map(grantTag);
  return {
    ...(parseAddress(host) ? { address: host } : { name: host }),
    port,
    mayBeLocal: isAdmins || allowLocalTargets,
    tags: isAdmins ? undefined : [use.from, ...(inside ? [inside.namespace] : []), ...others],
    needsDenial,
  };
}

/** A short name may mean another server if DNS has no address for it. */
export function remoteWithFallback(builder: Builder, target: Target, port: number): Remote & { otherwise?: Remote } {
  const next = target.otherwise;
  const otherwise = next && !next.refusal ? remoteWithFallback(builder, next, port) : undefined;
  return { ...remoteOf(builder, target, port), otherwise };
}

export function ownAddresses({ pod, bindAddresses }: Runtime): string[] {
  const all = [pod.ip, ...(pod.addresses ?? []), ...bindAddresses].flatMap((text) => usualAddress(text) ?? []);
  return [...new Set(all)].filter((address) => !isLocalTarget(address));
}

/** Without those of TCP listeners, which come and go. */
export function ownPorts({ httpPort, httpsPort, statusPort, healthPort = statusPort }: Runtime): number[] {
  return [httpPort, httpsPort, statusPort, healthPort, WAF_HEALTH_PORT];
}

function addTags(builder: Builder, address: string): void {
  const { cluster, settings } = builder;
  const tags = ownersOf(cluster, address).flatMap((claim) => {
    if (leadsAstray(cluster, claim)) return [NOBODY];
    const owner = splitKey(claim[1]);
    const isBarred = owner.namespace === cluster.ownNamespace && !settings.security.allowLocalTargets;
    return isBarred ? [owner.namespace] : [owner.namespace, ANY_TENANT, ...grantsTo(settings, owner).map(grantTag)];
  });
  if (tags.length > 0) builder.entry(CLUSTER_ADDRESS_MAP, address, [...new Set(tags)].join());
}

/** One fragment for each Service, so that a new one costs the same in a cluster of any size. */
export function renderClusterAddresses(inputs: RenderInputs, key: string, owned: OwnedAddress[]): Fragment | undefined {
  const { cluster } = inputs;
  if (!cluster.hasRemoteTargets) return undefined;
  const builder = new Builder(inputs, { kind: "Service", ...splitKey(key) });
  const pods = builder.object.namespace === cluster.ownNamespace ? cluster.podAddresses(key) : [];
  for (const [address] of [...owned, ...pods]) addTags(builder, address);
  return builder.fragment;
}

export const reach: TrafficFeature = {
  maps: { [CLUSTER_ADDRESS_MAP]: "data" },
  global(builder) {
    const { runtime } = builder;
    const lines = [
      ...LOCAL_NETWORKS.map((network) => `${network} all\n`),
      ...ownAddresses(runtime).map((address) => `${address} ,${ownPorts(runtime).join()},\n`),
    ];
    builder.plainFile(LOCAL_ADDRESS_FILE, lines.join(""));
  },
  // Pods come and go too often to be listed in one place, so each backend lists its own.
  backend(backend) {
    if (!backend.cluster.hasRemoteTargets) return;
    for (const [address] of backend.cluster.podAddresses(backend.serviceKey)) addTags(backend, address);
  },
};
