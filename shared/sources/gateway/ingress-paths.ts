import { tryParse } from "../../base/parser.ts";
import { escapeRegex, normalisePath } from "../../base/paths.ts";
import { pcre } from "../../base/pcre.ts";
import type { PathMatch } from "../../routing/model.ts";

/*
 * An Ingress's regex path and its string prefix, as patterns for all of a path. They are read back as what they stand
 * for, so that they keep their rank among a host's paths, and a string prefix stays one lookup.
 */

/** A decoded path may hold a line break, which a bare dot would not match. */
export const ANY_TEXT = "(?s:.*)";

export function asWholePattern({ path, match, reading }: PathMatch): string {
  if (reading === "whole-regex") return path;
  return (match === "regex" ? `(?i:${path})` : escapeRegex(normalisePath(path))) + ANY_TEXT;
}

export function ingressPathIn(pattern: string): PathMatch | undefined {
  if (!pattern.endsWith(ANY_TEXT)) return undefined;
  const start = pattern.slice(0, -ANY_TEXT.length);
  const inner = /^\(\?i:(\/.*)\)$/s.exec(start)?.[1];
  // In `(?i:/a)|(b)` the outer parentheses are no pair.
  if (inner) return tryParse(pcre, inner) === undefined ? undefined : { path: inner, match: "regex" };
  const literal: PathMatch = { path: start.replace(/\\(.)/g, "$1"), match: "prefix", reading: "string-prefix" };
  return asWholePattern(literal) === pattern ? literal : undefined;
}
