import { allNamesOf, DECLARATIONS, dialectOf, isForeign, isReadOn, profilesInUse } from "../annotations/catalog.ts";
import { parseKey } from "../annotations/custom/scope.ts";
import { isLeftToOriginal } from "../annotations/declare.ts";
import { type Translation, translate } from "../annotations/translate.ts";
import { type Condition, compileCondition } from "../base/cel/condition.ts";
import { fromJson } from "../base/cel/values.ts";
import { among, type Finding, type FindingDetails, finding, listingHint, quote, sentence } from "../base/findings.ts";
import { matchesAny } from "../base/globs.ts";
import {
  type Ingress,
  type KubeObject,
  NAMESPACE_NAME_LABEL,
  type ObjectRef,
  refOf,
  type Service,
} from "../base/objects.ts";
import type { Labels } from "../base/selector.ts";
import { type AdminPolicy, RULE_VARIABLES } from "../settings/policies.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Settings } from "../settings/schema.ts";
import { allowedAnnotations, shownDefault } from "./allowances.ts";
import {
  type Annotations,
  type Ask,
  deniedEquivalent,
  forbids,
  missingDefaults,
  withListedNames,
} from "./annotations.ts";
import type { GovernedCluster } from "./governed-cluster.ts";
import { appliesTo, shapesKind } from "./match.ts";
import { liftedGuard } from "./pinned-guards.ts";
import { hasNeedlessNodePort, isInternal, isSolver, isSolverService, withoutForeignAnnotations } from "./solvers.ts";

/** An object as the admin's policies let it be served. */
export interface Enforced<T> {
  /** With the defaults, and without the denied annotations. */
  object: T;
  findings: Finding[];
  /** It breaks a rule, or has lost a guard, so its traffic gets 503. */
  isClosed: boolean;
  /** The lost guard was for whole hosts, so the other Ingresses there relied on it too. */
  closesHosts?: boolean;
  /** It was spared the policies as a solver, so nothing but a challenge may reach it. */
  isForChallengesOnly?: boolean;
}

export function labelsOf(cluster: GovernedCluster, namespace: string): Labels {
  return { ...cluster.objects.Namespace.get(namespace)?.metadata.labels, [NAMESPACE_NAME_LABEL]: namespace };
}

/** The policies that choose the object, as the admin wrote them. */
export function policiesChoosing(cluster: GovernedCluster, object: KubeObject): AdminPolicy[] {
  const labels = () => labelsOf(cluster, object.metadata.namespace ?? "");
  return cluster.configuration.get().settings.policies.filter((policy) => appliesTo(policy, object, labels));
}

/** Whether a policy objects to what the solver asks of other tools, such as a DNS record. */
function asksTooMuchOfOthers(solver: Ingress | Service, policy: AdminPolicy): boolean {
  const bare = withoutForeignAnnotations(solver);
  const foreign = Object.keys(solver.metadata.annotations ?? {}).filter(
    (annotation) => !Object.hasOwn(bare.metadata.annotations ?? {}, annotation),
  );
  if (foreign.some((annotation) => matchesAny(policy.denyAnnotations ?? [], annotation))) return true;
  return foreign.length > 0 && brokenRules(policy, solver).length > brokenRules(policy, bare).length;
}

function isExempt(object: Ingress | Service, policies: readonly AdminPolicy[]): boolean {
  const isPlain =
    object.kind === "Ingress" ? isSolver(object, policies) : isSolverService(object, policies) && isInternal(object);
  return isPlain && !policies.some((policy) => asksTooMuchOfOthers(object, policy));
}

/** The policies that shape the object. A solver is held to their hosts alone, which shared/sources/ingress/admin-policies.ts does. */
export function policiesFor(cluster: GovernedCluster, object: Ingress | Service): AdminPolicy[] {
  const policies = policiesChoosing(cluster, object);
  return policies.length > 0 && isExempt(object, policies) ? [] : policies;
}

export function violation(policy: AdminPolicy, object: ObjectRef, details: FindingDetails): Finding {
  return finding(policy.action === "deny" ? "error" : "warning", "PolicyViolation", object, details);
}

const conditions = new WeakMap<object, Condition>();

