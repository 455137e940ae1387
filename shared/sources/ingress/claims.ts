import { coversHost } from "../../base/addresses.ts";
import { ANY_HOST } from "../../routing/model.ts";
import type { IngressView } from "./view.ts";

/** One Ingress's interest in one name. */
export type Claim = { ingress: IngressView } & (
  | { kind: "rule" }
  /** A TLS host that the Ingress's wildcard or hostless rules serve. */
  | { kind: "certificate" }
  /** An ACME challenge, which holds no name against anyone. */
  | { kind: "challenge" }
  /** A name that is served by the rules of another. */
  | { kind: "alias"; of: string }
  | { kind: "www"; of: string }
);

export function wwwCounterpart(host: string): string {
  return host.startsWith("www.") ? host.slice("www.".length) : `www.${host}`;
}

export function claimsOf(ingress: IngressView): [name: string, Claim][] {
  const { hosts, policy, tls } = ingress;
  const claims = hosts.map((host): [string, Claim] => [host, { ingress, kind: "rule" }]);
  for (const name of new Set(ingress.challenges?.map(({ host }) => host)))
    claims.push([name, { ingress, kind: "challenge" }]);
  if (policy.canary) return claims;
  const named = hosts.filter((host) => host !== ANY_HOST);
  // nginx gives each of the hosts the aliases, and the first in the alphabet keeps them.
  const [first] = policy.aliases && ingress.profile.conventions === "ingress-nginx" ? named.toSorted() : named;
  if (first) for (const alias of policy.aliases ?? []) claims.push([alias, { ingress, kind: "alias", of: first }]);
  for (const host of policy.host?.wwwRedirect ? named.filter((name) => !name.startsWith("*")) : []) {
    claims.push([wwwCounterpart(host), { ingress, kind: "www", of: host }]);
  }
  for (const name of new Set(tls.flatMap((entry) => entry.hosts))) {
    const isServed = hosts.some((host) => host === ANY_HOST || coversHost(host, name));
    if (isServed && !hosts.includes(name)) claims.push([name, { ingress, kind: "certificate" }]);
  }
  return claims;
}

export function rulesAmong(claims: readonly Claim[]): IngressView[] {
  return claims.flatMap(({ kind, ingress }) => (kind === "rule" ? [ingress] : []));
}

export function namesOf(ingress: IngressView): string[] {
  return [...new Set(claimsOf(ingress).map(([name]) => name))];
}
