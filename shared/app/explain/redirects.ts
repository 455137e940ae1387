import { translateConfigMap } from "../../annotations/config-map.ts";
import type { BuiltRoute } from "../../haproxy/explain/built-route.ts";
import { matchPcre } from "../../haproxy/explain/pcre.ts";
import { type Captures, escapeBytes, expand, type Request, unescapeBytes } from "../../haproxy/explain/request.ts";
import { patternOf } from "../../haproxy/features/routing/path-patterns.ts";
import type { Redirect, RoutingHostPolicy } from "../../routing/policy/routing.ts";
import { literalOf, type Text } from "../../routing/text.ts";
import type { Source } from "./sources.ts";

/* What shared/haproxy/features/rewrite/rewrite.lua and shared/haproxy/features/lib/urls.lua make of a request. */

export interface Redirection {
  status: number;
  location: string;
  sources: Source[];
}

export function capturesOf({ route }: BuiltRoute, { path = "" }: Request): Captures {
  return (route.match === "regex" && matchPcre(`^${patternOf(route)}`, unescapeBytes(path))) || [];
}

function locationOf(text: Text, route: BuiltRoute, request: Request): string {
  const location = expand(route.bind(text), request, capturesOf(route, request), "%?#");
  return escapeBytes(String(text[0]).startsWith("//") ? location : location.replace(/^\/[/\\]+/, "/"));
}

function styled(
  { status, location: text }: Redirect,
  route: BuiltRoute,
  request: Request,
  sources: Source[],
): Redirection {
  const { isAbsolute, namesPort } = route.policy.redirectStyle ?? {};
  const location = locationOf(text, route, request);
  if (!location.startsWith("/") || !isAbsolute) return { status, location, sources };
  const { scheme, host, authority } = request;
  const [port, usual] = scheme === "https" ? [route.runtime.httpsPort, 443] : [route.runtime.httpPort, 80];
  const origin = `${scheme}://${namesPort ? host + (port === usual ? "" : `:${port}`) : authority}`;
  return { status, location: origin + location, sources };
}

function httpsRedirect(route: BuiltRoute, { scheme, host, uri }: Request): Redirection | undefined {
  if (scheme === "https" || !route.flags.has("route_https_redirect")) return undefined;
  const { httpsRedirect: redirect, redirectStyle } = route.policy;
  const { settings, configMap } = route.cluster.configuration.get();
  const port = redirectStyle?.namesPort ? `:${route.runtime.httpsPort}` : "";
  return {
    status: redirect?.status ?? translateConfigMap(configMap).httpsRedirectStatus ?? settings.nginx.httpRedirectCode,
    location: `https://${host}${port}${redirect?.keepTrailingSlash ? uri : uri.replace(/\/$/, "")}`,
    sources: route.sources("httpsRedirect"),
  };
}

type WwwRedirect = NonNullable<RoutingHostPolicy["wwwRedirect"]> & { otherName: string };

/** The first of the redirects that come before the access checks. */
export function redirectOf(route: BuiltRoute, request: Request): Redirection | undefined {
  const ofPath = route.scripted.get(`redirect:${request.path}`) as Redirect | undefined;
  if (ofPath) {
    const slash: Source = { type: "profile", from: "the host's profile", key: "slashRedirect" };
    return styled(ofPath, route, request, request.path === "/" ? route.hostSources("rootRedirect") : [slash]);
  }
  const redirect = route.scripted.get("redirect") as Redirect | WwwRedirect | undefined;
  if (!redirect) return httpsRedirect(route, request);
  if ("location" in redirect) {
    return styled(
      redirect,
      route,
      request,
      route.policy.redirect ? route.sources("redirect") : route.hostSources("redirect"),
    );
  }
  const { scheme, authority, uri } = request;
  const rest = (/:\d+$/.exec(authority)?.[0] ?? "") + (redirect.keepTrailingSlash ? uri : uri.replace(/\/$/, ""));
  return {
    status: redirect.status,
    location: `${scheme}://${redirect.otherName}${rest}`,
    sources: route.hostSources("wwwRedirect"),
  };
}

/** What the backend receives in place of the path and query, or where a rewrite to a URL sends the client. */
export function rewriteOf(route: BuiltRoute, request: Request): { uri: string } | Redirection | undefined {
  const { rewrite } = route.policy;
  if (!rewrite) return undefined;
  const sentQuery = request.uri.slice(request.sentPath.length);
  if (route.flags.has("route_fixed_path")) return { uri: literalOf(rewrite.target) + sentQuery };
  if (!route.flags.has("route_rewrite")) return undefined;
  const captures = capturesOf(route, request);
  const added = expand(route.bind(rewrite.query ?? []), request, captures, "%#&+;?");
  const query = escapeBytes([added, rewrite.dropsQuery ? "" : request.query].filter(Boolean).join("&"), "#");
  if (rewrite.redirect) {
    const location = locationOf(rewrite.target, route, request) + (query && `?${query}`);
    return { status: rewrite.redirect, location, sources: route.sources("rewrite") };
  }
  const path = escapeBytes(expand(route.bind(rewrite.target), request, captures, "%?#"), "?#").replace(/^\/?/, "/");
  // HAProxy adds a question mark for a query, and never takes one away.
  const keepsMark = sentQuery && "?";
  return { uri: path + (rewrite.query || rewrite.dropsQuery ? (query ? `?${query}` : keepsMark) : sentQuery) };
}
