import { tryParse } from "../base/parser.ts";
import { type Code, cfg, comment, verbatim } from "../base/printer.ts";
import { BUFFER_RESERVE, size } from "../base/quantities.ts";
import { wordsOf } from "./admin-rules.ts";

/* What follows from the lines of `global`, whether the settings or the admin's snippets gave them. */

const USUAL_BUFFER = 16_384;
const LARGEST_RESERVE = 65_536;

/**
 * Once a body fills the buffer, added headers have only the reserve, and one token or cookie is more than HAProxy's
 * kilobyte. Buffer and reserve grow alike, so what may be received stays the same. The reserve can be half at most.
 */
export function roomForAddedHeaders(global: readonly Code[]): Code[] {
  const lastValue = (keyword: string) => global.map(wordsOf).findLast(([first]) => first === keyword)?.[1];
  const buffer = tryParse(size, lastValue("tune.bufsize") ?? String(USUAL_BUFFER));
  if (!buffer || lastValue("tune.maxrewrite")) return [];
  const received = buffer - BUFFER_RESERVE;
  const reserve = Math.min(received, LARGEST_RESERVE);
  return [
    comment("room for added headers, on top of that buffer size"),
    cfg`tune.bufsize ${received + reserve}`,
    cfg`tune.maxrewrite ${reserve}`,
  ];
}

const FACILITY = /^(kern|user|mail|daemon|auth2?|syslog|lpr|news|uucp|cron2?|ftp|ntp|audit|alert|local[0-7])$/;

function withoutInfo(line: Code): Code {
  const words = wordsOf(line);
  const level = words.findIndex((word, position) => position > 1 && FACILITY.test(word)) + 1;
  if (level === 0 || !/^(info|debug)$/.test(words[level] ?? "debug")) return line;
  return verbatim([...words.slice(0, level), "notice"].join(" "), line.origin);
}

/**
 * Lua's HTTP client writes a line of plain text for each subrequest, to the global targets as they are at the end of
 * the file. `log global` copies them where it stands. So a last section can quieten the client and nothing else.
 */
export function quietSubrequests(global: readonly Code[]): Code[] {
  const targets = global.filter((line) => /^(log |no log$|\.(if|elif|else|endif)\b)/.test(wordsOf(line).join(" ")));
  return [cfg`global`, comment("keeps subrequests out of the access log"), cfg`no log`, ...targets.map(withoutInfo)];
}
