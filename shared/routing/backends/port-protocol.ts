import type { Cluster } from "../../app/cluster.ts";
import { keyOf } from "../../base/objects.ts";
import type { Profile } from "../../settings/profiles.ts";
import type { ServiceTarget } from "../../sources/ingress/view.ts";
import type { Protocol } from "../policy/backends.ts";
import { APP_PROTOCOLS } from "../policy/services.ts";
import { servicePortOf } from "./endpoints.ts";

/** What the Service says that the pods behind this port speak. */
export function portProtocol(cluster: Cluster, target: ServiceTarget, profile: Profile): Protocol | undefined {
  const protocols = cluster.services.get(keyOf(target))?.policy.protocols;
  if (!protocols && !profile.appProtocol) return undefined;
  const service = cluster.objects.Service.get(keyOf(target));
  const port = service && servicePortOf(service, target.port);
  if (!port) return undefined;
  return protocols?.[port.port] ?? (profile.appProtocol ? APP_PROTOCOLS.get(port.appProtocol ?? "") : undefined);
}
