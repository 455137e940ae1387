import { isDeepStrictEqual } from "node:util";
import { coversHost, wildcardOver } from "../../base/addresses.ts";
import { type Finding, finding } from "../../base/findings.ts";
import { keyOf } from "../../base/objects.ts";
import { isCallPattern, stageOf } from "../../routing/guests.ts";
import { ANY_HOST, type HostTls, type Routing, type Rule, type VirtualHost } from "../../routing/model.ts";
import { settersOf } from "../../routing/setters.ts";
import { wwwCounterpart } from "./claims.ts";
import { compileRule, guestRules } from "./compile-rule.ts";
import type { Host, Precedence } from "./hosts.ts";
import { inheritsTls, needsOwnTls } from "./names.ts";
import type { Route } from "./routes.ts";
import { inOwnerNamespace } from "./sharing.ts";
import type { IngressSource } from "./source.ts";
import { isGuest } from "./view.ts";

/** The broadest route of an Ingress that asks for passthrough. Another namespace's must not take the host's TLS. */
function relayedRoute({ routes, owners, policy, closedFor }: Host): Route | undefined {
  if (policy.clientCertificate) return undefined;
  const candidates = routes.filter(
    ({ ingress, target }) =>
      target &&
      target !== ingress.policy.unmatchedPathsService &&
      ingress.policy.host?.passthrough &&
      !closedFor.includes(ingress.key) &&
      ingress.ref.namespace === owners[0]?.ref.namespace,
  );
  return candidates.findLast(({ match }) => match !== "unmatched") ?? candidates[0];
}

/** The TLS entries that could serve the host: those that name it first, and the oldest Ingress's first. */
function tlsOf(host: Host, wildcard: Host | undefined, precedence: Precedence): HostTls {
  const { name, owners, profile } = host;
  const entries = (name === ANY_HOST ? owners : inOwnerNamespace(owners))
    .flatMap(({ ref, tls }) =>
      tls.map((entry) => ({ entry, ref, isNamed: entry.hosts.some((one) => coversHost(one, name)) })),
    )
    .sort((a, b) => Number(b.isNamed) - Number(a.isNamed));
  const certificates = entries.flatMap(({ entry: { secretName, secretNamespace }, ref, isNamed }) => {
    if (!secretName || name === ANY_HOST) return [];
    const secret = { namespace: secretNamespace ?? ref.namespace, name: secretName };
    return { secret, owner: ref, isNamed, mustCoverHost: !isNamed || profile.mismatchedCertificate === "use-default" };
  });
  const lending = inheritsTls(host, wildcard, precedence) ? "lends" : "plain";
  return {
    isListed: entries.some(({ entry, isNamed }) => isNamed || entry.hosts.length === 0),
    certificates,
    wildcard: wildcard && (needsOwnTls(host, wildcard, precedence) ? "barred" : lending),
    needsServerName: owners.some(({ policy }) => policy.needsServerName),
  };
}

/** The name that this host's requests are sent to, if any. */
function wwwTarget({ hosts }: IngressSource, host: Host): string | undefined {
  const { wwwRedirect } = host.policy;
  if (wwwRedirect?.towards === "rule-host") return host.role === "www" ? host.ruleHost : undefined;
  if (!wwwRedirect || host.role !== "rule" || host.name.startsWith(ANY_HOST)) return undefined;
  const counterpart = hosts.get(wwwCounterpart(host.name));
  // Two names that each ask for the other would loop, so then only the bare one redirects.
  const asksBack = counterpart?.role === "rule" && counterpart.policy.wwwRedirect !== undefined;
  return asksBack && host.name.startsWith("www.") ? undefined : counterpart?.name;
}

