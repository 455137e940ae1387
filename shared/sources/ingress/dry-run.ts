// What would happen on the hosts if an Ingress were stored. Nothing here changes the cluster.

import { wildcardOver } from "../../base/addresses.ts";
import { type Finding, isError } from "../../base/findings.ts";
import { append } from "../../base/multimap.ts";
import { NOT_CREATED_YET } from "../../base/objects.ts";
import { type Claim, claimsOf, namesOf } from "./claims.ts";
import type { Host } from "./hosts.ts";
import { type Names, resolveHost, ruleHostOf } from "./names.ts";
import { inSameNamespace } from "./sharing.ts";
import type { IngressSource } from "./source.ts";
import { type IngressView, viewKeyOf } from "./view.ts";

function hostsWith(source: IngressSource, candidate: IngressView, touched: string[]): Host[] {
  const own = new Map<string, Claim[]>();
  for (const [name, claim] of claimsOf(candidate)) append(own, name, claim);
  const claimsOn = (name: string): Claim[] => [
    ...(source.claims.get(name) ?? []).filter(({ ingress }) => ingress.key !== candidate.key),
    ...(own.get(name) ?? []),
  ];
  const { settings, seniority } = source;
  const ruleHosts = new Map<string, Host | undefined>();
  const names: Names = {
    settings,
    seniority,
    claims: claimsOn,
    ruleHost(name) {
      if (!ruleHosts.has(name)) ruleHosts.set(name, ruleHostOf(name, names));
      return ruleHosts.get(name);
    },
  };
  return touched.flatMap((name) => resolveHost(name, names) ?? []);
}

function findingsWith(source: IngressSource, candidate: IngressView, touched: string[]): Finding[] {
  return hostsWith(source, candidate, touched).flatMap(({ findings }) => findings);
}

/** What the Ingress would run into on its hosts, in place of its stored version. */
export function hostFindings(source: IngressSource, candidate: IngressView): Finding[] {
  return findingsWith(source, candidate, namesOf(candidate)).filter(
    ({ object }) => viewKeyOf(object) === candidate.key,
  );
}

/** The errors that other Ingresses would get, and the requests that they would lose to a pattern. */
export function harmDoneBy(source: IngressSource, candidate: IngressView): Finding[] {
  const identityOf = ({ object, code, field }: Finding): string => `${viewKeyOf(object)} ${code} ${field}`;
  const own = namesOf(candidate);
  const wildcards = new Set(own.filter((name) => name.startsWith("*.")));
  const all = wildcards.size > 0 ? source.claims.entries().map(([name]) => name) : [];
  const names = [...new Set([...own, ...all.filter((name) => wildcards.has(wildcardOver(name)))])];
  const present = names.flatMap((name) => source.hosts.get(name)?.findings ?? []);
  const known = new Set(present.map(identityOf));
  return (
    findingsWith(source, candidate, names)
      // A main must be free to change its guards, and its canary to follow.
      .filter(
        (one) =>
          (isError(one) && one.code !== "GuardBypassed") || (one.code === "RouteShadowed" && one.severity !== "info"),
      )
      .filter((one) => viewKeyOf(one.object) !== candidate.key && !known.has(identityOf(one)))
  );
}

/** The hosts for which another namespace decides now, and for which the Ingress would decide by its age alone. */
export function hostsTakenBy(source: IngressSource, candidate: IngressView): Host[] {
  const isOwn = (host?: Host): boolean => !!host?.owners[0] && inSameNamespace(host.owners[0], candidate);
  const wouldOwn = (name: string, view: IngressView): boolean => isOwn(hostsWith(source, view, [name])[0]);
  return namesOf(candidate)
    .flatMap((name) => source.hosts.get(name) ?? [])
    .filter((host) => host.owners.length > 0 && !isOwn(host))
    .filter(({ name }) => wouldOwn(name, candidate) && !wouldOwn(name, { ...candidate, created: NOT_CREATED_YET }));
}
