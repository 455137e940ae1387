// An Ingress's rules, cut into as few routes as the CRD's limits allow.
import type { RouteRule } from "../../../shared/base/gateway-objects.ts";
import { append } from "../../../shared/base/multimap.ts";
import type { FieldName } from "../../../shared/routing/fields.ts";
import { ANY_HOST } from "../../../shared/routing/model.ts";
import type { PathRules } from "./rules.ts";

const MOST = { hostnames: 16, rules: 16, matchesInRule: 64, matches: 127 };

/** What one HTTPRoute holds. */
export interface Part {
  hosts: string[];
  rules: RouteRule[];
  spared: FieldName[];
}

/** Begins a new run wherever the next item would not fit. */
export function inRuns<T>(items: readonly T[], fits: (run: T[]) => boolean): T[][] {
  const runs: T[][] = [];
  for (const item of items) {
    const last = runs.at(-1);
    if (last && fits([...last, item])) last.push(item);
    else runs.push([item]);
  }
  return runs;
}

function countMatches(rules: readonly RouteRule[]): number {
  return rules.reduce((sum, { matches = [] }) => sum + matches.length, 0);
}

/** Paths that are treated alike share a rule. One that replaces its prefix must have a rule to itself. */
function joined(paths: readonly PathRules[]): RouteRule[][] {
  const alike = new Map<string | number, RouteRule[]>();
  paths.forEach(({ rules }, position) => {
    const action = JSON.stringify({ ...rules[0], matches: undefined });
    const isApart = rules.length > 1 || action.includes('"ReplacePrefixMatch"');
    for (const rule of rules) append(alike, isApart ? position : action, rule);
  });
  return [...alike].flatMap(([key, rules]) => {
    if (typeof key === "number") return [rules];
    const runs = inRuns(rules, (run) => countMatches(run) <= MOST.matchesInRule);
    return runs.map((run) => [{ ...run[0], matches: run.flatMap(({ matches = [] }) => matches) }]);
  });
}

function fitsRoute(run: RouteRule[][]): boolean {
  return run.flat().length <= MOST.rules && countMatches(run.flat()) <= MOST.matches;
}

export function partsOf(byHost: ReadonlyMap<string, readonly PathRules[]>): Part[] {
  const alike = new Map<string, Part>();
  for (const [host, paths] of byHost) {
    const bySpared = new Map<string, PathRules[]>();
    for (const path of paths) append(bySpared, path.spared.join(), path);
    for (const some of bySpared.values()) {
      for (const run of inRuns(joined(some), fitsRoute)) {
        const [rules, spared] = [run.flat(), some[0]?.spared ?? []];
        // A route has either names, or none.
        const key = JSON.stringify([rules, spared, host === ANY_HOST]);
        alike.set(key, { hosts: [...(alike.get(key)?.hosts ?? []), host], rules, spared });
      }
    }
  }
  return [...alike.values()]
    .sort((a, b) => a.spared.length - b.spared.length)
    .flatMap((part) => inRuns(part.hosts, (run) => run.length <= MOST.hostnames).map((hosts) => ({ ...part, hosts })));
}
