import type { Classed } from "../annotations/classes.ts";
import type { RuleSet } from "../annotations/custom/rule-set.ts";
import type { Cell, Table } from "../base/incremental/graph.ts";
import type { Ingress, Service } from "../base/objects.ts";
import type { ClusterReader } from "../routing/cluster-reader.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Enforced } from "./enforce.ts";

/** The cluster, with what the admin has decided about its objects. */
export interface GovernedCluster extends ClusterReader {
  readonly enforcedServices: Table<Enforced<Service>>;
  /** The last good ValidationRules. */
  readonly customRules: Cell<RuleSet>;
  /** The profile of the object's class, or undefined if the class or the namespace is not hawser's. */
  profileOf(object: Ingress | Classed): Profile | undefined;
}
