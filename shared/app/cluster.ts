import { type Classed, classNamedBy } from "../annotations/classes.ts";
import { NO_RULES, type RuleSet } from "../annotations/custom/rule-set.ts";
import { type Translation, translateService } from "../annotations/translate.ts";
import { KINDS } from "../api/kinds.ts";
import { type Cell, Graph, type Table } from "../base/incremental/graph.ts";
import type { EndpointSlice, Ingress, Kind, Objects, Service } from "../base/objects.ts";
import { isDefaultClass, keyOf, NAMESPACE_NAME_LABEL, splitKey } from "../base/objects.ts";
import { AGENT_PORTS } from "../base/ports.ts";
import type { LabelSelector } from "../base/selector.ts";
import { selects } from "../base/selector.ts";
import { type Enforced, enforce, servedService } from "../governance/enforce.ts";
import {
  frontAddressesOf,
  type OwnedAddress,
  podAddressesOf,
  serviceAddressesOf,
  serviceKeyOf,
} from "../routing/backends/address-owners.ts";
import { type Endpoint, endpointsOf, servicePortOf } from "../routing/backends/endpoints.ts";
import { type RefusedEndpoints, refusedEndpointsOf } from "../routing/backends/listed-endpoints.ts";
import type { ServicePolicy } from "../routing/policy.ts";
import { Listeners } from "../routing/ports.ts";
import { inheritKeyPair } from "../routing/secrets/certificates.ts";
import { impliedClass, type Profile } from "../settings/profiles.ts";
import { DEFAULT_SETTINGS, type Settings } from "../settings/schema.ts";
import { viewWithinPolicies } from "../sources/ingress/admin-policies.ts";
import { type Claim, claimsOf } from "../sources/ingress/claims.ts";
import { borrowersOf, withBorrowedSecrets } from "../sources/ingress/delegations.ts";
import { type Host, resolveRuleHost } from "../sources/ingress/hosts.ts";
import { resolveHost } from "../sources/ingress/names.ts";
import { hasRemoteUrl, withinReach } from "../sources/ingress/targets.ts";
import type { IngressView, ServiceTarget } from "../sources/ingress/view.ts";
import type { Configuration } from "./controller-map.ts";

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
  /** The only namespaces that are served. */
  watchNamespace?: string[];
  /** The labels of the namespaces that are served. */
  watchNamespaceSelector?: LabelSelector;
}

type ObjectTables = { readonly [K in Kind]: Table<Objects[K]> };

/** The watched objects, and the routing table that follows from them. The webhook and the agent each keep one. */
export class Cluster {
  readonly graph = new Graph();
  readonly #stored = Object.fromEntries(KINDS.map((kind) => [kind, this.graph.table()])) as ObjectTables;
  /** Services and Ingresses are as the admin's policies let them be served; the other kinds are as stored. */
  readonly objects: ObjectTables;
  /** What the policies make of each Service. */
  readonly enforcedServices: Table<Enforced<Service>>;
  /** What each Service's annotations ask for. */
  readonly services: Table<Translation<ServicePolicy>>;
  /** The last good settings, which may be older than the ConfigMap. */
  readonly configuration: Cell<Configuration> = this.graph.cell({ settings: DEFAULT_SETTINGS, configMap: {} });
  /** The last good settings of an earlier agent, whose snippets stand in for ones that fail. */
  readonly inheritedSettings: Cell<Settings> = this.graph.cell(DEFAULT_SETTINGS);
  /** The last good ValidationRules; see `adoptRules`. */
  readonly customRules: Cell<RuleSet> = this.graph.cell(NO_RULES);
  /** The controller's own IP addresses and host names, as they go into the status of Ingresses. */
  readonly addresses: Cell<readonly string[]> = this.graph.cell([]);
  /** The name that each ExternalName Service stands for. */
  readonly externalNames: Table<string>;
  /** By Service. */
  readonly serviceAddresses: Table<OwnedAddress[]>;
  /** By the address of a Service or a pod; see `ownersOf`. The webhook knows no pods. */
  readonly provenAddresses: Table<OwnedAddress[]>;
  /** The same for hand-written slices. Kept apart, so that one more for an address does not have the others checked again. */
  readonly listedAddresses: Table<OwnedAddress[]>;
  /** By Service. */
  readonly refusedEndpoints: Table<RefusedEndpoints>;
  /** The Ingresses of hawser's classes. */
  readonly ingresses: Table<IngressView>;
  readonly hosts: Table<Host>;
  /** The first list of Nodes is under way. */
  readonly areNodesPending: Cell<boolean> = this.graph.cell(false);
  readonly agentPorts: Cell<readonly number[]>;
  readonly listeners: Listeners;
  readonly #defaultClasses: Table<string[]>;
  readonly #borrowers: Table<string[]>;
  readonly #ownFronts: Table<true[]>;
  readonly #slices: Table<EndpointSlice[]>;
  /** What the Ingresses ask of each name. */
  readonly claims: Table<Claim[]>;
  readonly #ruleHosts: Table<Host>;
  readonly #hasRemoteTargets: Table<boolean>;

