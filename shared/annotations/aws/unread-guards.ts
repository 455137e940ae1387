import { type Finding, finding } from "../../base/findings.ts";
import { refOf, type Service } from "../../base/objects.ts";
import { isOwnLoadBalancer } from "../../settings/load-balancers.ts";
import type { Settings } from "../../settings/schema.ts";
import { DECLARATIONS } from "../catalog.ts";
import { meantBy } from "../unknown-annotations.ts";
import { aws } from "./dialect.ts";

const RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges";
const ACCESS_LISTS = ["security-groups", "extra-security-groups", "security-group-prefix-lists"].map(
  (name) => aws.prefix + name,
);

/** An error for each annotation that was meant to keep clients from one of hawser's own load balancers, and cannot. */
export function unreadAccessLists(service: Service, settings: Settings): Finding[] {
  const { annotations = {} } = service.metadata;
  const hasRanges = service.spec?.loadBalancerSourceRanges?.length || annotations[RANGES]?.trim();
  if (hasRanges || !isOwnLoadBalancer(service, settings)) return [];
  return Object.entries(annotations).flatMap(([annotation, value]) => {
    const meant = DECLARATIONS.has(annotation) ? annotation : (meantBy(annotation, service) ?? "");
    if (value.trim() === "" || (meant !== RANGES && !ACCESS_LISTS.includes(meant))) return [];
    const cause = "keeps no client out here, so the ports stay closed";
    const remedy =
      meant === RANGES
        ? `Did you mean ${RANGES}?`
        : "List the clients in spec.loadBalancerSourceRanges, or remove this annotation.";
    return [finding("error", "InvalidAnnotation", refOf(service), { annotation, cause, remedy })];
  });
}
