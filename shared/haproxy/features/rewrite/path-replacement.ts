import { normalisePath } from "../../../base/paths.ts";
import type { PathMatch } from "../../../routing/model.ts";
import type { PathPart } from "../../../routing/policy.ts";
import { literalOf, type Text } from "../../../routing/text.ts";
import { bytesOf, escapeBytes, type Request } from "../../explain/request.ts";

/** The printable characters that nginx never leaves in a rewritten path. */
export const NEVER_RAW = '"#<>\\^`{|}';

/** More than any path has. */
const WHOLE_PATH = 9_999_999;

/**
 * The first fields that a route carries. The first `cut` bytes of the normalised path give way to `start`.
 * Where a prefix is only stripped, `start` is `/` and the cut takes the slash after the prefix, so no path is empty.
 */
export type Replacement = [cut: number, start: string];

export function replacementOf({ path }: PathMatch, part: PathPart, text: Text): Replacement {
  const escaped = escapeBytes(bytesOf(literalOf(text) ?? ""), `${NEVER_RAW}?`).replace(/%(?![\da-f]{2})/gi, "%25");
  const rooted = escaped.replace(/^\/?/, "/");
  if (part === "path") return [WHOLE_PATH, rooted];
  const [{ length }, start] = [normalisePath(path).replace(/\/$/, ""), rooted.replace(/\/+$/, "")];
  return start ? [length, start] : [length + 1, "/"];
}

/** As `replaced` in lib/path_replacement.lua. */
export function replacedPath({ path = "", sentPath }: Request, [cut, start]: Replacement): string {
  if (cut === WHOLE_PATH) return start;
  let rest = sentPath;
  for (const _ of path.slice(0, cut).match(/[^/]+/g) ?? []) rest = rest.replace(/^(\/|%2f)+((?!\/|%2f).)*/i, "");
  rest = rest.replace(/^%2f/i, "/");
  return start === "/" ? rest || "/" : start + rest;
}
