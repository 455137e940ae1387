import { byText } from "../digest.ts";
import type { Work } from "../work.ts";
import type { Table } from "./table.ts";

/** What one owner puts into one group. */
interface OwnedMembers<M> {
  owner: string;
  members: M[];
}

function membersOf<M>(byOwner: Map<string, OwnedMembers<M>>): M[] {
  return [...byOwner.values()].sort((a, b) => byText(a.owner, b.owner)).flatMap(({ members }) => members);
}

/** Members by the name of their group, in the order of their owners. */
export class Groups<M> {
  /** Most groups have one owner, whose members are then stored without a map around them. */
  readonly #groups = new Map<string, OwnedMembers<M> | Map<string, OwnedMembers<M>>>();
  readonly #changed = new Set<string>();

  constructor(readonly result: Table<M[]>) {}

  add(name: string, owner: string, member: M): void {
    const group = this.#groups.get(name);
    const own = group instanceof Map ? group.get(owner) : group?.owner === owner ? group : undefined;
    this.#changed.add(name);
    if (own) return void own.members.push(member);
    const owned = { owner, members: [member] };
    if (group instanceof Map) group.set(owner, owned);
    else this.#groups.set(name, group ? new Map([group, owned].map((one) => [one.owner, one])) : owned);
  }

  /** Takes out all of the owner's members. */
  remove(name: string, owner: string): void {
    const group = this.#groups.get(name);
    if (group instanceof Map ? group.delete(owner) && group.size === 0 : group?.owner === owner)
      this.#groups.delete(name);
    this.#changed.add(name);
  }

  get isDirty(): boolean {
    return this.#changed.size > 0;
  }

  /** Brings the result up to date. */
  *run(): Work {
    for (const name of this.#changed) {
      const group = this.#groups.get(name);
      this.result.set(name, group instanceof Map ? membersOf(group) : group?.members);
      yield;
    }
    this.#changed.clear();
  }
}
