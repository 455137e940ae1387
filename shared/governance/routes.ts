import { allNamesOf, DECLARATIONS } from "../annotations/catalog.ts";
import type { Finding } from "../base/findings.ts";
import type { Gateway, ListenerSet } from "../base/gateway-objects.ts";
import { type Ingress, refOf, type Service } from "../base/objects.ts";
import { pathsIn } from "../routing/fields.ts";
import { ANY_HOST } from "../routing/model.ts";
import type { Policy } from "../routing/policy.ts";
import { deniedBy, deniedEquivalent, forbids, missingDefaults, setsAny } from "./annotations.ts";
import { asksOf, policiesChoosing, policiesFor, violation } from "./enforce.ts";
import type { GovernedCluster } from "./governed-cluster.ts";
import { hostViolations } from "./hosts.ts";
import { liftedGuard } from "./pinned-guards.ts";
import { headerFields } from "./program-fields.ts";

/* What Gateway API can say without an annotation, and so could say past the admin's policies. */

/** For a route's filter, timeout or retry that does the work of a denied annotation. */
export function deniedWork(cluster: GovernedCluster, route: Ingress, work: Policy, field: Finding["field"]): Finding[] {
  const policies = policiesFor(cluster, route);
  if (policies.length === 0) return [];
  const { requestHeaders = [], responseHeaders = [] } = work;
  const fields = [
    ...pathsIn(work),
    ...(work.serviceMirrors ? ["mirror"] : []),
    ...(work.timeouts?.isDeadline ? ["retries.attemptTimeout"] : []),
    ...(work.retries?.schedule ? ["retries.window"] : []),
    ...headerFields(requestHeaders, "request"),
    ...headerFields(responseHeaders, "response"),
    ...(responseHeaders.some(({ value }) => value) ? ["headerSources"] : []),
  ];
  return policies.flatMap((policy) => {
    // An allow list goes by name alone, but it pins the defaults that it leaves out.
    const pinned = policies.flatMap(({ defaults }) => Object.keys(defaults)).filter((one) => forbids(policy, one));
    const denied = [...deniedBy(policy), ...pinned].find((annotation) => setsAny(annotation, fields));
    const cause = `does the work of ${denied}, which policy ${policy.name} does not allow`;
    return denied
      ? violation(policy, refOf(route), { field, cause, remedy: "Remove it, or ask the cluster's admin." })
      : [];
  });
}

/** A guard that is pinned for routes in another namespace, and that this one lacks or lifts, as no grant lets it. */
export function unmetGuard(cluster: GovernedCluster, route: Ingress, namespace: string): string | undefined {
  const policies = policiesChoosing(cluster, { ...route, metadata: { ...route.metadata, namespace } });
  const denying = policies.filter(({ action }) => action === "deny");
  const annotations = route.metadata.annotations ?? {};
  const isGuard = (annotation: string): boolean =>
    Boolean(DECLARATIONS.get(annotation)?.key.guard ?? !DECLARATIONS.has(annotation));
  const pinned = Object.entries(missingDefaults(policies, refOf(route).kind, {})).filter(
    ([annotation]) => isGuard(annotation) && denying.some((policy) => forbids(policy, annotation)),
  );
  if (pinned.length === 0) return undefined;
  const weakened = asksOf(cluster, policies, route).flatMap((ask) => [
    ...allNamesOf(ask.annotation),
    ...denying.flatMap((policy) => [liftedGuard(policy, policies, ask), deniedEquivalent(policy, ask, false)]),
  ]);
  return pinned.find(([annotation, value]) => annotations[annotation] !== value || weakened.includes(annotation))?.[0];
}

/** A Gateway's Service stands in the release's namespace, where its annotations would escape the tenant's policies. */
export function infrastructureViolations(cluster: GovernedCluster, gateway: Gateway): Finding[] {
  const { annotations } = gateway.spec?.infrastructure ?? {};
  if (!annotations) return [];
  const { namespace, name } = gateway.metadata;
  const service: Service = {
    kind: "Service",
    metadata: { namespace, name, annotations },
    spec: { type: "LoadBalancer" },
  };
  const policies = policiesChoosing(cluster, service);
  const asks = asksOf(cluster, policies, service);
  return policies.flatMap((policy) =>
    asks
      .filter((ask) => forbids(policy, ask.annotation) || deniedEquivalent(policy, ask, true))
      .map(({ annotation }) =>
        violation(policy, refOf(gateway), {
          field: ["spec", "infrastructure", "annotations"],
          cause: `policy ${policy.name} does not allow ${annotation} on a Service`,
          remedy: "Remove it, or ask the cluster's admin.",
        }),
      ),
  );
}

/** A ListenerSet's listener takes its name from the broader ones of a Gateway that others share, with or without routes. */
export function listenerViolations(cluster: GovernedCluster, set: ListenerSet): Finding[] {
  const { parentRef, listeners = [] } = set.spec ?? {};
  const isOnOwnGateway = (parentRef?.namespace ?? set.metadata.namespace) === set.metadata.namespace;
  const asked = listeners.flatMap(
    ({ hostname, protocol }) => hostname ?? (isOnOwnGateway || protocol === "TCP" ? [] : ANY_HOST),
  );
  const names = [...new Set(asked)];
  const policies = policiesChoosing(cluster, { kind: "HTTPRoute", metadata: set.metadata });
  return policies.flatMap((policy) => hostViolations(policy, refOf(set), names));
}
