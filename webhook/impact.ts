import { setImmediate as yieldTurn } from "node:timers/promises";
import { isGatewayKind } from "../shared/api/kinds.ts";
import { Cluster } from "../shared/app/cluster.ts";
import { readConfiguration } from "../shared/app/controller-map.ts";
import { adoptRules } from "../shared/app/custom-annotations/rules.ts";
import { describeObject, type Finding, finding, identityOf, isError } from "../shared/base/findings.ts";
import { type AnyObject, keyOf, refOf } from "../shared/base/objects.ts";
import { findingsOf } from "./verdict.ts";

/** Half of what the API server waits for an answer. */
const LONGEST_LOOK_MS = 5000;
/** Other reviews are answered between turns of this length. */
const TURN_MS = 10;
const LISTED_OBJECTS = 10;

/** Whether the object is the settings or the rules, which bear on every other. */
export function governs({ options }: Cluster, { kind, metadata }: AnyObject): boolean {
  const key = kind === "ConfigMap" ? options.configMap : kind === "ValidationRules" && options.customValidationRules;
  return key === keyOf(metadata);
}

/** An empty cluster under the settings and rules that would be in force. Undefined if the change would not be. */
function clusterUnder(present: Cluster, base: string, change: AnyObject): Cluster | undefined {
  const next = new Cluster(present.options);
  const configuration =
    change.kind === "ConfigMap"
      ? readConfiguration(change.data ?? {}, refOf(change), { base, tolerateUnknownKeys: true }).configuration
      : present.configuration.get();
  if (!configuration) return undefined;
  next.configuration.set(configuration);
  next.ingresses.seniority.adopt(present.ingresses.seniority.record);
  next.customRules.set(present.customRules.get());
  const key = present.options.customValidationRules ?? "";
  next.set(
    "ValidationRules",
    key,
    change.kind === "ValidationRules" ? change : present.objects.ValidationRules.get(key),
  );
  const faults = adoptRules(next);
  return change.kind === "ValidationRules" && faults.length > 0 ? undefined : next;
}

interface Effect {
  breaks: boolean;
  cause: string;
}

function servesClassOf(cluster: Cluster, object: AnyObject): boolean {
  if (object.kind === "Ingress") return cluster.profileOf(object) !== undefined;
  if (object.kind !== "Gateway") return false;
  const { enabled, controllerName } = cluster.configuration.get().settings.gateways;
  const named = cluster.objects.GatewayClass.get(object.spec?.gatewayClassName ?? "");
  return enabled && named?.spec?.controllerName === controllerName;
}

/** A Service counts only where the present verdicts see it too, or the two would differ for that alone. */
function bearsOnOthers(present: Cluster, { kind, metadata }: AnyObject): boolean {
  if (kind === "Service") return present.objects.Service.get(keyOf(metadata)) !== undefined;
  return kind === "Ingress" || isGatewayKind(kind);
}

function effectOn(object: AnyObject, present: Cluster, next: Cluster, base: string): Effect | undefined {
  const subject = describeObject(refOf(object));
  if (servesClassOf(present, object) && !servesClassOf(next, object)) {
    return { breaks: true, cause: `would break ${subject}: its class would no longer be served` };
  }
  const after = findingsOf(next, base, object).filter(({ severity }) => severity !== "info");
  if (after.length === 0) return undefined;
  const identify = (one: Finding): string => `${one.severity} ${identityOf(one)}`;
  const before = new Set(findingsOf(present, base, object).map(identify));
  const added = after.filter((one) => !before.has(identify(one)));
  // GuardRuleGone is no error of the Ingress, but it closes its routes.
  const breaking = added.find((one) => isError(one) || one.code === "GuardRuleGone");
  const worst = breaking ?? added[0];
  if (!worst) return undefined;
  const more = added.length > 1 ? ` (and ${added.length - 1} more)` : "";
  const cause = `would ${breaking ? "break" : "give a warning to"} ${subject}${more}: [${worst.code}] ${worst.message}`;
  return { breaks: breaking !== undefined, cause };
}

/** Warnings about the stored objects that new settings or rules would break. */
export async function impactOf(
  present: Cluster,
  base: string,
  change: AnyObject,
  stored: readonly AnyObject[],
  deadline = performance.now() + LONGEST_LOOK_MS,
): Promise<Finding[]> {
  const next = clusterUnder(present, base, change);
  if (!next) return [];
  let turnEnd = performance.now() + TURN_MS;
  const hasTime = async (): Promise<boolean> => {
    if (performance.now() > turnEnd) {
      await yieldTurn();
      turnEnd = performance.now() + TURN_MS;
    }
    return performance.now() < deadline;
  };

  const judged = stored.filter(({ kind }) => ["Ingress", "Service", "ConfigMap"].includes(kind) || isGatewayKind(kind));
  for (const object of stored.filter(({ kind }) => kind === "Namespace" || kind === "IngressClass")) {
    next.set(object.kind, keyOf(object.metadata), object);
  }
  next.graph.settle();
  for (const [position, object] of judged.filter((one) => bearsOnOthers(present, one)).entries()) {
    if (!(await hasTime())) break;
    next.set(object.kind, keyOf(object.metadata), object);
    if (position % 100 === 0) next.graph.settle();
  }
  next.graph.settle();

  const effects: Effect[] = [];
  let checked = 0;
  for (const object of judged) {
    if (!(await hasTime())) break;
    const isReplaced = object.kind === change.kind && keyOf(object.metadata) === keyOf(change.metadata);
    const effect = isReplaced ? undefined : effectOn(object, present, next, base);
    if (effect) effects.push(effect);
    checked += 1;
  }
  return report(change, effects, judged.length - checked);
}

function report(change: AnyObject, effects: Effect[], unchecked: number): Finding[] {
  const broken = effects.filter(({ breaks }) => breaks);
  const listed = [...broken, ...effects.filter(({ breaks }) => !breaks)].slice(0, LISTED_OBJECTS);
  const remedy =
    "To see them all, give `hawser check` this file and the output of `kubectl get ing,svc,ns -A -o yaml`.";
  const total = `would break ${broken.length} stored objects, and give warnings to ${effects.length - broken.length}`;
  return [
    ...(unchecked > 0
      ? [{ cause: `there was no time to check its effect on ${unchecked} stored objects`, remedy }]
      : []),
    ...(effects.length > listed.length ? [{ cause: total, remedy }] : []),
    ...listed,
  ].map((details) => finding("warning", "AffectsStoredObjects", refOf(change), details));
}
