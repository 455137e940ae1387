import { parseKey } from "../../annotations/custom/scope.ts";
import { checkFailure, type Finding } from "../../base/findings.ts";
import type { Ingress } from "../../base/objects.ts";
import { brokenRules, enforce, policiesChoosing } from "../../governance/enforce.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import { allowsHost, hostViolations } from "../../governance/hosts.ts";
import { isAddedChallenge, isSolver } from "../../governance/solvers.ts";
import type { AdminPolicy } from "../../settings/policies.ts";
import type { Profile } from "../../settings/profiles.ts";
import type { Configuration } from "../../settings/schema.ts";
import { namesOf, wwwCounterpart } from "./claims.ts";
import { type IngressView, viewIngress } from "./view.ts";

function keepHosts(view: IngressView, isAllowed: (name: string) => boolean): IngressView {
  const hosts = view.hosts.filter(isAllowed);
  const policy = { ...view.policy };
  if (policy.aliases) policy.aliases = policy.aliases.filter(isAllowed);
  const mayRedirect = hosts.every((host) => host.startsWith("*") || isAllowed(wwwCounterpart(host)));
  if (policy.host && !mayRedirect) policy.host = { ...policy.host, wwwRedirect: undefined };
  const tls = view.tls.map((entry) => ({ ...entry, hosts: entry.hosts.filter(isAllowed) }));
  return {
    ...view,
    hosts,
    policy,
    paths: view.paths.filter(({ host }) => isAllowed(host)),
    challenges: view.challenges?.filter(({ host }) => isAllowed(host)),
    // An entry without hosts would stand for all of them.
    tls: tls.filter((entry, index) => entry.hosts.length > 0 || view.tls[index]?.hosts.length === 0),
  };
}

/** A bug in reading one Ingress's annotations must stay with that Ingress. */
export function viewOrClose(ingress: Ingress, profile: Profile, configuration: Configuration): IngressView {
  try {
    return viewIngress(ingress, profile, configuration);
  } catch (error) {
    const bare = viewIngress(
      { ...ingress, metadata: { ...ingress.metadata, annotations: {} } },
      profile,
      configuration,
    );
    return { ...bare, policy: { closed: true }, setBy: [], findings: [checkFailure(ingress, error)] };
  }
}

/** A rule that reads a host may be there to keep the namespace from that name, and so from its certificate. */
function brokenHostRules(solver: Ingress, policies: readonly AdminPolicy[]): Finding[] {
  const hosts = solver.spec?.rules?.flatMap(({ host }) => host ?? []) ?? [];
  const withTls = { ...solver, spec: { ...solver.spec, tls: [{ hosts, secretName: solver.metadata.name }] } };
  return policies.flatMap((policy) =>
    brokenRules({ ...policy, rules: policy.rules.filter(({ rule }) => /\bhosts?\b/.test(rule)) }, withTls),
  );
}

/** Takes a solver's paths out of the routes. They claim no host, and no annotation reaches them. */
function withChallenges(view: IngressView, ingress: Ingress, policies: readonly AdminPolicy[]): IngressView {
  if (isSolver(ingress, policies)) {
    const doubts = brokenHostRules(ingress, policies);
    return { ...view, hosts: [], paths: [], challenges: view.paths, challengeDoubts: doubts };
  }
  const challenges = view.paths.filter(({ host, path, target }) => isAddedChallenge(ingress, host, path, target?.name));
  if (challenges.length === 0) return view;
  const paths = view.paths.filter((entry) => !challenges.includes(entry));
  const isOnlyForChallenges = (host: string): boolean =>
    challenges.some((one) => one.host === host) && !paths.some((one) => one.host === host);
  return { ...view, hosts: view.hosts.filter((host) => !isOnlyForChallenges(host)), paths, challenges };
}

function customGuardsOf(cluster: GovernedCluster, { annotations }: IngressView): Record<string, string> | undefined {
  if (!cluster.options.enableCustomAnnotationsOnIngress) return undefined;
  const guards = Object.entries(annotations).filter(([annotation]) => {
    const id = parseKey(annotation)?.id;
    return id && Object.hasOwn(cluster.customRules.get().guards, id);
  });
  return guards.length > 0 ? Object.fromEntries(guards) : undefined;
}

/** The Ingress as its annotations ask and the admin's policies allow. */
export function viewWithinPolicies(cluster: GovernedCluster, ingress: Ingress, profile: Profile): IngressView {
  const { object, findings, isClosed, closesHosts } = enforce(cluster, ingress);
  const policies = policiesChoosing(cluster, ingress);
  const whole = viewOrClose(object, profile, cluster.configuration.get());
  const view = isClosed ? whole : withChallenges(whole, ingress, policies);
  const limits = policies.filter(({ hosts }) => hosts);
  const violations = limits.flatMap((policy) => hostViolations(policy, view.ref, namesOf(view)));
  view.findings.unshift(...findings, ...violations);
  const customGuards = customGuardsOf(cluster, view);
  if (customGuards) view.policy = { ...view.policy, customGuards };
  if (isClosed) view.policy = { ...view.policy, closed: true };
  if (closesHosts) view.policy = { ...view.policy, host: { ...view.policy.host, closed: true } };
  if (violations.length === 0) return view;
  return keepHosts(view, (name) => limits.every((policy) => policy.action === "warn" || allowsHost(policy, name)));
}
