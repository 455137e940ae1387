import type { Cluster } from "../../shared/app/cluster.ts";
import type { AnyObject } from "../../shared/base/objects.ts";
import type { Connection } from "../../shared/io/kube/connection.ts";
import { namespacesFor, watchWithin } from "../../shared/io/kube/reach.ts";
import { placeOf, type Stored, stripBookkeeping } from "../../shared/io/kube/resources.ts";
import type { Selection } from "../../shared/io/kube/watch.ts";
import { Fetches } from "./fetches.ts";
import type { ObjectSink } from "./source.ts";

/** How long a starting pod waits for one object. It serves nothing yet, so it can wait out throttling. */
const LONGEST_WAIT_AT_START_MS = 5000;
const FEWEST_WORTH_SWEEPING = 32;
const HELM_RELEASE = "helm.sh/release.v1";
/** Only valid names are fetched, so that a tenant's text cannot change the path of the request. */
const OBJECT_KEY = /^[a-z0-9-]+\/[a-z0-9][a-z0-9.-]*$/;

/**
 * The Secrets or ConfigMaps that something refers to. Each is fetched when it is first read, and then followed
 * on a watch that never lists, so all the others in the cluster cost neither time nor memory.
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
    /** Resolves at a moment when the graph tells truly what is read. */
    readonly settled: () => Promise<void> | undefined,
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

  /** Whether a wanted object has not been answered yet, and so may only seem to be missing. */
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
  async sweep(): Promise<void> {
    await this.settled();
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
    // No object has this key. The call wakes the agent even if the list was empty.
    this.sink(this.kind, "", undefined);
  }

  #take(key: string, object: Stored<AnyObject> | undefined): void {
    // A watch event is at least as new as the answer to a pending fetch, so that fetch is dropped.
    this.#fetches.cancel(key);
    this.#give(key, object && stripBookkeeping<AnyObject>(object));
  }

  /** The fetch goes on. Until it is answered, an object that was read before stays as it was. */
  #stopWaitingFor(key: string, waitedMs: number, isAlone: boolean): void {
    if (!this.#unknown.has(key)) return;
    // If no fetch is being answered, stop waiting for all of them now, and not one timeout after another.
    for (const one of isAlone ? [key] : this.#unknown) {
      const remembered = this.recall(one);
      if (remembered || this.isServing) this.#assume(one, remembered);
    }
    const isTimedOut = this.#unknown.has(key) && waitedMs > LONGEST_WAIT_AT_START_MS;
    if (isTimedOut && !this.kept.includes(key)) void this.#startWithout(key);
  }

  /** Counts the object as missing, unless its whole kind is unreadable: then a new pod must not become ready. */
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
