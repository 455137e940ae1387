import type { Work } from "../work.ts";
import type { Dependencies, Reader, Stage } from "./dependencies.ts";
import type { Table } from "./table.ts";

/** Keeps one value in `result`, under the empty key, from a computation that can be interrupted. */
export class Stepwise<V> implements Stage {
  isDirty = true;
  readonly #reader: Reader = { stage: this, key: "", reads: [] };

  constructor(
    readonly dependencies: Dependencies,
    readonly result: Table<V>,
    readonly compute: () => Work<V>,
  ) {}

  invalidate(): void {
    this.isDirty = true;
  }

  invalidateAll(): void {
    this.isDirty = true;
  }

  *run(): Work<number> {
    this.dependencies.forget(this.#reader);
    [this.#reader.reads, this.isDirty] = [[], false];
    const work = this.#recording(this.compute);
    const advance = () => this.#recording(() => work.next());
    let step = advance();
    for (; !step.done; step = advance()) yield;
    this.result.set("", step.value);
    return 1;
  }

  /** What others read between two steps is no dependency. */
  #recording<T>(read: () => T): T {
    this.dependencies.current = this.#reader;
    try {
      return read();
    } finally {
      this.dependencies.current = undefined;
    }
  }
}
