import { digest } from "../../base/digest.ts";
import { type Code, cfg, fitsMap } from "../../base/printer.ts";
import { Recent } from "../../base/recent.ts";
import type { Item } from "../items.ts";
import { mapFile } from "../runtime.ts";

/*
 * A value that many routes may have, such as the admin's address list, is stored once, under a name that follows from
 * its content. Each route then has one entry in the index, which also makes a change of the value a single step.
 */

export const DATA_MAP = "data.map";
export const DATA_INDEX_MAP = "data-index.map";
const DATA_CHUNK = 8000;

export interface SharedValue {
  id: string;
  items: Item[];
}

/** So that the agent too makes and holds the entries once. */
const recent = new Recent<SharedValue>(256);

export function entryOf(map: string, key: string, value: string | number): Item<"entry"> {
  if (!fitsMap(key, String(value))) throw new Error(`a value is too long for ${map}, or is not one line`);
  return { kind: "entry", map, key, value: String(value) };
}

function once(id: string, items: () => Item[]): SharedValue {
  return recent.get(id) ?? recent.keep(id, { id, items: items() });
}

/** Text of any length, in chunks. The id ends in their number. */
export function sharedText(text: string): SharedValue {
  const length = Math.ceil(text.length / DATA_CHUNK);
  const id = `${digest(text)}.${length}`;
  const chunk = (_: unknown, at: number) =>
    entryOf(DATA_MAP, `${id}.${at + 1}`, text.slice(at * DATA_CHUNK, (at + 1) * DATA_CHUNK));
  return once(id, () => Array.from({ length }, chunk));
}

export type Entries = readonly (readonly [key: string, value: string | number])[];

/** Entries whose keys begin with `<id>|`. Their map must have the role `data`. */
export function sharedEntries<T>(map: string, content: T, entriesOf: (content: T) => Entries): SharedValue {
  const id = digest([map, content]);
  return once(id, () => entriesOf(content).map(([key, value]) => entryOf(map, `${id}|${key}`, value)));
}

/** The id that the index holds for `<owner>|<name>`. */
export function sharedId(name: string, owner: Code = cfg`txn.route`): Code {
  return cfg`var(${owner}),concat(|${name}),map(${mapFile(DATA_INDEX_MAP)})`;
}
