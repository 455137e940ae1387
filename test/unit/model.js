// The pure core, wired as the agent wires it.

import { Cluster } from "../../shared/app/cluster.ts";
import { readConfiguration } from "../../shared/app/controller-map.ts";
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

/** Not settled yet, as rendering the shared configuration is most of what a small cluster costs. */
export function unsettled(configuration, objects = [], options = {}) {
  const desired = new Desired(new Cluster(options), RUNTIME);
  desired.cluster.configuration.set(configuration);
  store(desired.cluster, ...objects);
  return desired;
}

/** With the settings of a controller ConfigMap, and the options of the agent. */
export function desiredUnder({ data }, objects, options = {}) {
  const { configuration, findings } = readConfiguration(data, {});
  if (!configuration) throw new Error(findings[0].message);
  const desired = unsettled(configuration, objects, { configMap: "hawser/hawser", ...options });
  desired.settle();
  return desired;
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
