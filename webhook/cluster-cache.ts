import { setTimeout as sleep } from "node:timers/promises";
import { restoreRules } from "../shared/annotations/custom/rule-set.ts";
import type { Cluster } from "../shared/app/cluster.ts";
import { adoptRules } from "../shared/app/custom-annotations/rules.ts";
import { asInForce, type InForce, readInForce } from "../shared/app/in-force.ts";
import type { LastGood } from "../shared/app/last-good.ts";
import { adoptOwners } from "../shared/app/owners-record.ts";
import { errorText, type Finding, finding } from "../shared/base/findings.ts";
import { type AnyObject, type ConfigMap, type Kind, keyOf, refOf, type Service } from "../shared/base/objects.ts";
import type { Connection } from "../shared/io/kube/connection.ts";
import { GatewayWatch } from "../shared/io/kube/gateway-watch.ts";
import { type Installation, storedLastGood } from "../shared/io/kube/installation.ts";
import { namespacesFor, watchWithin } from "../shared/io/kube/reach.ts";
import { stripBookkeeping } from "../shared/io/kube/resources.ts";
import { isForbidden, list, named, type Selection, watch } from "../shared/io/kube/watch.ts";
import { isForNewerRelease } from "../shared/settings/release.ts";
import { tcpServicesKey } from "../shared/sources/tcp-services/source.ts";
import { governs, impactOf } from "./impact.ts";
import { type Mutation, mutationOf } from "./mutation.ts";
import { PendingWrites } from "./pending-writes.ts";
import { answerToQuestion } from "./question.ts";
import type { Answer, Submission } from "./review.ts";
import { ServicesWatch } from "./services-watch.ts";
import { TcpServicesWatch } from "./tcp-services-watch.ts";
import { verdictOn } from "./verdict.ts";

const LONGEST_LIST_MS = 3000;

/** As much of the cluster as a verdict depends on. It holds no Secret, and no ConfigMap but hawser's own. */
export class ClusterCache {
  /** How many changes the watches have delivered. */
  changes = 0;
  readonly pendingWrites: PendingWrites;
  /** As stored, by kind and key. */
  readonly #objects = new Map<string, AnyObject>();
  readonly #tcpServices: TcpServicesWatch;
  readonly #services: ServicesWatch;
  readonly #gateways: GatewayWatch;
  #isConfigured = false;
  /** The last good settings that this replica has seen, for when no agent has stored any. */
  #ownLastGood: InForce["data"] | undefined;
  /** Whether a recomputation is scheduled. It starts as true, so that none runs before the lists are complete. */
  #isSettleDue = true;

