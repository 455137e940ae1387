import { errorText } from "../../base/findings.ts";
import { type KubeObject, keyOf } from "../../base/objects.ts";
import { backoffMs, pause } from "./backoff.ts";
import { ApiError, type Call, hasStatus, type KubeClient, parseAnswer } from "./client.ts";
import type { Connection } from "./connection.ts";
import { type Definition, definitionName, isEstablished } from "./definitions.ts";
import { pathOf, placeOf, type ResourceKind, resourceOf, type Stored } from "./resources.ts";

const PAGE_SIZE = 500;
const LONGEST_BACKOFF_MS = 5000;
const CUSTOM_KINDS = new Set(["ValidationRules", "TLSCertificateDelegation"]);
/** The backoff for an absent kind skips so many of its first, short steps. */
const ABSENT_HEAD_START = 3;
/** A watch that ends sooner than this is not reopened at once. */
const SHORTEST_WATCH_MS = 500;

export interface Selection {
  kind: ResourceKind;
  /** Where the cluster serves the kind at another version than the usual one. */
  apiVersion?: string;
  namespace?: string;
  fieldSelector?: string;
  /** With this, only changes are told and nothing is listed. It is called whenever some may have been missed. */
  onGap?(): void;
  /** Told of each list or watch that fails. It is tried again all the same. */
  onFailure?(error: unknown): void;
}

function collectionOf({ kind, apiVersion, namespace }: Selection): string {
  return pathOf(resourceOf(kind, apiVersion), { namespace });
}

/** One object by its key, in the form that lets RBAC grant it by name. */
export function named(kind: ResourceKind, key: string): Selection {
  const { namespace, name } = placeOf(key);
  return { kind, namespace, fieldSelector: `metadata.name=${name}` };
}

interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[] | null;
}

/** Gives each object of a consistent list to `visit`, and returns the version from which to watch. */
export async function list<T>(client: KubeClient, selection: Selection, visit: (item: T) => void): Promise<string> {
  const query: Call["query"] = { fieldSelector: selection.fieldSelector, limit: PAGE_SIZE };
  for (;;) {
    const { items, metadata } = await client.send<Page<T>>("GET", collectionOf(selection), { query });
    for (const item of items ?? []) visit(item);
    if (!metadata.continue) return metadata.resourceVersion;
    query.continue = metadata.continue;
  }
}

export function isForbidden(client: KubeClient, selection: Selection): Promise<boolean> {
  return list(client, selection, () => {}).then(
    () => false,
    (error: unknown) => hasStatus(error, 403),
  );
}

type WatchEvent<T> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T }
  | { type: "ERROR"; object: { code: number; message: string } };

export type WatchSink<T extends KubeObject> = (key: string, object: Stored<T> | undefined) => void;

class Watcher<T extends KubeObject> {
  /** The version of each object that the sink has. */
  #known = new Map<string, string | undefined>();
  /** Where to resume. Undefined when only a list will do. */
  #version: string | undefined;
  #failures = 0;
  /** How many lists in a row have found the kind absent. */
  #absences = 0;
  #wasForbidden = false;
  #mayWatchDefinition = true;

  constructor(
    readonly connection: Connection,
    readonly selection: Selection,
    readonly sink: WatchSink<T>,
  ) {}

