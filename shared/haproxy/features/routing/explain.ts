import type { Desired } from "../../../app/desired.ts";
import { wildcardOver } from "../../../base/addresses.ts";
import { challengeHost } from "../../../sources/ingress/challenges.ts";
import type { Host } from "../../../sources/ingress/hosts.ts";
import type { Route } from "../../../sources/ingress/routes.ts";
import { inSameNamespace } from "../../../sources/ingress/sharing.ts";
import { ANY_HOST } from "../../../sources/ingress/view.ts";
import { matchPcre } from "../../explain/pcre.ts";
import { unescapeBytes } from "../../explain/request.ts";
import { findItem } from "../../items.ts";
import { pathIndexOf } from "./path-index.ts";
import { patternEntry } from "./path-patterns.ts";
import { hostGroup, ROUTING_MAPS } from "./render.ts";

/* The two cascades of shared/haproxy/features/routing/render.ts. */

export function findHost({ cluster, items }: Desired, name: string): Host | undefined {
  const serving = (key: string): Host | undefined => {
    const host = cluster.hosts.get(key);
    return host?.owners.length && host.role !== "certificate" ? host : undefined;
  };
  const byPattern = (): Host | undefined => {
    const patterns = findItem(items, "map", ROUTING_MAPS.aliasPatterns)?.ordered ?? [];
    const [, group] = patterns.find(([pattern]) => matchPcre(pattern, name)) ?? [];
    return group ? cluster.hosts.entries().find(([key]) => hostGroup(key) === group)?.[1] : undefined;
  };
  const wildcard = name.includes(".") ? serving(wildcardOver(name)) : undefined;
  return serving(name) ?? wildcard ?? byPattern() ?? serving(ANY_HOST);
}

function routeOn(host: Host, path: string, isRegexFirst: boolean): Route | undefined {
  const { exact, prefixExact, prefix, unmatched, patterns } = pathIndexOf(host);
  const matches = (pattern: string): boolean => matchPcre(pattern, unescapeBytes(path)) !== undefined;
  const byPattern = (): Route | undefined =>
    patterns.find((route) => {
      const { pattern, unless = [] } = patternEntry(route);
      return matches(pattern) && !unless.some(matches);
    });
  const [longest = ""] = [...prefix.keys()].filter((key) => path.startsWith(key)).sort((a, b) => b.length - a.length);
  const byPrefix = prefixExact.get(path) ?? prefix.get(longest);
  return exact.get(path) ?? (isRegexFirst ? (byPattern() ?? byPrefix) : (byPrefix ?? byPattern())) ?? unmatched.get("");
}

/** The route, with the host that it belongs to: a path that its own host does not take goes to its namespace's default backend. */
export function findRoute({ cluster }: Desired, host: Host, path: string): { host: Host; route: Route } | undefined {
  const route = routeOn(host, path, cluster.configuration.get().settings.routing.regexMatchOrder === "first");
  if (route) return { host, route };
  const anyHost = cluster.hosts.get(ANY_HOST);
  const last = anyHost && pathIndexOf(anyHost).unmatched.get("");
  const [oldest] = host.owners;
  return last && oldest && inSameNamespace(last.ingress, oldest) ? { host: anyHost, route: last } : undefined;
}

/** A challenge is found by the request's own name, ahead of any host. */
export function findChallenge(
  { cluster }: Desired,
  name: string,
  path: string,
): { host: Host; route: Route } | undefined {
  const host = cluster.hosts.get(name);
  const route = host?.challenges?.find((one) => one.path === path);
  return host && route && { host: challengeHost(host, route), route };
}
