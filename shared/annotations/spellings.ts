import { append } from "../base/multimap.ts";
import type { KubeObject } from "../base/objects.ts";
import type { Profile } from "../settings/profiles.ts";
import { allNamesOf, DECLARATIONS, isForeign } from "./catalog.ts";
import type { Key } from "./declare.ts";

export interface Written {
  annotation: string;
  value: string;
}

/** An object's annotations by the key that they spell, the one that wins first. */
export type Spellings = ReadonlyMap<Key<unknown>, readonly Written[]>;

const rankOf = ({ annotation }: Written): number => allNamesOf(annotation).indexOf(annotation);

export function spellingsOf({ metadata }: KubeObject, profiles: readonly Profile[] = []): Spellings {
  const spellings = new Map<Key<unknown>, Written[]>();
  for (const [annotation, value] of Object.entries(metadata.annotations ?? {})) {
    const key = DECLARATIONS.get(annotation)?.key;
    if (key && !isForeign(annotation, profiles)) append(spellings, key, { annotation, value });
  }
  for (const all of spellings.values()) all.sort((a, b) => rankOf(a) - rankOf(b));
  return spellings;
}
