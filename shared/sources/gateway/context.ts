import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import type { SharedHosts } from "../../routing/guests.ts";
import type { BackendTlsPolicies } from "./backend-tls.ts";
import type { Parent } from "./gateways.ts";
import type { References } from "./references.ts";

/** What the parts of this source read. Each read is recorded as a dependency. */
export interface Context {
  readonly cluster: GovernedCluster;
  readonly references: References;
  readonly backendTls: BackendTlsPolicies;
  readonly sharedHosts: SharedHosts;
  /** By its kind and key, as `describeObject` gives them. Nothing for another controller's. */
  parent(id: string): Parent | undefined;
  /** The namespaces that have a listener with just this name on the Gateway's port. */
  listeningTo(gateway: string, port: number, hostname: string): readonly string[];
}
