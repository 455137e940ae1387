import { InvalidValue } from "./parser.ts";

const DEEPEST_NESTING = 100;
/** PCRE2 compiles to at most 65,535 bytes. The rest is room for what hawser puts around a pattern. */
const LARGEST_SIZE = 60_000;
const LONGEST_LOOKBEHIND = 65_535;
/** The most bytes that PCRE2 spends on a group's brackets, a branch or a repeat. */
const OVERHEAD = 8;

export interface Groups {
  readonly groups: number;
  readonly names: ReadonlyMap<string, number>;
}

interface Item {
  /** Compiled, at most. */
  size: number;
  /** The bytes that it matches; NaN if that varies. */
  width: number;
  isGroup?: true;
}

interface Group {
  start: string;
  branches: Item[][];
  /** The number of capturing groups before it, and the highest number reached in any of its branches. */
  groupsBefore: number;
  groupsAfter: number;
}

const sum = (items: Item[], field: "size" | "width"): number => items.reduce((total, item) => total + item[field], 0);

function itemOf({ start, branches }: Group): Item {
  const widths = branches.map((items) => sum(items, "width"));
  if (/^\(\?<[=!]/.test(start) && !widths.every((width) => width <= LONGEST_LOOKBEHIND)) {
    throw new InvalidValue("a lookbehind of varying or very great length is not supported in a regular expression");
  }
  const size = sum(branches.flat(), "size") + OVERHEAD * branches.length;
  if (size > LARGEST_SIZE) {
    throw new InvalidValue(`its repeats would compile to more than ${LARGEST_SIZE} bytes`, "Use * or + on the group.");
  }
  const [first = 0] = widths;
  const width = widths.every((other) => other === first) ? first : Number.NaN;
  return { size, width: /^\(\?<?[=!]/.test(start) ? 0 : width, isGroup: true };
}

/** Follows a pattern's groups: their numbers and names, and what PCRE2 would make of them. */
export class Nesting {
  readonly #names = new Map<string, number>();
  readonly #outer: Group[] = [];
  #group: Group = { start: "", branches: [[]], groupsBefore: 0, groupsAfter: 0 };
  #groups = 0;

  add(item: Item): void {
    this.#group.branches.at(-1)?.push(item);
  }

  /** PCRE2 compiles one copy of a group for each counted repetition, as in `(ab){3}`. */
  repeat({ least, most }: { least: number; most?: number }): void {
    const { size = 0, width = 0, isGroup } = this.#group.branches.at(-1)?.pop() ?? {};
    const turns = isGroup ? Math.max(most ?? least, 1) : 1;
    const optional = isGroup ? Math.max(turns - least, 0) : 0;
    this.add({ size: size * turns + OVERHEAD * (optional + 2), width: least === most ? width * least : Number.NaN });
  }

  branch(): void {
    const group = this.#group;
    group.branches.push([]);
    group.groupsAfter = Math.max(group.groupsAfter, this.#groups);
    if (group.start === "(?|") this.#groups = group.groupsBefore;
  }

  open(start: string, name?: string): void {
    if (start === "(" || name) this.#groups += 1;
    if (name && (this.#names.get(name) ?? this.#groups) !== this.#groups) {
      throw new InvalidValue(`two groups are named ${name}`);
    }
    if (name && new Set(this.#names.set(name, this.#groups).values()).size < this.#names.size) {
      throw new InvalidValue(`group ${this.#groups} has two names`);
    }
    if (this.#outer.push(this.#group) > DEEPEST_NESTING) {
      throw new InvalidValue(`groups nest deeper than ${DEEPEST_NESTING} levels`);
    }
    this.#group = { start, branches: [[]], groupsBefore: this.#groups, groupsAfter: this.#groups };
  }

  close(): void {
    const [inner, outer] = [this.#group, this.#outer.pop()];
    if (!outer) throw new InvalidValue("a ) has no ( before it");
    this.#groups = Math.max(this.#groups, inner.groupsAfter);
    this.#group = outer;
    this.add(itemOf(inner));
  }

  end(): Groups {
    if (this.#outer.length > 0) throw new InvalidValue("a ( is not closed");
    itemOf(this.#group);
    return { groups: this.#groups, names: this.#names };
  }
}
