import { escapeRegex, normalisePath } from "../../../base/paths.ts";
import type { PathMatch, Route } from "../../../sources/ingress/routes.ts";

/** Patterns meet the decoded path. */
function withBytes(pattern: string): string {
  return pattern.replace(/%([0-9a-f]{2})/gi, "\\x$1");
}

/** PCRE for the paths that a route takes, to stand at the start of a pattern. */
export function patternOf({ path, match, reading }: PathMatch): string {
  if (match === "regex") return reading === "whole-regex" ? `(?:${withBytes(path)})\\z` : `(?i:${path})`;
  const literal = withBytes(escapeRegex(normalisePath(path)));
  return reading === "string-prefix" && !path.endsWith("/") ? literal : `${literal.replace(/\/$/, "")}(/|$)`;
}

function beginsWith(leads: readonly string[]): string {
  return `(?=(?i:${leads.map(escapeRegex).join("|")}))`;
}

/** What shared/haproxy/features/routing/lib/routes.lua tests: the route takes a path that matches `pattern` and nothing in `unless`. */
export function patternEntry(route: Route): { pattern: string; unless?: string[] } {
  const { territory, spares = [] } = route;
  const unless = [
    ...(territory?.yieldsTo ?? []).map((other) => `^${beginsWith([other.lead])}${patternOf(other)}`),
    ...spares.map((other) => `^${patternOf(other)}`),
  ];
  const pattern = `^${territory ? beginsWith(territory.leads) : ""}${patternOf(route)}`;
  return unless.length > 0 ? { pattern, unless } : { pattern };
}
