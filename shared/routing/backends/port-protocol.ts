import { keyOf } from "../../base/objects.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import type { ServiceTarget } from "../model.ts";
import { APP_PROTOCOLS } from "../policy/services.ts";
import type { Protocol } from "../policy.ts";
import { servicePortOf } from "./endpoints.ts";

/** What the Service says that the pods behind this port speak. */
export function portProtocol(
  cluster: ClusterReader,
  target: ServiceTarget,
  readsAppProtocol: boolean,
): Protocol | undefined {
  const protocols = cluster.services.get(keyOf(target))?.policy.protocols;
  if (!protocols && !readsAppProtocol) return undefined;
  const service = cluster.objects.Service.get(keyOf(target));
  const port = service && servicePortOf(service, target.port);
  if (!port) return undefined;
  return protocols?.[port.port] ?? (readsAppProtocol ? APP_PROTOCOLS.get(port.appProtocol ?? "") : undefined);
}
