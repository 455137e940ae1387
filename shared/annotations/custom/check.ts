import type { FindingCode } from "../../base/finding-codes.ts";
import {
  type Finding,
  type FindingDetails,
  finding,
  listingHint,
  type Severity,
  shortList,
} from "../../base/findings.ts";
import { nearest } from "../../base/nearest.ts";
import { isIngressOrRoute } from "../../base/objects.ts";
import type { ClusterOptions } from "../../routing/cluster-reader.ts";
import type { Rule } from "./compile.ts";
import { expand, type Failure, STAND_IN_BACKEND, STAND_IN_POD, type Variables, valuesOf } from "./expand.ts";
import type { RuleSet } from "./rule-set.ts";
import { type Carrier, FRONTENDS, isOpenTo, parseKey, type Section, scopeBreach } from "./scope.ts";
import { unreadGuardsOf } from "./unread-guards.ts";

/** A custom annotation as one object carries it. */
export interface Use {
  carrier: Carrier;
  annotation: string;
  section: Section;
  rule: Rule;
}

export const GUARD_GONE = "its rule was a guard and is not in force, so the routes that use it answer 503";

/** Its lines, or why it has none. An empty value has none, and hides the value of a wider object. */
export function outcomeOf({ carrier, annotation, section, rule }: Use, variables: Variables): string[] | Failure {
  const breach = scopeBreach(rule.scope, section, carrier);
  if (breach) {
    const remedy = `Remove it, or ask the admin.${carrier.ref.kind === "ConfigMap" ? "" : ` ${listingHint(carrier.ref)}`}`;
    return { error: `'${rule.name}' is out of scope: ${breach}.`, remedy };
  }
  const value = carrier.annotations[annotation] ?? "";
  if (value.trim()) return expand(rule, value, variables);
  return rule.isGuard ? { error: `the guard '${rule.name}' is empty.`, remedy: "Give it a value." } : [];
}

export function failureFinding({ carrier, annotation, section, rule }: Use, failure: Failure): Finding {
  const { error, failedPart } = failure;
  const isOutOfScope = scopeBreach(rule.scope, section, carrier) !== undefined;
  const code = isOutOfScope ? "AnnotationOutOfScope" : "InvalidAnnotation";
  const remedy = (!isOutOfScope && rule.message) || (failure.remedy ?? `Use ${valuesOf(rule)}.`);
  const cause = failedPart ? `${error} Failed part: '${failedPart}'` : error;
  return finding("error", code, carrier.ref, { annotation, cause, remedy });
}

function standIns({ carrier: { ref, services }, section, rule: { scope } }: Use): Variables {
  const frontend = FRONTENDS.find((name) => scope.resources.includes(name)) ?? "http";
  if (section === "frontend") return { ...STAND_IN_POD, FRONTEND: frontend };
  const [service] = services();
  return {
    ...STAND_IN_POD,
    ...STAND_IN_BACKEND,
    ...(service && { SERVICE: service, NAMESPACE: ref.namespace }),
    ...(isIngressOrRoute(ref) && { INGRESS: ref.name }),
  };
}

/** For a key that no rule has: what to say if it looks meant for one. Other keys belong to other tools. */
function unknownDetails(
  { ref }: Carrier,
  annotation: string,
  ruleSet: RuleSet,
  options: ClusterOptions,
): FindingDetails | undefined {
  const { section = "backend", id = annotation } = parseKey(annotation) ?? {};
  const { prefix, rules } = ruleSet;
  if (prefix === undefined) {
    if (id === annotation || !options.customValidationRules) return undefined;
    const cause = `has no effect while ValidationRules ${options.customValidationRules} is not in force`;
    return { cause, remedy: "Ask the admin to apply the rules." };
  }
  const [written = "", name = ""] = id.split("/");
  const isOurs = id !== annotation && written === prefix;
  const isNearMiss = rules.has(`${prefix}/${name}`) && nearest(written.replace(/^\w+\.(?=.+\.)/, ""), [prefix]);
  // A key such as haproxy.org/maxconn, without a section, is another controller's own.
  if (!isOurs && !(isNearMiss && (id !== annotation || !written.startsWith("haproxy.")))) return undefined;
  const usable = [...rules.values()].filter(({ scope }) => ref.kind === "ConfigMap" || isOpenTo(scope, ref.namespace));
  const names = usable.map((rule) => rule.name);
  const meant = nearest(name, names);
  const others = names.length > 0 ? `Use ${shortList(names)}` : "Remove it";
  const remedy = meant ? `Did you mean ${section}.${prefix}/${meant}?` : `${others}, or ask the admin for a rule.`;
  return { cause: "unknown custom annotation, so it has no effect", remedy };
}

/** The verdict on the custom annotations of a Service, an Ingress or the controller ConfigMap. */
export function checkCustomAnnotations(carrier: Carrier, ruleSet: RuleSet, options: ClusterOptions): Finding[] {
  const unread = unreadGuardsOf(carrier, ruleSet, options.enableCustomAnnotationsOnIngress);
  return Object.entries(carrier.annotations).flatMap(([annotation, value]): Finding[] => {
    const broken = unread.find((one) => one.finding.annotation === annotation);
    if (broken) return [broken.finding];
    const say = (severity: Severity, code: FindingCode, details: FindingDetails): Finding[] => [
      finding(severity, code, carrier.ref, { annotation, ...details }),
    ];
    const { section = "backend", id = "" } = parseKey(annotation) ?? {};
    const rule = ruleSet.rules.get(id);
    if (!rule && !Object.hasOwn(ruleSet.guards, id)) {
      const details = unknownDetails(carrier, annotation, ruleSet, options);
      return details ? say("warning", "UnknownAnnotation", details) : [];
    }
    if (isIngressOrRoute(carrier.ref) && !options.enableCustomAnnotationsOnIngress) {
      const remedy = "Put it on the Service, or ask the admin for --enable-custom-annotations-on-ingress.";
      return say("warning", "NoEffect", { cause: "custom annotations are not read from Ingresses", remedy });
    }
    if (!rule) return say("warning", "GuardRuleGone", { cause: GUARD_GONE, remedy: "Restore the rule, or remove it." });
    const use = { carrier, annotation, section, rule };
    const outcome = outcomeOf(use, standIns(use));
    if (!Array.isArray(outcome)) return [failureFinding(use, outcome)];
    const cause = "is empty, so it sets nothing, and hides a value that an Ingress or the ConfigMap gives";
    return value.trim() ? [] : say("warning", "NoEffect", { cause, remedy: "Give it a value, or remove it." });
  });
}
