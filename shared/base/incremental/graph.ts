import { finish, type Work } from "../work.ts";
import { Dependencies } from "./dependencies.ts";
import { Derivation } from "./derivation.ts";
import { FirstByRank } from "./first-by-rank.ts";
import { Groups } from "./groups.ts";
import { Stepwise } from "./stepwise.ts";
import { Table } from "./table.ts";

export type { Table };

/** A single value that is always there. */
export interface Cell<V> {
  get(): V;
  set(value: V): void;
}

interface Step {
  readonly isDirty: boolean;
  /** A derivation returns how many keys it computed. */
  run(): Work<number> | Work;
}

type Members<S, M> = (value: S) => Iterable<readonly [string, M]>;

/**
 * Tables computed from tables, key by key, so that one change costs work only where it is read.
 * They settle in the order of their declaration: a computation may read only tables declared before its own.
 */
export class Graph {
  /** How many keys have been computed so far. */
  computations = 0;
  readonly #steps: Step[] = [];
  readonly #dependencies = new Dependencies();
  #tables = 0;

  table<V>(isWidelyRead = false): Table<V> {
    this.#tables += 1;
    return new Table<V>(this.#dependencies, this.#tables, isWidelyRead);
  }

  /** When its value changes, every key of each table that has read it is computed again. */
  cell<V>(initial: V): Cell<V> {
    const table = this.table<V>(true);
    table.set("", initial);
    return { get: () => table.get("") ?? initial, set: (value) => table.set("", value) };
  }

  /** One value for each key of the source. */
  derive<S, V>(
    source: Table<S>,
    compute: (value: S, key: string) => V | undefined,
    result = this.table<V>(),
  ): Table<V> {
    this.#steps.push(new Derivation(this.#dependencies, source, result, compute));
    return result;
  }

  /** A table of one value, under the empty key. Its readers depend on it as on a cell. */
  single<V>(compute: () => V | undefined): Table<V> {
    const source = this.table<true>();
    source.set("", true);
    return this.derive(source, compute, this.table<V>(true));
  }

  /** Like `single`, for a computation that is too long for one step. */
  singleInSteps<V>(compute: () => Work<V>): Table<V> {
    const stepwise = new Stepwise(this.#dependencies, this.table<V>(true), compute);
    this.#steps.push(stepwise);
    return stepwise.result;
  }

  /** Regroups the sources' values under the keys that `membersOf` names, in the order of their own keys. */
  group<S, M>(sources: Table<S>[], membersOf: Members<S, M>): Table<M[]> {
    const groups = new Groups(this.table<M[]>());
    sources.forEach((source, position) => {
      source.subscribe((key, value, previous) => {
        const owner = sources.length > 1 ? `${position} ${key}` : key;
        for (const [name] of previous === undefined ? [] : membersOf(previous)) groups.remove(name, owner);
        for (const [name, member] of value === undefined ? [] : membersOf(value)) groups.add(name, owner, member);
      });
    });
    this.#steps.push(groups);
    return groups.result;
  }

  /** Like `group`, but keeps only the number of members, so that one more costs the same in a large group. */
  count<S>(sources: Table<S>[], namesOf: (value: S) => Iterable<string>): Table<number> {
    const [result, changes] = [this.table<number>(), new Map<string, number>()];
    const note = (value: S | undefined, step: number): void => {
      for (const name of value === undefined ? [] : namesOf(value)) changes.set(name, (changes.get(name) ?? 0) + step);
    };
    for (const source of sources) {
      source.subscribe((_, value, previous) => {
        note(previous, -1);
        note(value, 1);
      });
    }
    this.#steps.push({
      get isDirty() {
        return changes.size > 0;
      },
      *run(): Work {
        for (const [name, step] of changes) {
          changes.delete(name);
          result.set(name, (result.untracked.get(name) ?? 0) + step || undefined);
          yield;
        }
      },
    });
    return result;
  }

  /** Like `group`, but keeps only each group's first member, a preferred one before any other. */
  firstByRank<S, M>(sources: Table<S>[], membersOf: Members<S, M>, isPreferred: (member: M) => boolean): Table<M> {
    const ranked = new FirstByRank(this.table<M>());
    sources.forEach((source, position) => {
      const [preferred, usual] = [`0 ${position} `, `1 ${position} `];
      source.subscribe((key, value, previous) => {
        const ranks = [preferred + key, usual + key] as const;
        for (const [name, member] of previous === undefined ? [] : membersOf(previous)) {
          ranked.remove(name, ranks[isPreferred(member) ? 0 : 1]);
        }
        for (const [name, member] of value === undefined ? [] : membersOf(value)) {
          ranked.add(name, ranks[isPreferred(member) ? 0 : 1], member);
        }
      });
    });
    this.#steps.push(ranked);
    return ranked.result;
  }

  settle(): void {
    finish(this.settling());
  }

  /** Settles key by key. Until it ends, no object may be stored, and each value is either the old one or the new. */
  *settling(): Work {
    for (const step of this.#steps) {
      const computed = step.isDirty ? yield* step.run() : 0;
      this.computations += computed ?? 0;
    }
  }
}
