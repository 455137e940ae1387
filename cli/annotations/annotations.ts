import { existsSync } from "node:fs";
import { DIALECTS } from "../../shared/annotations/catalog.ts";
import { nearest } from "../../shared/base/nearest.ts";
import { counted, visibleJson } from "../visible.ts";
import { CUSTOM_DIALECT, type Entry, entriesOf } from "./entries.ts";
import type { Source, SourceOptions } from "./source.ts";
import { entriesText, policiesText } from "./text.ts";

export interface AnnotationsOptions extends SourceOptions {
  format: "text" | "json";
  dialect?: string;
  status?: string;
  all?: boolean;
  policies?: boolean;
}

function noMatch(words: readonly string[], entries: readonly Entry[]): string {
  const nameOf = (key: string): string => key.replace(/.*\//, "");
  const meant = nearest(
    nameOf(words.join("-")),
    entries.map(({ key }) => nameOf(key)),
  );
  return `No annotation matches.${meant && !words.includes(meant) ? ` Did you mean ${meant}?` : ""}`;
}

function matching(
  entries: readonly Entry[],
  words: readonly string[],
  { dialect, status }: AnnotationsOptions,
): Entry[] {
  const wanted = words.flatMap((word) => word.toLowerCase().split(/\s+/));
  return entries.filter((entry) => {
    const text = `${entry.key} ${entry.note} ${entry.more.topic}`.toLowerCase();
    const isChosen = (dialect ?? entry.dialect) === entry.dialect && (status ?? entry.status) === entry.status;
    return isChosen && wanted.every((word) => text.includes(word));
  });
}

/** Exits with 1 where nothing matches, as grep does. Only with a `source` does it read files or a cluster. */
export async function listAnnotations(
  words: readonly string[],
  options: AnnotationsOptions,
  source?: Source,
): Promise<void> {
  const { format, dialect, all, policies } = options;
  const dialects = [...new Set(DIALECTS.map(({ name }) => name)), CUSTOM_DIALECT];
  if (dialect && !dialects.includes(dialect))
    throw new Error(`There is no dialect ${dialect}, only: ${dialects.join(", ")}.`);
  if (!source && (policies || dialect === CUSTOM_DIALECT))
    throw new Error("Name a namespace with -n, or manifests with --from.");
  // A shell's glob gives --from the first file, and makes words of the others.
  const stray = options.from && words.find((word) => /\.(ya?ml|json)$|\/$/.test(word) && existsSync(word));
  if (stray) throw new Error(`${stray} would be searched for as a word. To read it, write --from ${stray}.`);
  const offer = source ? await (await import("./source.ts")).findOffer(options, source) : undefined;
  if (offer && policies) return console.log(format === "json" ? visibleJson(offer.policies) : policiesText(offer));

  const entries = entriesOf(offer);
  const matches = matching(entries, words, options);
  // Whoever searches for an annotation wants to know that it is denied.
  const found = all || words.length > 0 ? matches : matches.filter(({ use }) => use !== "denied");
  process.exitCode = found.length === 0 ? 1 : 0;
  if (format === "json") {
    const rows = found.map(({ more: _more, ...row }) => row);
    return console.log(
      visibleJson(offer ? rows : rows.map(({ key, dialect, status, note }) => ({ key, dialect, status, note }))),
    );
  }
  if (offer && words.length === 0) console.log(`${policiesText(offer)}\n`);
  if (found.length > 0) console.log(entriesText(found));
  else console.error(noMatch(words, entries));
  const hidden = matches.length - found.length;
  if (hidden > 0) console.log(`\nLeft out: ${counted(hidden, "denied annotation")}, which --all shows.`);
}
