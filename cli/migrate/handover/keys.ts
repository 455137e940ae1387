// What becomes of a key of the installation's ConfigMap, by its declaration.

import {
  CONFIG_MAP_KEYS,
  checkConfigMapKeys,
  differenceOfKey,
  holdsSecret,
} from "../../../shared/annotations/config-map.ts";
import { GUARD_KEYS } from "../../../shared/annotations/config-map-guards.ts";
import { differencesOnKey } from "../../../shared/app/differences/index.ts";
import { isSnippetKey, NOT_SHOWN } from "../../../shared/base/confidential.ts";
import { nearest } from "../../../shared/base/nearest.ts";
import { type ConfigMap, refOf } from "../../../shared/base/objects.ts";
import { entryOf, noteOf } from "../entries.ts";
import { keyPrefixOf } from "../installations/installation.ts";
import type { Note } from "../report.ts";
import { differs, dropped, type Handover } from "./handover.ts";

/** The ConfigMap with its keys as hawser's would name them. */
export function withPrefix(source: ConfigMap, { installation }: Handover): ConfigMap {
  const entries = Object.entries(source.data ?? {}).map(([key, value]) => [
    keyPrefixOf(installation.original) + key,
    value,
  ]);
  return { ...source, data: Object.fromEntries(entries) };
}

/** Notes on a key that hawser does not read at all. */
function unknownKeyNote(key: string, value: string, { installation: { original }, ways }: Handover): Note {
  if (key.endsWith("-snippet") && value.trim() !== "") {
    const message = `is ${ways.language} configuration for all traffic, and may hold a guard. Rewrite it under templateSnippets, or remove it.`;
    return { verdict: "blocking", code: "UntranslatedSnippet", message };
  }
  const [keyPrefix, { title }] = [keyPrefixOf(original), original];
  const own = [...CONFIG_MAP_KEYS.keys()]
    .filter((one) => one.startsWith(keyPrefix))
    .map((one) => one.slice(keyPrefix.length));
  const meant = nearest(
    key.slice(keyPrefix.length),
    own.filter((one) => !one.includes(".")),
  );
  const remedy = meant ? `Did you mean ${meant}?` : "If an older release read it, see that release's changelog.";
  return dropped(`is no key of ${title} ${ways.knownVersion}, nor of hawser. ${remedy}`);
}

/** What the webhook would say. Configuration that is not translated may hold a guard, so someone must look at it. */
function declaredKeyNotes(key: string, source: ConfigMap): Note[] {
  const notes = checkConfigMapKeys(source.data ?? {}, refOf(source), [key]).map(noteOf);
  const { noEffect, differs, remarks } = CONFIG_MAP_KEYS.get(key) ?? {};
  // The other lines of a snippet take effect.
  const ofLine = (note: Note): Note =>
    note.verdict === "blocking" ? { ...note, code: "UntranslatedSnippet" } : { ...note, verdict: "differs" };
  if (remarks) return notes.map(ofLine);
  if (!noEffect || !differs) return notes;
  return notes.map((note) =>
    key.endsWith("-snippet")
      ? { ...note, verdict: "blocking", code: "UntranslatedSnippet" }
      : { ...note, code: "BehaviourDiffers" },
  );
}

/** Copies the key if hawser can use it. `source` has hawser's names, and `isMoved` says that a setting stands for it. */
export function takeKey(key: string, source: ConfigMap, handover: Handover, { isMoved = false } = {}): Note[] {
  const { data = {} } = source;
  const [declared, value] = [CONFIG_MAP_KEYS.get(key), data[key] ?? ""];
  const notes: Note[] = [];
  if (declared && !(isMoved && declared.noEffect)) notes.push(...declaredKeyNotes(key, source));
  else if (!isMoved) notes.push(unknownKeyNote(key, value, handover));
  const isSound = declared?.remarks || notes.every(({ verdict }) => verdict !== "blocking");
  const isUsable = declared && !declared.noEffect && isSound;
  // Left out, a broken guard would open what it guards. Kept, it closes that.
  if (GUARD_KEYS.has(key) && !isSound) handover.keys[key] = value;
  if (isUsable && holdsSecret(key) && !isSnippetKey(key) && value.trim() !== "") {
    const message = `is a secret, and so is not printed. Copy it to hawser's ConfigMap yourself, or to the chart's ${handover.ways.keysValue}.`;
    notes.push({ verdict: "differs", code: "NotCopied", message });
  } else if (isUsable) {
    handover.keys[key] = value;
    const lenient = (usual: string): void => {
      const message = `takes effect here, though ${handover.installation.original.title} ignores or refuses this spelling. Write "${usual}" to get the same from both.`;
      notes.push({ verdict: "differs", code: "NonstandardValue", message });
    };
    if (value.trim() !== "") declared.parser.parse(value.trim(), { lenient, defines: () => true });
    const message = !isMoved && differenceOfKey(key, data);
    if (message) notes.push(differs(message));
  }
  return [...notes, ...differencesOnKey(key, data, false).map((told): Note => ({ verdict: "differs", ...told }))];
}

/** Gives each key an entry in the report. `notesOn` gets the key as hawser names it. */
export function handOverKeys(
  handover: Handover,
  source: ConfigMap,
  notesOn: (key: string, value: string) => Note[],
): void {
  const part = handover.partOf(refOf(source));
  for (const [written, value] of Object.entries(source.data ?? {})) {
    const key = keyPrefixOf(handover.installation.original) + written;
    part.annotations.push(entryOf(written, holdsSecret(key) ? NOT_SHOWN : value, notesOn(key, value), `data.${key}`));
  }
}
