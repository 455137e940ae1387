import type { AnyObject, Kind, Objects } from "../base/objects.ts";
import type { Work } from "../base/work.ts";
import type { Cluster } from "./cluster.ts";

type Change = readonly [kind: Kind, key: string, object: AnyObject | undefined];

/** Stores objects in the cluster, but holds them back while its graph settles, so that this ends on one true state. */
export class Inbox {
  readonly #held = new Map<string, Change>();
  #isHolding = false;

  constructor(readonly cluster: Cluster) {}

  put<K extends Kind>(kind: K, key: string, object: Objects[K] | undefined): void {
    if (this.#isHolding) this.#held.set(`${kind} ${key}`, [kind, key, object]);
    else this.cluster.set(kind, key, object);
  }

  /** The newest version of an object, held back or not. */
  latest<K extends Kind>(kind: K, key: string): Objects[K] | undefined {
    const held = this.#held.get(`${kind} ${key}`);
    return held ? (held[2] as Objects[K] | undefined) : this.cluster.stored(kind, key);
  }

  /**
   * Whether the graph has taken something for missing that has come meanwhile: a fetched object, or a whole list,
   * whose end the empty key stands for.
   */
  get holdsAnswer(): boolean {
    for (const [kind, key, object] of this.#held.values()) {
      const isFetched = object && (kind === "Secret" || kind === "ConfigMap") && !this.cluster.stored(kind, key);
      if (key === "" || (isFetched && this.cluster.objects[kind].isRead(key))) return true;
    }
    return false;
  }

  hold(): void {
    this.#isHolding = true;
  }

  *release(): Work {
    for (const [id, change] of this.#held) {
      this.#held.delete(id);
      this.cluster.set<Kind>(...change);
      yield;
    }
    this.#isHolding = false;
  }
}
