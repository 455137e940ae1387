import { escapeRegex, normalisePath, withBytes } from "../../../base/paths.ts";
import type { PathMatch, Rule } from "../../../routing/model.ts";

/** PCRE for the paths that a route takes, to stand at the start of a pattern. */
export function patternOf({ path, match, reading }: PathMatch): string {
  if (match === "regex") return reading === "whole-regex" ? `(?:${withBytes(path)})\\z` : `(?i:${path})`;
  const literal = withBytes(escapeRegex(normalisePath(path)));
  return reading === "string-prefix" && !path.endsWith("/") ? literal : `${literal.replace(/\/$/, "")}(/|\\z)`;
}

function anchored(match: PathMatch, within?: readonly string[]): string {
  return `^${within ? `(?=(?i:${within.map(escapeRegex).join("|")}))` : ""}${patternOf(match)}`;
}

/** What lib/routes.lua tests: the rule takes a path that matches `pattern` and nothing in `unless`. */
export function patternEntry(rule: Rule): { pattern: string; unless?: string[] } {
  const unless = rule.except?.map((other) => anchored(other, other.within));
  return { pattern: anchored(rule, rule.within), ...(unless?.length && { unless }) };
}
