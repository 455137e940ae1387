import { type Code, cfg, comment, verbatim } from "../../../base/printer.ts";
import { sectionsOf, wordsOf } from "../../admin-rules.ts";
import { downTo } from "../../global-section.ts";

/*
 * HAProxy evaluates `log-format-sd` for each line of the access log, whatever format that line has, so answers are
 * counted there. It skips a request that is `silent`. Such a request gets the level `debug` instead, which no target takes.
 */

const isTraffic = ([head]: readonly Code[]) => /^frontend https? from hawser$/.test(head?.code ?? "");
const isDefaults = ([head]: readonly Code[]) => head?.code === "defaults hawser";

function withoutDebug(line: Code): Code {
  return line.code.startsWith("log ") ? downTo("info", line) : line;
}

function withoutSilence(line: Code): Code {
  if (!line.code.includes("set-log-level")) return line;
  const words = wordsOf(line);
  const action = words.findIndex((word, at) => at < 3 && word === "set-log-level" && words[at + 1] === "silent");
  return action < 0 ? line : verbatim(words.toSpliced(action + 1, 1, "debug").join(" "), line.origin);
}

/** Has the http and https frontends evaluate the format once for each request, logged or not. */
export function withEndOfRequest(lines: readonly Code[], format: Code | undefined): readonly Code[] {
  if (!format) return lines;
  const sections = sectionsOf(lines);
  const defaults = sections.find(isDefaults) ?? [];
  return sections.flatMap((section) => {
    if (section[0]?.code === "global" || isDefaults(section)) return section.map(withoutDebug);
    if (!isTraffic(section)) return section;
    const admins = [...defaults, ...section].findLast(({ code }) => code.startsWith("log-format-sd"));
    return [
      ...section.map((line) => withoutSilence(withoutDebug(line))),
      comment("counts answers and ends spans, which takes a log target even where the access log has none"),
      cfg`log stderr local0 emerg`,
      cfg`log-format-sd ${format}${admins && verbatim(wordsOf(admins)[1] ?? "")}`,
    ];
  });
}
