import type { Cluster } from "../../shared/app/cluster.ts";
import type { AnyObject } from "../../shared/base/objects.ts";
import type { Connection } from "../../shared/io/kube/connection.ts";
import { namespacesFor, watchWithin } from "../../shared/io/kube/reach.ts";
import { placeOf, type Stored, stripBookkeeping } from "../../shared/io/kube/resources.ts";
import type { Selection } from "../../shared/io/kube/watch.ts";
import { Fetches } from "./fetches.ts";
import type { ObjectSink } from "./source.ts";

/** A new pod delays no traffic, so it can sit out a burst of throttling. */
const PATIENCE_AT_START_MS = 5000;
const FEWEST_WORTH_SWEEPING = 32;
const HELM_RELEASE = "helm.sh/release.v1";
/** Nothing else can exist, and a tenant's name must not lead the request elsewhere. */
const OBJECT_KEY = /^[a-z0-9-]+\/[a-z0-9][a-z0-9.-]*$/;

/**
 * The Secrets or ConfigMaps that something refers to. Each is fetched when it is first read, and then followed
 * on a watch that never lists, so the rest of the cluster's cost neither time nor memory.
 */
export class Referenced {
  /** Whether HAProxy has been brought up to date once. From then on, waiting holds up every other change. */
  isServing = false;
  readonly #selection: Selection;
  readonly #namespaces: (string | undefined)[];
  readonly #wanted = new Set<string>();
  /** Wanted, and not yet known to be there or missing. */
  readonly #unknown = new Set<string>();
  readonly #fetches: Fetches;
  #probe: Promise<boolean> | undefined;
  #sizeAtSweep = FEWEST_WORTH_SWEEPING;
  /** A template may list the whole kind, which is then watched like any other. */
  #whole: "listing" | "listed" | undefined;
  #onKnown: (() => void) | undefined;

  constructor(
    readonly kind: "Secret" | "ConfigMap",
    readonly connection: Connection,
    readonly cluster: Cluster,
    readonly sink: ObjectSink,
    /** What can stand in for an object that has never been read. */
    readonly recall: (key: string) => AnyObject | undefined,
    /** The keys that are kept whether or not a computation reads them, and are never taken for missing. */
    readonly kept: readonly string[] = [],
  ) {
    this.#selection = { kind, fieldSelector: kind === "Secret" ? `type!=${HELM_RELEASE}` : undefined };
    this.#namespaces = namespacesFor(connection, cluster.options, kind);
    this.#fetches = new Fetches(kind, connection, {
      onAnswer: (key, object) => this.#take(key, object?.type === HELM_RELEASE ? undefined : object),
      onOverdue: (key, waitedMs, isAlone) => this.#stopWaitingFor(key, waitedMs, isAlone),
    });
  }

  /** Whether something has asked for it by name. */
  isWanted(key: string): boolean {
    return this.#wanted.has(key);
  }

  /** Whether something has been taken for missing that may exist. */
  get isFetching(): boolean {
    return this.#unknown.size > 0 || this.#whole === "listing";
  }

  /** Resolves once the kept objects are known. */
  async start(): Promise<void> {
    const onGap = () => this.#wanted.forEach((key) => void this.#fetches.add(key));
    await watchWithin(this.connection, this.cluster.options, { ...this.#selection, onGap }, (key, object) => {
      if (this.#wanted.has(key)) this.#take(key, object);
    });
    this.cluster.objects[this.kind].onRead((key) => (key === undefined ? this.#wantAll() : this.#want(key)));
    for (const key of this.kept) this.#want(key);
    if (!this.isFetching) return;
    await new Promise<void>((resolve) => {
      this.#onKnown = resolve;
    });
  }

  /** Forgets what nothing refers to any more. */
  sweep(): void {
    const table = this.cluster.objects[this.kind];
    for (const key of this.#wanted) {
      if (table.isRead(key) || this.kept.includes(key)) continue;
      this.#wanted.delete(key);
      this.#take(key, undefined);
    }
    this.#sizeAtSweep = Math.max(this.#wanted.size, FEWEST_WORTH_SWEEPING);
  }

  #want(key: string): void {
    if (this.#whole || this.#wanted.has(key) || !OBJECT_KEY.test(key)) return;
    if (!this.#namespaces.some((namespace) => !namespace || key.startsWith(`${namespace}/`))) return;
    this.#wanted.add(key);
    this.#unknown.add(key);
    this.#fetches.add(key);
    if (this.#wanted.size === 2 * this.#sizeAtSweep) setImmediate(() => this.sweep());
  }

  async #wantAll(): Promise<void> {
    if (this.#whole) return;
    this.#whole = "listing";
    const listed = new Set<string>();
    await watchWithin(this.connection, this.cluster.options, this.#selection, (key, object) => {
      if (this.#whole === "listing") listed.add(key);
      this.#take(key, object);
    });
    for (const key of this.#wanted) if (!listed.has(key)) this.#take(key, undefined);
    this.#wanted.clear();
    listed.clear();
    this.#whole = "listed";
    // Even an empty list must end the agent's wait.
    this.sink(this.kind, "", undefined);
  }

  #take(key: string, object: Stored<AnyObject> | undefined): void {
    // An event is no older than the answer to a fetch that is under way.
    this.#fetches.cancel(key);
    this.#give(key, object && stripBookkeeping<AnyObject>(object));
  }

  /** The fetch goes on. Until it is answered, an object that was read before stays as it was. */
  #stopWaitingFor(key: string, waitedMs: number, isAlone: boolean): void {
    if (!this.#unknown.has(key)) return;
    // Where nothing is answered, those in the queue would each use up their patience in turn.
    for (const one of isAlone ? [key] : this.#unknown) {
      const remembered = this.recall(one);
      if (remembered || this.isServing) this.#assume(one, remembered);
    }
    const isHopeless = this.#unknown.has(key) && waitedMs > PATIENCE_AT_START_MS;
    if (isHopeless && !this.kept.includes(key)) void this.#startWithout(key);
  }

  /** If no object of the kind can be read, the fault is not this one's, and a new pod must not become ready. */
  async #startWithout(key: string): Promise<void> {
    this.#probe ??= this.#fetches.isKindServed(placeOf(key).namespace);
    const isServed = await this.#probe;
    this.#probe = undefined;
    if (isServed && this.#unknown.has(key)) this.#assume(key, undefined);
  }

  #assume(key: string, object: AnyObject | undefined): void {
    const outcome = object ? "what served before keeps serving" : "it counts as missing";
    this.connection.log.warn({ object: `${this.kind} ${key}` }, `until it can be read, ${outcome}`);
    this.#give(key, object);
  }

  #give(key: string, object: AnyObject | undefined): void {
    this.#unknown.delete(key);
    this.sink<AnyObject["kind"]>(this.kind, key, object);
    if (!this.isFetching) this.#onKnown?.();
  }
}
