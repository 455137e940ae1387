import type { KubeObject } from "../base/objects.ts";
import { DECLARATIONS } from "./catalog.ts";
import type { Key } from "./declare.ts";

export interface Written {
  annotation: string;
  value: string;
}

/** An object's annotations by the key that they spell, a declared name before its aliases. */
export type Spellings = ReadonlyMap<Key<unknown>, readonly Written[]>;

export function spellingsOf({ metadata }: KubeObject): Spellings {
  const spellings = new Map<Key<unknown>, Written[]>();
  for (const [annotation, value] of Object.entries(metadata.annotations ?? {})) {
    const { key, aliasOf } = DECLARATIONS.get(annotation) ?? {};
    if (!key) continue;
    const [own, others] = [{ annotation, value }, spellings.get(key) ?? []];
    spellings.set(key, aliasOf ? [...others, own] : [own, ...others]);
  }
  return spellings;
}
