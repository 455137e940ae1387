import { usualAddress } from "../../routing/backends/address-owners.ts";
import { FOR_LOCAL } from "../../routing/backends/targets.ts";
import type { BackendBuilder } from "../builders/backend.ts";
import type { TrafficFeature } from "../feature.ts";
import type { Server } from "../items.ts";
import { ownAddresses, ownPorts } from "./remote/reach.ts";

/** A pod on the node's network has the proxy's address if that is there too, so even a true pod is checked. */
function isOwnPort({ cluster, runtime }: BackendBuilder, { address, port }: Server): boolean {
  if (!ownPorts(runtime).includes(port) && !cluster.ports.isClaimed(port)) return false;
  const bound = runtime.bindAddresses.flatMap((text) => usualAddress(text) ?? []);
  return [...ownAddresses(runtime), ...bound].includes(usualAddress(address) ?? address);
}

function dropOwnPorts(backend: BackendBuilder): void {
  const { cluster, request, servers, settings } = backend;
  if (settings.security.allowLocalTargets || request.target.namespace === cluster.ownNamespace) return;
  const others = servers.filter((server) => !isOwnPort(backend, server));
  if (others.length === servers.length) return;
  backend.servers = others;
  const cause = `an endpoint of Service ${backend.serviceKey} is a port of the proxy, so it gets no requests`;
  backend.report("error", "ForbiddenTarget", { cause, remedy: FOR_LOCAL });
}

/** The backend's servers already lack what shared/routing/backends/listed-endpoints.ts refuses, so that is only reported. */
export const refusedEndpoints: TrafficFeature = {
  backend(backend) {
    const refused = [...(backend.cluster.refusedEndpoints.get(backend.serviceKey)?.values() ?? [])];
    // Without the addresses, which come and go with the pods.
    for (const { severity, code, cause, remedy } of new Map(refused.map((one) => [one.cause, one])).values()) {
      backend.report(severity, code, {
        cause: `an endpoint of Service ${backend.serviceKey} ${cause}, so it gets no requests`,
        remedy,
      });
    }
    dropOwnPorts(backend);
  },
};
