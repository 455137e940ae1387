import { wildcardOver } from "../../../base/addresses.ts";
import { ACME_CHALLENGES } from "../../../base/paths.ts";
import { ANY_HOST, type Conditions, type Rule, type ValueMatch, type VirtualHost } from "../../../routing/model.ts";
import type { Settings } from "../../../settings/schema.ts";
import { matchPcre } from "../../explain/pcre.ts";
import { linesOf, type Request, unescapeBytes } from "../../explain/request.ts";
import { holds as passes } from "../../explain/samples.ts";
import { findItem, type ItemSet } from "../../items.ts";
import { challengeHost } from "../../render-host.ts";
import { groupOf } from "./groups.ts";
import { candidatesFor, pathIndexOf } from "./path-index.ts";
import { patternEntry } from "./path-patterns.ts";
import { ROUTING_MAPS } from "./render.ts";

/* The two cascades of render.ts, and the tests of lib/routes.lua. */

export function findHost(
  items: ItemSet,
  hosts: ReadonlyMap<string, VirtualHost>,
  name: string,
): VirtualHost | undefined {
  const serving = (key: string): VirtualHost | undefined => hosts.get(key)?.rules && hosts.get(key);
  const byPattern = (): VirtualHost | undefined => {
    const patterns = findItem(items, "map", ROUTING_MAPS.aliasPatterns)?.ordered ?? [];
    const [, group] = patterns.find(([pattern]) => matchPcre(pattern, name)) ?? [];
    return [...hosts.values()].find((host) => groupOf(host) === group);
  };
  const wildcard = name.includes(".") ? serving(wildcardOver(name)) : undefined;
  return serving(name) ?? wildcard ?? byPattern() ?? serving(ANY_HOST);
}

/** Headers that are not known count as absent. `ifUnsettled` stands for a test that the request alone does not settle. */
function meets(
  { scheme, method, headers = [], query = [], test }: Conditions,
  request: Request,
  ifUnsettled: boolean,
): boolean {
  const holds = (wanted: ValueMatch, value: string | null): boolean =>
    value !== null && ("value" in wanted ? wanted.value === value : matchPcre(wanted.pattern, value) !== undefined);
  const joined = (lines: string[]): string | null => (lines.length > 0 ? lines.join(",") : null);
  return (
    (scheme ?? request.scheme) === request.scheme &&
    (method ?? request.method) === request.method &&
    (!test || (passes(test, request) ?? ifUnsettled)) &&
    headers.every((one) => holds(one, joined(linesOf(request, one.name)))) &&
    query.every((one) => holds(one, new URLSearchParams(request.query).get(one.name)))
  );
}

/** The rule, with its host: a path that its own host does not take goes to its namespace's default backend. */
export function findRule(
  hosts: ReadonlyMap<string, VirtualHost>,
  host: VirtualHost | undefined,
  request: Request,
  settings: Settings,
  ifUnsettled = false,
): { host: VirtualHost; rule: Rule } | undefined {
  const { path = "" } = request;
  // A challenge is found by the request's own name, ahead of any host.
  const own = request.sentPath.startsWith(ACME_CHALLENGES) ? hosts.get(request.host) : undefined;
  const challenge = own?.challenges?.find((one) => one.path === path);
  if (own && challenge) return { host: challengeHost(own, challenge), rule: challenge };
  if (!host) return undefined;
  const index = pathIndexOf(host);
  const matches = (pattern: string): boolean => matchPcre(pattern, unescapeBytes(path)) !== undefined;
  const rule = candidatesFor(index, "exact", path, settings).find((one) => {
    const { pattern, unless = [] } = index.patterns.has(one) ? patternEntry(one) : { pattern: "" };
    return matches(pattern) && !unless.some(matches) && meets(one.conditions ?? {}, request, ifUnsettled);
  });
  if (rule) return { host, rule };
  const anyHost = hosts.get(ANY_HOST);
  const last = anyHost?.rules?.find(({ match }) => match === "unmatched");
  return anyHost && last?.owner.namespace === host.owner.namespace ? { host: anyHost, rule: last } : undefined;
}
