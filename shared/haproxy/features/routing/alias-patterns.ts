import { byText } from "../../../base/digest.ts";
import type { Origin } from "../../../base/printer.ts";
import { namesOver } from "../../../routing/listener-names.ts";
import type { Fragment } from "../../builders/builder.ts";
import { ROUTING_MAPS } from "./render.ts";

/** An alias that is matched as a regular expression, with the age of the host that it stands for. */
export interface AliasPattern {
  pattern: string;
  group: string;
  created: string;
  origin: Origin;
  /** A route's wildcard, which comes after those below it whatever its age. */
  yields?: boolean;
}

export function aliasPatternsOf({ aliasPatterns = [] }: Fragment): [string, AliasPattern][] {
  return aliasPatterns.map((pattern) => ["", pattern]);
}

/** The first match wins, so the oldest host's come first, and a newcomer's `~.*` takes nothing from them. */
function byPrecedence(a: AliasPattern, b: AliasPattern): number {
  return byText(a.created, b.created) || b.pattern.length - a.pattern.length || byText(a.pattern, b.pattern);
}

export function aliasPatternMap(patterns: readonly AliasPattern[]): Fragment {
  const yielding = new Map(patterns.flatMap(({ yields, group, created }) => (yields ? [[`*${group}`, created]] : [])));
  const ageOf = ({ group, created }: AliasPattern): string =>
    namesOver(`*${group}`)
      .flatMap((name) => (group.startsWith(".") && yielding.get(name)) || [])
      .sort(byText)
      .find((above) => above < created) ?? created;
  const ordered = patterns
    .map((one) => ({ ...one, created: ageOf(one) }))
    .toSorted(byPrecedence)
    .map(({ pattern, group, origin }) => [pattern, group, origin] as const);
  return { items: [{ kind: "map", name: ROUTING_MAPS.aliasPatterns, role: "hosts", ordered }], backends: [] };
}