  constructor(readonly options: ClusterOptions = {}) {
    const { graph } = this;
    this.enforcedServices = graph.derive(this.#stored.Service, (service) => enforce(this, service));
    this.services = graph.derive(this.enforcedServices, ({ object }) =>
      translateService(object, this.configuration.get().settings),
    );
    const objects = this.#stored;
    this.#defaultClasses = graph.group([objects.IngressClass], (one) =>
      isDefaultClass(one) ? [["", one.metadata.name]] : [],
    );
    this.#borrowers = graph.group([objects.TLSCertificateDelegation], borrowersOf);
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
    this.refusedEndpoints = graph.derive(this.#slices, (slices, key) => refusedEndpointsOf(this, key, slices));
    this.agentPorts = graph.cell<readonly number[]>(options.agentPorts ?? Object.values(AGENT_PORTS));
    this.listeners = new Listeners(this);
    this.ingresses = graph.derive(objects.Ingress, (ingress) => this.view(ingress));
    const remoteUrls = graph.group([this.ingresses], (view) => (hasRemoteUrl(view) ? [["", true]] : []));
    const remoteNames = graph.group([this.externalNames], () => [["", true]]);
    this.#hasRemoteTargets = graph.single(() => (remoteUrls.get("") ?? remoteNames.get("")) !== undefined);
    this.claims = graph.group([this.ingresses], claimsOf);
    this.#ruleHosts = graph.derive(this.claims, (claims, name) =>
      resolveRuleHost(name, claims, this.configuration.get().settings),
    );
    this.hosts = graph.derive(this.claims, (_claims, name) =>
      resolveHost(name, {
        settings: this.configuration.get().settings,
        claims: (of) => this.claims.get(of) ?? [],
        ruleHost: (of) => this.#ruleHosts.get(of),
      }),
    );
  }

  /** That of the controller ConfigMap, or else the one that the manifest installs into. */
  get ownNamespace(): string {
    const key = this.options.configMap;
    return key?.includes("/") ? splitKey(key).namespace : "hawser";
  }

  /** Whether any tenant's target may be found by DNS. */
  get hasRemoteTargets(): boolean {
    return this.#hasRemoteTargets.get("") === true;
  }

  get tcpServicesKey(): string | undefined {
    return this.configuration.get().settings.nginx.tcpServicesConfigMap ?? this.options.tcpServicesConfigmap;
  }

  /** Stores an object, or removes the one under this key. Call `graph.settle()` before reading the results. */
  set<K extends Kind>(kind: K, key: string, object: Objects[K] | undefined): void {
    if (object?.kind === "Secret") inheritKeyPair(this.#stored.Secret.untracked.get(key), object);
    this.#stored[kind].set(key, object);
  }

  /** Whether a namespace belongs to this shard. */
  covers(namespace: string): boolean {
    const { watchNamespace, watchNamespaceSelector } = this.options;
    if (watchNamespace) return watchNamespace.includes(namespace);
    if (!watchNamespaceSelector) return true;
    const { metadata } = this.#stored.Namespace.get(namespace) ?? {};
    const labels = { ...metadata?.labels, [NAMESPACE_NAME_LABEL]: namespace };
    return metadata !== undefined && selects(watchNamespaceSelector, labels);
  }

  /** The profile of the Ingress's class, or undefined if the class or the namespace is not hawser's. */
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

  view(ingress: Ingress): IngressView | undefined {
    const profile = this.profileOf(ingress);
    if (!profile) return undefined;
    const view = withinReach(this, viewWithinPolicies(this, ingress, profile));
    return withBorrowedSecrets(view, this.configuration.get().settings, (secret) => this.#borrowers.get(secret));
  }

  /** Those of a Service's pods, in both families. */
  podAddresses(service: string): OwnedAddress[] {
    return (this.#slices.get(service) ?? []).flatMap((slice) =>
      podAddressesOf(slice, this.#stored.Service.get(service)),
    );
  }

  /** Whether clients reach hawser itself at this address. */
  isOwnFront(address: string): boolean {
    return this.#ownFronts.get(address) !== undefined || this.addresses.get().includes(address);
  }

  endpoints(target: ServiceTarget): Endpoint[] {
    const key = keyOf(target);
    const service = this.objects.Service.get(key);
    const port = service && servicePortOf(service, target.port);
    const all = service && port ? endpointsOf(service, port, this.#slices.get(key) ?? []) : [];
    const refused = this.refusedEndpoints.get(key);
    return refused ? all.filter(({ address }) => !refused.has(address)) : all;
  }
}
