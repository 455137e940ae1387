import { normalisePath } from "../../../base/paths.ts";
import type { PathSubstitution } from "../../../routing/directives.ts";
import type { FieldPath } from "../../../routing/fields.ts";
import { matchPcre } from "../../explain/pcre.ts";
import { climbs, escapeBytes, expand, unescapeBytes } from "../../explain/request.ts";
import type { Trace } from "../../explain/trace.ts";

/** As `substitute` in features/lib/urls.lua. */
export function explainSubstitution(trace: Trace, { pattern, target }: PathSubstitution, field: FieldPath): void {
  const { current, uri } = trace;
  const captures = matchPcre(pattern, current.sentPath) ?? matchPcre(pattern, normalisePath(current.sentPath));
  if (!captures) return;
  const path = escapeBytes(expand(target, current, captures), "#").replace(/^\/?/, "/");
  if (climbs(unescapeBytes(path)) && !target.some((part) => String(part).includes("..")))
    trace.answer(400, "the rewritten path would hold ..", field);
  trace.uri = path + uri.slice(current.sentPath.length);
  trace.note(trace.rewrites, "path", `${uri} becomes ${trace.uri}`, field);
}