/** The Ingresses that ask for something of the host's TLS, and do not get it. */
function tlsFindings({ name, owners, policy, closedFor, role }: Host, isRelayed: boolean): Finding[] {
  const open = owners.filter(({ key }) => !closedFor.includes(key));
  const check = policy.clientCertificate;
  const findings = open.flatMap(({ ref, policy: { host } }) => {
    if (!check || !host?.clientCertificate || isDeepStrictEqual(host.clientCertificate, check)) return [];
    const cause = `an older Ingress decides how ${name} checks client certificates, with Secret ${keyOf(check.authority)}`;
    return finding("warning", "ClientCertificateConflict", ref, { cause, remedy: "Give both the same annotations." });
  });
  const asker = role === "rule" && !isRelayed && open.find((owner) => owner.policy.host?.passthrough);
  if (!asker) return findings;
  const reason = check
    ? "another Ingress requires client certificates there"
    : `that needs a path in namespace ${owners[0]?.ref.namespace}, which speaks for the host`;
  const cause = `TLS for ${name} is not passed through, as ${reason}`;
  return [...findings, finding("warning", "PassthroughIgnored", asker.ref, { cause })];
}

/** Who set each field of the host's policy: the oldest Ingress of the owner's namespace that has it. */
function hostSetters({ owners, policy }: Host): VirtualHost["setBy"] {
  return Object.keys(policy).flatMap((field) => {
    const setter = inOwnerNamespace(owners).find((owner) => Object(owner.policy.host)[field] !== undefined);
    return setter ? settersOf(setter.setBy, `host.${field}`).map((one) => ({ ...one, owner: setter.ref })) : [];
  });
}

export function virtualHostOf(source: IngressSource, host: Host): VirtualHost | undefined {
  const { cluster, hosts } = source;
  const { name, ruleHost, role, owners, routes, policy, profile } = host;
  const oldest = owners[0] ?? host.challenges?.[0]?.ingress;
  if (!oldest) return undefined;
  const relayed = role !== "www" && !/^(~|\*$)/.test(name) && relayedRoute(host);
  const compile = (route: Route): Rule | Rule[] =>
    guestRules(host, route) ?? Object.assign(compileRule(cluster, host, route), { relaysTls: route === relayed });
  const otherwise = role === "rule" ? inOwnerNamespace(owners).flatMap((one) => one.otherwise?.get(name) ?? []) : [];
  const isAlias = ruleHost !== name && Object.keys(policy).length > 0;
  const isDeep = name.startsWith("*.") && (role === "alias" || owners.some(isGuest));
  const rules =
    owners[0] && role !== "certificate" ? [...otherwise.slice(0, 1), ...routes.flatMap(compile)] : undefined;
  // Where a whole namespace's paths are patterns, the other namespaces' must take their turn in the same list.
  const isByLength = profile.regexScope === "namespace" && routes.some(({ match }) => match === "regex");
  const isRegexFirst = cluster.configuration.get().settings.routing.regexMatchOrder === "first";
  const isStaged = (isByLength || isRegexFirst) && rules?.some(isCallPattern) === true;
  return {
    name,
    canonicalName: ruleHost,
    isDeep,
    owner: oldest.ref,
    created: isDeep || name.startsWith("~") ? source.seniority.rankOf(name, oldest) : oldest.created,
    policy,
    setBy: hostSetters((isAlias && hosts.get(ruleHost)) || host),
    tls: owners[0] && tlsOf(host, hosts.get(wildcardOver(name)), source),
    redirectsTo: wwwTarget(source, host),
    rules: isStaged ? rules?.toSorted((a, b) => stageOf(a, !isByLength) - stageOf(b, !isByLength)) : rules,
    triesInOrder: isByLength || isStaged,
    challenges: host.challenges?.map((route) => compileRule(cluster, { ...host, policy: {}, closedFor: [] }, route)),
  };
}

export function compileHost(source: IngressSource, host: Host): Routing {
  const virtual = virtualHostOf(source, host);
  return {
    listeners: virtual ? [{ protocol: "http", hosts: [virtual] }] : [],
    findings: [...host.findings, ...tlsFindings(host, relayedRoute(host) !== undefined)],
  };
}
