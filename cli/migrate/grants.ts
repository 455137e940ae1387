import { allNamesOf, passesToRoutes } from "../../shared/annotations/catalog.ts";
import type { Cluster } from "../../shared/app/cluster.ts";
import { wildcardOver } from "../../shared/base/addresses.ts";
import { byText } from "../../shared/base/digest.ts";
import { type Finding, finding } from "../../shared/base/findings.ts";
import { append } from "../../shared/base/multimap.ts";
import { splitKey } from "../../shared/base/objects.ts";
import { mayRefer } from "../../shared/settings/grants.ts";
import type { Settings } from "../../shared/settings/schema.ts";
import { namespacedName } from "../../shared/settings/values.ts";
import { inSameNamespace, isInvited, mayJoin } from "../../shared/sources/ingress/sharing.ts";
import { missingTargetGrants } from "../../shared/sources/ingress/targets.ts";
import type { IngressView } from "../../shared/sources/ingress/view.ts";

/* The narrowest grants under which namespaces go on sharing what they share today. */

export type Grants = Pick<Settings["security"], "sharedHosts" | "referenceGrants">;

/** One entry of a setting, and the Ingresses that are refused without it. */
export type Need = { users: IngressView[]; annotation?: string; isReference?: true } & (
  | { setting: "sharedHosts"; entry: Grants["sharedHosts"][number] }
  | { setting: "referenceGrants"; entry: Grants["referenceGrants"][number] }
);

/** The holder first. No grant admits a canary to another namespace's route. */
function claimants(cluster: Cluster, name: string, kinds: readonly string[]): IngressView[] {
  return (cluster.ingresses.claims.get(name) ?? [])
    .flatMap(({ kind, ingress }) => (kinds.includes(kind) && !ingress.policy.canary ? [ingress] : []))
    .sort(cluster.ingresses.seniority.orderOn(name));
}

function hostNeed(cluster: Cluster, name: string): Need[] {
  const { settings } = cluster.configuration.get();
  const rules = claimants(cluster, name, ["rule", "challenge"]);
  const [holder] = claimants(cluster, name, ["rule"]);
  const guests = rules.filter((one) => holder && !mayJoin(settings, name, holder, one));
  const wildcard = wildcardOver(name);
  const [above] = wildcard !== name && wildcard.startsWith("*.") ? claimants(cluster, wildcard, ["rule"]) : [];
  const first = holder ?? claimants(cluster, name, ["alias", "www", "challenge"])[0];
  const isBelowStranger =
    settings.security.exclusiveWildcards &&
    above &&
    first &&
    cluster.ingresses.seniority.precedes([wildcard, above], [name, first]) &&
    !inSameNamespace(above, first) &&
    !isInvited(settings, name, first);
  const users = [...new Set([...(isBelowStranger ? [first] : []), ...guests])];
  // The holder's namespace is named too, or it would be locked out once its Ingress is made anew.
  const namespaces = [...new Set([...rules, ...users].map(({ ref }) => ref.namespace))].sort(byText);
  return users.length > 0 ? [{ setting: "sharedHosts", entry: { hosts: [name], namespaces }, users }] : [];
}

function targetNeeds(cluster: Cluster): Need[] {
  return cluster.objects.Ingress.entries().flatMap(([key, ingress]) => {
    const view = cluster.ingresses.views.get(key);
    if (!view) return [];
    return missingTargetGrants(cluster, ingress).map(({ from, to, name, annotation }): Need => {
      const entry = { from: [from], to: [to], names: [name], annotations: [annotation] };
      return { setting: "referenceGrants", entry, annotation, users: [view] };
    });
  });
}

/** The annotations of each kind that reach into another namespace today. */
export type References = Record<"Ingress" | "Service", readonly string[]>;

