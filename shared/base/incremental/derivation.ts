import type { Work } from "../work.ts";
import type { Dependencies, Reader, Stage } from "./dependencies.ts";
import type { Table } from "./table.ts";

/** Keeps one value in `result` for each key of `source`. */
export class Derivation<S, V> implements Stage {
  #dirty = new Set<string>();
  /** Spares listing every key in one go. */
  #isAllDirty = false;
  readonly #readers = new Map<string, Reader>();

  constructor(
    readonly dependencies: Dependencies,
    readonly source: Table<S>,
    readonly result: Table<V>,
    readonly compute: (value: S, key: string) => V | undefined,
  ) {
    source.subscribe((key) => this.invalidate(key));
  }

  invalidate(key: string): void {
    this.#dirty.add(key);
  }

  invalidateAll(): void {
    this.#isAllDirty = true;
  }

  get isDirty(): boolean {
    return this.#isAllDirty || this.#dirty.size > 0;
  }

  /** Computes the keys that are out of date, and returns their number. */
  *run(): Work<number> {
    let count = 0;
    while (this.isDirty) {
      const keys = this.#takeDirty();
      try {
        for (const key of keys) {
          count += Number(this.#update(key));
          yield;
        }
      } finally {
        // If a computation throws, the keys after it stay out of date.
        for (const key of keys) this.#dirty.add(key);
      }
    }
    return count;
  }

  #takeDirty(): MapIterator<string> | SetIterator<string> {
    const all = this.source.untracked;
    const dirty = this.#dirty;
    this.#dirty = new Set();
    if (!this.#isAllDirty) return dirty.values();
    this.#isAllDirty = false;
    for (const key of dirty) if (!all.has(key)) this.#dirty.add(key);
    return all.keys();
  }

  /** False if the key has left the source. */
  #update(key: string): boolean {
    const earlier = this.#readers.get(key);
    if (earlier) this.dependencies.forget(earlier);
    const input = this.source.untracked.get(key);
    const reader: Reader = { stage: this, key, reads: [] };
    let value: V | undefined;
    this.dependencies.current = reader;
    try {
      if (input !== undefined) value = this.compute(input, key);
    } finally {
      this.dependencies.current = undefined;
      if (reader.reads.length > 0) {
        // A copy drops the array's spare capacity, which saves memory.
        reader.reads = reader.reads.slice();
        this.#readers.set(key, reader);
      } else if (earlier) this.#readers.delete(key);
    }
    this.result.set(key, value);
    return input !== undefined;
  }
}
