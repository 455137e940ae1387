import type { Finding } from "../../base/findings.ts";
import type { Table } from "../../base/incremental/graph.ts";
import type { AnyObject, Ingress } from "../../base/objects.ts";
import type { Annotations } from "../../governance/annotations.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import type { Guest } from "../../routing/guests.ts";
import type { Routing, Source } from "../../routing/model.ts";
import type { Settings } from "../../settings/schema.ts";
import { viewWithinPolicies } from "./admin-policies.ts";
import { type Claim, claimsOf } from "./claims.ts";
import { compileHost } from "./compile-host.ts";
import { borrowersOf, withBorrowedSecrets } from "./delegations.ts";
import { hostFindings } from "./dry-run.ts";
import { viewOfGuest } from "./guests.ts";
import type { Host, Precedence } from "./hosts.ts";
import { resolveHost, ruleHostOf } from "./names.ts";
import { Seniority } from "./seniority.ts";
import { routeKeysOf, withServiceKeys } from "./service-keys.ts";
import { withinReach } from "./targets.ts";
import type { IngressView } from "./view.ts";

/** Ingresses, from each one's own view to the hosts that they share. */
export class IngressSource implements Source, Precedence {
  /** The Ingresses of hawser's classes. */
  readonly views: Table<IngressView>;
  readonly withGuests: Table<IngressView>[];
  /** What the Ingresses ask of each name. */
  readonly claims: Table<Claim[]>;
  readonly hosts: Table<Host>;
  readonly seniority: Seniority;
  readonly #borrowers: Table<string[]>;
  readonly #routeKeys: Table<Annotations>;

  constructor(
    readonly cluster: GovernedCluster,
    readonly stored: Table<Ingress>,
    guests: Table<Guest>[],
  ) {
    const { graph, objects } = cluster;
    this.seniority = new Seniority(graph);
    this.#borrowers = graph.group([objects.TLSCertificateDelegation], borrowersOf);
    this.#routeKeys = graph.derive(objects.Service, routeKeysOf);
    this.views = graph.derive(stored, (ingress) => this.view(ingress));
    this.withGuests = [this.views, ...guests.map((table) => graph.derive(table, viewOfGuest))];
    this.claims = graph.group(this.withGuests, claimsOf);
    const { seniority } = this;
    const claims = (name: string): Claim[] => this.claims.get(name) ?? [];
    const ruleHosts = graph.derive(this.claims, (own, name) =>
      ruleHostOf(name, { settings: this.settings, seniority, claims: (of) => (of === name ? own : claims(of)) }),
    );
    this.hosts = graph.derive(this.claims, (_claims, name) =>
      resolveHost(name, { settings: this.settings, seniority, claims, ruleHost: (of) => ruleHosts.get(of) }),
    );
  }

  get settings(): Settings {
    return this.cluster.configuration.get().settings;
  }

  view(ingress: Ingress): IngressView | undefined {
    const { cluster } = this;
    const profile = cluster.profileOf(ingress);
    if (!profile) return undefined;
    const viewOf = (one: Ingress): IngressView => withinReach(cluster, viewWithinPolicies(cluster, one, profile));
    const view = withServiceKeys(cluster, ingress, viewOf(ingress), (key) => this.#routeKeys.get(key), viewOf);
    return withBorrowedSecrets(view, this.settings, (secret) => this.#borrowers.get(secret));
  }

  compile<R>(use: (routing: Routing) => R | undefined): Table<R>[] {
    const { graph } = this.cluster;
    return [
      graph.derive(this.views, ({ ref, findings }) => use({ owner: ref, publishes: true, listeners: [], findings })),
      graph.derive(this.hosts, (host) => use(compileHost(this, host))),
    ];
  }

  judge(object: AnyObject): Finding[] {
    const view = object.kind === "Ingress" && this.view(object);
    return view ? [...view.findings, ...hostFindings(this, view)] : [];
  }
}
