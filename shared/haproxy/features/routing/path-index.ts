import { normalisePath } from "../../../base/paths.ts";
import type { Host } from "../../../sources/ingress/hosts.ts";
import type { Route } from "../../../sources/ingress/routes.ts";

export const PATH_MAPS = ["exact", "prefixExact", "prefix", "unmatched"] as const;

/** A host's routes as its requests find them: by their keys in the path maps, or as patterns in order. */
export type PathIndex = Record<(typeof PATH_MAPS)[number], Map<string, Route>> & { patterns: Route[] };

export function pathIndexOf({ routes, profile }: Host): PathIndex {
  const index: PathIndex = {
    exact: new Map(),
    prefixExact: new Map(),
    prefix: new Map(),
    unmatched: new Map(),
    patterns: [],
  };
  // Where a whole namespace's paths are patterns, the other namespaces' must take their turn in the same list.
  const isAllInOrder = profile.regexScope === "namespace" && routes.some(({ match }) => match === "regex");
  for (const route of routes) {
    const claim = (map: Map<string, Route>, key: string, overrides = false): void => {
      if (overrides || !map.has(key)) map.set(key, route);
    };
    const path = normalisePath(route.path);
    if (route.match === "unmatched") claim(index.unmatched, "");
    else if (route.match === "exact") claim(index.exact, path);
    else if (route.match === "regex" || isAllInOrder) index.patterns.push(route);
    else if (route.reading === "string-prefix" && (!path.endsWith("/") || !profile.slashRedirect)) {
      claim(index.prefix, path);
      // The route for `/docs/` would otherwise keep `/docs`.
      if (index.prefixExact.get(path)?.path.endsWith("/")) index.prefixExact.delete(path);
    } else {
      const bare = path.replace(/\/$/, "");
      claim(index.prefix, `${bare}/`);
      if (bare) claim(index.prefixExact, bare, bare === path);
    }
  }
  return index;
}
