import type { Work } from "../../shared/base/work.ts";
import { itemsByFile, linesOfFile } from "../../shared/haproxy/files.ts";
import type { Item } from "../../shared/haproxy/items.ts";
import type { StateFolder } from "./state-folder.ts";

interface Options {
  /** The paths that may have changed. Without it, all. */
  only?: ReadonlySet<string>;
  /** Whether HAProxy has yet to accept these items. */
  isUntried?: boolean;
}

function* textOf(path: string, items: readonly Item[]): Generator<string> {
  for (const { code } of linesOfFile(path, items)) yield `${code}\n`;
}

/** No file is replaced until all are written, so work that fails or is given up leaves the folder as it was. */
export function* writeFiles(folder: StateFolder, items: Iterable<Item>, { only, isUntried }: Options = {}): Work {
  const files = yield* itemsByFile(items, only);
  const drafts = new Set<string>();
  try {
    for (const [path, own] of files) {
      const whole = own[0]?.kind === "file" ? own[0].content : undefined;
      if (whole === undefined || whole !== folder.read(path)) {
        drafts.add(path);
        yield* folder.draft(path, whole === undefined ? textOf(path, own) : [whole]);
      }
      yield;
    }
    if (isUntried) folder.markUntried(true);
    for (const path of drafts) {
      folder.publish(path);
      drafts.delete(path);
    }
  } finally {
    for (const path of drafts) folder.discard(path);
  }
  if (!only) return folder.keepOnly(files);
  for (const path of only) {
    if (!files.has(path)) folder.remove(path);
    yield;
  }
}
