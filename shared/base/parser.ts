import { quote } from "./findings.ts";

/** Thrown by a parser for a value with no clear meaning. */
export class InvalidValue extends Error {
  constructor(
    cause: string,
    readonly remedy?: string,
    readonly line?: number,
  ) {
    super(cause);
  }
}

export interface ParseNotes {
  /** The value has one clear meaning and is honoured, though the original controller ignores it. */
  lenient(usualSpelling: string): void;
  /** Whether another key defines a variable of this name. */
  defines?(variable: string): boolean;
}

export interface Parser<T> {
  /** What the parser takes, as the reference page and error messages word it. */
  accepts: string;
  /** The text is not trimmed, so that line numbers are those of the value as written. */
  countsLines?: true;
  /** Receives trimmed text, and throws InvalidValue. */
  parse(text: string, notes: ParseNotes): T;
}

/** Kubernetes allows no more for all of an object's annotations. Files can hold more. */
export const LONGEST_VALUE = 262_144;

export const NO_NOTES: ParseNotes = { lenient: () => {} };

export const boolean: Parser<boolean> = {
  accepts: "true or false",
  parse(text, notes) {
    const isTrue = /^(true|t|1|yes|on)$/i.test(text);
    if (!isTrue && !/^(false|f|0|no|off)$/i.test(text)) throw new InvalidValue("not a boolean");
    if (!/^([01tTfF]|[tT]rue|TRUE|[fF]alse|FALSE)$/.test(text)) notes.lenient(String(isTrue));
    return isTrue;
  },
};

export const onOff: Parser<boolean> = {
  accepts: "on or off",
  parse(text, notes) {
    const isOn = boolean.parse(text, NO_NOTES);
    if (text !== "on" && text !== "off") notes.lenient(isOn ? "on" : "off");
    return isOn;
  },
};

export function integer(min: number, max = 2 ** 31 - 1): Parser<number> {
  return {
    accepts: max === 2 ** 31 - 1 ? `a whole number, ${min} or more` : `a whole number from ${min} to ${max}`,
    parse(text) {
      if (!/^[+-]?\d+$/.test(text)) throw new InvalidValue("not a whole number");
      const value = Number(text);
      if (value < min || value > max) throw new InvalidValue("out of range");
      return value;
    },
  };
}

/** One of a few words, in any case. */
export function oneOf<const T extends string>(...words: T[]): Parser<T> {
  return {
    accepts: words.length > 1 ? `${words.slice(0, -1).join(", ")} or ${words.at(-1)}` : words.join(),
    parse(text) {
      const word = words.find((candidate) => candidate.toLowerCase() === text.toLowerCase());
      if (word === undefined) throw new InvalidValue("not a known choice");
      return word;
    },
  };
}

/** For a word that the original controller knows only in its usual case. */
export function inUsualCase<T extends string>(parser: Parser<T>): Parser<T> {
  return {
    accepts: parser.accepts,
    parse(text, notes) {
      const word = parser.parse(text, notes);
      if (word !== text) notes.lenient(word);
      return word;
    },
  };
}

/** Text that a pattern covers whole. The pattern must carry its own anchors. */
export function matching(pattern: RegExp, accepts: string): Parser<string> {
  return {
    accepts,
    parse(text) {
      if (!pattern.test(text)) throw new InvalidValue("malformed");
      return text;
    },
  };
}

export const headerName = matching(/^[A-Za-z0-9!$&*+.^_~-]{1,256}$/, "a header name");

export const singleLine = matching(/^[^\p{Cc}]*$/u, "text on one line");

/** Entries are trimmed and empty ones skipped, so a list may span lines or end in a comma. */
export function listOf<T>(entry: Parser<T>, separator: "," | " " | "|" = ","): Parser<T[]> {
  const separators = { ",": "commas", " ": "spaces", "|": "vertical bars" }[separator];
  return {
    accepts: `a list separated by ${separators}, each entry ${entry.accepts}`,
    parse: (text, notes) =>
      text
        .split(separator === " " ? /\s+/ : separator)
        .map((part) => part.trim())
        .filter(Boolean)
        .map((part) => {
          try {
            return entry.parse(part, notes);
          } catch (error) {
            if (!(error instanceof InvalidValue)) throw error;
            throw new InvalidValue(`entry ${quote(part)} is ${error.message}`, error.remedy);
          }
        }),
  };
}

/** The reading that reports a key's faults has checked its variables. */
const WITH_ANY_VARIABLE: ParseNotes = { ...NO_NOTES, defines: () => true };

/** The value, or undefined where the parser refuses the text. */
export function tryParse<T>(parser: Parser<T>, text: string): T | undefined {
  try {
    return text.length > LONGEST_VALUE ? undefined : parser.parse(text, WITH_ANY_VARIABLE);
  } catch (error) {
    if (error instanceof InvalidValue) return undefined;
    throw error;
  }
}
