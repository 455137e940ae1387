import type { LogLine } from "../../../routing/policy.ts";

/* HAProxy has none of nginx's ways to escape. Percent-encoding gives each byte in hex, which patterns then respell. */

interface Escaping {
  /** Matches a value that needs it, which few do. */
  unsafe: string;
  /** Patterns on the percent-encoded value, with their replacements. */
  steps: [pattern: string, replacement: string][];
  /** Matches an escape or a character that the end of a value has cut short. The first group stays. */
  broken: string;
}

const AS_HEX = String.raw`\\x\1`;
const BROKEN_HEX = String.raw`()\\(?:x.?)?$`;
const JSON_LETTERS = Object.entries({ "08": "b", "09": "t", "0A": "n", "0C": "f", "0D": "r" });

const MORE = "%[89AB].";
/** A character of several bytes in UTF-8, percent-encoded. */
const WIDE = [
  `%(?:C[2-9A-F]|D.)${MORE}`,
  `%(?:E0%[AB].|ED%[89].|E[1-9A-CEF]${MORE})${MORE}`,
  `%(?:F0%[9AB].|F[1-3]${MORE}|F4%8.)${MORE}${MORE}`,
].join("|");
/** The start of one, at the end of a value. */
const BROKEN_WIDE = String.raw`(?:[\xc0-\xf7]|[\xe0-\xf7][\x80-\xbf]|[\xf0-\xf7][\x80-\xbf]{2})$`;

const ESCAPINGS: Record<LogLine["escaping"], Escaping> = {
  hex: { unsafe: String.raw`[^ -~]|["\\]`, steps: [["%([0189A-F].|22|5C|7F)", AS_HEX]], broken: BROKEN_HEX },
  json: {
    unsafe: String.raw`[\x00-\x1f"\\\x80-\xff]`,
    steps: [
      ["%(22|5C)", String.raw`\\\0`],
      ...JSON_LETTERS.map(([hex, letter]): [string, string] => [`%${hex}`, `\\\\${letter}`]),
      // JSON is UTF-8, so a strict parser would drop a record with any other byte.
      [`(?:${WIDE})(*SKIP)(*FAIL)|%([0189A-F].)`, String.raw`\\u00\1`],
    ],
    broken: String.raw`(?<!\\)((?:\\\\)*+)\\(?:u.{0,3})?$|${BROKEN_WIDE}`,
  },
  // A line break would let a client forge a line.
  none: { unsafe: String.raw`[\x00-\x08\x0a-\x1f]`, steps: [["%(?!09)([01].)", AS_HEX]], broken: BROKEN_HEX },
};

/** The pattern for values that need escaping, and the converters that do it, within so many bytes. */
export function escaperFor(escaping: LogLine["escaping"], longest: number): { unsafe: string; converters: string } {
  const { unsafe, steps, broken } = ESCAPINGS[escaping];
  const respell = steps.map(([pattern, replacement]) => `regsub('${pattern}','${replacement}',g)`);
  return { unsafe, converters: `url_enc,${respell.join()},url_dec,bytes(0,${longest}),regsub('${broken}','\\1')` };
}
