import { setTimeout as sleep } from "node:timers/promises";
import type { Moves } from "../shared/app/moves.ts";
import { type Item, isKind } from "../shared/haproxy/items.ts";
import { type BackendChange, keepsShape, sameServers } from "../shared/haproxy/plan/backends.ts";
import type { RunningProxy } from "./haproxy/proxy.ts";
import type { Metrics } from "./metrics.ts";

/** All clients wait for it, so the roll of a Service that many Ingresses share must not prolong it. */
const LONGEST_CATCH_UP_MS = 100;

/**
 * Takes pods' moves to the backends as HAProxy runs them, beside whatever a pass is doing. Services take turns,
 * a backend each. It only ever gets ahead: what it cannot do, the next pass does.
 */
export class Lane {
  /** The backends in which HAProxy may differ from the desired items, so that a pass must look at them. */
  readonly touched = new Set<string>();
  /** Called when `touched` has grown. */
  onTouch = (): void => {};
  /** The Services whose backends are still to be queued. */
  readonly #changed = new Set<string>();
  /** By Service, the ids of the backends that are left. */
  readonly #queue = new Map<string, Set<string>>();
  #working: Promise<void> | undefined;
  #isStopped = false;

  constructor(
    readonly moves: Moves,
    readonly proxy: RunningProxy,
    readonly metrics: Metrics,
  ) {}

  follow(services: Iterable<string>): void {
    for (const service of services) this.#changed.add(service);
    if (this.#changed.size > 0 && !this.#isStopped) this.#working ??= this.#work();
  }

  /** Repeats the moves that a new worker has missed. */
  async catchUp(): Promise<void> {
    this.follow(this.moves.services);
    await Promise.race([this.#working, sleep(LONGEST_CATCH_UP_MS)]);
  }

  /** Gives a desired backend the pods of the moment. */
  readonly upToDate = (backend: Item<"backend">): Item<"backend"> => {
    const moved = this.moves.upToDate(backend);
    if (moved !== backend) this.touched.add(`backend ${backend.name}`);
    return moved;
  };

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#working;
  }

  async #work(): Promise<void> {
    const { version } = this.moves.desired.runtime.get();
    let hasMoved = false;
    do {
      // After a failure the record is in doubt, and the pass that this wakes reloads.
      const outcome = await this.proxy.movePods(this.#changes(), version).catch(() => undefined);
      hasMoved ||= outcome === true;
      if (outcome === undefined || this.#isStopped) for (const left of [this.#changed, this.#queue]) left.clear();
    } while (this.#changed.size + this.#queue.size > 0);
    this.#working = undefined;
    if (hasMoved) this.metrics.runtimeUpdates.inc();
    if (this.touched.size > 0) this.onTouch();
  }

  /** It runs within a turn, when the record of backends is complete. */
  *#changes(): Generator<BackendChange> {
    const { running } = this.proxy;
    for (const service of this.#changed) {
      // Those that were left stay in front, or a Service that keeps changing would never reach its last backends.
      const ids = new Set([...(this.#queue.get(service) ?? []), ...(running.followers.get(service) ?? [])]);
      if (ids.size > 0) this.#queue.set(service, ids);
    }
    this.#changed.clear();
    for (const [service, ids] of this.#queue) {
      const [id = ""] = ids;
      ids.delete(id);
      this.#queue.delete(service);
      if (ids.size > 0) this.#queue.set(service, ids);
      const before = running.items.get(id);
      if (!isKind(before, "backend")) continue;
      const after = this.moves.follow(before);
      const isMoved = after && !sameServers(before.servers, after.servers) && keepsShape(running, before, after);
      if (isMoved) this.touched.add(id);
      yield [id, isMoved ? after : before];
    }
  }
}
