import { hash } from "node:crypto";
import { wildcardAbove } from "../../base/addresses.ts";
import type { Cell, Graph, Table } from "../../base/incremental/graph.ts";
import { byAge, type IngressView } from "./view.ts";

/** 42 bits. With a salt that tenants cannot read, none can aim at another's mark. */
export const MARK_LENGTH = 7;

/** After every turn. Among themselves, claims that hold nothing yet go by age. */
const NOT_HELD = Number.MAX_SAFE_INTEGER;

/** A turn that an edit carries from a wildcard to a name, or back, takes nothing from those who hold the place. */
function carried(turn: number): number {
  return Math.min(turn + 2 ** 52, NOT_HELD);
}

/** Compares Ingresses by their namespaces. Zero leaves it to their age. */
export type ByTurn = (a: IngressView, b: IngressView) => number;

function byNamespace(turnOf: (ingress: IngressView) => number): ByTurn {
  const known = new Map<string, number>();
  const once = (ingress: IngressView): number => {
    const turn = known.get(ingress.ref.namespace) ?? turnOf(ingress);
    known.set(ingress.ref.namespace, turn);
    return turn;
  };
  return (a, b) => (a.ref.namespace === b.ref.namespace ? 0 : once(a) - once(b));
}

/** What namespaces hold, in the order in which they got it. A mark stands for one place and its namespace. */
export interface OwnersRecord {
  salt: string;
  marks: readonly string[];
}

export type Standing = readonly [name: string, ingress: IngressView];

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

  /** A place is a name, or one of the other things that `holdings.ts` names. */
  turnOf(place: string, { ref }: IngressView): number {
    return this.salt ? this.turnOfMark(this.markOf(place, ref.namespace)) : NOT_HELD;
  }

  /** The turn on a name, or else that on its wildcard: who narrows a wildcard has never stopped serving the name. */
  turnOnName(...[name, ingress]: Standing): number {
    const turn = this.turnOf(name, ingress);
    const wildcard = turn === NOT_HELD && wildcardAbove(name);
    return wildcard ? carried(this.turnOf(wildcard, ingress)) : turn;
  }

  byTurnOn(place: string): ByTurn {
    return byNamespace((ingress) => this.turnOf(place, ingress));
  }

  byTurnOnName(name: string): ByTurn {
    return byNamespace((ingress) => this.turnOnName(name, ingress));
  }

  /** Namespaces by their turn, and the Ingresses of one by age. */
  orderOn(name: string): (a: IngressView, b: IngressView) => number {
    const byTurn = this.byTurnOnName(name);
    return (a, b) => byTurn(a, b) || byAge(a, b);
  }

  /** Of two that hold nothing and are equally old, neither precedes. */
  precedes(a: Standing, b: Standing): boolean {
    const lead = this.turnOnName(...b) - this.turnOnName(...a);
    return lead === 0 ? a[1].created < b[1].created : lead > 0;
  }

  /** Whether a wildcard came before a claim on a name below it. Who widens that name has never stopped serving it. */
  encloses(wildcard: Standing, [name, ingress]: Standing): boolean {
    return (
      this.precedes(wildcard, [name, ingress]) ||
      carried(this.turnOf(name, wildcard[1])) < this.turnOnName(name, ingress)
    );
  }

  /** A text that sorts as `precedes` does. */
  rankOf(...[name, ingress]: Standing): string {
    return `${String(this.turnOnName(name, ingress)).padStart(String(NOT_HELD).length, "0")} ${ingress.created}`;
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
