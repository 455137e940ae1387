import { LONGEST_TIMEOUT } from "../../shared/base/quantities.ts";
import { STRIDE, type Work } from "../../shared/base/work.ts";
import { type Item, type ItemSet, isKind } from "../../shared/haproxy/items.ts";
import type { Master } from "./master.ts";

/** Ends the connections that old workers hold to a removed server, once its backend's own drain timeout is over. */
export class Cutoffs {
  /** By `backend/server`, on the clock of `performance.now`. */
  readonly #dueAt = new Map<string, number>();

  constructor(readonly master: Master) {}

  note(before: Item | undefined, after: Item | undefined): void {
    if (!isKind(after, "backend") || (after.drainTimeout ?? LONGEST_TIMEOUT) === LONGEST_TIMEOUT) return;
    const dueAt = performance.now() + (after.drainTimeout ?? 0);
    for (const { name } of isKind(before, "backend") ? before.servers : [])
      this.#dueAt.set(`${after.name}/${name}`, dueAt);
    for (const { name } of after.servers) this.#dueAt.delete(`${after.name}/${name}`);
  }

  *noteReload(before: ItemSet, after: ItemSet): Work {
    let seen = 0;
    for (const [id, item] of after) {
      if (item.kind === "backend") this.note(before.get(id), item);
      if (++seen % STRIDE === 0) yield;
    }
  }

  /** An old worker's backends count as disabled, which rules out `shutdown sessions server`. */
  async sweep(): Promise<void> {
    const now = performance.now();
    const due = new Set([...this.#dueAt].flatMap(([server, dueAt]) => (dueAt <= now ? [server] : [])));
    if (due.size === 0) return;
    for (const server of due) this.#dueAt.delete(server);
    for (const worker of await this.master.listOldWorkers()) await worker.endStreams(({ server }) => due.has(server));
  }
}