export function brokenRules(policy: AdminPolicy, object: Ingress | Service): Finding[] {
  if (policy.rules.length === 0 || !shapesKind(policy, refOf(object).kind)) return [];
  // A rule that was written for the route's kind sees the route, and any other the Ingress that stands for it.
  const route = object.kind === "Ingress" ? object.standsFor : undefined;
  const shape = route && policy.kinds?.some((kind) => kind === route.kind) ? route : object;
  // Only what a file, a review and a stored object have in common, so that a rule says the same of all three.
  const { kind, spec = {} } = shape;
  const { name, namespace, labels = {}, annotations = {} } = object.metadata;
  const variables = { object: fromJson({ kind, metadata: { name, namespace, labels, annotations }, spec }) };
  return policy.rules.flatMap((rule) => {
    const condition = conditions.get(rule) ?? compileCondition(rule.rule, RULE_VARIABLES);
    conditions.set(rule, condition);
    const { passed, failedPart = rule.rule, error } = condition(variables);
    if (passed) return [];
    const reason = rule.message ?? `${failedPart} does not hold`;
    const isExposedSolver = object.kind === "Service" && isSolverService(object, [policy]);
    const remedy = isExposedSolver
      ? "Set serviceType: ClusterIP in the Issuer's solver."
      : [rule.description && sentence(rule.description.trim()), error && `The rule could not be evaluated: ${error}`]
          .filter(Boolean)
          .join(" ");
    return [violation(policy, refOf(object), { cause: `policy ${policy.name}: ${reason}`, remedy })];
  });
}

/** What skipping the annotation could open. */
function guardOf(cluster: GovernedCluster, annotation: string, value: string): "route" | "host" | undefined {
  const id = parseKey(annotation)?.id;
  if (id) return cluster.customRules.get().guards[id] && "route";
  const { snippet, guard } = DECLARATIONS.get(annotation)?.key ?? {};
  return snippet?.mayGuard(value) ? snippet.scope : guard || undefined;
}

/** Why the policy rules the annotation out, under its own name or as another way to a denied feature. */
export function banOn(
  settings: Settings,
  policy: AdminPolicy,
  object: Ingress | Service,
  ask: Ask,
): string | undefined {
  if (forbids(policy, ask.annotation)) return `policy ${policy.name} does not allow this annotation`;
  // An annotation that is not read cannot get around a policy.
  if (!isReadOn(object, ask.annotation, settings)) return undefined;
  // What AWS does for a Service is not what hawser does for an Ingress.
  const dialect = dialectOf(ask.annotation);
  const denied = deniedEquivalent(policy, ask, !!dialect && isLeftToOriginal(dialect, object, settings));
  return denied && `does the work of ${denied}, which policy ${policy.name} does not allow`;
}

/** The values that the policies' defaults give the annotation. Such a value is no request of the tenant's. */
export function defaultsFor(policies: readonly AdminPolicy[], annotation: string): string[] {
  return policies.flatMap(({ defaults }) =>
    allNamesOf(annotation).flatMap((name) => (Object.hasOwn(defaults, name) ? (defaults[name] ?? []) : [])),
  );
}

function denial(cluster: GovernedCluster, policy: AdminPolicy, object: Ingress | Service, ask: Ask): Finding[] {
  const { annotation, value } = ask;
  const { settings } = cluster.configuration.get();
  const mayLift = !forbids(policy, annotation) && isReadOn(object, annotation, settings);
  const guard = mayLift && liftedGuard(policy, policiesFor(cluster, object), ask);
  const cause = guard
    ? `would let requests around ${guard}, which policy ${policy.name} fixes`
    : banOn(settings, policy, object, ask);
  if (!cause) return [];
  const [pinned] = defaultsFor(policiesFor(cluster, object), annotation);
  const allowed =
    pinned === undefined
      ? `The policy allows ${allowedAnnotations(policy)}${guard ? ", unless it weakens that guard" : ""}.`
      : `The only value allowed is ${quote(shownDefault(annotation, pinned))}.`;
  const remedy = `Remove it, or ask the cluster's admin. ${allowed} ${listingHint(refOf(object))}`;
  return [violation(policy, refOf(object), { annotation, value, cause, remedy })];
}

