import { distance } from "fastest-levenshtein";
import { DECLARATIONS, DOMAINS, dialectByPrefix } from "../annotations/catalog.ts";
import { matchesAny } from "../base/globs.ts";
import { nearest } from "../base/nearest.ts";
import type { SettingsProblem } from "../settings/read.ts";
import type { Settings } from "../settings/schema.ts";

const LARGEST_SLIP = 2;

function isKnown(glob: string): boolean {
  return [...DECLARATIONS.values()].some(({ annotation, isShared }) => !isShared && matchesAny([glob], annotation));
}

/** Advice on an entry that seems meant for an annotation of hawser's, and matches none. Other tools' get none. */
function remedyFor(glob: string): string | undefined {
  if (isKnown(glob)) return undefined;
  const prefix = glob.slice(0, glob.indexOf("/") + 1);
  const name = glob.slice(prefix.length);
  const meant = DOMAINS.find((known) => (!prefix || distance(prefix, known) <= LARGEST_SLIP) && isKnown(known + name));
  if (meant) return `Did you mean ${meant}${name}?`;
  if (!dialectByPrefix(glob)) return undefined;
  const names = [...DECLARATIONS.keys()].flatMap((one) => (one.startsWith(prefix) ? [one.slice(prefix.length)] : []));
  const near = nearest(name, names);
  return near ? `Did you mean ${prefix}${near}?` : "`hawser annotations` lists the known.";
}

/** A slip in a deny list would leave the feature open, and nobody would hear of it. */
export function checkIdleEntries({ policies }: Settings): SettingsProblem[] {
  return policies.flatMap(({ denyAnnotations = [], allowAnnotations = [], defaults }, index) =>
    [
      ...denyAnnotations.map((glob, at) => ({ glob, place: ["denyAnnotations", at] })),
      ...allowAnnotations.map((glob, at) => ({ glob, place: ["allowAnnotations", at] })),
      ...Object.keys(defaults).map((glob) => ({ glob, place: ["defaults", glob] })),
    ].flatMap(({ glob, place }): SettingsProblem[] => {
      const remedy = remedyFor(glob.replace(/^!/, ""));
      const cause = `${glob} matches no annotation that hawser reads`;
      return remedy ? [{ path: ["policies", index, ...place], code: "NoEffect", cause, remedy }] : [];
    }),
  );
}
