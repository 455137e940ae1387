import { byText } from "../../base/digest.ts";
import { type Finding, finding } from "../../base/findings.ts";
import { tryParse } from "../../base/parser.ts";
import { hasRegexSyntax } from "../../base/paths.ts";
import { pcre } from "../../base/pcre.ts";
import type { Guard } from "../../routing/fields.ts";
import { byConditions, isCallPattern } from "../../routing/guests.ts";
import type { PathMatch, Rule, ServiceTarget } from "../../routing/model.ts";
import type { HostPolicy } from "../../routing/policy.ts";
import type { Profile } from "../../settings/profiles.ts";
import { pairCanaries } from "./canaries.ts";
import { guardCanaries } from "./canary-guards.ts";
import { guardConditionalRoutes, mayAwaitCondition, sharedPathFinding } from "./conditional-routes.ts";
import { spareGuardedPaths } from "./guarded-paths.ts";
import { pathPlace } from "./holdings.ts";
import { describeHost, identityOf, pathsOn, routeConflict } from "./paths.ts";
import { Places, withRegexPrecedence } from "./regex-precedence.ts";
import type { ByTurn, Seniority } from "./seniority.ts";
import { inSameNamespace, isShared } from "./sharing.ts";
import { byAge, type IngressPath, type IngressView, isGuest, nameOf, viewFor } from "./view.ts";

/** A path of an Ingress, once it is known that it gets the path. */
export interface Route extends PathMatch, Pick<Rule, "within" | "except">, Pick<IngressPath, "guest"> {
  ingress: IngressView;
  target?: ServiceTarget;
  /** `guards` are those of its own that a request must pass too. */
  canary?: { ingress: IngressView; target: ServiceTarget; guards?: Guard[] };
}

/** A route that has taken over an Ingress's regex paths leaves its neighbours' paths as they were. */
function usesRegexPaths({ policy, paths }: IngressView): boolean {
  return policy.regexPaths === true || paths.some(({ guest }) => guest?.match === "regex" && !guest.reading);
}

function matchOf(entry: IngressPath, ingress: IngressView, sharers: IngressView[], profile: Profile) {
  const { path, type, reading, guest } = entry;
  if (guest) return guest.match;
  if (reading === "whole-regex") return "regex";
  if (profile.regexScope === "ingress") return ingress.policy.regexPaths && hasRegexSyntax(path) ? "regex" : type;
  const isOn = sharers.some((other) => other.ref.namespace === ingress.ref.namespace);
  return isOn && tryParse(pcre, path) !== undefined ? "regex" : type;
}

/** The longest path first, and equal lengths in reverse alphabetical order, as ingress-nginx tries them. */
function bySpecificity(a: Route, b: Route): number {
  // Between the patterns of guests, conditions and then age decide.
  const textOf = ({ guest, path }: Route): string => (guest?.match === "regex" ? "" : path);
  const byReading = byText(a.reading ?? "", b.reading ?? "");
  const lateness = ({ guest }: Route): number => (guest?.rules.some(isCallPattern) ? 1 : 0);
  return (
    lateness(a) - lateness(b) ||
    b.path.length - a.path.length ||
    byText(textOf(b), textOf(a)) ||
    byText(a.match, b.match) ||
    Number(!a.ingress.policy.condition) - Number(!b.ingress.policy.condition) ||
    byConditions(a.guest ?? {}, b.guest ?? {}) ||
    byReading
  );
}

/** Namespaces by their turn on the path, then by that on the host. */
function turnOrder(host: string, seniority: Seniority, onHost: ByTurn): (a: Route, b: Route) => number {
  const known = new Map<Route, number>();
  const onPath = (route: Route): number => {
    const turn = known.get(route) ?? seniority.turnOf(pathPlace(host, route), route.ingress);
    known.set(route, turn);
    return turn;
  };
  return (a, b) => onPath(a) - onPath(b) || onHost(a.ingress, b.ingress);
}

