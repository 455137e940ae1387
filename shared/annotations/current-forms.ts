import { tryParse } from "../base/parser.ts";
import { DECLARATIONS, LISTED } from "./catalog.ts";
import { annotationsOf } from "./declare.ts";

/** Each deprecated annotation with the one that replaces it. */
export const SUCCESSORS: ReadonlyMap<string, string> = new Map(
  LISTED.flatMap(({ annotation, feature, key, aliasOf }): [string, string][] => {
    if (key.successor) return [[annotation, feature.dialect.prefix + key.successor.name]];
    return aliasOf ? [[annotation, annotationsOf(feature, key)[0] ?? ""]] : [];
  }),
);

/** What the valid deprecated annotations say, in their current form. Several that share a successor make a list. */
export function currentForms(annotations: Readonly<Record<string, string>>): Record<string, string> {
  const forms: Record<string, string> = {};
  for (const [annotation, current] of SUCCESSORS) {
    const [text = "", key] = [annotations[annotation], DECLARATIONS.get(annotation)?.key];
    const value = text.trim() && key ? tryParse(key.parser, text.trim()) : undefined;
    if (text.trim() === "" || value === undefined) continue;
    const { entry, value: convert } = key?.successor ?? {};
    if (!entry) forms[current] ??= convert?.(value) ?? text;
    else if (!text.includes(",")) forms[current] = [forms[current] ?? [], `${entry}=${value}`].flat().join(",");
  }
  return forms;
}
