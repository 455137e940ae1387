import { hash } from "node:crypto";
import type { Cell, Graph, Table } from "../../base/incremental/graph.ts";
import { byAge, type IngressView } from "./view.ts";

/** 42 bits. With a salt that tenants cannot read, none can aim at another's mark. */
export const MARK_LENGTH = 7;

/** After every turn. Among themselves, claims that hold nothing yet go by age. */
const NOT_HELD = Number.MAX_SAFE_INTEGER;

/** What namespaces hold, in the order in which they got it. A mark stands for one place and its namespace. */
export interface OwnersRecord {
  salt: string;
  marks: readonly string[];
}

/** An Ingress on a place: a name, or one of the other things that `holdings.ts` names. */
export type Standing = readonly [place: string, ingress: IngressView];

/**
 * Which namespace came first. An Ingress's age cannot tell, as an edit adds claims and leaves the age as it is.
 * Turns are read only where namespaces meet, so a new one costs the other hosts nothing.
 */
export class Seniority {
  readonly #salt: Cell<string>;
  readonly #turns: Table<number>;
  #lastTurn = 0;
  /** The turns after this one were given here, and are not in the record yet. */
  #lastRecorded = 0;

  constructor(graph: Graph) {
    this.#salt = graph.cell("");
    this.#turns = graph.table();
  }

  /** Empty while there is no record. */
  get salt(): string {
    return this.#salt.get();
  }

  get record(): OwnersRecord {
    const turns = [...this.#turns.untracked].sort(([, a], [, b]) => a - b);
    return { salt: this.salt, marks: turns.map(([mark]) => mark) };
  }

  markOf(place: string, namespace: string): string {
    return hash("sha256", `${this.salt} ${namespace} ${place}`, "base64url").slice(0, MARK_LENGTH);
  }

  turnOfMark(mark: string): number {
    return this.#turns.get(mark) ?? NOT_HELD;
  }

  turnOf(...[place, { ref }]: Standing): number {
    return this.salt ? this.turnOfMark(this.markOf(place, ref.namespace)) : NOT_HELD;
  }

  /** `turnOf` for the many Ingresses of one place. */
  turnsOn(place: string): (ingress: IngressView) => number {
    const known = new Map<string, number>();
    return (ingress) => {
      const turn = known.get(ingress.ref.namespace) ?? this.turnOf(place, ingress);
      known.set(ingress.ref.namespace, turn);
      return turn;
    };
  }

  /** Namespaces by their turn, and the Ingresses of one by age. */
  orderOn(place: string): (a: IngressView, b: IngressView) => number {
    const turnOf = this.turnsOn(place);
    return (a, b) => (a.ref.namespace === b.ref.namespace ? 0 : turnOf(a) - turnOf(b)) || byAge(a, b);
  }

  /** Of two that hold nothing and are equally old, neither precedes. */
  precedes(a: Standing, b: Standing): boolean {
    const lead = this.turnOf(...b) - this.turnOf(...a);
    return lead === 0 ? a[1].created < b[1].created : lead > 0;
  }

  /** A text that sorts as `precedes` does. */
  rankOf(...[place, ingress]: Standing): string {
    return `${String(this.turnOf(place, ingress)).padStart(String(NOT_HELD).length, "0")} ${ingress.created}`;
  }

  /** The record goes first, so that all who follow it agree. The turns that it lacks stay behind it. */
  adopt({ salt, marks }: OwnersRecord): void {
    const turns = this.#turns.untracked;
    const recorded = new Set(marks);
    const unrecorded: [string, number][] = [];
    for (const [mark, turn] of turns) {
      if (recorded.has(mark)) continue;
      if (turn > this.#lastRecorded && salt === this.salt) unrecorded.push([mark, turn]);
      else this.#turns.set(mark, undefined);
    }
    this.#salt.set(salt);
    this.#lastTurn = 0;
    // A turn that is still in order keeps its number, so that its host is not computed again.
    const place = (mark: string): void => {
      const turn = turns.get(mark) ?? 0;
      this.#lastTurn = Math.max(turn, this.#lastTurn + 1);
      if (turn !== this.#lastTurn) this.#turns.set(mark, this.#lastTurn);
    };
    for (const mark of recorded) place(mark);
    this.#lastRecorded = this.#lastTurn;
    for (const [mark] of unrecorded.sort(([, a], [, b]) => a - b)) place(mark);
  }

  has(mark: string): boolean {
    return this.#turns.untracked.has(mark);
  }

  /** Gives the next turn, unless the mark has one. */
  take(mark: string): void {
    if (this.has(mark)) return;
    this.#lastTurn += 1;
    this.#turns.set(mark, this.#lastTurn);
  }

  /** A recorded turn ends only with the next record, which is then the same moment for all replicas. */
  release(mark: string): void {
    if (this.turnOfMark(mark) > this.#lastRecorded) this.#turns.set(mark, undefined);
  }
}
