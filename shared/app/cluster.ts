import { type Classed, classNamedBy } from "../annotations/classes.ts";
import { globalPolicyOf } from "../annotations/config-map.ts";
import { NO_RULES } from "../annotations/custom/rule-set.ts";
import { type Translation, translate } from "../annotations/translate.ts";
import { KINDS } from "../api/kinds.ts";
import { type Cell, Graph, type Table } from "../base/incremental/graph.ts";
import {
  type EndpointSlice,
  type Ingress,
  isDefaultClass,
  type Kind,
  keyOf,
  NAMESPACE_NAME_LABEL,
  type ObjectRef,
  type Objects,
  type Service,
  splitKey,
} from "../base/objects.ts";
import { AGENT_PORTS } from "../base/ports.ts";
import { selects } from "../base/selector.ts";
import { type Enforced, enforce, servedService } from "../governance/enforce.ts";
import type { GovernedCluster } from "../governance/governed-cluster.ts";
import {
  frontAddressesOf,
  type OwnedAddress,
  podAddressesOf,
  serviceAddressesOf,
  serviceKeyOf,
} from "../routing/backends/address-owners.ts";
import { type Endpoint, endpointsOf, servicePortOf } from "../routing/backends/endpoints.ts";
import { type RefusedEndpoints, refusedEndpointsOf } from "../routing/backends/listed-endpoints.ts";
import type { ClusterOptions, ObjectTables } from "../routing/cluster-reader.ts";
import type { ServiceTarget, Source } from "../routing/model.ts";
import type { GlobalPolicy, Policy } from "../routing/policy.ts";
import { Ports } from "../routing/ports.ts";
import { inheritKeyPair } from "../routing/secrets/certificates.ts";
import { impliedClass, type Profile } from "../settings/profiles.ts";
import { type Configuration, DEFAULT_SETTINGS } from "../settings/schema.ts";
import { GatewaySource } from "../sources/gateway/source.ts";
import { sharedHostsOf } from "../sources/ingress/guests.ts";
import { IngressSource } from "../sources/ingress/source.ts";
import { hasRemoteUrl } from "../sources/ingress/targets.ts";
import { loadBalancerSource } from "../sources/load-balancer/source.ts";
import { tcpServiceSource } from "../sources/tcp-services/source.ts";

/** The watched objects, and the sources that read them. The webhook and the agent each keep one. */
export class Cluster implements GovernedCluster {
  readonly graph = new Graph();
  readonly #stored = Object.fromEntries(KINDS.map((kind) => [kind, this.graph.table()])) as ObjectTables;
  readonly objects: ObjectTables;
  readonly enforcedServices: Table<Enforced<Service>>;
  readonly services: Table<Translation & { isForChallengesOnly?: boolean }>;
  readonly configuration = this.graph.cell<Configuration>({ settings: DEFAULT_SETTINGS, configMap: {} });
  readonly inheritedSettings = this.graph.cell(DEFAULT_SETTINGS);
  readonly customRules = this.graph.cell(NO_RULES);
  readonly addresses = this.graph.cell<readonly string[]>([]);
  readonly areNodesPending = this.graph.cell(false);
  readonly agentPorts: Cell<readonly number[]>;
  readonly externalNames: Table<string>;
  /** By Service. */
  readonly serviceAddresses: Table<OwnedAddress[]>;
  readonly provenAddresses: Table<OwnedAddress[]>;
  readonly listedAddresses: Table<OwnedAddress[]>;
  readonly refusedEndpoints: Table<RefusedEndpoints>;
  readonly gateways: GatewaySource;
  readonly ingresses: IngressSource;
  readonly sources: Source[];
  readonly ports: Ports;
  readonly #defaultClasses: Table<string[]>;
  readonly #ownFronts: Table<true[]>;
  readonly #slices: Table<EndpointSlice[]>;
  readonly #hasRemoteTargets: Table<boolean>;
  #lastEndpoints: { asked: unknown[]; endpoints: Endpoint[] } | undefined;

