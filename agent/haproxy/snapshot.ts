// A journal with one JSON value a line: an item, the id of an item that has gone, or the summary that ends a save.
import { z } from "zod";
import type { Work } from "../../shared/base/work.ts";
import { type Item, type ItemSet, idOf } from "../../shared/haproxy/items.ts";
import type { Retired } from "../../shared/haproxy/plan/running.ts";
import type { StateFolder } from "./state-folder.ts";

const SNAPSHOT_FILE = "running.jsonl";
const SUMMARY_START = '{"format":';

const pairs = z.array(z.tuple([z.string(), z.string()]));

/** A snapshot that this release cannot read costs one reload and nothing else. */
const summarySchema = z.object({
  format: z.literal(1),
  generation: z.string(),
  profiles: z.array(z.string()),
  standIns: pairs,
  retired: z.array(z.custom<Retired>()),
  setAside: pairs,
});

/** With the items, lets a restarted agent go on without a reload, if HAProxy still holds the token `generation`. */
export type Summary = Omit<z.infer<typeof summarySchema>, "format">;

function* linesOf(changes: readonly (Item | string)[], summary: Summary): Generator<string> {
  for (const change of changes) yield `${JSON.stringify(change)}\n`;
  yield `${JSON.stringify({ format: 1, ...summary })}\n`;
}

export function writeSnapshot(folder: StateFolder, items: readonly Item[], summary: Summary): Work {
  return folder.replace(SNAPSHOT_FILE, linesOf(items, summary));
}

export function hasSnapshot(folder: StateFolder): boolean {
  return folder.has(SNAPSHOT_FILE);
}

export function extendSnapshot(folder: StateFolder, changes: readonly (Item | string)[], summary: Summary): Work {
  return folder.append(SNAPSHOT_FILE, linesOf(changes, summary));
}

export function readSummary(folder: StateFolder): Summary | undefined {
  try {
    let last = "";
    for (const line of folder.readLines(SNAPSHOT_FILE)) if (line.startsWith(SUMMARY_START)) last = line;
    return summarySchema.parse(JSON.parse(last));
  } catch {
    return undefined;
  }
}

/** The certificates and authorities that were last saved. It parses no other line. */
export function readFiles(folder: StateFolder): Item<"file">[] {
  const files = new Map<string, Item<"file">>();
  try {
    for (const line of folder.readLines(SNAPSHOT_FILE)) {
      if (!line.startsWith('"file ') && !line.startsWith('{"kind":"file"')) continue;
      const stored: Item<"file"> | string = JSON.parse(line);
      if (typeof stored === "string") files.delete(stored);
      else files.set(idOf(stored), stored);
    }
  } catch {
    return [];
  }
  return [...files.values()];
}

/** The items as of the last summary. An item equal to one in `known` reuses that object, to save memory. */
export function readItems(folder: StateFolder, known: ItemSet = new Map()): Map<string, Item> | undefined {
  const items = new Map<string, Item | undefined>(Array.from(known.keys(), (id) => [id, undefined]));
  let batch: (Item | string)[] = [];
  try {
    for (const line of folder.readLines(SNAPSHOT_FILE)) {
      if (line.startsWith(SUMMARY_START)) {
        summarySchema.parse(JSON.parse(line));
        for (const one of batch) typeof one === "string" ? items.set(one, undefined) : items.set(idOf(one), one);
        batch = [];
        continue;
      }
      const stored: Item | string = JSON.parse(line);
      const twin = typeof stored === "string" ? undefined : known.get(idOf(stored));
      batch.push(twin && JSON.stringify(twin) === line ? twin : stored);
    }
  } catch {
    return undefined;
  }
  for (const [id, item] of items) if (!item) items.delete(id);
  return items.size > 0 ? (items as Map<string, Item>) : undefined;
}
