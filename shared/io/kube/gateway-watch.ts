import { isDeepStrictEqual } from "node:util";
import { GATEWAY_KINDS } from "../../api/kinds.ts";
import { errorText } from "../../base/findings.ts";
import type { AnyObject } from "../../base/objects.ts";
import type { ClusterOptions } from "../../routing/cluster-reader.ts";
import { hasStatus } from "./client.ts";
import type { Connection } from "./connection.ts";
import { definitionName } from "./definitions.ts";
import { type GatewayKind, versionDefinedBy } from "./gateway-versions.ts";
import { watchWithin } from "./reach.ts";
import { type Stored, stripBookkeeping } from "./resources.ts";
import { named, type Selection, type WatchSink } from "./watch.ts";

export interface GatewayListener {
  /** Gets the objects without their status, and only when something else has changed. */
  take(kind: GatewayKind, key: string, object: AnyObject | undefined): void;
  /** Gets every version of them at once, as stored. */
  observe?(kind: GatewayKind, key: string, stored: Stored<AnyObject> | undefined): void;
  /** Called each time that no list is awaited any more. */
  onListed?(): void;
}

/** One watch, and how far its first list has come. */
interface Followed {
  selection: Selection;
  state: "awaited" | "forbidden" | "listed";
  stop: AbortController;
}

/** Watches the CRDs of Gateway API while it is enabled, and each kind at the version that its CRD serves. */
export class GatewayWatch {
  /** Resolves once every list is complete or forbidden. */
  listed: Promise<void> = Promise.resolve();
  #resolveListed: (() => void) | undefined;
  /** By kind, or by the name of a CRD. */
  readonly #followed = new Map<string, Followed>();
  readonly #objects = new Map(GATEWAY_KINDS.map((kind) => [kind, new Map<string, AnyObject>()]));
  /** Changes wait until every kind is listed: a route must not be served before the policy that encrypts it is known. */
  readonly #held = new Map<string, [GatewayKind, string]>();
  #isHolding = false;
  #hasWarned = false;

  constructor(
    readonly connection: Connection,
    readonly options: ClusterOptions,
    readonly listener: GatewayListener,
  ) {}

  get isListing(): boolean {
    return this.#resolveListed !== undefined;
  }

  /** Whether the listener has all objects that exist. */
  get isComplete(): boolean {
    return this.#followed.size > 0 && !this.#isHolding;
  }

  /** It calls the listener only later, so it may be called while the incremental graph computes. */
  enable(isEnabled: boolean): void {
    if (isEnabled === this.#followed.size > 0) return;
    this.#hasWarned = false;
    if (isEnabled) {
      for (const kind of GATEWAY_KINDS) this.#followDefinition(kind);
      return;
    }
    for (const id of this.#followed.keys()) this.#unfollow(id);
    queueMicrotask(() => {
      for (const kind of GATEWAY_KINDS) this.#dropAllBut(kind, new Set());
      this.#release();
    });
  }

  #followDefinition(kind: GatewayKind): void {
    const name = definitionName(kind);
    this.#follow(name, named("CustomResourceDefinition", name), (_, definition) =>
      this.#followKind(kind, versionDefinedBy(kind, Object(definition))),
    );
  }

  #followKind(kind: GatewayKind, apiVersion: string | undefined): void {
    if (apiVersion === this.#followed.get(kind)?.selection.apiVersion) return;
    this.#unfollow(kind);
    this.connection.log.info({ kind, apiVersion }, apiVersion ? "watching this kind" : "this kind is served no more");
    if (!apiVersion) {
      this.#dropAllBut(kind, new Set());
      this.#release();
      return;
    }
    // What was read at another version stays until this list is complete.
    let present: Set<string> | undefined = new Set();
    const take: WatchSink<AnyObject> = (key, stored) => {
      present?.add(key);
      this.#take(kind, key, stored);
    };
    this.#follow(kind, { kind, apiVersion }, take, () => {
      this.#dropAllBut(kind, present ?? new Set());
      present = undefined;
    });
  }

  #follow(id: string, selection: Selection, sink: WatchSink<AnyObject>, onListed?: () => void): void {
    const followed: Followed = { selection, state: "awaited", stop: new AbortController() };
    const signal = AbortSignal.any([this.connection.signal, followed.stop.signal]);
    this.#followed.set(id, followed);
    this.#isHolding = true;
    if (!this.isListing) {
      this.listed = new Promise((resolve) => {
        this.#resolveListed = resolve;
      });
    }
    const onFailure = (error: unknown): void => this.#noteFailure(followed, error);
    void watchWithin({ ...this.connection, signal }, this.options, { ...selection, onFailure }, (key, stored) => {
      if (!signal.aborted) sink(key, stored);
    }).then(() => {
      if (signal.aborted) return;
      onListed?.();
      followed.state = "listed";
      this.#release();
    });
  }

  #unfollow(id: string): void {
    const followed = this.#followed.get(id);
    if (!followed) return;
    followed.stop.abort();
    this.#followed.delete(id);
    this.connection.metrics.watchUp.remove(followed.selection);
  }

  #noteFailure(followed: Followed, error: unknown): void {
    if (!hasStatus(error, 403)) return;
    if (!this.#hasWarned) {
      this.#hasWarned = true;
      this.connection.log.warn(
        { reason: errorText(error) },
        "gateways.enabled is set, but rights for Gateway API are missing, so its objects are not read. The chart grants them with that setting. Ingresses are not affected.",
      );
    }
    if (followed.state !== "awaited") return;
    followed.state = "forbidden";
    this.#release();
  }

  #take(kind: GatewayKind, key: string, stored: Stored<AnyObject> | undefined): void {
    this.listener.observe?.(kind, key, stored);
    const [objects, object] = [this.#objects.get(kind), stored && stripBookkeeping<AnyObject>(stored)];
    if (isDeepStrictEqual(object, objects?.get(key))) return;
    if (object) objects?.set(key, object);
    else objects?.delete(key);
    if (this.#isHolding) this.#held.set(`${kind} ${key}`, [kind, key]);
    else this.listener.take(kind, key, object);
  }

  #dropAllBut(kind: GatewayKind, present: ReadonlySet<string>): void {
    for (const key of this.#objects.get(kind)?.keys() ?? []) if (!present.has(key)) this.#take(kind, key, undefined);
  }

  #release(): void {
    const states = new Set([...this.#followed.values()].map(({ state }) => state));
    if (states.has("awaited")) return;
    this.#isHolding = states.has("forbidden");
    if (!this.#isHolding) {
      for (const [kind, key] of this.#held.values()) this.listener.take(kind, key, this.#objects.get(kind)?.get(key));
      this.#held.clear();
    }
    this.#resolveListed?.();
    this.#resolveListed = undefined;
    this.listener.onListed?.();
  }
}
