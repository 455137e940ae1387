import type { Cell, Graph, Table } from "../base/incremental/graph.ts";
import type { AnyObject, Ingress, Kind, ObjectRef, Objects } from "../base/objects.ts";
import type { LabelSelector } from "../base/selector.ts";
import type { Configuration, Settings } from "../settings/schema.ts";
import type { OwnedAddress } from "./backends/address-owners.ts";
import type { Endpoint } from "./backends/endpoints.ts";
import type { RefusedEndpoints } from "./backends/listed-endpoints.ts";
import type { ServiceTarget } from "./model.ts";
import type { GlobalPolicy } from "./policy.ts";
import type { Ports } from "./ports.ts";
import type { TracedPolicy } from "./setters.ts";

export interface ClusterOptions {
  /** The ports on which the agent's pod listens, for a program that cannot ask it. */
  agentPorts?: number[];
  /** `namespace/name` of the controller ConfigMap. */
  configMap?: string;
  /** `namespace/name` of the ValidationRules object. */
  customValidationRules?: string;
  enableCustomAnnotationsOnIngress?: boolean;
  /** `namespace/name` of the ConfigMap of TCP services, where the settings name none. */
  tcpServicesConfigmap?: string;
  /** The class of an Ingress that names none, where no IngressClass is the default. */
  assumedClass?: string;
  /** Each holds until an object of its name is stored. */
  standIns?: readonly AnyObject[];
  /** The objects are a whole cluster's, so what is missing does not exist, and a leader gives Gateways their ports. */
  isLive?: boolean;
  /** The only namespaces that are served. */
  watchNamespace?: string[];
  /** The labels of the namespaces that are served. */
  watchNamespaceSelector?: LabelSelector;
}

export type ObjectTables = { readonly [K in Kind]: Table<Objects[K]> };

/** What sources and the renderer may read of the cluster. Each read is recorded as a dependency. */
export interface ClusterReader {
  readonly graph: Graph;
  readonly options: ClusterOptions;
  /** Services and Ingresses are as the admin's policies let them be served; the other kinds are as stored. */
  readonly objects: ObjectTables;
  /** What each Service asks for. */
  readonly services: Pick<Table<TracedPolicy & { isForChallengesOnly?: boolean }>, "get">;
  /** The last good settings, which may be older than the ConfigMap. */
  readonly configuration: Cell<Configuration>;
  /** The last good settings of an earlier agent, whose snippets stand in for ones that fail. */
  readonly inheritedSettings: Cell<Settings>;
  readonly global: GlobalPolicy;
  /** The controller's own IP addresses and host names, as they go into the status of objects. */
  readonly addresses: Cell<readonly string[]>;
  /** The name that each ExternalName Service stands for. */
  readonly externalNames: Table<string>;
  /** By the address of a Service or a pod; see `ownersOf`. The webhook knows no pods. */
  readonly provenAddresses: Table<OwnedAddress[]>;
  /** The same for hand-written slices. Kept apart, so that one more for an address does not have the others checked again. */
  readonly listedAddresses: Table<OwnedAddress[]>;
  /** By Service. */
  readonly refusedEndpoints: Table<RefusedEndpoints>;
  /** The first list of Nodes is under way. */
  readonly areNodesPending: Cell<boolean>;
  readonly agentPorts: Cell<readonly number[]>;
  readonly ports: Ports;
  /** That of the controller ConfigMap, or else the one that the manifest installs into. */
  readonly ownNamespace: string;
  /** Whether any tenant's target may be found by DNS. */
  readonly hasRemoteTargets: boolean;
  /** Whether a namespace belongs to this shard. */
  covers(namespace: string): boolean;
  /** Whether the object's class and namespace are hawser's. */
  isOwnClass(object: Ingress): boolean;
  /** The Ingress as it is served, or the one that stands for a route. */
  ingressFor(owner: ObjectRef): Ingress | undefined;
  /** Whether clients reach hawser itself at this address. */
  isOwnFront(address: string): boolean;
  /** Those of a Service's pods, in both families. */
  podAddresses(service: string): OwnedAddress[];
  endpoints(target: ServiceTarget): Endpoint[];
}
