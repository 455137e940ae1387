import { isDeepStrictEqual } from "node:util";
import { checkCustomAnnotations } from "../../annotations/custom/check.ts";
import { NO_RULES, nextRules, type RuleSet } from "../../annotations/custom/rule-set.ts";
import type { Carrier } from "../../annotations/custom/scope.ts";
import { type Finding, finding } from "../../base/findings.ts";
import { type ConfigMap, type Ingress, refOf, type Service, splitKey } from "../../base/objects.ts";
import type { Cluster } from "../cluster.ts";

type Carrying = Service | ConfigMap | Ingress;

const adopted = new WeakMap<Cluster, { spec: unknown; findings: Finding[] }>();

/** A rule may keep clients out without saying `guard: true`, so a deletion must not take it away. */
function withoutObject(previous: RuleSet, key: string | undefined): { ruleSet: RuleSet; findings: Finding[] } {
  if (!key || previous.rules.size === 0) return { ruleSet: { ...NO_RULES, guards: previous.guards }, findings: [] };
  const deleted = finding(
    "error",
    "SettingsDeleted",
    { kind: "ValidationRules", ...splitKey(key) },
    {
      cause: "does not exist, so its last good rules stay in force",
      remedy: "Apply it again. To have no rules, apply it with an empty validation_rules.",
    },
  );
  return { ruleSet: previous, findings: [deleted] };
}

/**
 * Puts the watched ValidationRules object in force, and returns its faults; while it has any, the previous rules stay.
 * It costs one comparison when nothing has changed.
 */
export function adoptRules(cluster: Cluster): Finding[] {
  const key = cluster.options.customValidationRules;
  const object = cluster.objects.ValidationRules.get(key ?? "");
  const spec = object && (object.spec ?? {});
  const last = adopted.get(cluster);
  if (last && isDeepStrictEqual(last.spec, spec)) return last.findings;
  const previous = cluster.customRules.get();
  const { ruleSet, findings } = object ? nextRules(previous, object) : withoutObject(previous, key);
  cluster.customRules.set(ruleSet);
  adopted.set(cluster, { spec, findings });
  return findings;
}

function servicesOf(object: Carrying): string[] {
  if (object.kind !== "Ingress") return object.kind === "Service" ? [object.metadata.name] : [];
  const { rules = [], defaultBackend } = object.spec ?? {};
  const backends = [...rules.flatMap(({ http }) => http?.paths ?? []).map(({ backend }) => backend), defaultBackend];
  return backends.flatMap((backend) => backend?.service?.name ?? []);
}

export function carrierOf(object: Carrying): Carrier {
  return { ref: refOf(object), annotations: object.metadata.annotations ?? {}, services: () => servicesOf(object) };
}

export function customFindings(cluster: Cluster, object: Carrying): Finding[] {
  const carrier = carrierOf(object);
  if (Object.keys(carrier.annotations).length === 0) return [];
  return checkCustomAnnotations(carrier, cluster.customRules.get(), cluster.options);
}
