// The pure core, wired as the agent wires it.

import { Cluster } from "../../shared/app/cluster.ts";
import { Desired } from "../../shared/app/desired.ts";
import { judge } from "../../shared/app/judge.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { selfSigned } from "../lab/self-signed.js";

const { cert, key } = selfSigned("fallback");

export const RUNTIME = {
  version: 304,
  stateDir: "/state",
  bindAddresses: ["0.0.0.0"],
  httpPort: 80,
  httpsPort: 443,
  statusPort: 8404,
  pod: { name: "pod", namespace: "hawser", ip: "192.0.2.1" },
  fallbackCertificate: cert + key,
  luaFiles: {},
};

export function store(cluster, ...objects) {
  for (const object of objects.flat()) cluster.set(object.kind, keyOf(object.metadata), object);
}

export function desiredFor(...objects) {
  const desired = new Desired(new Cluster(), RUNTIME);
  store(desired.cluster, ...objects);
  desired.settle();
  return desired;
}

/** The verdict on the last object, in a cluster that holds the others. */
export function verdict(...objects) {
  const cluster = new Cluster();
  store(cluster, ...objects.slice(0, -1));
  cluster.graph.settle();
  return judge(cluster, objects.at(-1));
}
