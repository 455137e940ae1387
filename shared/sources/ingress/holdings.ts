// What a namespace keeps against later claims. Only what is served counts, so a dormant claim earns no turn.

import { byText } from "../../base/digest.ts";
import { hasRegexSyntax, normalisePath } from "../../base/paths.ts";
import { ANY_HOST, type PathMatch } from "../../routing/model.ts";
import type { Host } from "./hosts.ts";
import type { Seniority } from "./seniority.ts";
import { isShared } from "./sharing.ts";
import { byAge, type IngressView } from "./view.ts";

export interface Holding {
  name: string;
  place: string;
  ingress: IngressView;
  /** See `Host.outranked`. */
  isOutranked: boolean;
}

/** Apart from the name itself, which a TLS entry does not reserve. */
export function certificatePlace(name: string): string {
  return `certificate\n${name}`;
}

export const CATCH_ALL_PLACE = `default backend\n${ANY_HOST}`;

/** A path that is turned into a pattern takes other requests, and so is another place. */
export function pathPlace(name: string, { path, match }: PathMatch): string {
  if (hasRegexSyntax(path)) return `${match} ${path}\n${name}`;
  return `${match === "exact" ? match : "prefix"} ${normalisePath(path)}\n${name}`;
}

/** Paths count only on a shared host: on any other, whoever joins is behind on all of them. */
export function holdingsOf({ name, role, owners, routes, outranked }: Host): Holding[] {
  const holding = (place: string, ingress: IngressView): Holding => {
    const isOutranked = role === "rule" && outranked?.includes(ingress.ref.namespace) === true;
    return { name, place, ingress, isOutranked };
  };
  const [speaker] = owners;
  if (!speaker) return [];
  if (role === "certificate") return [holding(certificatePlace(name), speaker)];
  if (role !== "rule" || !isShared(owners)) return [holding(name, speaker)];
  const paths = routes.flatMap((route) => {
    if (route.match !== "unmatched") return holding(pathPlace(name, route), route.ingress);
    return name === ANY_HOST && route.target ? holding(CATCH_ALL_PLACE, route.ingress) : [];
  });
  return [...owners.map((ingress) => holding(name, ingress)), ...paths];
}

/** At equal age a name is free of the wildcard over it, and the longer of two patterns is tried first. */
function narrownessOf(name: string): number {
  return /^[*~]/.test(name) ? name.length : Number.MAX_SAFE_INTEGER;
}

/** The order in which new holdings rank already, so that giving them their turns moves no route. */
export function inRankOrder<H extends Holding>(holdings: readonly H[], seniority: Seniority): H[] {
  return holdings
    .map((holding) => [holding, seniority.turnOnName(holding.name, holding.ingress)] as const)
    .sort(
      ([a, turnOfA], [b, turnOfB]) =>
        Number(a.isOutranked) - Number(b.isOutranked) ||
        turnOfA - turnOfB ||
        byText(a.ingress.created, b.ingress.created) ||
        narrownessOf(b.name) - narrownessOf(a.name) ||
        byAge(a.ingress, b.ingress),
    )
    .map(([holding]) => holding);
}
