import { InvalidValue, type Parser } from "./parser.ts";

export type Milliseconds = number;
export type Bytes = number;

/** HAProxy keeps timeouts in 31 bits: a little under 25 days. */
export const LONGEST_TIMEOUT: Milliseconds = 2 ** 31 - 1;

const TIME_UNITS: Record<string, Milliseconds> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A time such as `90s`, `1m30s` or `1h 30m`; a bare number counts in the given unit. */
export function duration(bareUnit: "ms" | "s"): Parser<Milliseconds> {
  return {
    accepts: `${bareUnit === "s" ? "seconds" : "milliseconds"}, or a time with a unit (ms, s, m, h, d)`,
    parse(text, notes) {
      const unit = TIME_UNITS[bareUnit] ?? 1;
      if (/^\+?\d{1,15}$/.test(text)) return Number(text) * unit;
      // As Helm writes a large number that had no quotes.
      if (/^\d(\.\d{1,14})?e\+(0\d|1[0-4])$/.test(text)) {
        notes.lenient(String(Math.round(Number(text))));
        return Math.round(Number(text)) * unit;
      }
      const spelled = /^\d{1,15}\.\d{1,9}$/.test(text) ? text + bareUnit : text;
      if (!/^(\d{1,15}(\.\d{1,9})? ?(ms|s|m|h|d) *){1,5}$/.test(spelled)) throw new InvalidValue("not a time");
      let total = 0;
      for (const [, amount, name = ""] of spelled.matchAll(/([\d.]+) ?(ms|s|m|h|d)/g)) {
        total += Number(amount) * (TIME_UNITS[name] ?? 0);
      }
      notes.lenient(String(Math.ceil(total / unit)));
      return Math.round(total);
    },
  };
}

const time = duration("s");

/** A time for a header or a cookie, which count whole seconds. */
export const seconds: Parser<number> = {
  accepts: time.accepts,
  parse: (text, notes) => Math.min(Math.ceil(time.parse(text, notes) / 1000), 2 ** 31 - 1),
};

/** A size such as `10m`. Every suffix counts in powers of 1024, as in nginx. */
export const size: Parser<Bytes> = {
  accepts: "bytes, or a size with k, m or g",
  parse(text, notes) {
    const match = /^(\d{1,16}(?:\.\d{1,9})?) ?(?:([kmgt])i?)?b?$/i.exec(text);
    if (!match) throw new InvalidValue("not a size");
    const power = " kmgt".indexOf(match[2]?.toLowerCase() ?? " ");
    const bytes = Number(match[1]) * 1024 ** power;
    if (power === 0 && !Number.isInteger(bytes)) throw new InvalidValue("not a whole number of bytes");
    if (bytes > Number.MAX_SAFE_INTEGER) throw new InvalidValue("too large");
    if (!/^\d+[kmg]?$/i.test(text)) notes.lenient(formatSize(Math.ceil(bytes)));
    return Math.ceil(bytes);
  },
};

export function formatSize(bytes: Bytes): string {
  const power = [3, 2, 1].find((candidate) => bytes > 0 && bytes % 1024 ** candidate === 0);
  return power ? `${bytes / 1024 ** power}${" kmg"[power]}` : String(bytes);
}

/** The part of tune.bufsize that HAProxy keeps free by default, and that received headers cannot use. */
export const BUFFER_RESERVE = 1024;
