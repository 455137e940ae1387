import { wildcardAbove } from "../../base/addresses.ts";
import { type Finding, finding } from "../../base/findings.ts";
import { annotationFor } from "../../routing/setters.ts";
import type { Profile } from "../../settings/profiles.ts";
import { resolveChallenges } from "./challenges.ts";
import { type Claim, rulesAmong } from "./claims.ts";
import { certificatePlace } from "./holdings.ts";
import { type Host, hostConflict, hostPolicyOf, type Precedence, resolveRuleHost, tlsEntryFor } from "./hosts.ts";
import { inSameNamespace, isInvited, isShared } from "./sharing.ts";
import { byAge, type IngressView, nameOf, viewKeyOf } from "./view.ts";

/** What is known of every name, since a name's fate can depend on its wildcard's and on the host that it stands for. */
export interface Names extends Precedence {
  claims(name: string): Claim[];
  ruleHost(name: string): Host | undefined;
  /** The answers of `keepsRules` so far, for the name that is being resolved. */
  kept?: Map<string, boolean>;
}

/** Aliases can be chained without end. Further hosts count as kept, which gives no more than a rule could claim. */
const MOST_HOSTS_ASKED = 16;

type OtherName = Extract<Claim, { of: string }>;

function askingAnnotation({ ingress, kind }: OtherName): string | undefined {
  return annotationFor(ingress, kind === "www" ? "host.wwwRedirect" : "aliases");
}

function otherNameConflict(name: string, claim: OtherName, holder: IngressView): Finding {
  const { ingress, kind, of } = claim;
  return finding("error", "HostConflict", ingress.ref, {
    annotation: askingAnnotation(claim),
    cause:
      `${name}, ${kind === "www" ? "the www counterpart" : "an alias"} of ${of}, ` +
      `belongs to namespace ${holder.ref.namespace}, through ${nameOf(holder)}`,
    remedy: "Leave that name out.",
  });
}

/** An alias from another namespace must not publish the routes of the host's owner. */
function underOtherName(name: string, claim: OtherName, served: Host, claims: OtherName[]): Host {
  const askers = claims.filter(({ of }) => of === claim.of).map(({ ingress }) => ingress.ref.namespace);
  const whole = { ...served, name, role: claim.kind };
  if (askers.includes(served.owners[0]?.ref.namespace ?? "")) return whole;
  const asked = ({ ref }: IngressView): boolean => askers.includes(ref.namespace);
  return { ...whole, owners: served.owners.filter(asked), routes: served.routes.filter((one) => asked(one.ingress)) };
}

function certificateHost(name: string, names: Names, wildcard: Host | undefined): Host | undefined {
  const askers = names.claims(name).flatMap(({ kind, ingress }) => (kind === "certificate" ? [ingress] : []));
  const [byTurn, order] = [names.seniority.byTurnOn(certificatePlace(name)), names.seniority.orderOn(name)];
  const [holder = askers.sort((a, b) => byTurn(a, b) || order(a, b))[0]] = wildcard?.owners ?? [];
  if (!holder || askers.length === 0) return undefined;
  const owners = askers.filter((ingress) => inSameNamespace(ingress, holder)).sort(byAge);
  // Rules without a host are open to all, as a shared wildcard is, so there a second entry takes nothing.
  const isWelcome = (ingress: IngressView): boolean =>
    !wildcard || wildcard.owners.some((owner) => inSameNamespace(owner, ingress));
  const findings = askers
    .filter((ingress) => !owners.includes(ingress))
    .map((ingress) =>
      finding(
        isWelcome(ingress) ? "warning" : "error",
        isWelcome(ingress) ? "HostSettingIgnored" : "HostConflict",
        ingress.ref,
        {
          field: ["spec", "tls"],
          cause: `the certificate of ${name} is chosen by namespace ${holder.ref.namespace}, through ${nameOf(holder)}`,
          remedy: "Leave that name out.",
        },
      ),
    );
  const { profile } = owners[0] ?? holder;
  const policy = hostPolicyOf(owners);
  return { name, ruleHost: name, role: "certificate", profile, owners, policy, closedFor: [], routes: [], findings };
}

export function isServing(host: Host | undefined): host is Host & { role: Exclude<Host["role"], "certificate"> } {
  return host !== undefined && host.owners.length > 0 && host.role !== "certificate";
}