function referenceNeeds(cluster: Cluster, references: References): Need[] {
  const { settings } = cluster.configuration.get();
  const needsOf = (
    from: string,
    written: Readonly<Record<string, string>>,
    keys: readonly string[],
    users: () => IngressView[],
  ): Need[] =>
    keys.flatMap((annotation): Need[] => {
      const value = written[annotation]?.trim();
      const target = namespacedName.safeParse(value).success && splitKey(value ?? "");
      // A grant goes by the key's first spelling.
      const [usual = annotation] = allNamesOf(annotation);
      if (!target || mayRefer(settings, from, target, usual)) return [];
      const entry = { from: [from], to: [target.namespace], names: [target.name], annotations: [usual] };
      return [{ setting: "referenceGrants", entry, annotation, isReference: true, users: users() }];
    });
  const views = cluster.ingresses.views.entries().map(([, view]) => view);
  const ofServices = references.Service.filter(passesToRoutes);
  return [
    ...views.flatMap((view) => needsOf(view.ref.namespace, view.annotations, references.Ingress, () => [view])),
    ...cluster.objects.Service.entries().flatMap(
      ([
        key,
        {
          metadata: { namespace = "", annotations = {} },
        },
      ]) =>
        cluster.covers(namespace)
          ? needsOf(namespace, annotations, ofServices, () => views.filter(({ byService }) => byService?.[key]))
          : [],
    ),
  ];
}

/** One need for each entry, with all its users. */
function joined(needs: readonly Need[]): Need[] {
  const byEntry = new Map<string, Need>();
  for (const need of needs) {
    const known = byEntry.get(JSON.stringify(need.entry));
    if (known) known.users.push(...need.users);
    else byEntry.set(JSON.stringify(need.entry), need);
  }
  return [...byEntry.values()];
}

function grant(cluster: Cluster, needs: readonly Need[]): void {
  const configuration = cluster.configuration.get();
  const { settings } = configuration;
  const security = structuredClone(settings.security);
  for (const need of needs) {
    if (need.setting === "sharedHosts") security.sharedHosts.push(need.entry);
    else security.referenceGrants.push(need.entry);
  }
  cluster.configuration.set({ ...configuration, settings: { ...settings, security } });
  cluster.graph.settle();
}

/** Adds what is missing to the cluster's settings. A grant can bring the next step of a chain of names into view. */
export function grantWhatIsShared(cluster: Cluster, references: References): Need[] {
  const names = cluster.ingresses.claims.entries().map(([name]) => name);
  const all: Need[] = [];
  let needs = joined([
    ...names.sort(byText).flatMap((name) => hostNeed(cluster, name)),
    ...referenceNeeds(cluster, references),
    ...targetNeeds(cluster),
  ]);
  while (needs.length > 0) {
    all.push(...needs);
    grant(cluster, needs);
    needs = joined(targetNeeds(cluster));
  }
  return all;
}

/** The lists that hold anything, as the `security` setting takes them. */
export function grantsIn({ security: { sharedHosts, referenceGrants } }: Settings): Partial<Grants> {
  return { ...(sharedHosts.length > 0 && { sharedHosts }), ...(referenceGrants.length > 0 && { referenceGrants }) };
}

/** By the key of the Ingress. `isAssumed` says whether the report counts on the grants. */
export function grantFindings(needs: readonly Need[], isAssumed: boolean): Map<string, Finding[]> {
  const findings = new Map<string, Finding[]>();
  for (const { setting, entry, users, annotation, isReference } of needs) {
    // The refusal of a target quotes its entry already.
    if (!isAssumed && setting === "referenceGrants" && !isReference) continue;
    const fields = Object.entries(entry).map(([field, values]) => `${field}: ${JSON.stringify(values)}`);
    const what =
      setting === "sharedHosts" ? "uses a host" : isReference ? "uses an object" : "sends requests to a Service";
    const cause = `It ${what} of another namespace, which needs this entry in security.${setting}: {${fields.join(", ")}}`;
    const remedy = isAssumed ? "The printed settings hold it. Check that it is wanted." : "Add it, if it is wanted.";
    for (const { key, ref, annotations } of users) {
      const details = { annotation: annotation && annotation in annotations ? annotation : undefined, cause, remedy };
      append(findings, key, finding("info", "NeedsGrant", ref, details));
    }
  }
  return findings;
}
