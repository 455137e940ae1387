import { DECLARATIONS, type Declaration, DIALECTS, noteOf, statusOf } from "../shared/annotations/catalog.ts";
import { nearest } from "../shared/base/nearest.ts";

export interface AnnotationsOptions {
  format: "text" | "json";
  dialect?: string;
  status?: string;
}

/** Up to this many matches are shown in full. */
const MOST_IN_FULL = 5;

function rowOf({ annotation, feature, key, aliasOf }: Declaration) {
  return {
    key: annotation,
    dialect: feature.dialect.name,
    status: statusOf(key),
    note: aliasOf ? `Another name for ${aliasOf}. ${noteOf(key)}` : noteOf(key),
  };
}

function inFull(declaration: Declaration): string {
  const { annotation, feature, key } = declaration;
  const { status, note } = rowOf(declaration);
  const facts = {
    Status: status,
    On: feature.on.join(", "),
    Effect: note,
    Values: !key.noEffect && key.parser.accepts,
    "If invalid": key.guard && `closes ${key.guard === "host" ? "every route of its hosts" : "its routes"} with 503`,
    Default: key.configMapDefault && `from the ConfigMap key ${key.configMapDefault}`,
    Reloads: !key.noEffect && (key.reloads ?? "no"),
  };
  const lines = Object.entries(facts).flatMap(([name, text]) => (text ? [`  ${`${name}:`.padEnd(12)}${text}`] : []));
  return [annotation, ...lines].join("\n");
}

function inBrief(found: readonly Declaration[]): string {
  const rows = found.map(rowOf);
  const width = Math.max(...rows.map(({ key }) => key.length));
  return rows.map(({ key, status, note }) => `${key.padEnd(width)}  ${status.padEnd(9)}  ${note}`).join("\n");
}

function noMatch(words: readonly string[]): string {
  const names = [...DECLARATIONS.values()].map(({ key }) => key.name);
  const meant = nearest(words.join("-").replace(/.*\//, ""), names);
  return `No annotation matches.${meant && !words.includes(meant) ? ` Did you mean ${meant}?` : ""}`;
}

/** Exits with 1 where nothing matches, as grep does. */
export function listAnnotations(words: readonly string[], { format, dialect, status }: AnnotationsOptions): void {
  const dialects = [...new Set(DIALECTS.map(({ name }) => name))];
  if (dialect && !dialects.includes(dialect))
    throw new Error(`There is no dialect ${dialect}, only: ${dialects.join(", ")}.`);
  const wanted = words.flatMap((word) => word.toLowerCase().split(/\s+/));
  const found = [...DECLARATIONS.values()].filter((declaration) => {
    const row = rowOf(declaration);
    const text = `${row.key} ${row.note} ${declaration.feature.title}`.toLowerCase();
    const isChosen = (dialect ?? row.dialect) === row.dialect && (status ?? row.status) === row.status;
    return isChosen && wanted.every((word) => text.includes(word));
  });
  if (format === "json") console.log(JSON.stringify(found.map(rowOf), null, 2));
  else if (found.length === 0) console.error(noMatch(words));
  else console.log(found.length <= MOST_IN_FULL ? found.map(inFull).join("\n\n") : inBrief(found));
  process.exitCode = found.length === 0 ? 1 : 0;
}
