import { isReadOn } from "../shared/annotations/catalog.ts";
import { currentForms, SUCCESSORS } from "../shared/annotations/current-forms.ts";
import type { Cluster } from "../shared/app/cluster.ts";
import { type Finding, finding, isError } from "../shared/base/findings.ts";
import { type AnyObject, type Ingress, refOf, type Service } from "../shared/base/objects.ts";
import { type Annotations, missingDefaults } from "../shared/governance/annotations.ts";
import { enforce, policiesFor, profilesOf } from "../shared/governance/enforce.ts";
import { hasNeedlessNodePort } from "../shared/governance/solvers.ts";
import type { Submission } from "./review.ts";

export interface Mutation {
  /** The annotations to write. */
  annotations: Annotations;
  /** The Service is to be of type ClusterIP. */
  dropsNodePorts?: boolean;
  /** One warning for each annotation. */
  findings: Finding[];
}

interface Change {
  annotation: string;
  /** Left out if the change is only a warning, and writes nothing. */
  value?: string;
  cause: string;
  remedy?: string;
}

/** The annotations that take effect. Copying a denied one to its current name would get the update refused. */
function usableAnnotations(cluster: Cluster, object: Ingress | Service): Annotations {
  const allowed = Object.entries(enforce(cluster, object).object.metadata.annotations ?? {});
  const { settings } = cluster.configuration.get();
  return Object.fromEntries(allowed.filter(([annotation]) => isReadOn(object, annotation, settings)));
}

/** Copies deprecated annotations to their current names. Those win, so a stale copy would hide the author's edit. */
function currentFormChanges(cluster: Cluster, object: Ingress | Service, submission: Submission): Change[] {
  const [own, before] = [object.metadata.annotations ?? {}, submission.previous?.metadata.annotations ?? {}];
  const [wanted, earlier] = [currentForms(usableAnnotations(cluster, object)), currentForms(before)];
  const isOn = cluster.configuration.get().settings.admission.addCurrentForms;
  const isCopy = (annotation: string): boolean =>
    own[annotation] === earlier[annotation] &&
    own[annotation] === before[annotation] &&
    submission.authored?.()?.has(annotation) === false;
  return Object.keys({ ...earlier, ...wanted }).flatMap((annotation): Change[] => {
    const value = wanted[annotation];
    const sources = [...SUCCESSORS].flatMap(([old, current]) => (current === annotation ? [old] : []));
    const named = sources.filter((old) => Object.hasOwn(own, old)).join(", ");
    if (!Object.hasOwn(own, annotation)) {
      const cause = `added, as the current form of ${named || "a default"}`;
      return isOn && value ? [{ annotation, value, cause, remedy: "Use it in the manifest instead." }] : [];
    }
    if (!isCopy(annotation) || value === own[annotation]) return [];
    if (value) return [{ annotation, value, cause: `updated, as hawser's copy of ${named}` }];
    const remedy = "Put it in the manifest, or remove it with kubectl annotate.";
    return named ? [] : [{ annotation, cause: "was added by hawser for a deprecated annotation, and stays", remedy }];
  });
}

/** What the mutating webhook writes. Ingresses of other classes get nothing. */
export function mutationOf(cluster: Cluster, submission: Submission): Mutation {
  const object: AnyObject | undefined = submission.object;
  const isOurs = object?.kind === "Service" || (object?.kind === "Ingress" && cluster.profileOf(object));
  if (!isOurs) return { annotations: {}, findings: [] };
  const policies = policiesFor(cluster, object);
  // Policies exempt a ClusterIP solver, and cert-manager does not mind if its NodePort Service becomes one.
  const isExposedSolver = object.kind === "Service" && !submission.previous && hasNeedlessNodePort(object, policies);
  if (isExposedSolver && enforce(cluster, object).findings.some(isError))
    return { annotations: {}, dropsNodePorts: true, findings: [] };
  const defaults = missingDefaults(
    policies,
    object.kind,
    object.metadata.annotations ?? {},
    profilesOf(cluster, object),
  );
  const changes = [
    ...Object.entries(defaults).map(([annotation, value]): Change => {
      const policy = policies.find((one) => one.defaults[annotation] === value);
      return { annotation, value, cause: `added, as a default of policy ${policy?.name}` };
    }),
    ...currentFormChanges(cluster, object, submission).filter(({ annotation }) => !Object.hasOwn(defaults, annotation)),
  ];
  return {
    annotations: Object.fromEntries(
      changes.flatMap(({ annotation, value }) => (value === undefined ? [] : [[annotation, value]])),
    ),
    findings: changes.map((change) => finding("warning", "AnnotationAdded", refOf(object), change)),
  };
}
