import { byText } from "../digest.ts";
import type { Table } from "./table.ts";

/** What one owner puts into one group. */
interface Share<M> {
  owner: string;
  members: M[];
}

function membersOf<M>(shares: Map<string, Share<M>>): M[] {
  return [...shares.values()].sort((a, b) => byText(a.owner, b.owner)).flatMap(({ members }) => members);
}

/** Members by the name of their group, in the order of their owners. */
export class Groups<M> {
  /** Most groups have one owner, whose share is then held without a map around it. */
  readonly #groups = new Map<string, Share<M> | Map<string, Share<M>>>();
  readonly #changed = new Set<string>();

  constructor(readonly result: Table<M[]>) {}

  add(name: string, owner: string, member: M): void {
    const held = this.#groups.get(name);
    const own = held instanceof Map ? held.get(owner) : held?.owner === owner ? held : undefined;
    this.#changed.add(name);
    if (own) return void own.members.push(member);
    const share = { owner, members: [member] };
    if (held instanceof Map) held.set(owner, share);
    else this.#groups.set(name, held ? new Map([held, share].map((one) => [one.owner, one])) : share);
  }

  /** Takes out all of the owner's members. */
  remove(name: string, owner: string): void {
    const held = this.#groups.get(name);
    if (held instanceof Map ? held.delete(owner) && held.size === 0 : held?.owner === owner) this.#groups.delete(name);
    this.#changed.add(name);
  }

  /** Brings the result up to date. */
  collect(): void {
    for (const name of this.#changed) {
      const held = this.#groups.get(name);
      this.result.set(name, held instanceof Map ? membersOf(held) : held?.members);
    }
    this.#changed.clear();
  }
}
