// What makes a clean result worth less than it looks. Under `--strict`, these are findings.
import { distance } from "fastest-levenshtein";
import { dialectOf } from "../shared/annotations/catalog.ts";
import { classAnnotationOf, classNamedBy } from "../shared/annotations/classes.ts";
import { parseKey } from "../shared/annotations/custom/scope.ts";
import type { Cluster } from "../shared/app/cluster.ts";
import { describeObject, type Finding, finding } from "../shared/base/findings.ts";
import { isRoute } from "../shared/base/gateway-objects.ts";
import { type AnyObject, isIngressOrRoute, keyOf, refOf } from "../shared/base/objects.ts";
import { policiesChoosing } from "../shared/governance/enforce.ts";
import { appliesTo, needsLabels } from "../shared/governance/match.ts";
import { tcpServicesKey } from "../shared/sources/tcp-services/source.ts";
import { NO_OBJECT } from "./inputs.ts";
import type { JudgingOptions } from "./options.ts";

export function classesOf(cluster: Cluster): string[] {
  return Object.keys(cluster.configuration.get().settings.classes);
}

function isRouting(object: AnyObject): object is Extract<AnyObject, { kind: "Ingress" | "HTTPProxy" }> {
  return object.kind === "Ingress" || object.kind === "HTTPProxy";
}

function isServed(cluster: Cluster, object: AnyObject): boolean {
  if (isRoute(object)) return cluster.gateways.view(object) !== undefined;
  if (object.kind === "Gateway" || object.kind === "ListenerSet")
    return cluster.gateways.parent(describeObject(refOf(object))) !== undefined;
  if (isRouting(object)) return cluster.profileOf(object) !== undefined;
  const { className } = cluster.configuration.get().settings.loadBalancers;
  return object.kind === "Service" && object.spec?.loadBalancerClass === className;
}

/** A Service that asks nothing of hawser does not count, or every application would seem to be judged. */
function isRead(cluster: Cluster, object: AnyObject): boolean {
  const key = keyOf(object.metadata);
  if (object.kind === "ConfigMap") return key === cluster.options.configMap || key === tcpServicesKey(cluster);
  if (object.kind !== "Service") return object.kind === "ValidationRules";
  return (
    Object.keys(object.metadata.annotations ?? {}).some((one) => dialectOf(one) ?? parseKey(one)) ||
    policiesChoosing(cluster, object).some(({ kinds }) => kinds?.includes("Service"))
  );
}

/** Beside an empty input, or Ingresses that were all passed over, hawser's own configuration proves nothing. */
export function nothingJudged(cluster: Cluster, objects: readonly AnyObject[], hasEmptyInput: boolean): Finding[] {
  const isOnlyConfiguration = !hasEmptyInput && !objects.some((one) => isRouting(one) || isRoute(one));
  if (objects.some((object) => isServed(cluster, object) || (isOnlyConfiguration && isRead(cluster, object))))
    return [];
  return [
    finding("warning", "NothingJudged", NO_OBJECT, {
      cause: `nothing was judged: the inputs hold no Ingress or route that hawser serves (classes: ${classesOf(cluster).join(", ")})`,
      remedy: "Check the inputs, the class and --settings.",
    }),
  ];
}

/** Numbered classes, and an internal one beside an external one, are near each other on purpose. */
function isSlipFor(served: string, written: string): boolean {
  const stem = (name: string): string => name.replace(/(?<![a-z])(in|ex)(?=t(ernal)?\b)/g, "").replace(/-?\d+/g, "");
  if (stem(served) === stem(written)) return false;
  return distance(served, written.trim().toLowerCase()) <= (served.length > 4 ? 2 : 1);
}

export function mistypedClass(cluster: Cluster, object: AnyObject): Finding[] {
  if (object.kind !== "Ingress") return [];
  const value = classNamedBy(object);
  const classes = classesOf(cluster);
  if (!value || classes.includes(value) || cluster.objects.IngressClass.get(value)) return [];
  const meant = classes.find((served) => isSlipFor(served, value));
  if (!meant) return [];
  const annotation = classAnnotationOf(object);
  const isAnnotated = annotation && object.metadata.annotations?.[annotation];
  return [
    finding("warning", "MistypedClass", refOf(object), {
      ...(isAnnotated ? { annotation } : { field: ["spec", "ingressClassName"] }),
      value,
      cause: "hawser does not serve this class, so the Ingress was not judged",
      remedy: `Did you mean ${meant}? If it is another controller's, add its IngressClass to the inputs.`,
    }),
  ];
}

export function unevaluatedPolicies(cluster: Cluster, object: AnyObject): Finding[] {
  const { namespace = "" } = object.metadata;
  if ((!isIngressOrRoute(object) && object.kind !== "Service") || cluster.objects.Namespace.get(namespace)) return [];
  const about = (selector: string): Finding =>
    finding("warning", "PolicyNotEvaluated", refOf(object), {
      cause: `${selector} selects by label, and the labels of namespace ${namespace} are not known`,
      remedy: "Add the Namespace to the inputs.",
    });
  if (cluster.options.watchNamespaceSelector) return [about("watch.namespaceSelector")];
  if (object.kind !== "Service" && !isServed(cluster, object)) return [];
  const { policies } = cluster.configuration.get().settings;
  return policies
    .filter(({ namespaceSelector, ...rest }) => needsLabels(namespaceSelector) && appliesTo(rest, object, () => ({})))
    .map(({ name }) => about(`policy ${name}`));
}

/** The policies and rules that a flag names, and the inputs lack. */
export function absentObjects(
  { objects }: Cluster,
  { configmap, customValidationRules: rules }: JudgingOptions,
): Finding[] {
  return [
    ...(configmap && !objects.ConfigMap.get(configmap) ? [`ConfigMap ${configmap}`] : []),
    ...(rules && !objects.ValidationRules.get(rules) ? [`ValidationRules ${rules}`] : []),
  ].map((name) =>
    finding("warning", "PolicyNotEvaluated", NO_OBJECT, {
      cause: `${name} is not among the inputs, so it was not used`,
      remedy: "Add it, or leave its flag out.",
    }),
  );
}