/** Gives each path of a host to the first Ingress that names it, and pairs canaries with them. */
export function resolveRoutes(
  host: string,
  owners: IngressView[],
  canaries: IngressView[],
  profile: Profile,
  hostPolicy: HostPolicy,
  seniority: Seniority,
  onHost: ByTurn,
): { routes: Route[]; findings: Finding[] } {
  const routes = new Map<string, Route>();
  const onPath = new Map<string, IngressView>();
  const findings: Finding[] = [];
  const hasGuests = isShared(owners);
  const byTurn = hasGuests ? turnOrder(host, seniority, onHost) : () => 0;
  const places = new Places();
  const regexUsers = owners.filter(usesRegexPaths);
  const idleness = ({ policy }: IngressView): number => (policy.isIdleCanary ? 1 : 0);

  // Rollout tools create a main and its idle canary within the same second.
  const asked = owners
    .toSorted((a, b) => byText(a.created, b.created) || idleness(a) - idleness(b))
    .flatMap((ingress) =>
      pathsOn(host, ingress).map((entry): [Route, IngressPath] => {
        const { path, reading, target, guest } = entry;
        const match = matchOf(entry, ingress, regexUsers, profile);
        return [{ ingress: guest ? ingress : viewFor(ingress, target), path, match, reading, target, guest }, entry];
      }),
    );

  for (const [route, entry] of asked.sort(([a], [b]) => byTurn(a, b))) {
    const [{ ingress, path, match, reading, target }, { field }] = [route, entry];
    const place = { field, value: path };
    const equal = routes.get(identityOf(entry));
    const { condition } = ingress.policy;
    // One Ingress may have a path both as a Prefix and as a string prefix.
    const isTwin = equal?.ingress.key === ingress.key && equal.reading !== reading;
    const identity =
      identityOf(entry) + (condition ? `\n${JSON.stringify([target, condition])}` : isTwin ? "\ntwin" : "");
    const neighbour = onPath.get(identityOf(entry));
    // A condition shares a path, and so is no way onto another namespace's.
    const holder = neighbour && !inSameNamespace(neighbour, ingress) ? neighbour : routes.get(identity)?.ingress;
    if (holder && mayAwaitCondition(routes.get(identity), route)) {
      findings.push(sharedPathFinding(holder, route, place));
    } else if (holder?.key === ingress.key) {
      const cause = `stands twice on ${describeHost(host)}, and the first applies`;
      findings.push(finding("warning", "DuplicatePath", ingress.ref, { ...place, cause, remedy: "Remove one." }));
    } else if (holder && ingress.policy.isIdleCanary && holder.ref.namespace === ingress.ref.namespace) {
      const cause = `is served by ${nameOf(holder)} alone while this canary is switched off`;
      findings.push(finding("info", "CanaryIgnored", ingress.ref, { ...place, cause }));
    } else if (holder && (isGuest(holder) || isGuest(ingress)) && inSameNamespace(holder, ingress)) {
      // That is how a path moves from an Ingress to a route, or back, without a gap.
      const cause = `is served by the older ${nameOf(holder)}, for as long as that has it`;
      findings.push(finding("info", "RouteShadowed", ingress.ref, { ...place, cause }));
    } else if (holder) {
      findings.push(routeConflict(ingress, entry, holder, "Choose another path, or remove it there first."));
    } else {
      const rivalry = hasGuests ? places.check(route, entry) : undefined;
      if (rivalry) findings.push(rivalry);
      if (rivalry?.severity === "error") continue;
      routes.set(identity, route);
      onPath.set(identityOf(entry), ingress);
      if (hasGuests) places.add(route);
      if (match === "regex" || route.guest || !/[*|^]|\$$/.test(path)) continue;
      const cause = "looks like a pattern, but is matched letter by letter";
      const remedy = "Set nginx.ingress.kubernetes.io/use-regex, or use a plain prefix.";
      findings.push(finding("warning", "LiteralPath", ingress.ref, { ...place, cause, remedy }));
    }
  }

  findings.push(...pairCanaries(host, routes, canaries), ...guardCanaries(routes.values(), hostPolicy));
  const ordered = [...routes.values()].sort(bySpecificity);
  guardConditionalRoutes(ordered);
  findings.push(...spareGuardedPaths(ordered, hostPolicy));
  return { routes: withRegexPrecedence(ordered, (a, b) => byTurn(a, b) || byAge(a.ingress, b.ingress)), findings };
}
