import { isDeepStrictEqual } from "node:util";
import type { Cluster } from "../../shared/app/cluster.ts";
import { type Finding, type FindingDetails, finding, type Severity } from "../../shared/base/findings.ts";
import { setterOf } from "../../shared/governance/fields.ts";
import { wwwCounterpart } from "../../shared/sources/ingress/claims.ts";
import { type Host, tlsEntryFor } from "../../shared/sources/ingress/hosts.ts";
import { inOwnerNamespace, inSameNamespace } from "../../shared/sources/ingress/sharing.ts";
import { ANY_HOST, type IngressView } from "../../shared/sources/ingress/view.ts";

/* What ingress-nginx lets a namespace do to another's host, and hawser does not. */

type Told = [IngressView, Severity, FindingDetails];

function certificateOf({ name, owners }: Host): Told[] {
  const deciders = inOwnerNamespace(owners);
  const supplier = owners.find((owner) => tlsEntryFor(name, owner));
  if (!supplier || deciders.includes(supplier) || !tlsEntryFor(name, supplier)?.secretName) return [];
  const heir = deciders.find((speaker) => tlsEntryFor(name, speaker));
  const today = `Under ingress-nginx, ${name} has the certificate of this Ingress`;
  if (heir) return [[supplier, "info", { cause: `${today}. hawser serves that of Ingress ${heir.key}` }]];
  const remedy = `Give Ingress ${deciders[0]?.key} a tls entry, and copy the Secret to its namespace.`;
  return [[supplier, "error", { cause: `${today}. It would lose it under hawser`, remedy }]];
}

/** Under ingress-nginx, each setting is that of the oldest Ingress that has it, in whichever namespace. */
function settingsOf({ name, owners, policy }: Host): Told[] {
  const [deciders, inForce] = [inOwnerNamespace(owners), new Map<string, unknown>(Object.entries(policy))];
  const seen = new Set<string>();
  return owners.flatMap((owner) =>
    Object.entries(owner.policy.host ?? {}).flatMap(([field, value]): Told[] => {
      if (value === undefined || seen.has(field)) return [];
      seen.add(field);
      if (deciders.includes(owner) || isDeepStrictEqual(value, inForce.get(field))) return [];
      const annotation = setterOf(`host.${field}`, owner.annotations);
      const rest = field === "program" && !inForce.has(field) ? ", and under hawser only for this Ingress's paths" : "";
      const cause = `Under ingress-nginx it holds for all of ${name}${rest}`;
      return annotation ? [[owner, "info", { annotation, cause }]] : [];
    }),
  );
}

function aliasesOf({ name, owners }: Host): Told[] {
  const deciders = inOwnerNamespace(owners);
  const whole = new Set(deciders.flatMap(({ policy }) => policy.aliases ?? []));
  const cause = `Under ingress-nginx an alias serves all paths of ${name}, and under hawser only this namespace's`;
  return owners
    .filter((owner) => !deciders.includes(owner) && owner.hosts.find((host) => host !== ANY_HOST) === name)
    .filter(({ policy }) => policy.aliases?.some((alias) => !whole.has(alias)))
    .map((guest) => [guest, "info", { annotation: setterOf("aliases", guest.annotations), cause }]);
}

/** Under ingress-nginx a rule beats an alias or a www redirect, whatever their ages. */
function displacedRule({ name, ruleHost, role, owners }: Host, view: IngressView): Told[] {
  const field = role === "www" ? "host.wwwRedirect" : "aliases";
  const holder = owners.find(({ policy }) =>
    role === "www" ? policy.host?.wwwRedirect && wwwCounterpart(ruleHost) === name : policy.aliases?.includes(name),
  );
  if (!holder || inSameNamespace(holder, view)) return [];
  const annotation = setterOf(field, holder.annotations);
  const cause = `Under ingress-nginx, Ingress ${view.key} serves ${name}. Under hawser the older claim of Ingress ${holder.key} wins`;
  const remedy = `To keep today's behaviour, remove that ${role === "www" ? "www redirect" : "alias"}.`;
  return [
    [view, "info", { cause, remedy }],
    [holder, "info", { annotation, cause, remedy }],
  ];
}

/** By the key of the Ingress. */
export function sharedHostFindings(cluster: Cluster, views: readonly IngressView[]): Map<string, Finding[]> {
  const hostsOf = (names: Iterable<string>): Host[] => [...names].flatMap((name) => cluster.hosts.get(name) ?? []);
  const named = hostsOf(new Set(views.flatMap((view) => view.hosts)));
  const told = [
    ...named
      .filter(({ name, role }) => role === "rule" && name !== ANY_HOST)
      .flatMap((host) => [...certificateOf(host), ...settingsOf(host), ...aliasesOf(host)]),
    ...views.flatMap((view) =>
      hostsOf(view.hosts).flatMap((host) => (host.ruleHost === host.name ? [] : displacedRule(host, view))),
    ),
  ];
  const findings = new Map(views.map(({ key }): [string, Finding[]] => [key, []]));
  for (const [{ key, ref }, severity, details] of told) {
    findings.get(key)?.push(finding(severity, "SharedHost", ref, details));
  }
  return findings;
}
