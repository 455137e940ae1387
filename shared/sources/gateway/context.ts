import type { Table } from "../../base/incremental/graph.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import type { SharedHosts } from "../../routing/guests.ts";
import type { BackendTlsPolicies } from "./backend-tls.ts";
import type { Parent } from "./gateways.ts";
import type { References } from "./references.ts";
import type { WideRedirect } from "./wide-redirects.ts";

/** What the parts of this source read. Each read is recorded as a dependency. */
export interface Context {
  readonly cluster: GovernedCluster;
  readonly references: References;
  readonly backendTls: BackendTlsPolicies;
  readonly sharedHosts: SharedHosts;
  /** Made of the routes, so only what comes after them may read it. */
  readonly wideRedirects: Table<WideRedirect[]>;
  /** By its kind and key, as `describeObject` gives them. Nothing for another controller's. */
  parent(id: string): Parent | undefined;
  /** The namespaces that have a listener with just this name on the Gateway's port. */
  listeningTo(gateway: string, port: number, hostname: string): readonly string[];
}
