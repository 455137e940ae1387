import { InvalidValue, type Parser } from "../../base/parser.ts";
import { duration, LONGEST_TIMEOUT, type Milliseconds } from "../../base/quantities.ts";
import type { Dialect } from "../declare.ts";

export const contour: Dialect = {
  name: "contour",
  prefix: "projectcontour.io/",
  original: "Contour",
  namesClass: true,
};

const GO_UNITS: Record<string, Milliseconds> = { ns: 1e-6, us: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const GO_DURATION = /^\+?((\d{1,19}(\.\d{0,19})?|\.\d{1,19})(ns|us|ms|s|m|h)){1,8}$/;

function goDuration(text: string): Milliseconds | undefined {
  const spelled = text.replace(/[µμ]/g, "u");
  if (/^[+-]?0$/.test(spelled)) return 0;
  if (!GO_DURATION.test(spelled)) return undefined;
  const parts = [...spelled.matchAll(/([\d.]+)([a-z]+)/g)];
  const total = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (GO_UNITS[unit] ?? 0), 0);
  return total && Math.max(1, Math.round(total));
}

/** Zero asks for the default. */
export const timeout: Parser<Milliseconds> = {
  accepts: "a Go duration such as 90s or 1m30s, or infinity",
  parse(text, notes) {
    if (/^infinit[ye]$/i.test(text)) {
      if (text !== text.toLowerCase()) notes.lenient("infinity");
      return LONGEST_TIMEOUT;
    }
    let value = goDuration(text);
    if (value === undefined) {
      if (/^\+?[\d.]*\d$/.test(text)) throw new InvalidValue("has no unit", `Write ${text}s or ${text}ms.`);
      value = duration("s").parse(text, { lenient: (seconds) => notes.lenient(`${seconds}s`) });
    }
    return Math.min(value, LONGEST_TIMEOUT);
  },
};
