import { type Finding, finding } from "../../base/findings.ts";
import { refOf, type Service } from "../../base/objects.ts";
import type { ServicePolicy } from "../../routing/policy.ts";
import type { Settings } from "../../settings/schema.ts";
import { DECLARATIONS } from "../catalog.ts";
import { meantBy } from "../unknown-annotations.ts";
import { aws, isHawsers } from "./dialect.ts";

const RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges";
const ACCESS_LISTS = ["security-groups", "extra-security-groups", "security-group-prefix-lists"].map(
  (name) => aws.prefix + name,
);

/** An error for each annotation that was meant to keep clients from one of hawser's own load balancers, and cannot. */
function unreadGuards(service: Service, settings: Settings): Finding[] {
  const { annotations = {} } = service.metadata;
  const hasRanges = service.spec?.loadBalancerSourceRanges?.length || annotations[RANGES]?.trim();
  if (hasRanges || !isHawsers({ service, settings })) return [];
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

/** Closes the ports for those annotations, whose errors take the place of their warnings. */
export function closedByUnreadGuards(
  service: Service,
  settings: Settings,
  policy: ServicePolicy,
  findings: Finding[],
): { policy: ServicePolicy; findings: Finding[] } {
  const broken = unreadGuards(service, settings);
  if (broken.length === 0) return { policy, findings };
  const others = findings.filter((one) => !broken.some(({ annotation }) => annotation === one.annotation));
  return { policy: { ...policy, closed: true }, findings: [...broken, ...others] };
}
