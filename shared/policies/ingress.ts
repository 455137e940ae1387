import { parseKey } from "../dialects/custom/scope.ts";
import { checkFailure, type Finding } from "../model/findings.ts";
import type { Ingress } from "../model/objects.ts";
import { namesOf, wwwCounterpart } from "../resolve/claims.ts";
import type { Cluster } from "../resolve/cluster.ts";
import { ANY_HOST, type IngressView, viewIngress } from "../resolve/ingress.ts";
import type { Configuration } from "../settings/controller-map.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import type { Profile } from "../settings/profiles.ts";
import { enforce, policiesFor, violation } from "./enforce.ts";
import { matchesAny } from "./match.ts";

/** A pattern could match any host, whatever its text ends in. */
function allowsHost({ hosts = ["*"] }: AdminPolicy, name: string): boolean {
  return name.startsWith("~") ? hosts.includes("*") : matchesAny(hosts, name);
}

function hostViolations(policy: AdminPolicy, view: IngressView): Finding[] {
  const names = namesOf(view).filter((name) => !allowsHost(policy, name));
  return names.map((name) =>
    violation(policy, view.ref, {
      cause: `policy ${policy.name} does not allow ${name === ANY_HOST ? "serving every host" : `the host ${name}`}`,
      remedy: policy.hosts?.length ? `Use a host that matches ${policy.hosts.join(" or ")}.` : undefined,
    }),
  );
}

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
    // An entry without hosts would stand for all of them.
    tls: tls.filter((entry, index) => entry.hosts.length > 0 || view.tls[index]?.hosts.length === 0),
  };
}

/** A bug in reading one Ingress's annotations must stay with that Ingress. */
function viewOrClose(ingress: Ingress, profile: Profile, configuration: Configuration): IngressView {
  try {
    return viewIngress(ingress, profile, configuration);
  } catch (error) {
    const bare = viewIngress(
      { ...ingress, metadata: { ...ingress.metadata, annotations: {} } },
      profile,
      configuration,
    );
    return { ...bare, policy: { closed: true }, findings: [checkFailure(ingress, error)] };
  }
}

function customGuardsOf(cluster: Cluster, { annotations }: IngressView): Record<string, string> | undefined {
  if (!cluster.options.enableCustomAnnotationsOnIngress) return undefined;
  const guards = Object.entries(annotations).filter(([annotation]) => {
    const id = parseKey(annotation)?.id;
    return id && Object.hasOwn(cluster.customRules.get().guards, id);
  });
  return guards.length > 0 ? Object.fromEntries(guards) : undefined;
}

/** The Ingress as its annotations ask and the admin's policies allow. */
export function viewWithinPolicies(cluster: Cluster, ingress: Ingress, profile: Profile): IngressView {
  const { object, findings, isClosed, closesHosts } = enforce(cluster, ingress);
  const view = viewOrClose(object, profile, cluster.configuration.get());
  const limits = policiesFor(cluster, ingress).filter(({ hosts }) => hosts);
  const strays = limits.flatMap((policy) => hostViolations(policy, view));
  view.findings.unshift(...findings, ...strays);
  const customGuards = customGuardsOf(cluster, view);
  if (customGuards) view.policy = { ...view.policy, customGuards };
  if (isClosed) view.policy = { ...view.policy, closed: true };
  if (closesHosts) view.policy = { ...view.policy, host: { ...view.policy.host, closed: true } };
  if (strays.length === 0) return view;
  return keepHosts(view, (name) => limits.every((policy) => policy.action === "warn" || allowsHost(policy, name)));
}
