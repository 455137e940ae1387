import type { Work } from "../../shared/base/work.ts";
import { pathOf } from "../../shared/haproxy/files.ts";
import type { Item, ItemSet } from "../../shared/haproxy/items.ts";
import { extendSnapshot, hasSnapshot, type Summary, writeSnapshot } from "./snapshot.ts";
import type { StateFolder } from "./state-folder.ts";
import { writeFiles } from "./write-files.ts";

/** Keeps the state folder up with the running state, in slices of time between which changes go on. */
export class Saver {
  /** Whether anything has changed since the last save began. */
  isBehind = false;
  /** The files to write, or undefined for all. */
  #paths: Set<string> | undefined = new Set();
  /** The items to add to the snapshot, or undefined to write it anew. */
  #ids: Set<string> | undefined;
  #addedLines = 0;
  #work: Work | undefined;

  constructor(readonly folder: StateFolder) {}

  get isUnderWay(): boolean {
    return this.#work !== undefined;
  }

  /** `item` is the new one, or the old one if it has gone. */
  note(id: string, item: Item | undefined): void {
    const path = item && pathOf(item);
    if (path) this.#paths?.add(path);
    this.#ids?.add(id);
    this.isBehind = true;
  }

  /** A reload has written every file, so that only the snapshot is left. */
  noteReload(): void {
    this.#paths = new Set();
    this.#ids = undefined;
    this.isBehind = true;
  }

  /** Begins to save the present state. Items are immutable, so later changes cannot alter the list. */
  begin(running: ItemSet, summary: Summary): void {
    this.#addedLines += (this.#ids?.size ?? 0) + 1 + summary.retired.length;
    const isWhole = !hasSnapshot(this.folder) || this.#addedLines > running.size;
    const changes = this.#ids && !isWhole ? Array.from(this.#ids, (id) => running.get(id) ?? id) : undefined;
    if (!changes) this.#addedLines = 0;
    this.#work = this.#save([...running.values()], this.#paths, changes, summary);
    [this.#paths, this.#ids, this.isBehind] = [new Set(), new Set(), false];
  }

  advance(budgetMs: number): void {
    const deadline = performance.now() + budgetMs;
    try {
      do if (this.#work?.next().done) this.#work = undefined;
      while (this.#work && performance.now() < deadline);
    } catch (error) {
      this.cancel();
      throw error;
    }
  }

  /** The next save then writes everything. */
  cancel(): void {
    const work = this.#work;
    if (!work) return;
    [this.#work, this.#paths, this.#ids, this.isBehind] = [undefined, undefined, undefined, true];
    work.return();
  }

  /** The snapshot comes last, since the next agent assumes that the files which it lists have been written. */
  *#save(items: Item[], only: Set<string> | undefined, changes: (Item | string)[] | undefined, summary: Summary): Work {
    if (only?.size !== 0) yield* writeFiles(this.folder, items, { only });
    yield* changes ? extendSnapshot(this.folder, changes, summary) : writeSnapshot(this.folder, items, summary);
  }
}
