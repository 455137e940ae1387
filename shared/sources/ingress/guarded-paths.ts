import { unescape as percentDecode } from "node:querystring";
import { type Finding, finding, quote } from "../../base/findings.ts";
import { normalisePath } from "../../base/paths.ts";
import { FIELDS, type Guard } from "../../routing/fields.ts";
import { guardsBeyond } from "../../routing/guards.ts";
import type { HostPolicy } from "../../routing/policy.ts";
import { literalPrefixesOf, openEndedPrefixesOf } from "./regex-precedence.ts";
import type { Route } from "./routes.ts";
import { type IngressView, nameOf } from "./view.ts";

/* Patterns are tried before prefixes, and by the length of their text. So an open `/(.*)` would take `/admin/x`. */

function startsOf(route: Route): string[] {
  return literalPrefixesOf(
    route.match === "regex" ? route : { ...route, path: percentDecode(normalisePath(route.path)) },
  );
}

/** A dot in a pattern stands for any character, so those at the end name nothing. */
function isShorterStart(written: string, other: string): boolean {
  const start = written.replace(/[./]+$/, "");
  return start.length < other.length && start.split("").every((letter, at) => letter === "." || letter === other[at]);
}

/** A path with only a rate limit must not draw requests away from a pattern's password. */
function isStricter(path: IngressView, pattern: IngressView, host: HostPolicy): boolean {
  const gained = guardsBeyond(path.policy, { ...pattern.policy, host });
  if (gained.length === 0) return false;
  const lost = guardsBeyond(pattern.policy, { ...path.policy, host });
  const keepsStrangersOut = (guard: Guard): boolean => !FIELDS[guard].isPartial;
  return gained.some(keepsStrangersOut) || !lost.some(keepsStrangersOut);
}

function yieldFinding(pattern: Route, [first, ...more]: Route[]): Finding {
  const { ingress, path } = pattern;
  const others = more.length > 0 ? `, and to ${more.length} more` : "";
  return finding("info", "PatternYields", ingress.ref, {
    field: ingress.paths.find((entry) => entry.path === path)?.field,
    value: path,
    cause: `leaves their requests to paths with guards that it lacks: to ${quote(first?.path ?? "")} of ${nameOf(first?.ingress)}${others}`,
    remedy: "To open a part of such a path, begin a pattern with all of it, and go on to name that part.",
  });
}

/** Sets `except` on each pattern of a host, whose routes are in the order in which patterns are tried. */
export function spareGuardedPaths(routes: readonly Route[], host: HostPolicy): Finding[] {
  const ingresses = [...new Set(routes.map(({ ingress }) => ingress))];
  if (ingresses.length < 2 || !routes.some(({ match }) => match === "regex")) return [];
  const starts = new Map(routes.map((route) => [route, startsOf(route)]));
  const stricter = new Map<IngressView, Set<IngressView>>();
  const stricterThan = (own: IngressView): Set<IngressView> => {
    const found =
      stricter.get(own) ?? new Set(ingresses.filter((other) => other !== own && isStricter(other, own, host)));
    stricter.set(own, found);
    return found;
  };
  return routes.flatMap((pattern, position) => {
    if (pattern.match !== "regex" || stricterThan(pattern.ingress).size === 0) return [];
    const whole = openEndedPrefixesOf(pattern.path);
    const takes = (start: string): boolean =>
      whole.includes(start) || (starts.get(pattern) ?? []).some((own) => isShorterStart(own, start));
    const spared = routes.filter(
      (other, at) =>
        (other.match === "prefix" || (other.match === "regex" && at > position)) &&
        stricterThan(pattern.ingress).has(other.ingress) &&
        starts.get(other)?.some(takes),
    );
    if (spared.length === 0) return [];
    pattern.except = spared.map(({ path, match, reading }) => ({ path, match, reading }));
    return [yieldFinding(pattern, spared)];
  });
}
