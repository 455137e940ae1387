import { escapeRegex, normalisePath } from "../../../base/paths.ts";
import { branchesOf } from "../../../base/pcre-tokens.ts";
import type { PathMatch, Rule } from "../../../routing/model.ts";

/*
 * Most regex paths are plain text and one of a few endings. A prefix map finds those without a script.
 * Its keys are in lower case, and hold for a path without escapes.
 */

/** Follows the path in a lookup, so that a key can stand for one path alone. No normalised path holds it. */
export const END_OF_PATH = "?";

/** What a group captures: all that follows the text, the slash that begins that, or all after that slash. */
export type Capture = "rest" | "slash" | "after-slash" | "nothing";

interface Ending {
  /** What may follow the text. */
  keys: string[];
  groups: Capture[];
}

const [ANYTHING, SEGMENTS] = [[""], ["/", END_OF_PATH]];

const ENDINGS = new Map<string, Ending>(
  Object.entries({
    "": { keys: ANYTHING, groups: [] },
    ".*": { keys: ANYTHING, groups: [] },
    "(.*)": { keys: ANYTHING, groups: ["rest"] },
    "()(.*)": { keys: ANYTHING, groups: ["nothing", "rest"] },
    "/?(.*)": { keys: ANYTHING, groups: ["after-slash"] },
    "(/.*)": { keys: ["/"], groups: ["rest"] },
    "(/|$)": { keys: SEGMENTS, groups: ["slash"] },
    "(/|$)(.*)": { keys: SEGMENTS, groups: ["slash", "after-slash"] },
    "($|/)(.*)": { keys: SEGMENTS, groups: ["slash", "after-slash"] },
    "(/.*|$)": { keys: SEGMENTS, groups: ["rest"] },
    "(/.*)?$": { keys: SEGMENTS, groups: ["rest"] },
    $: { keys: [END_OF_PATH], groups: [] },
    "/?$": { keys: [END_OF_PATH, `/${END_OF_PATH}`], groups: [] },
  } satisfies Record<string, Ending>),
);

const TEXT = /^\^?((?:(?:[\w/~-]|\\[./-])(?![*?{]))*)(.*)$/s;

/** The text that each match begins with, and the remainder of the pattern. */
function split(pattern: string): [text: string, remainder: string] {
  const [, text = "", remainder = ""] = TEXT.exec(pattern) ?? [];
  return [text.replaceAll("\\", ""), remainder];
}

/** Undefined for a path that only PCRE can match. */
export function simplePatternOf({ path, match, reading }: PathMatch): (Ending & { text: string }) | undefined {
  if (match !== "regex" || reading === "whole-regex") return undefined;
  const [text, remainder] = split(path);
  const ending = ENDINGS.get(remainder.replace(/(?<=\.\*\)?)\$$/, ""));
  return ending && /^(\/|$)/.test(text) ? { ...ending, text } : undefined;
}

function beginningOf({ path, match }: PathMatch): string {
  const pattern = match === "regex" ? path : escapeRegex(normalisePath(path).replace(/\/$/, ""));
  const [text] = split(pattern);
  return text.startsWith("/") && branchesOf(pattern).length === 1 ? text : "/";
}

/** For each beginning of a path, the first of the rules that can match. Undefined where only a script can tell. */
export function patternKeys(rules: readonly Rule[]): [key: string, rule: Rule | undefined][] {
  const firsts = new Map<string, { position: number; rule?: Rule }>();
  rules.forEach((rule, position) => {
    const simple = rule.conditions || rule.within || rule.except?.length ? undefined : simplePatternOf(rule);
    for (const key of simple?.keys.map((ending) => simple.text + ending || "/") ?? [beginningOf(rule)]) {
      if (!firsts.has(key.toLowerCase())) firsts.set(key.toLowerCase(), { position, rule: simple && rule });
    }
  });
  return [...firsts].map(([key, own]) => {
    let winner = own;
    for (let length = 1; length < key.length; length += 1) {
      const wider = firsts.get(key.slice(0, length));
      if (wider && wider.position < winner.position) winner = wider;
    }
    return [key, winner.rule];
  });
}
