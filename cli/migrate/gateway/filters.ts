// The annotations that become filters.
import { isHostname } from "../../../shared/base/addresses.ts";
import { type Filter, REDIRECT_STATUSES, type RouteMatch } from "../../../shared/base/gateway-objects.ts";
import type { FieldName } from "../../../shared/routing/fields.ts";
import { guardsBeyond } from "../../../shared/routing/guards.ts";
import { literalOf, type Text } from "../../../shared/routing/text.ts";
import type { Host } from "../../../shared/sources/ingress/hosts.ts";
import { literalPrefixesOf } from "../../../shared/sources/ingress/regex-precedence.ts";
import type { Route } from "../../../shared/sources/ingress/routes.ts";
import { patternsComeLast, plainMatch, readsPath } from "./matches.ts";
import { differs, othersOn, type Remark, type Subject, takesAllPaths } from "./subject.ts";

/** `close` also takes the filters that answer a few requests otherwise. `none` is for a policy that refuses them. */
export type FilterUse = "close" | "exact" | "none";

type Rewriting = NonNullable<Filter["urlRewrite"]>;
export type Redirecting = NonNullable<Filter["requestRedirect"]>;

export interface Filters {
  /** The fields whose annotations they replace. */
  fields: FieldName[];
  hostname?: string;
  redirect?: Redirecting;
  /** With the match that takes the place of the path's own. */
  rewriteOf?(route: Route): { path?: Rewriting["path"]; match?: RouteMatch };
  remarks: Remark[];
}

const KEEP = "Use --exact to keep the annotation.";
const PLAIN_PATH = /^(\/[\w~-][\w.~-]*)*\/?$/;

function routesOf({ served }: Subject): [Host, Route][] {
  return served.flatMap(({ host, routes }) => routes.map((route): [Host, Route] => [host, route]));
}

function readsGroups(value: unknown): boolean {
  return /"value":"(capture|group)"/.test(JSON.stringify(value));
}

/** The prefix of a path that has all that follows it in this group. A dot would stand for any character. */
function strippedPrefixOf({ path, match, reading }: Route, group: string): string | undefined {
  if (match !== "regex" || reading) return undefined;
  const form = group === "2" ? /^((?:\/[\w~-]+)+)\(\/\|\$\)\(\.\*\)$|^\/\(\)\(\.\*\)$/ : /^()\/\(\.\*\)$/;
  const found = group === "1" || group === "2" ? form.exec(path) : null;
  return found ? found[1] || "/" : undefined;
}

/** As a prefix the path would rank otherwise, and no longer make its neighbours' paths patterns. */
function standsAlone(subject: Subject, host: Host, route: Route): boolean {
  const [own = ""] = literalPrefixesOf(route);
  const isApart = (other: Route): boolean =>
    other.match === "regex" &&
    other.ingress.policy.regexPaths === true &&
    literalPrefixesOf(other).every((start) => !start.startsWith(own) && !own.startsWith(start.split(".")[0] ?? ""));
  const isBelow = (other: Route): boolean => own !== "" && (takesAllPaths(other) || other.match === "unmatched");
  const rivals = host.routes.filter((other) => other !== route && (other.match !== "unmatched" || other.target));
  return !patternsComeLast(subject, host) && rivals.every((other) => isBelow(other) || isApart(other));
}

function prefixRewrite(subject: Subject, [start, rest, ...more]: Text): Partial<Filters> | undefined {
  const { rewrite: _rewrite, ...others } = subject.view.policy;
  const group = typeof rest === "object" && "name" in rest && rest.value === "capture" ? rest.name : "";
  if (typeof start !== "string" || !start.endsWith("/") || !PLAIN_PATH.test(start) || more.length > 0) return undefined;
  if (readsGroups(others) || readsPath(others)) return undefined;
  // A request in other letters would go round the guard.
  if (guardsBeyond(others, {}).length > 0) return undefined;
  const fits = ([host, route]: [Host, Route]): boolean =>
    route.match === "unmatched"
      ? !route.target
      : strippedPrefixOf(route, group) !== undefined && standsAlone(subject, host, route);
  if (!routesOf(subject).every(fits)) return undefined;
  const bare = start === "/" ? "" : `, the bare prefix becomes ${start.slice(0, -1)} and not ${start}`;
  const cause = `as a PathPrefix with URLRewrite, the path heeds case${bare}, and the rest of the URL reaches the pod as it was sent`;
  return {
    rewriteOf: (route) => ({
      match: plainMatch("PathPrefix", strippedPrefixOf(route, group) ?? "/"),
      path: { type: "ReplacePrefixMatch", replacePrefixMatch: start.replace(/(?<=.)\/$/, "") },
    }),
    remarks: [differs("PrefixRewrite", cause, KEEP)],
  };
}

