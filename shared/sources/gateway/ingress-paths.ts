import { tryParse } from "../../base/parser.ts";
import { escapeRegex, normalisePath } from "../../base/paths.ts";
import { pcre } from "../../base/pcre.ts";
import type { PathMatch } from "../../routing/model.ts";

/*
 * The paths that only an Ingress can say, as patterns for all of a path. They are read back as what they stand for, so
 * that they keep their rank among a host's paths, and a prefix stays one lookup.
 */

/** A decoded path may hold a line break, which a bare dot would not match. */
export const ANY_TEXT = "(?s:.*)";

const OR_BELOW = `(?:/${ANY_TEXT})?`;

/** A prefix that is no string prefix must end in a slash, which a PathPrefix would lose. */
export function asWholePattern({ path, match, reading }: PathMatch): string {
  if (reading === "whole-regex") return path;
  if (match === "regex") return `(?i:${path})${ANY_TEXT}`;
  const literal = escapeRegex(normalisePath(path));
  return reading ? literal + ANY_TEXT : literal.slice(0, -1) + OR_BELOW;
}

export function ingressPathIn(pattern: string): PathMatch | undefined {
  const before = (ending: string): string => pattern.slice(0, -ending.length);
  const textOf = (escaped: string): string => escaped.replace(/\\(.)/g, "$1");
  const inner = before(`)${ANY_TEXT}`).slice("(?i:".length);
  const readings: PathMatch[] = [
    { path: inner, match: "regex" },
    { path: textOf(before(ANY_TEXT)), match: "prefix", reading: "string-prefix" },
    { path: `${textOf(before(OR_BELOW))}/`, match: "prefix" },
  ];
  const found = readings.find((one) => one.path.startsWith("/") && asWholePattern(one) === pattern);
  // In `(?i:/a)|(b)` the outer parentheses are no pair.
  return found?.match === "regex" && tryParse(pcre, inner) === undefined ? undefined : found;
}
