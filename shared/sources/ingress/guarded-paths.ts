import { unescape as percentDecode } from "node:querystring";
import { type Finding, finding, quote } from "../../base/findings.ts";
import { normalisePath } from "../../base/paths.ts";
import { FIELDS, type Guard } from "../../routing/fields.ts";
import { guardsBeyond } from "../../routing/guards.ts";
import type { PathMatch } from "../../routing/model.ts";
import type { HostPolicy } from "../../routing/policy.ts";
import { literalPrefixesOf, openEndedPrefixesOf } from "./regex-precedence.ts";
import type { Route } from "./routes.ts";
import { type IngressView, nameOf } from "./view.ts";

/* Patterns are tried before prefixes, and by the length of their text. So an open `/(.*)` would take `/admin/x`. */

type Holder = Pick<IngressView, "policy">;

function startsOf(route: PathMatch): string[] {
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
function isStricter(path: Holder, pattern: Holder, host: HostPolicy): boolean {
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

/** Each pattern that yields, with the routes that it spares. The routes are in the order in which patterns are tried. */
export function yieldsAmong<R extends PathMatch & { ingress: Holder }>(
  routes: readonly R[],
  host: HostPolicy,
): [R, R[]][] {
  const ingresses = [...new Set(routes.map(({ ingress }) => ingress))];
  if (ingresses.length < 2 || !routes.some(({ match }) => match === "regex")) return [];
  const starts = new Map(routes.map((route) => [route, startsOf(route)]));
  const stricter = new Map<Holder, Set<Holder>>();
  const stricterThan = (own: Holder): Set<Holder> => {
    const found =
      stricter.get(own) ?? new Set(ingresses.filter((other) => other !== own && isStricter(other, own, host)));
    stricter.set(own, found);
    return found;
  };
  return routes.flatMap((pattern, position): [R, R[]][] => {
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
    return spared.length > 0 ? [[pattern, spared]] : [];
  });
}

export function exceptionsFor(spared: readonly PathMatch[]): PathMatch[] {
  return spared.map(({ path, match, reading }) => ({ path, match, reading }));
}

/** Sets `except` on each pattern of a host. */
export function spareGuardedPaths(routes: readonly Route[], host: HostPolicy): Finding[] {
  return yieldsAmong(routes, host).map(([pattern, spared]) => {
    pattern.except = exceptionsFor(spared);
    return yieldFinding(pattern, spared);
  });
}
