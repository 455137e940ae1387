// The rules that one name gets from an Ingress.
import type { BackendRef, RouteRule } from "../../../shared/base/gateway-objects.ts";
import { keyOf } from "../../../shared/base/objects.ts";
import { normalisePath } from "../../../shared/base/paths.ts";
import { servicePortOf } from "../../../shared/routing/backends/endpoints.ts";
import type { FieldName } from "../../../shared/routing/fields.ts";
import type { ServiceTarget } from "../../../shared/routing/model.ts";
import type { Host } from "../../../shared/sources/ingress/hosts.ts";
import type { Route } from "../../../shared/sources/ingress/routes.ts";
import { onlyRedirects, sparedOnUnmatched } from "../../../shared/sources/ingress/unmatched.ts";
import { withCanary } from "./canaries.ts";
import type { Filters, Redirecting } from "./filters.ts";
import { matchOf, plainMatch, redirectsBarePath } from "./matches.ts";
import type { Served, Subject } from "./subject.ts";

/** The rules of one path, whose order counts. */
export interface PathRules {
  rules: RouteRule[];
  /** The fields that must not reach them, so that they need a route without those annotations. */
  spared: FieldName[];
}

/** A route names a port by the Service's number alone. */
export function portOf({ cluster }: Subject, target: ServiceTarget): number | undefined {
  const service = cluster.objects.Service.get(keyOf(target));
  const port = service && servicePortOf(service, target.port)?.port;
  return port ?? (typeof target.port === "number" ? target.port : undefined);
}

function backendRefOf(subject: Subject, target: ServiceTarget): BackendRef {
  const { name, namespace } = target;
  return { name, ...(namespace !== subject.view.ref.namespace && { namespace }), port: portOf(subject, target) };
}

function redirecting(matches: RouteRule["matches"], requestRedirect: Redirecting): RouteRule {
  return { matches, filters: [{ type: "RequestRedirect", requestRedirect }] };
}

function rulesOfPath(subject: Subject, host: Host, route: Route, filters: Filters): PathRules {
  const spared = Object.keys(route.match === "unmatched" ? sparedOnUnmatched(host, route) : {}) as FieldName[];
  if (spared.includes("redirect")) spared.push("host.redirect");
  const left = spared.filter((field) => !filters.fields.includes(field));
  const { path, match } = (!spared.includes("rewrite") && filters.rewriteOf?.(route)) || {};
  const matches = [match ?? matchOf(subject, host, route)];
  if (filters.redirect && !spared.includes("redirect"))
    return { rules: [redirecting(matches, filters.redirect)], spared: left };
  const { hostname } = filters;
  const rule = {
    matches,
    filters: hostname || path ? [{ type: "URLRewrite", urlRewrite: { hostname, path } }] : undefined,
  };
  const [main, canary] = [route.target, route.canary?.target].map((one) => one && backendRefOf(subject, one));
  const split = route.canary?.ingress.policy.canary;
  if (main && canary && split) return { rules: withCanary(rule, split, main, canary), spared: left };
  return { rules: [{ ...rule, backendRefs: main && [main] }], spared: left };
}

function barePathRedirect({ path }: Route): RouteRule {
  const whole = { type: "ReplaceFullPath", replaceFullPath: normalisePath(path) } as const;
  return redirecting([plainMatch("Exact", path.slice(0, -1))], { path: whole, statusCode: 301 });
}

/** Without a backend or a redirect, unmatched paths get 404 from the oldest route as they did from the oldest Ingress. */
export function needsRule(host: Host, route: Route): boolean {
  return route.match !== "unmatched" || route.target !== undefined || onlyRedirects(host.ruleHost, route.ingress);
}

export function rulesOn(subject: Subject, served: Served, filters: Filters, mayRedirect: boolean): PathRules[] {
  const { host, routes, redirectsTo: hostname } = served;
  if (hostname) {
    const rule = redirecting([plainMatch("PathPrefix", "/")], {
      hostname,
      statusCode: host.policy.wwwRedirect?.status,
    });
    return [{ rules: [rule], spared: ["redirect", "host.redirect", "host.rootRedirect"] }];
  }
  const placeOf = ({ path, match }: Route): number =>
    match === "unmatched" ? Infinity : subject.view.paths.findIndex((one) => one.path === path);
  return routes
    .filter((route) => needsRule(host, route))
    .sort((a, b) => placeOf(a) - placeOf(b))
    .flatMap((route) => [
      rulesOfPath(subject, host, route, filters),
      ...(mayRedirect && redirectsBarePath(host, route) ? [{ rules: [barePathRedirect(route)], spared: [] }] : []),
    ]);
}
