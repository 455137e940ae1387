import { byText } from "../digest.ts";
import type { Table } from "./table.ts";

interface Contest<M> {
  offers: Map<string, M>;
  first: string;
}

/**
 * Offers by name and rank, of which the lowest rank wins.
 * Thousands may offer the same name, so the others are looked at only when the first one leaves.
 */
export class FirstByRank<M> {
  /** Most names have one offer. Only its rank is held here, since its member is the result. */
  readonly #ranked = new Map<string, string | Contest<M>>();
  /** The names that changed, each with the member of its only offer. */
  readonly #changed = new Map<string, M | undefined>();

  constructor(readonly result: Table<M>) {}

  /** Of two offers with one rank, the earlier counts. */
  offer(name: string, rank: string, member: M): void {
    const held = this.#ranked.get(name);
    if (held === rank) return;
    if (held === undefined) {
      this.#ranked.set(name, rank);
      // A name that was withdrawn may come back with an equal member, which is then no change.
      if (this.#changed.has(name)) this.#changed.set(name, member);
      else this.result.set(name, member);
      return;
    }
    const contest = typeof held === "string" ? this.#contest(name, held) : held;
    if (!contest.offers.has(rank)) contest.offers.set(rank, member);
    if (rank < contest.first) contest.first = rank;
    this.#changed.set(name, undefined);
  }

  withdraw(name: string, rank: string): void {
    const held = this.#ranked.get(name);
    if (typeof held === "object") held.offers.delete(rank);
    else if (held === rank) this.#ranked.delete(name);
    else return;
    this.#changed.set(name, undefined);
  }

  /** Brings the result up to date. */
  count(): void {
    for (const [name, member] of this.#changed) {
      const held = this.#ranked.get(name);
      this.result.set(name, typeof held === "object" ? this.#winner(name, held) : member);
    }
    this.#changed.clear();
  }

  #contest(name: string, rank: string): Contest<M> {
    const member = this.#changed.get(name) ?? this.result.untracked.get(name);
    const contest = { offers: new Map<string, M>(member === undefined ? [] : [[rank, member]]), first: rank };
    this.#ranked.set(name, contest);
    return contest;
  }

  #winner(name: string, contest: Contest<M>): M | undefined {
    const { offers, first } = contest;
    if (offers.size === 0) this.#ranked.delete(name);
    else if (!offers.has(first)) contest.first = [...offers.keys()].reduce((a, b) => (byText(b, a) < 0 ? b : a));
    return offers.get(contest.first);
  }
}