/** The host that would serve this name if nobody claimed it. */
function wildcardHost(name: string, names: Names): Host | undefined {
  const wildcard = wildcardAbove(name);
  const host = wildcard === undefined ? undefined : resolveHost(wildcard, names);
  return isServing(host) ? host : undefined;
}

function isUnderStranger(name: string, ingress: IngressView, wildcard: Host | undefined, names: Precedence): boolean {
  const above = wildcard?.owners[0];
  if (!wildcard || !above || inSameNamespace(above, ingress) || isInvited(names.settings, name, ingress)) return false;
  return names.seniority.encloses([wildcard.name, above], [name, ingress]);
}

function isAfter(name: string, rule: IngressView, { ingress }: OtherName, { seniority }: Precedence): boolean {
  return !inSameNamespace(ingress, rule) && seniority.precedes([name, ingress], [name, rule]);
}

/** Tells whether an Ingress's rules lose the name to a wildcard or an alias. */
function losesOn(name: string, names: Names): (ingress: IngressView) => boolean {
  const wildcard = wildcardHost(name, names);
  const alias = otherNamesOn(name, names).find(({ ingress }) => !isUnderStranger(name, ingress, wildcard, names));
  return (ingress) =>
    (names.settings.security.exclusiveWildcards && isUnderStranger(name, ingress, wildcard, names)) ||
    (alias !== undefined && isAfter(name, ingress, alias, names));
}

/** Names can stand for each other in a circle, so a host counts as kept while it is being decided. */
function keepsRules(name: string, names: Names, kept: Map<string, boolean>): boolean {
  if (!kept.has(name) && kept.size < MOST_HOSTS_ASKED) {
    const [speaker] = names.ruleHost(name)?.owners ?? [];
    kept.set(name, true);
    kept.set(name, speaker !== undefined && !losesOn(name, { ...names, kept })(speaker));
  }
  return kept.get(name) ?? true;
}

/** The aliases and www redirects for a name whose Ingresses have the host that they stand for, in order. */
function otherNamesOn(name: string, names: Names): OtherName[] {
  const order = names.seniority.orderOn(name);
  const { kept = new Map() } = names;
  return names
    .claims(name)
    .filter((claim): claim is OtherName => "of" in claim)
    .filter(({ of, ingress }) => names.ruleHost(of)?.owners.some(({ key }) => key === ingress.key))
    .sort((a, b) => order(a.ingress, b.ingress))
    .filter(({ of }) => keepsRules(of, names, kept));
}

/** The namespaces whose rules lose the name to a wildcard or an alias, and so must not block those that do not. */
function outrankedOn(name: string, known: Omit<Names, "ruleHost">): Set<string> | undefined {
  const rules = rulesAmong(known.claims(name));
  if (!isShared(rules)) return undefined;
  // A wildcard can be an alias of this very name, so the hosts that aliases stand for go by their rules alone.
  const names: Names = { ...known, ruleHost: (of) => resolveRuleHost(of, known.claims(of), known) };
  const loses = losesOn(name, names);
  const [seen, outranked] = [new Set<string>(), new Set<string>()];
  const isCanary = ({ policy }: IngressView): number => (policy.canary ? 1 : 0);
  // A namespace stands or falls with the Ingress that would speak for it.
  for (const ingress of rules.sort((a, b) => isCanary(a) - isCanary(b) || byAge(a, b))) {
    const { namespace } = ingress.ref;
    if (!seen.has(namespace) && loses(ingress)) outranked.add(namespace);
    seen.add(namespace);
  }
  return outranked.size > 0 && outranked.size < seen.size ? outranked : undefined;
}

/** What the rules for a name come to, before aliases and the wildcard have their say. */
export function ruleHostOf(name: string, names: Omit<Names, "ruleHost">): Host | undefined {
  return resolveRuleHost(name, names.claims(name), names, outrankedOn(name, names));
}

function unservedHost(name: string, profile: Profile, findings: Finding[]): Host {
  return { name, ruleHost: name, role: "rule", profile, owners: [], policy: {}, closedFor: [], routes: [], findings };
}

/** The findings of rules that give way. Those that had lost to them are told the real holder too. */
function displaced(own: Host, holder: IngressView, through: string, { claims }: Names): Finding[] {
  const isConflict = ({ code }: Finding): boolean => code === "HostConflict";
  const refused = new Set(own.findings.filter(isConflict).map(({ object }) => viewKeyOf(object)));
  const losers = [...own.owners, ...rulesAmong(claims(own.name)).filter(({ key }) => refused.has(key))];
  return [
    ...own.findings.filter((one) => !isConflict(one)),
    ...losers.map((ingress) => hostConflict(own.name, ingress, holder, through)),
  ];
}

