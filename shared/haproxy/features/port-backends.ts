import { nodeEndpoints } from "../../routing/backends/nodes.ts";
import type { BackendBuilder } from "../builders/backend.ts";
import type { TrafficFeature } from "../feature.ts";
import { serverAt } from "../servers.ts";

/** The frontend of a layer-4 port to its backend, then `|allowlist` or `|open`, then `|fails-open` or `|strict`. */
export const LISTENER_MAP = "listeners.map";

function useNodes(backend: BackendBuilder, labels: Readonly<Record<string, string>>): void {
  const nodes = backend.cluster.objects.Node.entries().map(([, node]) => node);
  const family = backend.service?.spec?.clusterIP?.includes(":") ? "ipv6" : "ipv4";
  const port = backend.servicePort?.nodePort;
  backend.servers = (port ? nodeEndpoints(nodes, labels, port, family) : []).map((one) => serverAt(one));
  if (backend.servers.length > 0 || backend.cluster.areNodesPending.get()) return;
  const subject = `Service ${backend.serviceKey} sends to Nodes`;
  const details = !port
    ? { cause: `${subject}, and port ${backend.servicePort?.port} has no nodePort` }
    : nodes.length > 0
      ? { cause: `${subject}, and none that is ready has its labels` }
      : { cause: `${subject}, and hawser sees none`, remedy: "The agent needs to list and watch nodes." };
  backend.report("warning", "NoTargets", details);
}

/** What the TCP ports of render-routing.ts need of the shared configuration and of backends. */
export const portBackends: TrafficFeature = {
  maps: { [LISTENER_MAP]: "routes" },
  backend(backend) {
    const { viaNodes, drainTimeout } = backend.policy;
    if (viaNodes) useNodes(backend, viaNodes.labels);
    // The time runs once a server has left, so a pod leaves as soon as it is not ready.
    if (drainTimeout !== undefined) backend.keepOnlyReady();
  },
};
