import { type LastGood, lastGoodSchema } from "../shared/app/last-good.ts";
import type { StateFolder } from "./haproxy/state-folder.ts";

export interface LastGoodStore {
  load(): LastGood | undefined;
  /** Must not hold up its caller, nor throw. */
  save(lastGood: LastGood): void;
}

const FILE = "last-good.json";

export function folderStore(folder: StateFolder): LastGoodStore {
  return {
    load: () => lastGoodSchema.safeParse(folder.readJson(FILE)).data,
    save: (lastGood) => folder.writeIfPossible(FILE, JSON.stringify(lastGood)),
  };
}
