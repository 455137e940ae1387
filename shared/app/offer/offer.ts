import manifest from "../../../package.json" with { type: "json" };
import { LISTED } from "../../annotations/catalog.ts";
import type { Rule } from "../../annotations/custom/compile.ts";
import { valuesOf } from "../../annotations/custom/expand.ts";
import { isOpenTo, resourcesIn } from "../../annotations/custom/scope.ts";
import { byText } from "../../base/digest.ts";
import { shortList } from "../../base/findings.ts";
import { allowedAnnotations } from "../../governance/allowances.ts";
import { shapesKind } from "../../governance/match.ts";
import type { Cluster } from "../cluster.ts";
import { policiesReaching, type Reach, ruleText } from "./reach.ts";
import type { Offer, Terms } from "./schema.ts";
import { anyObject, termsOf } from "./terms.ts";

const KINDS = ["Ingress", "Service"];

function scopeLimits({ scope }: Rule, namespace: string): string[] {
  return [
    ...(scope.resources.length > 0
      ? [`only for the Services or backends ${shortList(resourcesIn(scope, namespace))}.`]
      : []),
    ...(scope.ingresses.length > 0 ? [`only for the backends of the Ingresses ${shortList(scope.ingresses)}.`] : []),
  ];
}

function summaryOf({ policy, only }: Reach): Offer["policies"][number] {
  const kinds: string[] = policy.kinds ?? KINDS;
  const shaped = kinds.filter((kind) => shapesKind(policy, kind)).join(" or ");
  return {
    name: policy.name,
    action: policy.action,
    only:
      [!KINDS.every((kind) => kinds.includes(kind)) && `for the kind ${kinds.join()}`, only]
        .filter(Boolean)
        .join(", ") || undefined,
    annotations: allowedAnnotations(policy),
    hosts: kinds.some((kind) => kind !== "Service") ? policy.hosts : undefined,
    rules: policy.rules.map((rule) => `${shaped}: ${ruleText(rule)}`),
  };
}

/** What the namespace may use under the settings and rules in force. It shows no template and no snippet. */
export function offerTo(cluster: Cluster, namespace: string): Offer {
  const { settings } = cluster.configuration.get();
  const reaches = policiesReaching(cluster, namespace);
  const termsFor = (key: string, on: readonly string[]): Terms => {
    const objects = on.filter((kind) => KINDS.includes(kind)).map((kind) => anyObject(kind, namespace, settings));
    return termsOf(settings, reaches, objects, key);
  };
  const on = cluster.options.enableCustomAnnotationsOnIngress ? KINDS : ["Service"];
  const rules = [...cluster.customRules.get().rules.values()]
    .filter(({ scope }) => isOpenTo(scope, namespace))
    .sort((a, b) => byText(a.id, b.id))
    .map((rule) => ({ key: `backend.${rule.id}`, rule }));
  const ofCustom = rules.map(({ key, rule }): [string, Terms] => {
    const [terms, limits] = [termsFor(key, on), scopeLimits(rule, namespace)];
    const use = terms.use === "allowed" && limits.length > 0 ? "limited" : terms.use;
    return [key, { ...terms, use, limits: [...limits, ...terms.limits] }];
  });
  const ofBuiltIn = LISTED.map(({ annotation: key, feature }): [string, Terms] => [key, termsFor(key, feature.on)]);
  return {
    namespace,
    version: manifest.version,
    classes: Object.keys(settings.classes),
    custom: rules.map(({ key, rule }) => {
      const { type, description = "", message, isGuard } = rule;
      return { key, type, description, values: valuesOf(rule), message, on, isGuard };
    }),
    terms: Object.fromEntries(
      [...ofCustom, ...ofBuiltIn].filter(([, terms]) => terms.limits.length > 0 || terms.default !== undefined),
    ),
    policies: reaches.map(summaryOf),
  };
}
