import { isDeepStrictEqual } from "node:util";
import { byText } from "../digest.ts";
import { addressOf, type Dependencies, type Stage } from "./dependencies.ts";

type Listener<V> = (key: string, value: V | undefined, previous: V | undefined) => void;

/** Stands for the whole table in a dependency. No real key is spelt like this. */
const EVERY_KEY = "\0";

/** Keyed values. Reading one inside `Graph.derive` records the dependency, also when the key is missing. */
export class Table<V> {
  readonly #values = new Map<string, V>();
  readonly #listeners: Listener<V>[] = [];
  readonly #dependencies: Dependencies;
  readonly #seed: number;
  /** Set for a table that is widely read and seldom changes: whole derived tables depend on it, not single keys. */
  readonly #stages: Set<Stage> | undefined;
  #hasReaders = false;
  #onRead: ((key: string | undefined) => void) | undefined;

  constructor(dependencies: Dependencies, number: number, isWidelyRead: boolean) {
    this.#dependencies = dependencies;
    this.#seed = Math.imul(number, 0x9e3779b1);
    this.#stages = isWidelyRead ? new Set() : undefined;
  }

  /** The live values. Reading them records nothing. */
  get untracked(): ReadonlyMap<string, V> {
    return this.#values;
  }

  get(key: string): V | undefined {
    this.#onRead?.(key);
    this.#track(key);
    return this.#values.get(key);
  }

  /** Every entry in key order. The reader then depends on the whole table. */
  entries(): [string, V][] {
    this.#onRead?.(undefined);
    this.#track(EVERY_KEY);
    return [...this.#values].sort(([a], [b]) => byText(a, b));
  }

  /** An equal value changes nothing, which is what stops a change from spreading. */
  set(key: string, value: V | undefined): void {
    const previous = this.#values.get(key);
    if (previous === undefined ? value === undefined : isDeepStrictEqual(previous, value)) return;
    if (value === undefined) this.#values.delete(key);
    else this.#values.set(key, value);
    if (this.#stages) for (const stage of this.#stages) stage.invalidateAll();
    if (this.#hasReaders) {
      this.#dependencies.invalidate(addressOf(this.#seed, key));
      this.#dependencies.invalidate(addressOf(this.#seed, EVERY_KEY));
    }
    for (const listener of this.#listeners) listener(key, value, previous);
  }

  /** Tells of the present entries, then of each change. */
  subscribe(listener: Listener<V>): void {
    this.#listeners.push(listener);
    for (const [key, value] of this.#values) listener(key, value, undefined);
  }

  /** For a table that is filled on demand: calls back with each key that is read, or undefined when all are. */
  onRead(listener: (key: string | undefined) => void): void {
    this.#onRead = listener;
  }

  /** Whether a computation depends on this key. */
  isRead(key: string): boolean {
    return [key, EVERY_KEY].some((read) => this.#dependencies.has(addressOf(this.#seed, read)));
  }

  #track(key: string): void {
    const reader = this.#dependencies.current;
    if (!reader) return;
    if (this.#stages) return void this.#stages.add(reader.stage);
    this.#hasReaders = true;
    this.#dependencies.record(reader, addressOf(this.#seed, key));
  }
}
