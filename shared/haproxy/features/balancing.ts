import { parseAddress } from "../../base/addresses.ts";
import { type Code, cfg } from "../../base/printer.ts";
import type { Balance, Upstream } from "../../routing/policy.ts";
import { type BackendBuilder, shareLines } from "../builders/backend.ts";
import type { TrafficFeature } from "../feature.ts";
import type { Server } from "../items.ts";
import { POD_TOKEN, tokenOf } from "../servers.ts";

/** Names the pod to HAProxy. choice/lib/affinity.lua adds it to the request, and HAProxy takes it out again. */
export const POD_COOKIE = "hawser-pod";

type Lines = Record<string, Code>;

const CONSISTENT = cfg`hash-type consistent sdbm avalanche`;
const HASHED: Lines = { balance: cfg`balance hash var(txn.hash_key)`, "hash-type": CONSISTENT };
const PINNED: Lines = { balance: cfg`balance roundrobin`, cookie: cfg`cookie ${POD_COOKIE} insert indirect` };
/** An interval that no request reaches: only requests without a pod of their own still move. */
const STAYING: Lines = { redispatch: cfg`option redispatch 1000` };

const ALGORITHMS: Record<Balance, Lines> = {
  "round-robin": { balance: cfg`balance roundrobin` },
  "least-connections": { balance: cfg`balance leastconn` },
  random: { balance: cfg`balance random` },
  "first-free": { balance: cfg`balance first` },
  "client-address": { balance: cfg`balance source`, "hash-type": CONSISTENT },
};

/** Pods are placed on the ring by their address, so all replicas agree. The weight evens out their shares. */
const RING_OPTIONS = ["hash-key", "addr-port", "weight", "32"];

function linesFor({ affinity, hashing, balance }: Upstream): Lines {
  if (affinity) return { ...(affinity.isPinned ? PINNED : HASHED), ...(affinity.staysOnFailure && STAYING) };
  if (hashing) return hashing.groupSize ? PINNED : HASHED;
  return balance ? ALGORITHMS[balance] : {};
}

/** The last group is filled up from the first pods. */
function groupsOf(servers: readonly Server[], size: number): string[][] {
  const tokens = servers.filter(({ ready }) => ready).map(tokenOf);
  const filled = [...tokens, ...tokens];
  const length = Math.min(size, tokens.length);
  return Array.from({ length: Math.ceil(tokens.length / size) }, (_, group) =>
    filled.slice(group * size, group * size + length),
  );
}

function useClusterIp(backend: BackendBuilder): void {
  const address = parseAddress(backend.service?.spec?.clusterIP ?? "")?.toString();
  const port = backend.servicePort?.port;
  // kube-proxy would use the refused endpoints too.
  if (backend.cluster.refusedEndpoints.get(backend.serviceKey)) return;
  if (address && port) backend.servers = [{ name: "cluster-ip", address, port, ready: true, options: [] }];
}

export const balancing: TrafficFeature = {
  preloaded: () => [HASHED, PINNED, { ...PINNED, ...STAYING }, ...Object.values(ALGORITHMS)],
  backend(backend) {
    const { policy, request } = backend;
    if (policy.viaClusterIp) useClusterIp(backend);
    const lines = linesFor(policy);
    shareLines(backend, lines);
    if (policy.podLimit) backend.serverOptions.push("maxconn", String(policy.podLimit));
    if (lines["hash-type"]) backend.serverOptions.push(...RING_OPTIONS);
    if (lines.cookie) backend.podOptions.push("cookie", POD_TOKEN);
    const groupSize = policy.affinity ? undefined : policy.hashing?.groupSize;
    if (groupSize) backend.luaValue(`${request.name}|groups`, groupsOf(backend.servers, groupSize));
  },
};
