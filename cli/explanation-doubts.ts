// What was not read, and could change one explanation.
import { classNamedBy } from "../shared/annotations/classes.ts";
import { parseKey } from "../shared/annotations/custom/scope.ts";
import { isGatewayKind } from "../shared/api/kinds.ts";
import type { Explanation } from "../shared/app/explanation/verdicts.ts";
import { OWNERS_SUFFIX } from "../shared/app/owners-record.ts";
import type { FindingCode } from "../shared/base/finding-codes.ts";
import { type Ingress, splitKey } from "../shared/base/objects.ts";
import { type ResourceKind, resourceOf } from "../shared/io/kube/resources.ts";
import { unevaluatedPolicies } from "./unjudged.ts";
import { type Sight, type Unlisted, unreadIngressFlag, unreadInputs, unreadRules } from "./unread.ts";

/** What is reported where an object of the kind is needed and missing, as one that was not read seems to be. */
const SIGNS_OF_NEED: Partial<Record<ResourceKind, readonly FindingCode[]>> = {
  Secret: ["InvalidAuthSecret", "InvalidCertificate", "InvalidClientAuthority"],
  ConfigMap: ["ConfigMapNotFound", "InvalidFastCgiParameters"],
  TLSCertificateDelegation: ["CertificateNotDelegated"],
  Service: ["ServiceNotFound"],
};

function reports({ findings }: Explanation, codes: readonly FindingCode[]): boolean {
  return findings.some(({ code }) => codes.includes(code));
}

/** Why the kind matters to this request, if it does. */
function bearingOf({ kind, except }: Unlisted, { cluster }: Sight, explanation: Explanation): string | false {
  const { backend, outcome } = explanation;
  if (kind === "Ingress") return "another namespace may own this host or path";
  if (isGatewayKind(kind))
    return cluster.configuration.get().settings.gateways.enabled && "a route may take this request";
  if (kind === "IngressClass")
    return cluster.objects.Ingress.entries().some(([, one]) => !classNamedBy(one)) && "an Ingress names no class";
  const isOfBackend = kind === "Service" || kind === "EndpointSlice";
  if (isOfBackend && backend && splitKey(backend.service).namespace !== except) return "the backend depends on them";
  const signs = SIGNS_OF_NEED[kind];
  const isClosed = "status" in outcome && outcome.status === 503;
  return !!signs && (isClosed || reports(explanation, signs)) && "the route may need one that was not read";
}

function unlistedKinds(sight: Sight, explanation: Explanation): string[] {
  return sight.unlisted.flatMap((one) => {
    const [bearing, { plural }] = [bearingOf(one, sight, explanation), resourceOf(one.kind)];
    const right = one.except ? `may list ${plural} only in namespace ${one.except}` : `may not list ${plural}`;
    return bearing ? `You ${right}, and ${bearing}.` : [];
  });
}

function ownerOf(cluster: Sight["cluster"], route: Explanation["route"]): Ingress | undefined {
  return route && cluster.ingressFor({ kind: route.kind, ...splitKey(route.ingress) });
}

/** The route's Ingress, and the others that name its host. */
function claimants({ cluster }: Sight, { route }: Explanation, host: string): Ingress[] {
  const others = cluster.objects.Ingress.entries().map(([, one]) => one);
  return [
    ownerOf(cluster, route) ?? [],
    others.filter(({ spec }) => spec?.rules?.some((rule) => rule.host === host)),
  ].flat();
}

/** A custom annotation whose rule is not known may be a guard. */
function unknownRules(sight: Sight, { backend }: Explanation, ingresses: readonly Ingress[]): string[] {
  const { objects, options, customRules } = sight.cluster;
  const carriers = [
    ...ingresses,
    objects.Service.get(backend?.service ?? ""),
    objects.ConfigMap.get(options.configMap ?? ""),
  ];
  const used = carriers.flatMap((one) => Object.keys(one?.metadata.annotations ?? {})).find(parseKey);
  if (!used) return [];
  const reasons = unreadRules(sight);
  if (reasons.length > 0 || customRules.get().prefix !== undefined) return reasons;
  return [`No ValidationRules were found, and ${used} may be a guard. Name them with --custom-validation-rules.`];
}

/** Such a guard either holds or closes its route, as hawser was started. */
function hasCustomGuard({ cluster }: Sight, { route }: Explanation): boolean {
  const { annotations = {} } = ownerOf(cluster, route)?.metadata ?? {};
  return Object.keys(annotations).some((key) => cluster.customRules.get().rules.get(parseKey(key)?.id ?? "")?.isGuard);
}

/** For an explanation that was made with the right settings. */
export function doubtsOn(sight: Sight, explanation: Explanation, host: string): string[] {
  const { cluster, forbidden } = sight;
  const ingresses = claimants(sight, explanation, host);
  const record = `ConfigMap ${cluster.options.configMap}${OWNERS_SUFFIX}`;
  const isContested =
    new Set(ingresses.map(({ metadata }) => metadata.namespace)).size > 1 || reports(explanation, ["HostConflict"]);
  const service = cluster.objects.Service.get(explanation.backend?.service ?? "");
  const unjudged = [...ingresses, ...(service ? [service] : [])].flatMap((one) => unevaluatedPolicies(cluster, one));
  const doubts = [
    ...unreadInputs(sight),
    ...unknownRules(sight, explanation, ingresses),
    ...(hasCustomGuard(sight, explanation) ? unreadIngressFlag(sight) : []),
    ...unjudged.map(({ message }) => (sight.isLive ? message.replace(/ Add the .*/, "") : message)),
    ...(isContested && forbidden.includes(record)
      ? [`You may not read ${record}, which says who owns this host.`]
      : []),
    ...unlistedKinds(sight, explanation),
  ];
  return [...new Set(doubts)];
}