/**
 * Who serves a name. Between namespaces the first claim holds it. Within one, the name's own rules come first,
 * then the oldest alias or www redirect, then a certificate alone.
 */
function servingHost(name: string, names: Names): Host | undefined {
  const { settings } = names;
  const own = names.ruleHost(name);
  let findings = [...(own?.findings ?? [])];
  const wildcard = wildcardHost(name, names);
  const [above] = wildcard?.owners ?? [];
  const others = otherNamesOn(name, names);
  const first = others.find(({ ingress }) => !isUnderStranger(name, ingress, wildcard, names));
  const [oldest] = own?.owners ?? [];
  let host = oldest && own;
  if (own && oldest && first && isAfter(name, oldest, first, names)) {
    findings = displaced(own, first.ingress, first.kind === "www" ? "a www redirect of " : "an alias of ", names);
    host = undefined;
  } else if (own && oldest && wildcard && above && isUnderStranger(name, oldest, wildcard, names)) {
    if (settings.security.exclusiveWildcards) {
      findings = displaced(own, above, `${wildcard.name} in `, names);
      host = undefined;
    } else {
      const cause = `${name} would otherwise be served by ${nameOf(above)}, through ${wildcard.name}`;
      findings.push(finding("info", "WildcardOverridden", oldest.ref, { field: ["spec", "rules"], cause }));
    }
  }
  const served = first && names.ruleHost(first.of);
  if (!host && served) host = underOtherName(name, first, served, others);

  for (const claim of others) {
    const { ingress, of } = claim;
    if (host && (host.ruleHost === of || host.owners.some(({ key }) => key === ingress.key))) continue;
    const holder = host?.owners[0] ?? above;
    if (!holder) continue;
    if (host?.owners.some((owner) => inSameNamespace(owner, ingress))) {
      const cause = `${name} is already served by ${nameOf(holder)}, so it is skipped as another name for ${of}`;
      findings.push(finding("warning", "AliasIgnored", ingress.ref, { annotation: askingAnnotation(claim), cause }));
    } else findings.push(otherNameConflict(name, claim, holder));
  }
  if (host) return host === own && findings.length === own.findings.length ? own : { ...host, findings };

  // Nobody serves the name itself. What is left of it carries findings, and perhaps a certificate.
  const rest = certificateHost(name, names, wildcard);
  if (rest) return { ...rest, findings: [...findings, ...rest.findings] };
  const profile = (own ?? wildcard)?.profile;
  return profile && unservedHost(name, profile, findings);
}

export function resolveHost(name: string, names: Names): Host | undefined {
  const host = servingHost(name, names);
  const solvers = names.claims(name).flatMap(({ kind, ingress }) => (kind === "challenge" ? [ingress] : []));
  const [first] = solvers.sort(byAge);
  if (!first) return host;
  const holder = isServing(host) ? host : (wildcardHost(name, names) ?? host);
  const { challenges, findings } = resolveChallenges(name, solvers, holder, names.settings);
  const own = host ?? unservedHost(name, first.profile, []);
  return { ...own, challenges, findings: [...own.findings, ...findings] };
}

/** Whether the TLS line of the wildcard over this host is another namespace's, and must not apply to it. */
export function needsOwnTls(
  { name, owners: [oldest], profile }: Host,
  wildcard: Host | undefined,
  { settings, seniority }: Precedence,
): boolean {
  const [above] = wildcard?.owners ?? [];
  if (!oldest || !wildcard || !above || inSameNamespace(above, oldest)) return false;
  // Only the admin can lend the certificate of a platform's wildcard.
  const isLent = profile.hostOwnership === "shared" || isInvited(settings, name, oldest);
  return !(
    isLent &&
    Object.keys(wildcard.policy).length === 0 &&
    seniority.precedes([wildcard.name, above], [name, oldest])
  );
}

/** Whether the certificate of the wildcard over this host is served for it, should it have none. */
export function inheritsTls(host: Host, wildcard: Host | undefined, precedence: Precedence): boolean {
  const hasTls = wildcard?.owners.some((owner) => tlsEntryFor(wildcard.name, owner));
  return Boolean(hasTls) && !needsOwnTls(host, wildcard, precedence);
}
