import { type Finding, finding } from "../../base/findings.ts";
import { normalisePath } from "../../base/paths.ts";
import { branchesOf } from "../../base/pcre-tokens.ts";
import type { PathMatch } from "../../routing/model.ts";
import { routeConflict } from "./paths.ts";
import type { Route } from "./routes.ts";
import { inSameNamespace } from "./sharing.ts";
import { type IngressPath, type IngressView, nameOf } from "./view.ts";

/*
 * On a shared host, a long pattern would beat every shorter path of another namespace. So between namespaces a route
 * ranks by its literal prefixes, the plain text that its requests begin with, and the longest wins.
 */

const MOST_PREFIXES = 32;
const LITERAL = String.raw`(?:[^\\^$*+?()[\]{}|]|\\[^A-Za-z0-9])`;
const PIECE = new RegExp(String.raw`^(?:(${LITERAL})|\((?:\?:)?(${LITERAL}*(?:\|${LITERAL}*)*)\))(?![*?{])`);

function splitBranch(branch: string): { prefixes: string[]; rest: string } {
  let [prefixes, rest] = [[""], branch.replace(/^\^/, "")];
  for (let piece = PIECE.exec(rest); piece; piece = PIECE.exec(rest)) {
    const choices = branchesOf(piece[1] ?? piece[2] ?? "").map((choice) => choice.replace(/\\(.)/g, "$1"));
    if (prefixes.length * choices.length > MOST_PREFIXES || (piece[1] === "." && rest[1] === "+")) break;
    prefixes = prefixes.flatMap((prefix) => choices.map((choice) => prefix + choice));
    rest = rest.slice(piece[0].length);
  }
  return { prefixes, rest };
}

function tidy(prefix: string): string {
  return prefix.replace(/[A-Z]/g, (c) => c.toLowerCase()).replace(/\/+$/, "");
}

/** The prefixes after which a pattern asks for nothing more, as `/admin(/|$)(.*)` does. */
export function openEndedPrefixesOf(pattern: string): string[] {
  const isOpen = (rest: string): boolean => /^([()/|$?:]|\.[*+])*$/.test(rest) && !/^[^.]*\$$/.test(rest);
  return branchesOf(pattern)
    .map(splitBranch)
    .flatMap(({ prefixes, rest }) => (isOpen(rest) ? prefixes.map(tidy) : []));
}

/** Lower case, without a final slash, and none the beginning of another. A lone dot counts as a dot. */
export function literalPrefixesOf({ path, match }: PathMatch): string[] {
  const written = match === "regex" ? branchesOf(path).flatMap((branch) => splitBranch(branch).prefixes) : [path];
  const prefixes = [...new Set(written.map(tidy))];
  return prefixes.filter((prefix) => !prefixes.some((other) => other !== prefix && prefix.startsWith(other)));
}

/** On a host that namespaces share, keeps each pattern to its prefixes, and out of the longer ones of others. */
export function withRegexPrecedence(routes: Route[], bySeniority: (a: Route, b: Route) => number): Route[] {
  const [first] = routes;
  const isShared = routes.some(({ ingress }) => first && !inSameNamespace(ingress, first.ingress));
  if (!isShared || !routes.some(({ match }) => match === "regex")) return routes;
  const ranked = routes.flatMap((route) =>
    route.match === "exact" ? [] : literalPrefixesOf(route).map((prefix) => ({ route, prefix })),
  );
  return routes.map((route) => {
    if (route.match === "exact") return route;
    const prefixes = literalPrefixesOf(route);
    const yieldsTo = ranked
      .filter(({ route: other }) => !inSameNamespace(other.ingress, route.ingress))
      .filter(({ route: other }) => other.match === "regex" || route.match === "regex")
      .filter(({ route: other, prefix }) =>
        prefixes.some((own) => (own === prefix ? bySeniority(other, route) < 0 : prefix.startsWith(own))),
      )
      .map(({ route: { path, match, reading }, prefix }) => ({ path, match, reading, within: [prefix] }));
    const except = [...yieldsTo, ...(route.except ?? [])];
    return route.match === "regex" || yieldsTo.length > 0 ? { ...route, within: prefixes, except } : route;
  });
}

/** Two paths can stand in each other's way only if they have one of these in common. */
export function rivalPrefixesOf({ path, match }: PathMatch): string[] {
  return literalPrefixesOf({ match, path: match === "regex" ? path : normalisePath(path) });
}

/** The places that a host's routes hold against other namespaces, in the order in which they were given out. */
export class Places {
  readonly #holders = new Map<string, Route[]>();

  add(route: Route): void {
    for (const place of rivalPrefixesOf(route)) {
      const holders = this.#holders.get(place) ?? [];
      this.#holders.set(place, holders);
      holders.push(route);
    }
  }

  /** What a new route is told if it spells another namespace's path in another way. An error refuses it. */
  check(route: Route, entry: IngressPath): Finding | undefined {
    const rivals = rivalPrefixesOf(route)
      .flatMap((place) => this.#holders.get(place) ?? [])
      .filter(({ ingress }) => !inSameNamespace(ingress, route.ingress));
    const same = rivals.find((rival) => takesPlaceOf(route, rival));
    if (same)
      return routeConflict(route.ingress, entry, same.ingress, "Choose another path, or remove it there first.");
    const rival = rivals.find(({ match }) => match !== "exact" && [match, route.match].includes("regex"));
    return rival && route.match !== "exact" ? shadowed(route.ingress, entry, rival) : undefined;
  }
}

function takesPlaceOf(route: Route, rival: Route): boolean {
  if (rival.match === "regex" || route.match === "regex") {
    // Nothing is left for a pattern that begins where an older prefix does, unless it goes on within that segment.
    const bare = rival.path.replace(/\/$/, "");
    const isWithin = [`${bare}/`, `${bare}(/|$)`].some((start) => route.path.startsWith(start));
    return rival.match === "prefix" && isWithin && literalPrefixesOf(route).length === 1;
  }
  const [own, other] = [route, rival].map(({ path }) => normalisePath(path));
  if (rival.match === "exact") return route.match === "exact" && own === other;
  return own?.replace(/\/$/, "") === other?.replace(/\/$/, "");
}

function shadowed({ ref }: IngressView, { field, path }: IngressPath, rival: Route): Finding {
  return finding("warning", "RouteShadowed", ref, {
    field,
    value: path,
    cause: `gets none of the requests that ${rival.path} of ${nameOf(rival.ingress)} matches`,
    remedy: "Begin the path with plain text of your own.",
  });
}