function rewriteFilter(subject: Subject): Partial<Filters> | undefined {
  const { rewrite, forwardedPrefix, redirect } = subject.view.policy;
  // Under ingress-nginx's conventions, x-forwarded-prefix holds only beside the annotation.
  if (!rewrite || rewrite.query || rewrite.dropsQuery || rewrite.redirect || forwardedPrefix || redirect)
    return undefined;
  // These go by patterns of their own.
  if (rewrite.substitutions) return undefined;
  const literal = literalOf(rewrite.target);
  if (literal === undefined) return prefixRewrite(subject, rewrite.target);
  if (!literal || !PLAIN_PATH.test(literal)) return undefined;
  const changes = routesOf(subject).some(([, { path }]) => path !== literal);
  const cause = "with URLRewrite, a ? that no query follows reaches the pod";
  return {
    // A target that is the path itself rewrites nothing.
    rewriteOf: ({ path }) => (path === literal ? {} : { path: { type: "ReplaceFullPath", replaceFullPath: literal } }),
    remarks: changes ? [differs("PathRewrite", cause, KEEP)] : [],
  };
}

function redirectFilter({ view, served }: Subject): Partial<Filters> | undefined {
  const { redirect, host: wide } = view.policy;
  const isOwnHost = ({ host }: Subject["served"][number]): boolean =>
    othersOn(host, view).length === 0 && host.routes.some(takesAllPaths);
  if (!redirect || !REDIRECT_STATUSES.includes(redirect.status) || (wide?.redirect && !served.every(isOwnHost)))
    return undefined;
  const last = redirect.location.at(-1);
  const keepsUri = typeof last === "object" && "value" in last && last.value === "requestUri";
  const url = literalOf(keepsUri ? redirect.location.slice(0, -1) : redirect.location) ?? "";
  const [, scheme, hostname = "", path = ""] = /^(https?):\/\/([^/]+)(.*)$/.exec(url) ?? [];
  if (!isHostname(hostname) || !PLAIN_PATH.test(path) || (keepsUri && path)) return undefined;
  const cause = keepsUri
    ? "with RequestRedirect, the Location has no dot segments, and no ? without a query"
    : `with RequestRedirect, the Location keeps the request's query${path ? "" : ", and ends in a slash"}`;
  const whole = { type: "ReplaceFullPath", replaceFullPath: path || "/" } as const;
  return {
    redirect: { scheme, hostname, ...(!keepsUri && { path: whole }), statusCode: redirect.status },
    remarks: [differs("Redirect", cause, KEEP)],
  };
}

export function filtersFor(subject: Subject, use: FilterUse): Filters {
  if (use === "none") return { fields: [], remarks: [] };
  const { policy } = subject.view;
  const hostname = literalOf(policy.upstreamHost ?? []) ?? "";
  // A snippet may rewrite first, or call a rewrite off.
  const hasSnippets = policy.program ?? subject.served.some(({ host }) => host.policy.program);
  const usable = (part?: Partial<Filters>) =>
    hasSnippets || (use === "exact" && part?.remarks?.length) ? undefined : part;
  const [rewrite, redirect] = [usable(rewriteFilter(subject)), usable(redirectFilter(subject))];
  const fields: FieldName[] = [
    ...(isHostname(hostname) ? (["upstreamHost"] as const) : []),
    ...(rewrite ? (["rewrite"] as const) : []),
    ...(redirect ? (["redirect", "host.redirect"] as const) : []),
  ];
  return { remarks: [], ...rewrite, ...redirect, fields, ...(isHostname(hostname) && { hostname }) };
}