  async run(onListed: () => void): Promise<void> {
    const { signal, log, metrics, watchSeconds } = this.connection;
    const { kind } = this.selection;
    while (!signal.aborted) {
      try {
        const version = this.#version ?? (await (this.selection.onGap ? this.#skipToNow() : this.#list()));
        onListed();
        this.#absences = version ? 0 : this.#absences + 1;
        const restMs = version ? SHORTEST_WATCH_MS : backoffMs(this.#absences + ABSENT_HEAD_START, watchSeconds * 1000);
        await Promise.all([pause(restMs, signal), version ? this.#watch(version) : this.#awaitDefinition()]);
      } catch (error) {
        if (signal.aborted) return;
        this.#failures += 1;
        this.selection.onFailure?.(error);
        if (signal.aborted) return;
        // The version is too old, its CRD is gone, or etcd was restored to an earlier one.
        if (hasStatus(error, 410, 404, 504)) this.#version = undefined;
        if (!hasStatus(error, 410, 404)) {
          metrics.watchUp.set(this.selection, false);
          const isWorthWarning = Number.isInteger(Math.log2(this.#failures));
          log[isWorthWarning ? "warn" : "debug"]({ kind, reason: errorText(error) }, "cannot watch; trying again");
        }
        // A missing right or kind can stay so for ever, and should then cost no more than a watch does.
        const longestMs = hasStatus(error, 403, 404) ? watchSeconds * 1000 : LONGEST_BACKOFF_MS;
        await pause(backoffMs(this.#failures, longestMs), signal);
      }
    }
  }

  /** Resolves once the kind's CRD is established, or at once if its coming cannot be watched or would not help. */
  async #awaitDefinition(): Promise<void> {
    if (this.#wasForbidden || !this.#mayWatchDefinition) return;
    const done = new AbortController();
    const signal = AbortSignal.any([this.connection.signal, done.signal]);
    const onFailure = (error: unknown): void => {
      this.#mayWatchDefinition = !hasStatus(error, 403);
      if (!this.#mayWatchDefinition) done.abort();
    };
    const selection = { ...named("CustomResourceDefinition", definitionName(this.selection.kind)), onFailure };
    const sink: WatchSink<Definition> = (_, definition) => isEstablished(definition) && done.abort();
    // This watch stands in for the kind's own, so its health is told as that one's.
    const { metrics } = this.connection;
    const watchUp = {
      ...metrics.watchUp,
      set: (_: unknown, isUp: boolean) => metrics.watchUp.set(this.selection, isUp),
    };
    await new Watcher({ ...this.connection, signal, metrics: { ...metrics, watchUp } }, selection, sink).run(() => {});
  }

  async #skipToNow(): Promise<string> {
    const { client, metrics } = this.connection;
    const { kind, onGap } = this.selection;
    const { metadata } = await client.send<Page<T>>("GET", collectionOf(this.selection), { query: { limit: 1 } });
    this.#version = metadata.resourceVersion;
    metrics.lists.inc({ kind });
    onGap?.();
    return this.#version;
  }

  /** After the first list, tells the sink all differences at once. Returns no version if the kind does not exist. */
  async #list(): Promise<string | undefined> {
    const { client, metrics } = this.connection;
    const { apiVersion, kind } = resourceOf(this.selection.kind, this.selection.apiVersion);
    const present = new Map<string, string | undefined>();
    const changed = new Map<string, Stored<T>>();
    const isFirst = this.#known.size === 0;
    try {
      this.#version = await list<Stored<T>>(client, this.selection, (item) => {
        const [key, version] = [keyOf(item.metadata), item.metadata.resourceVersion];
        present.set(key, version);
        if (this.#known.get(key) === version) return;
        Object.assign(item, { apiVersion, kind });
        if (!isFirst) return void changed.set(key, item);
        // The first list is passed on at once: holding all objects with their managedFields would double peak memory.
        this.#known.set(key, version);
        this.sink(key, item);
      });
      metrics.lists.inc({ kind });
    } catch (error) {
      if (!this.#countsAsAbsent(error)) throw error;
    }
    for (const key of this.#known.keys()) if (!present.has(key)) this.sink(key, undefined);
    for (const [key, object] of changed) this.sink(key, object);
    this.#known = present;
    metrics.watchUp.set(this.selection, true);
    return this.#version;
  }

  /** An installation that uses no delegations need not grant them, and must start all the same. */
  #countsAsAbsent(error: unknown): boolean {
    const { kind } = this.selection;
    if (hasStatus(error, 404)) return CUSTOM_KINDS.has(kind);
    if (kind !== "TLSCertificateDelegation" || !hasStatus(error, 403) || this.#known.size > 0) return false;
    if (!this.#wasForbidden) this.connection.log.warn({ kind }, "may not list this kind, so none is honoured");
    this.#wasForbidden = true;
    return true;
  }

  async #watch(resourceVersion: string): Promise<void> {
    const { client, watchSeconds, signal, metrics } = this.connection;
    const { fieldSelector } = this.selection;
    const query = {
      watch: true,
      allowWatchBookmarks: true,
      timeoutSeconds: watchSeconds,
      resourceVersion,
      fieldSelector,
    };
    const response = await client.open("GET", collectionOf(this.selection), { query, signal });
    metrics.watchUp.set(this.selection, true);
    let rest = "";
    for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
      const [first, ...others] = chunk.split("\n");
      const lines = [rest + first, ...others];
      rest = lines.pop() ?? "";
      for (const line of lines) if (line) this.#take(parseAnswer(line));
    }
    this.#failures = 0;
  }

  #take({ type, object }: WatchEvent<Stored<T>>): void {
    if (type === "ERROR") throw new ApiError(object.code, object.message);
    this.#failures = 0;
    this.#version = object.metadata.resourceVersion;
    if (type === "BOOKMARK") return;
    const key = keyOf(object.metadata);
    if (type === "DELETED") this.#known.delete(key);
    else if (!this.selection.onGap) this.#known.set(key, this.#version);
    this.sink(key, type === "DELETED" ? undefined : object);
  }
}

/** Keeps the sink up to date until the connection is closed. Resolves once it has everything that exists. */
export function watch<T extends KubeObject>(
  connection: Connection,
  selection: Selection,
  sink: WatchSink<T>,
): Promise<void> {
  return new Promise((resolve) => void new Watcher(connection, selection, sink).run(resolve));
}
