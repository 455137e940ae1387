import { tryParse } from "../base/parser.ts";
import { type Code, cfg, comment, verbatim } from "../base/printer.ts";
import { BUFFER_RESERVE, type Bytes, size } from "../base/quantities.ts";
import { LOG_FACILITY } from "../settings/traffic.ts";
import { wordsOf } from "./admin-rules.ts";
import type { ConfigContext } from "./feature.ts";

/* What follows from the lines of `global`, whether the settings or the admin's snippets gave them. */

const HAPROXYS_BUFFER = 16_384;
const HAPROXYS_HEADERS = 101;
const LARGEST_RESERVE = 65_536;
/** HAProxy stores a header in four bytes more than it took on the wire, and inner hops get what hawser has added. */
const SLACK = 6144;
const FASTCGI_RECORD = 65_536;
const SPLITS_FASTCGI_RECORDS = 304;

/** The snippets that begin with this are not printed. Each holds a `tune.bufsize` that some headers need. */
export const WANTED_BUFFERS = "wanted-buffer-";

type Point = ConfigContext["point"];

function valuesOf(lines: readonly Code[], keyword: string): number[] {
  return lines.map(wordsOf).flatMap(([first, value = ""]) => (first === keyword ? (tryParse(size, value) ?? []) : []));
}

const lastValue = (point: Point, keyword: string) => valuesOf(point("global-settings-"), keyword).at(-1);

/** The room for headers that the admin has given to everyone. */
export function adminsHeaderRoom(point: Point): Bytes {
  return (lastValue(point, "tune.bufsize") ?? HAPROXYS_BUFFER) - BUFFER_RESERVE;
}

/** How many headers HAProxy's parser holds. */
export function parsedHeaders(point: Point): number {
  return lastValue(point, "tune.http.maxhdr") ?? HAPROXYS_HEADERS;
}

/** Older versions put a whole buffer into a record of 64k at most, and the server would read the rest as records. */
function overflowsFastCgi(point: Point, version: number): boolean {
  return version < SPLITS_FASTCGI_RECORDS && point("backends-").some(({ code }) => code.startsWith("fcgi-app "));
}

/**
 * A buffer's size, and the part that a received message may fill. Once a body has, added headers have only the rest,
 * and one token or cookie is more than HAProxy's kilobyte. The rest can be half at most.
 */
export function bufferSizes(point: Point, version: number): { whole: Bytes; received: Bytes } {
  const wanted = valuesOf(point(WANTED_BUFFERS), "tune.bufsize").map((bytes) => bytes - BUFFER_RESERVE);
  const [own, ownReserve] = [adminsHeaderRoom(point), lastValue(point, "tune.maxrewrite")];
  // An admin who sets the reserve has sized the buffers, and they stay so.
  if (ownReserve !== undefined) return { whole: own + BUFFER_RESERVE, received: own + BUFFER_RESERVE - ownReserve };
  const room = Math.max(own, ...wanted);
  const whole = room + SLACK + Math.min(room, LARGEST_RESERVE);
  if (whole <= FASTCGI_RECORD || !overflowsFastCgi(point, version)) return { whole, received: room + SLACK };
  return { whole: FASTCGI_RECORD, received: Math.min(room + SLACK, FASTCGI_RECORD - HAPROXYS_BUFFER) };
}

/** The variables tell scripts the sizes. */
export function bufferLines({ point, runtime }: Pick<ConfigContext, "point" | "runtime">): Code[] {
  const { whole, received } = bufferSizes(point, runtime.version);
  return [
    comment("room for the largest headers that are asked for, and for added ones"),
    cfg`tune.bufsize ${whole}`,
    cfg`tune.maxrewrite ${whole - received}`,
    cfg`set-var proc.buffer_size int(${whole})`,
    cfg`set-var proc.largest_message int(${received})`,
  ];
}

/** A `log` line that takes nothing below this level. */
export function downTo(lowest: "notice" | "info", line: Code): Code {
  const words = wordsOf(line);
  const level = words.findIndex((word, position) => position > 1 && LOG_FACILITY.test(word)) + 1;
  if (level === 0 || !/^(info|debug)$/.test(words[level] ?? "debug")) return line;
  return verbatim(words.toSpliced(level, 1, lowest).join(" "), line.origin);
}

/**
 * Lua's HTTP client writes a line of plain text for each subrequest, to the global targets as they are at the end of
 * the file. `log global` copies them where it stands. So a last section can quieten the client and nothing else.
 */
export function quietSubrequests(global: readonly Code[]): Code[] {
  const targets = global.filter((line) => /^(log |no log$|\.(if|elif|else|endif)\b)/.test(wordsOf(line).join(" ")));
  const quiet = targets.map((line) => downTo("notice", line));
  return [cfg`global`, comment("keeps subrequests out of the access log"), cfg`no log`, ...quiet];
}
