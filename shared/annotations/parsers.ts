import type { FindingDetails } from "../base/findings.ts";
import { InvalidValue, inUsualCase, listOf, NO_NOTES, oneOf, type ParseNotes, type Parser } from "../base/parser.ts";
import type { Reference } from "./declare.ts";

/** The parser with a further check, which throws InvalidValue or notes a lenient spelling. */
export function checked<T>(parser: Parser<T>, check: (value: T, text: string, notes: ParseNotes) => void): Parser<T> {
  return {
    accepts: parser.accepts,
    parse(text, notes) {
      const value = parser.parse(text, notes);
      check(value, text, notes);
      return value;
    },
  };
}

/** One of a few words, which the original controller knows in one case only. */
export function choice<const T extends string>(...words: T[]): Parser<T> {
  return inUsualCase(oneOf(...words));
}

/** A list with at least one entry. */
export function someOf<T>(entry: Parser<T>, ifEmpty = "has no entry"): Parser<T[]> {
  return checked(listOf(entry), (entries) => {
    if (entries.length === 0) throw new InvalidValue(ifEmpty);
  });
}

/** Why the parser refuses the text, if it does. */
export function faultIn(
  parser: Parser<unknown>,
  text: string,
  defines?: ParseNotes["defines"],
): Pick<FindingDetails, "cause" | "remedy"> | undefined {
  try {
    parser.parse(text.trim(), { ...NO_NOTES, defines });
    return undefined;
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    return { cause: error.message, remedy: error.remedy ?? `Use ${parser.accepts}.` };
  }
}

export function reference(kind: string): Parser<Reference> {
  return {
    accepts: `a ${kind} as name or namespace/name`,
    parse(text) {
      const [, namespace, name] = /^(?:([a-z0-9-]{1,63})\/)?([a-z0-9][a-z0-9.-]{0,252})$/.exec(text) ?? [];
      if (!name) throw new InvalidValue(`not the name of a ${kind}`);
      return namespace ? { namespace, name } : { name };
    },
  };
}

/** Any text passes, since each line is judged by itself. */
export function snippetSource(accepts: string): Parser<string> {
  return { accepts, countsLines: true, parse: (text) => text };
}
