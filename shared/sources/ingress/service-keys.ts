// A Service's annotations for its routes count as written on the Ingress. So policies and conflicts see them as one object's.
import { allNamesOf, DECLARATIONS, fieldsOf, isForeign, passesToRoutes } from "../../annotations/catalog.ts";
import { among, type Finding } from "../../base/findings.ts";
import { type Ingress, keyOf, type Service } from "../../base/objects.ts";
import type { Annotations } from "../../governance/annotations.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import type { Test } from "../../routing/directives.ts";
import type { ServiceTarget } from "../../routing/model.ts";
import type { IngressView } from "./view.ts";

/** Undefined where there are none, so that other changes to a Service do not reach its Ingresses. */
export function routeKeysOf({ metadata }: Service): Annotations | undefined {
  const entries = Object.entries(metadata.annotations ?? {}).filter(([annotation]) => passesToRoutes(annotation));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The Service's value takes the place of the Ingress's, but two snippets both apply. */
function joined(ingress: Ingress, ofService: Annotations, isRead: (annotation: string) => boolean): Ingress {
  const annotations = { ...ingress.metadata.annotations };
  const added = Object.entries(ofService).map(([annotation, value]) => {
    const rivals = allNamesOf(annotation).filter((name) => Object.hasOwn(annotations, name) && isRead(name));
    const [own] = DECLARATIONS.get(annotation)?.key.snippet ? rivals.map((name) => annotations[name]) : [];
    for (const name of rivals) delete annotations[name];
    return [annotation, own ? `${value}\n${own}` : value];
  });
  return {
    ...ingress,
    metadata: { ...ingress.metadata, annotations: { ...annotations, ...Object.fromEntries(added) } },
  };
}

/** The Service has its other faults in its own verdict. None of them may keep the Ingress from being applied. */
function findingsOfPair(pair: IngressView, own: IngressView, service: string): Finding[] {
  const isKnown = among(own.findings);
  return pair.findings
    .filter((one) => ["PolicyViolation", "ConflictingAnnotations"].includes(one.code) && !isKnown(one))
    .map((one) => ({
      ...one,
      severity: "warning",
      message: `with the annotations of Service ${service}: ${one.message}`,
    }));
}

/** A condition that cannot be read must not give its Service every request. */
const NEVER: Test = { alternatives: [] };

/** Gives each path what its Service asks for. `viewOf` reads an Ingress as `view` was read. */
export function withServiceKeys(
  cluster: GovernedCluster,
  ingress: Ingress,
  view: IngressView,
  keysOf: (service: string) => Annotations | undefined,
  viewOf: (ingress: Ingress) => IngressView,
): IngressView {
  const isRead = (annotation: string): boolean => !isForeign(annotation, [view.profile]);
  const targets = [...view.paths.map(({ target }) => target), view.defaultBackend];
  const byService: NonNullable<IngressView["byService"]> = {};
  const findings: Finding[] = [];
  for (const service of new Set(
    targets.flatMap((target: ServiceTarget | undefined) => (target ? keyOf(target) : [])),
  )) {
    const keys = Object.entries(keysOf(service) ?? {}).filter(([annotation]) => isRead(annotation));
    if (keys.length === 0) continue;
    const pair = viewOf(joined(ingress, Object.fromEntries(keys), isRead));
    const isConditional = keys.some(
      ([annotation, value]) => value.trim() && fieldsOf(annotation).includes("condition"),
    );
    const condition = isConditional ? (cluster.services.get(service)?.policy.condition ?? NEVER) : undefined;
    const isOfService = (key: string): boolean => keys.some(([annotation]) => annotation === key);
    const setBy = pair.setBy.map((one) =>
      one.from === "annotation" && isOfService(one.key) ? { ...one, service } : one,
    );
    byService[service] = { policy: { ...pair.policy, condition }, setBy };
    findings.push(...findingsOfPair(pair, view, service));
  }
  return Object.keys(byService).length > 0 ? { ...view, byService, findings: [...view.findings, ...findings] } : view;
}
