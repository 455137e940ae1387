import { failureFinding, GUARD_GONE, outcomeOf, type Use } from "../../annotations/custom/check.ts";
import type { Variables } from "../../annotations/custom/expand.ts";
import { type Carrier, covers, type Place, parseKey, scopeBreach } from "../../annotations/custom/scope.ts";
import { byText } from "../../base/digest.ts";
import { type Code, comment, commentText, directivesOf, verbatim } from "../../base/printer.ts";
import type { Builder } from "../../haproxy/builders/builder.ts";
import type { Cluster } from "../cluster.ts";

/** One annotation's part of a backend or frontend. */
export interface Entry {
  id: string;
  priority: number;
  carrier: Carrier;
  /** Its directives and comments, or the comments that say why it has none. */
  lines: Code[];
  isGuard: boolean;
  hasFailed: boolean;
}

export interface Target extends Place {
  /** The name in log lines. */
  label: string;
  variables: Variables;
}

function linesFor(builder: Builder, use: Use, target: Target): Pick<Entry, "lines" | "hasFailed"> {
  const { pod } = builder.runtime;
  const variables = { POD_NAME: pod.name, POD_NAMESPACE: pod.namespace, POD_IP: pod.ip, ...target.variables };
  const outcome = outcomeOf(use, variables);
  if (!Array.isArray(outcome)) {
    const { error, failedPart } = outcome;
    builder.add({ kind: "finding", finding: failureFinding(use, outcome) });
    const place = `${target.section} '${target.label}'`;
    builder.log("warn", `failed to validate custom annotation '${use.rule.name}' for ${place}: ${error}`);
    const explanation = [`ERROR: ${error}`, ...(failedPart ? [`Failed part: '${failedPart}'`] : [])];
    return { lines: explanation.map(comment), hasFailed: true };
  }
  const content = [use.annotation, directivesOf(outcome.map((line) => verbatim(line)))];
  const origin = builder.admit(content, use.annotation, use.carrier.ref);
  if (origin) return { lines: outcome.map((line) => verbatim(line, origin)), hasFailed: false };
  const explanation = [`ERROR: HAProxy refused the lines of rule '${use.rule.name}':`, ...outcome];
  return { lines: explanation.map(comment), hasFailed: true };
}

/** The annotations that reach one place, in their order. Of the carriers, the first that has an annotation decides. */
export function entriesFor(cluster: Cluster, builder: Builder, carriers: readonly Carrier[], target: Target): Entry[] {
  const entries = new Map<string, Entry>();
  for (const carrier of carriers) {
    const isAdmins = carrier.ref.kind === "ConfigMap";
    for (const annotation of Object.keys(carrier.annotations).sort(byText)) {
      const { section, id } = parseKey(annotation) ?? {};
      if (!section || !id || entries.has(id) || (isAdmins && section !== target.section)) continue;
      const { rules, guards } = cluster.customRules.get();
      const rule = rules.get(id);
      const scope = rule?.scope ?? guards[id];
      if (!scope) continue;
      if (!scopeBreach(scope, section, carrier) && !covers(scope, target)) {
        if (isAdmins || !target.ingress || scope.ingresses.length === 0) continue;
        if (scope.ingresses.includes(target.ingress)) continue;
        const cause = `is not applied for Ingress ${target.ingress}: its rule is limited to ${scope.ingresses.join(", ")}`;
        builder.report("warning", "AnnotationOutOfScope", { annotation, cause }, carrier.ref);
        continue;
      }
      const result = rule
        ? linesFor(builder, { carrier, annotation, section, rule }, target)
        : { lines: [comment(`ERROR: ${GUARD_GONE}.`)], hasFailed: true };
      entries.set(id, { id, carrier, priority: rule?.priority ?? 0, isGuard: rule?.isGuard ?? true, ...result });
    }
  }
  return [...entries.values()].sort((a, b) => b.priority - a.priority || byText(a.id, b.id));
}

export function hasBrokenGuard(entries: readonly Entry[]): boolean {
  return entries.some(({ isGuard, hasFailed }) => isGuard && hasFailed);
}

export function blockOf(entries: readonly Pick<Entry, "id" | "lines">[]): Code[] {
  const body = entries.flatMap(({ id, lines }) =>
    lines.length > 0 ? [verbatim(`### ${commentText(id)} ###`), ...lines] : [],
  );
  return body.length > 0
    ? [verbatim("###_config-snippet_### BEGIN"), ...body, verbatim("###_config-snippet_### END")]
    : [];
}