  constructor(readonly options: ClusterOptions = {}) {
    const { graph } = this;
    this.enforcedServices = graph.derive(this.#stored.Service, (service) => enforce(this, service));
    this.services = graph.derive(this.enforcedServices, ({ object, isForChallengesOnly }) => {
      const translation = translate(object, this.configuration.get());
      return isForChallengesOnly ? { ...translation, isForChallengesOnly } : translation;
    });
    const objects = this.#stored;
    this.#defaultClasses = graph.group([objects.IngressClass], (one) =>
      isDefaultClass(one) ? [["", one.metadata.name]] : [],
    );
    this.#slices = graph.group([objects.EndpointSlice], (slice) => {
      const key = serviceKeyOf(slice);
      return key ? [[key, slice]] : [];
    });
    this.objects = {
      ...objects,
      Service: graph.derive(this.enforcedServices, servedService),
      Ingress: graph.derive(objects.Ingress, (one) => (this.profileOf(one) ? enforce(this, one).object : one)),
    };
    this.externalNames = graph.derive(this.objects.Service, ({ spec }) =>
      spec?.type === "ExternalName" ? (spec.externalName ?? "").toLowerCase() : undefined,
    );
    this.#ownFronts = graph.group([objects.Service], (service) =>
      service.metadata.namespace === this.ownNamespace ? frontAddressesOf(service).map(([one]) => [one, true]) : [],
    );
    this.serviceAddresses = graph.derive(objects.Service, (service) => serviceAddressesOf(this, service));
    const podAddresses = graph.derive(objects.EndpointSlice, (slice) =>
      podAddressesOf(slice, objects.Service.get(serviceKeyOf(slice) ?? "")),
    );
    const claims = [this.serviceAddresses, podAddresses];
    const claimsWhere = (isListed: boolean): Table<OwnedAddress[]> =>
      graph.group(claims, (owned) =>
        owned.flatMap((one) => ((one[2] === "listed") === isListed ? [[one[0], one]] : [])),
      );
    this.provenAddresses = claimsWhere(false);
    this.listedAddresses = claimsWhere(true);
    this.refusedEndpoints = graph.derive(this.#slices, (slices, key) =>
      refusedEndpointsOf(this, key, this.objects.Service.get(key), slices),
    );
    this.agentPorts = graph.cell<readonly number[]>(options.agentPorts ?? Object.values(AGENT_PORTS));
    this.gateways = new GatewaySource(
      this,
      sharedHostsOf(this, () => this.ingresses),
    );
    this.ingresses = new IngressSource(this, objects.Ingress, this.gateways.guests);
    this.sources = [this.ingresses, this.gateways, tcpServiceSource(this), loadBalancerSource(this)];
    this.ports = new Ports(
      graph,
      this.sources.flatMap(({ portClaims }) => portClaims ?? []),
    );
    const remoteUsers = [
      graph.derive(this.ingresses.views, (view) => hasRemoteUrl(view) || undefined),
      ...this.gateways.routes.map((routes) =>
        graph.derive(routes, ({ reading }) => hasRemoteUrl(reading) || undefined),
      ),
    ];
    const remoteUrls = graph.count(remoteUsers, () => [""]);
    const remoteNames = graph.group([this.externalNames], () => [["", true]]);
    this.#hasRemoteTargets = graph.single(
      () => (remoteUrls.get("") ?? remoteNames.get("")) !== undefined || this.global.staplesOcsp === true,
    );
    for (const object of options.standIns ?? []) this.set(object.kind, keyOf(object.metadata), object);
  }

  get global(): GlobalPolicy {
    return globalPolicyOf(this.configuration.get());
  }

  get ownNamespace(): string {
    const key = this.options.configMap;
    return key?.includes("/") ? splitKey(key).namespace : "hawser";
  }

  get hasRemoteTargets(): boolean {
    return this.#hasRemoteTargets.get("") === true;
  }

  /** Stores an object, or removes the one under this key. Call `graph.settle()` before reading the results. */
  set<K extends Kind>(kind: K, key: string, object: Objects[K] | undefined): void {
    if (!object && this.options.standIns?.some((one) => one === this.#stored[kind].untracked.get(key))) return;
    if (object?.kind === "Secret") inheritKeyPair(this.#stored.Secret.untracked.get(key), object);
    this.#stored[kind].set(key, object);
  }

  /** As it was stored, before the admin's policies. Reading it records nothing. */
  stored<K extends Kind>(kind: K, key: string): Objects[K] | undefined {
    return this.#stored[kind].untracked.get(key);
  }

  slicesOf(service: string): EndpointSlice[] {
    return this.#slices.get(service) ?? [];
  }

  covers(namespace: string): boolean {
    const { watchNamespace, watchNamespaceSelector } = this.options;
    if (watchNamespace) return watchNamespace.includes(namespace);
    if (!watchNamespaceSelector) return true;
    const { metadata } = this.#stored.Namespace.get(namespace) ?? {};
    const labels = { ...metadata?.labels, [NAMESPACE_NAME_LABEL]: namespace };
    return metadata !== undefined && selects(watchNamespaceSelector, labels);
  }

  profileOf(object: Ingress | Classed): Profile | undefined {
    const { metadata } = object;
    if (metadata.namespace && !this.covers(metadata.namespace)) return undefined;
    const { settings } = this.configuration.get();
    const { classes, profiles } = settings;
    const isServed = (name: string): boolean => Object.hasOwn(classes, name);
    const named = classNamedBy(object);
    const defaults = named ? undefined : this.#defaultClasses.get("");
    const name =
      named ||
      (defaults
        ? defaults.find(isServed)
        : (settings.defaultClass ?? this.options.assumedClass ?? impliedClass(classes)));
    const profile = name !== undefined && isServed(name) ? classes[name] : undefined;
    return profile && profiles[profile];
  }

  isOwnClass(object: Ingress): boolean {
    return this.profileOf(object) !== undefined;
  }

  ingressFor(owner: ObjectRef): Ingress | undefined {
    return owner.kind === "Ingress"
      ? this.objects.Ingress.get(keyOf(owner))
      : this.gateways.routeView(owner)?.reading.ingress;
  }

  /** What each Ingress and each route asks for. Reading them records nothing. */
  askedPolicies(): Policy[] {
    const routes = this.gateways.routes.flatMap((table) => [...table.untracked.values()].map(({ reading }) => reading));
    return [...this.ingresses.views.untracked.values(), ...routes].map(({ policy }) => policy);
  }

  podAddresses(service: string): OwnedAddress[] {
    return this.slicesOf(service).flatMap((slice) => podAddressesOf(slice, this.#stored.Service.get(service)));
  }

  isOwnFront(address: string): boolean {
    return this.#ownFronts.get(address) !== undefined || this.addresses.get().includes(address);
  }

  endpoints(target: ServiceTarget): Endpoint[] {
    const key = keyOf(target);
    const service = this.objects.Service.get(key);
    const port = service && servicePortOf(service, target.port);
    const all = service && port ? this.#endpointsOf(service, port, this.slicesOf(key)) : [];
    const refused = this.refusedEndpoints.get(key);
    return refused ? all.filter(({ address }) => !refused.has(address)) : all;
  }

  /** The backends of one Service are computed in a row, so the last answer is often the next. */
  #endpointsOf(...asked: Parameters<typeof endpointsOf>): Endpoint[] {
    const last = this.#lastEndpoints;
    if (last?.asked.every((part, position) => part === asked[position])) return last.endpoints;
    this.#lastEndpoints = { asked, endpoints: endpointsOf(...asked) };
    return this.#lastEndpoints.endpoints;
  }
}
