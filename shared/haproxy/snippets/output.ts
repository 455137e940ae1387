import type { Flag } from "../flags.ts";
import type { Item } from "../items.ts";

export type Entry = readonly [key: string, value: string];

/** All that one rendering of a snippet comes to. */
export interface Output {
  /** The text for its point. */
  lines: string[];
  items: Item[];
  /** Entries for maps that are kept in order, which several snippets may share. */
  ordered: { map: string; entries: Entry[] }[];
  flags: (readonly [backend: string, flag: Flag])[];
}

export function emptyOutput(): Output {
  return { lines: [], items: [], ordered: [], flags: [] };
}
