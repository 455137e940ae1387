import { byText } from "../digest.ts";
import type { Work } from "../work.ts";
import type { Table } from "./table.ts";

interface Candidates<M> {
  byRank: Map<string, M>;
  lowest: string;
}

/**
 * Keeps, for each name, the member with the lowest rank.
 * A name may have thousands of members, so they are searched only when the lowest is removed.
 */
export class FirstByRank<M> {
  /** Most names have one member. Only its rank is stored here, since the member itself is in `result`. */
  readonly #entries = new Map<string, string | Candidates<M>>();
  /** The names that changed since `run`, each with its member if it has just one. */
  readonly #changed = new Map<string, M | undefined>();

  constructor(readonly result: Table<M>) {}

  /** Of two members with the same rank, the first one added is kept. */
  add(name: string, rank: string, member: M): void {
    const entry = this.#entries.get(name);
    if (entry === rank) return;
    if (entry === undefined) {
      this.#entries.set(name, rank);
      // If the name was just removed, leave it to `run`: putting back an equal member then changes nothing.
      if (this.#changed.has(name)) this.#changed.set(name, member);
      else this.result.set(name, member);
      return;
    }
    const candidates = typeof entry === "string" ? this.#expand(name, entry) : entry;
    if (!candidates.byRank.has(rank)) candidates.byRank.set(rank, member);
    if (rank < candidates.lowest) candidates.lowest = rank;
    this.#changed.set(name, undefined);
  }

  remove(name: string, rank: string): void {
    const entry = this.#entries.get(name);
    if (typeof entry === "object") entry.byRank.delete(rank);
    else if (entry === rank) this.#entries.delete(name);
    else return;
    this.#changed.set(name, undefined);
  }

  get isDirty(): boolean {
    return this.#changed.size > 0;
  }

  /** Brings the result up to date. */
  *run(): Work {
    for (const [name, member] of this.#changed) {
      const entry = this.#entries.get(name);
      this.result.set(name, typeof entry === "object" ? this.#lowestOf(name, entry) : member);
      yield;
    }
    this.#changed.clear();
  }

  #expand(name: string, rank: string): Candidates<M> {
    const member = this.#changed.get(name) ?? this.result.untracked.get(name);
    const candidates = { byRank: new Map<string, M>(member === undefined ? [] : [[rank, member]]), lowest: rank };
    this.#entries.set(name, candidates);
    return candidates;
  }

  #lowestOf(name: string, candidates: Candidates<M>): M | undefined {
    const { byRank, lowest } = candidates;
    if (byRank.size === 0) this.#entries.delete(name);
    else if (!byRank.has(lowest)) candidates.lowest = [...byRank.keys()].reduce((a, b) => (byText(b, a) < 0 ? b : a));
    return byRank.get(candidates.lowest);
  }
}
