import { append } from "../../../base/multimap.ts";
import { normalisePath } from "../../../base/paths.ts";
import type { Rule, VirtualHost } from "../../../routing/model.ts";
import type { Settings } from "../../../settings/schema.ts";

export const PATH_MAPS = ["exact", "prefixExact", "prefix", "unmatched"] as const;
export type PathMap = (typeof PATH_MAPS)[number];

/** A host's rules as its requests find them: by their keys in the path maps, or as patterns in order. */
type PathIndex = Record<PathMap, Map<string, Rule[]>> & { patterns: Set<Rule> };

export function pathIndexOf({ rules = [], triesInOrder }: VirtualHost): PathIndex {
  const index: PathIndex = {
    exact: new Map(),
    prefixExact: new Map(),
    prefix: new Map(),
    unmatched: new Map(),
    patterns: new Set(),
  };
  const isFolder = (rule: Rule): boolean => rule.path.endsWith("/");
  for (const rule of rules) {
    const path = normalisePath(rule.path);
    const bare = path.replace(/\/$/, "");
    const onBarePath = index.prefixExact.get(bare) ?? [];
    if (rule.match === "unmatched") append(index.unmatched, "", rule);
    else if (rule.match === "exact") append(index.exact, path, rule);
    else if (rule.match === "regex" || triesInOrder) index.patterns.add(rule);
    else if (rule.reading === "string-prefix") {
      append(index.prefix, path, rule);
      // The rule for `/docs/` would otherwise keep `/docs`.
      if (bare === path && onBarePath.every(isFolder)) index.prefixExact.delete(path);
    } else {
      append(index.prefix, `${bare}/`, rule);
      // On `/docs` itself, a rule for `/docs` comes before one for `/docs/`.
      const rivals = [...onBarePath, rule].sort((a, b) => Number(isFolder(a)) - Number(isFolder(b)));
      if (bare) index.prefixExact.set(bare, rivals);
    }
  }
  return index;
}

/** The rules that may take a request which HAProxy has found under this key, in order, up to one that takes all. */
export function candidatesFor(index: PathIndex, map: PathMap, key: string, { routing }: Settings): Rule[] {
  const under = (name: PathMap): Rule[] =>
    (PATH_MAPS.indexOf(map) <= PATH_MAPS.indexOf(name) && index[name].get(key)) || [];
  const covering = [...index.prefix]
    .filter(([prefix]) => key.startsWith(prefix))
    .sort(([a], [b]) => b.length - a.length);
  const prefixes = [...under("prefixExact"), ...covering.flatMap(([, rules]) => rules)];
  const isRegexFirst = routing.regexMatchOrder === "first";
  const patterns = map === "exact" || (!isRegexFirst && map !== "unmatched") ? [...index.patterns] : [];
  const all = [
    ...under("exact"),
    ...(isRegexFirst ? [...patterns, ...prefixes] : [...prefixes, ...patterns]),
    ...(index.unmatched.get("") ?? []),
  ];
  const last = all.findIndex((rule) => !rule.conditions && !patterns.includes(rule));
  return last < 0 ? all : all.slice(0, last + 1);
}
