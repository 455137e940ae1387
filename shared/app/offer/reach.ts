import { oneLine, sentence, shortList } from "../../base/findings.ts";
import { fromAll } from "../../base/globs.ts";
import { labelsOf } from "../../governance/enforce.ts";
import { appliesTo, needsLabels } from "../../governance/match.ts";
import type { AdminPolicy } from "../../settings/policies.ts";
import type { Cluster } from "../cluster.ts";

/** A policy that holds in a namespace, or may. */
export interface Reach {
  policy: AdminPolicy;
  /** What else it depends on, in words. */
  only?: string;
}

export function policiesReaching(cluster: Cluster, namespace: string): Reach[] {
  const hasLabels = cluster.objects.Namespace.get(namespace) !== undefined;
  return cluster.configuration.get().settings.policies.flatMap((policy) => {
    const isInDoubt = !hasLabels && needsLabels(policy.namespaceSelector);
    const widened = { ...policy, kinds: undefined, names: undefined };
    if (isInDoubt) widened.namespaceSelector = undefined;
    const anyObject = { kind: "Ingress", metadata: { name: "", namespace } };
    if (!appliesTo(widened, anyObject, () => labelsOf(cluster, namespace))) return [];
    const names = fromAll(policy.names);
    const conditions = [
      names.join() !== "*" && `for objects named ${shortList(names)}`,
      isInDoubt && "if it selects the namespace, whose labels are not known",
    ];
    return [{ policy, only: conditions.filter(Boolean).join(", ") || undefined }];
  });
}

/** A rule that tests the namespace may name other tenants, so only the admin's words for it are shown. */
export function ruleText({ rule, description, message }: AdminPolicy["rules"][number]): string {
  const words = [...new Set([description, message].flatMap((text) => (text?.trim() ? sentence(oneLine(text)) : [])))];
  if (words.length > 0) return words.join(" ");
  return /\bnamespace\b/.test(rule) ? "A rule without a description." : oneLine(rule).replace(/ +/g, " ");
}