  constructor(
    readonly connection: Connection,
    readonly cluster: Cluster,
    readonly installation: Installation,
    /** The text of `--settings`. */
    readonly base: string,
  ) {
    this.pendingWrites = new PendingWrites(cluster);
    this.#tcpServices = new TcpServicesWatch(connection, (key, map) => this.#take("ConfigMap", key, map));
    this.#services = new ServicesWatch(connection, cluster.options, (key, one) => this.#take("Service", key, one));
    this.#gateways = new GatewayWatch(connection, cluster.options, {
      take: (kind, key, object) => this.#take(kind, key, object),
    });
  }

  /** Resolves once every list is complete. */
  async start(): Promise<void> {
    const { connection } = this;
    const { configMap, customValidationRules } = this.cluster.options;
    const follow = (kind: Kind, selection: Selection = { kind }) =>
      watchWithin(connection, this.cluster.options, selection, (key, object) => this.#take(kind, key, object));
    const followOne = (kind: Kind, key: string | undefined) => key && follow(kind, named(kind, key));
    this.#services.follow(false);
    await Promise.all([
      follow("Ingress"),
      follow("IngressClass"),
      follow("Namespace"),
      follow("TLSCertificateDelegation"),
      this.#services.listed,
      followOne("ConfigMap", configMap),
      followOne("ConfigMap", (configMap ?? customValidationRules) && keyOf(this.installation.lastGood)),
      followOne("ValidationRules", customValidationRules),
      this.#followOwners(),
    ]);
    const lastGood = this.#lastGood();
    if (lastGood) this.cluster.customRules.set(restoreRules(lastGood.rules));
    this.#settle();
    await Promise.all([this.#tcpServices.listed, this.#services.listed, this.#gateways.listed]);
  }

  verdictOn(object: AnyObject, previous: AnyObject | undefined): Finding[] {
    this.#settle();
    return verdictOn(this.cluster, this.base, object, previous);
  }

  answerToQuestion(submission: Submission): Answer | undefined {
    this.#settle();
    return answerToQuestion(this.cluster, submission);
  }

  get isWarnOnly(): boolean {
    return this.cluster.configuration.get().settings.admission.mode === "warn";
  }

  mutationOf(submission: Submission): Mutation {
    this.#settle();
    return mutationOf(this.cluster, submission);
  }

  /** What the object, if it is the settings or the rules, would do to the others. It never refuses. */
  async impactOf(change: AnyObject): Promise<Finding[]> {
    if (!governs(this.cluster, change)) return [];
    const stored = [...this.#objects.values()].filter(({ kind }) => kind !== "Service");
    const gaps: Finding[] = [];
    const slowness = sleep(LONGEST_LIST_MS, "the list took too long", { ref: false });
    const fault = await Promise.race([this.#listServices(stored).catch(errorText), slowness]);
    if (fault) {
      const cause = `its effect on Services could not be checked: ${fault}`;
      gaps.push(finding("warning", "AffectsStoredObjects", refOf(change), { cause }));
    }
    return [...gaps, ...(await impactOf(this.cluster, this.base, change, [...stored]))];
  }

  /** The cache holds few Services whole, so all are listed for a change of settings, which is rare. */
  async #listServices(into: AnyObject[]): Promise<undefined> {
    const { connection } = this;
    for (const namespace of namespacesFor(connection, this.cluster.options, "Service")) {
      await list<Service>(connection.client, { kind: "Service", namespace }, (one) =>
        into.push(stripBookkeeping({ ...one, kind: "Service" })),
      );
    }
  }

  async #followOwners(): Promise<void> {
    const { connection, cluster } = this;
    const key = keyOf(this.installation.owners);
    const selection = named("ConfigMap", key);
    if (await isForbidden(connection.client, selection)) {
      connection.log.warn({ configMap: key }, "may not list the record of owners, so verdicts on hosts go by age");
      return;
    }
    await watch<ConfigMap>(connection, selection, (_, map) => {
      adoptOwners(cluster, map);
      this.changes += 1;
    });
  }

  #take(kind: Kind, key: string, stored: AnyObject | undefined): void {
    const object = stored && stripBookkeeping(stored);
    this.cluster.set(kind, key, object);
    if (object) this.#objects.set(`${kind} ${key}`, object);
    else this.#objects.delete(`${kind} ${key}`);
    this.changes += 1;
    this.pendingWrites.arrived(kind, key);
    if (kind === "ConfigMap" || kind === "ValidationRules") this.#isConfigured = false;
    if (this.#isSettleDue) return;
    this.#isSettleDue = true;
    setImmediate(() => this.#settle());
  }

  #settle(): void {
    this.#isSettleDue = false;
    if (!this.#isConfigured) this.#configure();
    this.#isConfigured = true;
    const key = tcpServicesKey(this.cluster);
    this.#tcpServices.follow(key === this.cluster.options.configMap ? undefined : key);
    const { enabled } = this.cluster.configuration.get().settings.gateways;
    this.#gateways.enable(enabled);
    this.#services.follow(enabled);
    this.cluster.graph.settle();
  }

  /** Puts in force what the agents serve: the stored settings and rules, or the last good ones while those are bad or gone. */
  #configure(): void {
    const { cluster, base } = this;
    const stored = cluster.objects.ConfigMap.get(cluster.options.configMap ?? "");
    const object = refOf(stored ?? { kind: "ConfigMap", metadata: { name: "settings" } });
    const lastGood = cluster.options.configMap ? (this.#lastGood()?.configMap ?? this.#ownLastGood) : undefined;
    const options = { base, tolerateUnknownKeys: isForNewerRelease(stored) };
    // With nothing usable the agents serve nothing, and it is better to judge by the defaults than to block everyone.
    const inForce =
      (stored
        ? readInForce(stored.data ?? {}, lastGood, object, options).inForce
        : lastGood && asInForce(lastGood, object, base)) ?? asInForce({}, object, base);
    if (inForce) cluster.configuration.set(inForce.configuration);
    this.#ownLastGood = inForce?.data;
    adoptRules(cluster);
  }

  #lastGood(): LastGood | undefined {
    return storedLastGood(this.cluster.objects.ConfigMap.get(keyOf(this.installation.lastGood)));
  }
}
