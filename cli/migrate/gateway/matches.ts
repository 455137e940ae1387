// The matches that take the requests of an Ingress's path.
import type { RouteMatch } from "../../../shared/base/gateway-objects.ts";
import { normalisePath } from "../../../shared/base/paths.ts";
import type { Policy } from "../../../shared/routing/policy.ts";
import { literalOf, type RouteValue } from "../../../shared/routing/text.ts";
import { asWholePattern } from "../../../shared/sources/gateway/ingress-paths.ts";
import type { Host } from "../../../shared/sources/ingress/hosts.ts";
import type { Route } from "../../../shared/sources/ingress/routes.ts";
import { othersOn, type Subject } from "./subject.ts";

/** In the characters that the CRD takes. */
export function plainMatch(type: "Exact" | "PathPrefix", path: string): RouteMatch {
  const value = normalisePath(path).replace(/[^\w/.~!$&'()*+,;=:@%-]/g, encodeURIComponent);
  return { path: { type, value } };
}

function patternMatch(route: Pick<Route, "path" | "match" | "reading">): RouteMatch {
  return { path: { type: "RegularExpression", value: asWholePattern(route) } };
}

export function readsValue(policy: Policy, value: RouteValue): boolean {
  return JSON.stringify(policy).includes(JSON.stringify({ route: value }));
}

/** A path such as `/docs/`, which takes `/docs` too, or redirects it. */
function isFolder({ profile }: Host, { match, path, reading }: Route): boolean {
  return match === "prefix" && /.\/$/.test(path) && (!reading || profile.slashRedirect);
}

function hasBareTwin({ routes }: Host, { path }: Route): boolean {
  return routes.some((other) => other.path === path.slice(0, -1));
}

export function redirectsBarePath(host: Host, route: Route): boolean {
  return host.profile.slashRedirect && isFolder(host, route) && !hasBareTwin(host, route);
}

/** Whether the text of the path counts, beyond the requests that it matches. */
export function readsPath(policy: Policy): boolean {
  return policy.affinity !== undefined || readsValue(policy, "routePath");
}

function needsFinalSlash({ path, ingress: { policy } }: Route): boolean {
  const exempt = [...(policy.httpsRedirect?.exemptPaths ?? []), ...(policy.pathsWithoutAuthentication ?? [])];
  return (
    readsPath(policy) ||
    exempt.includes(path) ||
    [path, path.slice(0, -1)].includes(literalOf(policy.rewrite?.target ?? []) ?? "")
  );
}

/** A PathPrefix loses its final slash, by which alone it differs from a twin. */
function folderMatch(host: Host, route: Route): RouteMatch {
  const isPlain = !hasBareTwin(host, route) && !needsFinalSlash(route);
  return isPlain ? plainMatch("PathPrefix", route.path) : patternMatch({ ...route, reading: undefined });
}

export function patternsComeLast({ cluster }: Subject, { profile, routes }: Host): boolean {
  const isLast = cluster.configuration.get().settings.routing.regexMatchOrder === "last";
  return isLast && profile.regexScope !== "namespace" && routes.some(({ match }) => match === "regex");
}

export function matchOf(subject: Subject, host: Host, route: Route): RouteMatch {
  const { match, path, reading } = route;
  if (match === "exact") return plainMatch("Exact", path);
  if (match === "unmatched")
    return patternsComeLast(subject, host) ? patternMatch({ path, match: "regex" }) : plainMatch("PathPrefix", path);
  // As a pattern, it keeps the paths of its neighbours patterns too.
  const isRelied = match === "regex" && subject.view.policy.regexPaths && othersOn(host, subject.view).length > 0;
  if (path === "/" && !isRelied) return plainMatch("PathPrefix", path);
  if (isFolder(host, route)) return folderMatch(host, route);
  return match === "regex" || reading ? patternMatch(route) : plainMatch("PathPrefix", path);
}
