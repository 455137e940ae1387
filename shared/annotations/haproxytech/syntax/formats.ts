// Reads HAProxy's log formats, in which header values, paths and locations are written too.
import { InvalidValue, type Parser } from "../../../base/parser.ts";
import { readCalls } from "../../../base/samples/expression.ts";
import type { Text } from "../../../routing/text.ts";
import { callsIn, readSample, type Scope } from "./samples.ts";

type Item = string | { flags: string[]; alias?: string; expression?: string };

const ITEM = /%%|%(?:\([\w.:-]*\))?(?:\{([^}]*)\})?(?:\[((?:"[^"]*"|'[^']*'|[^\]"'])*)\]|([a-zA-Z]+))|%|[^%]+/gs;

/** A `%` before a digit or a space is text, as it is to HAProxy. It stops at the first fault, where searching on is slow. */
function itemsIn(format: string): Item[] {
  return Array.from(format.matchAll(ITEM), ({ 0: whole, 1: flags, 2: expression, 3: alias, index }) => {
    if (whole === "%" && /^[^\d ]/.test(format.slice(index + 1)))
      throw new InvalidValue("a % begins no alias or sample", "For a percent sign, write %%.");
    if (expression === undefined && !alias) return whole === "%%" ? "%" : whole;
    return { flags: flags?.split(",") ?? [], alias, expression };
  });
}

const MILLISECONDS = "date(0,ms),mod(1000),add(1000),regsub(^1,)";
const DATE = "date,utime(%d/%b/%Y:%H:%M:%S)";

/** The aliases that a tenant may use, as formats of samples. */
const ALIASES = new Map(
  Object.entries({
    ...{ ci: "src", cp: "src_port", fi: "dst", fp: "dst_port", si: "bc_dst", sp: "bc_dst_port" },
    ...{ H: "hostname", pid: "pid", ID: "unique-id", rt: "txn.id32", b: "be_name", s: "srv_name", ST: "status" },
    ...{ HM: "method", HU: "capture.req.uri", HV: "capture.req.ver" },
    ...{ HP: "capture.req.uri,field(1,?)", HPO: "capture.req.uri,field(1,?)", HQ: "capture.req.uri,regsub(^[^?]*,)" },
    ...{ sslv: "ssl_fc_protocol", sslc: "ssl_fc_cipher", Ts: "date", ms: MILLISECONDS, Tr: "res.timer.hdr" },
  }).map(([alias, expression]): [string, (string | [string])[]] => [alias, [[expression]]]),
)
  .set("t", [[DATE], ".", [MILLISECONDS]])
  .set("T", [[DATE], " +0000"]);

/** All that HAProxy 3.0 knows. */
const LOG_ALIASES =
  `o B CC CS H HM HP HPO HQ HU HV ID ST T Ta Tc Td Th Ti Tl Tq Tr TR Ts Tt Tu Tw U ac b bc bi bp bq ci cp
  f fc fi fp ft hr hrl hs hsl lc ms pid r rc rt s sc si sp sq sslc sslv t tr trg trl ts tsc`.split(/\s+/);

function unknownAlias(alias: string): InvalidValue {
  const cause = LOG_ALIASES.includes(alias) ? "is only for the access log" : "is no alias of HAProxy's";
  return new InvalidValue(`%${alias} ${cause}`, "For a percent sign, write %%.");
}

const MOST_SAMPLES = 64;

export function readFormat(format: string, scope: Scope): Text {
  const sampleOf = (expression: string) => ({ value: "sample" as const, sample: readSample(expression, scope).sample });
  const items = itemsIn(format);
  if (items.filter((item) => typeof item !== "string").length > MOST_SAMPLES)
    throw new InvalidValue(`has more than ${MOST_SAMPLES} samples in one value`, "Shorten it.");
  const parts = items.flatMap((item): Text => {
    if (typeof item === "string") return [item];
    const { flags, alias = "", expression } = item;
    const odd = flags.find((flag) => !/^[+-]Q$/.test(flag));
    if (odd !== undefined) throw new InvalidValue(`the flag ${odd} is only for the access log`, "Use a converter.");
    const pieces = expression === undefined ? ALIASES.get(alias) : [[expression] as [string]];
    if (!pieces) throw unknownAlias(alias);
    const value = pieces.map((piece) => (typeof piece === "string" ? piece : sampleOf(piece[0])));
    return flags.includes("+Q") ? ['"', ...value, '"'] : value;
  });
  if (parts.some((part) => typeof part === "string" && /(?!\t)\p{Cc}/u.test(part)))
    throw new InvalidValue("holds a control character", "Remove it.");
  return parts;
}

/** A replacement for what a pattern has matched, in which `\1` is its group. */
export function readReplacement(format: string, groups: number, scope: Scope): Text {
  return readFormat(format, scope).flatMap((part): Text => {
    if (typeof part !== "string") return [part];
    return part.split(/(\\.)/s).flatMap((piece): Text => {
      if (!/^\\./s.test(piece)) return piece ? [piece] : [];
      const name = piece.slice(1);
      if (!/\d/.test(name)) return [name];
      return Number(name) > groups ? [] : [{ value: "capture", name }];
    });
  });
}

/** The admin's format for a line of the access log, which may read all that HAProxy has. */
export const logFormat: Parser<string> = {
  accepts: "a log format of HAProxy's",
  parse(text) {
    const format = text.replace(/\s+/g, (gap) => (/[\r\n]/.test(gap) ? " " : gap));
    for (const item of itemsIn(format)) {
      if (typeof item === "string") continue;
      const odd = item.flags.find((flag) => !/^[+-](Q|X|E|M|bin|json|cbor)$/.test(flag));
      if (odd !== undefined) throw new InvalidValue(`${odd} is no flag of a log format`);
      if (item.alias && !LOG_ALIASES.includes(item.alias)) throw unknownAlias(item.alias);
      const fault = item.expression !== undefined && readCalls(callsIn(item.expression)).fault;
      if (fault) throw new InvalidValue(fault.cause, fault.remedy);
    }
    return format;
  },
};