function deniedBy(denials: readonly Finding[]): string[] {
  return denials.flatMap(({ severity, annotation }) => (severity === "error" && annotation) || []);
}

/** Those under which the object's annotations are read. */
export function profilesOf(cluster: GovernedCluster, object: Ingress | Service): Profile[] {
  if (object.kind === "Service") return profilesInUse(cluster.configuration.get().settings);
  return [cluster.profileOf(object) ?? []].flat();
}

/** The annotations but for the policies' own defaults, which the mutating webhook may have put there. */
export function asksOf(cluster: GovernedCluster, policies: readonly AdminPolicy[], object: Ingress | Service): Ask[] {
  let known: Translation | undefined;
  const profile = object.kind === "Ingress" ? cluster.profileOf(object) : undefined;
  const translation = (): Translation => (known ??= translate(object, cluster.configuration.get(), profile));
  // Another tool's annotation is judged by its own name alone.
  const isSpared = (annotation: string): boolean =>
    isForeign(annotation, profilesOf(cluster, object)) &&
    !policies.some(({ denyAnnotations = [] }) => matchesAny(denyAnnotations, annotation));
  return Object.entries(object.metadata.annotations ?? {}).flatMap(([annotation, value]) =>
    defaultsFor(policies, annotation).includes(value) || isSpared(annotation) ? [] : { annotation, value, translation },
  );
}

/** A denied annotation may override another that is no better, so what is left is judged again. */
function denialsOn(cluster: GovernedCluster, policies: readonly AdminPolicy[], object: Ingress | Service): Finding[] {
  const [own, asks] = [Object.entries(object.metadata.annotations ?? {}), asksOf(cluster, policies, object)];
  const denials = policies.flatMap((policy) => asks.flatMap((ask) => denial(cluster, policy, object, ask)));
  const denied = deniedBy(denials);
  if (denied.length === 0) return denials;
  const annotations = Object.fromEntries(own.filter(([annotation]) => !denied.includes(annotation)));
  const [rest, isTold] = [{ ...object, metadata: { ...object.metadata, annotations } }, among(denials)];
  return [...denials, ...denialsOn(cluster, policies, rest).filter((one) => !isTold(one))];
}

export function enforce<T extends Ingress | Service>(cluster: GovernedCluster, written: T): Enforced<T> {
  const policies = policiesFor(cluster, written);
  if (policies.length === 0) {
    const isForChallengesOnly = policiesChoosing(cluster, written).length > 0;
    return { object: written, findings: [], isClosed: false, ...(isForChallengesOnly && { isForChallengesOnly }) };
  }
  const withDefaults = (annotations: Annotations): T => {
    const added = missingDefaults(policies, refOf(written).kind, annotations, profilesOf(cluster, written));
    return { ...written, metadata: { ...written.metadata, annotations: { ...annotations, ...added } } };
  };
  const own = Object.entries(written.metadata.annotations ?? {});
  const denials = denialsOn(cluster, policies, written);
  const denied = deniedBy(denials);
  const lostGuards = own.flatMap(([name, value]) => (denied.includes(name) && guardOf(cluster, name, value)) || []);
  const asRulesSeeIt = withDefaults(withListedNames(Object.fromEntries(own), profilesOf(cluster, written)));
  const broken = policies.flatMap((policy) => brokenRules(policy, asRulesSeeIt));
  const isClosed = broken.some(({ severity }) => severity === "error") || lostGuards.length > 0;
  // Closing a solver's Service would not close its node port, so it still serves challenges.
  const isForChallengesOnly = isClosed && written.kind === "Service" && hasNeedlessNodePort(written, policies);
  return {
    object: withDefaults(Object.fromEntries(own.filter(([annotation]) => !denied.includes(annotation)))),
    findings: [...denials, ...broken],
    isClosed: isClosed && !isForChallengesOnly,
    ...(isForChallengesOnly && { isForChallengesOnly }),
    closesHosts: lostGuards.includes("host"),
  };
}

/** A closed Service has no ports, so every route to it answers 503. */
export function servedService({ object, isClosed }: Enforced<Service>): Service {
  return isClosed ? { ...object, spec: {} } : object;
}
