import type { Finding } from "../../base/findings.ts";
import { refOf, type ValidationRules } from "../../base/objects.ts";
import { compileRules, type Rule } from "./compile.ts";
import { type RuleMemory, scopeSchema } from "./schema.ts";

/** The rules in force. */
export interface RuleSet extends RuleMemory {
  /** Undefined while there are none. */
  prefix?: string;
  /** By `prefix/name`. */
  rules: ReadonlyMap<string, Rule>;
}

export const NO_RULES: RuleSet = { rules: new Map(), guards: {} };

/** Read with no trust in the spec's shape: a guard counts from the moment it is asked for, even in a bad object. */
function guardsNamedIn(spec: unknown): RuleMemory["guards"] {
  const { prefix, validation_rules: rules } = Object(spec);
  const guards = Object.entries(Object(rules)).filter(([, rule]) => Object(rule).guard === true);
  return Object.fromEntries(
    guards.map(([name, rule]) => [`${prefix}/${name}`, scopeSchema.safeParse(rule).data ?? scopeSchema.parse({})]),
  );
}

/** What is in force once the object is as given: its rules, or the previous ones if it is bad. */
export function nextRules(previous: RuleSet, object: ValidationRules): { ruleSet: RuleSet; findings: Finding[] } {
  const { spec } = object;
  const { prefix, rules, findings } = compileRules(spec, refOf(object));
  const guards = { ...previous.guards, ...guardsNamedIn(spec) };
  if (findings.length > 0) return { ruleSet: { ...previous, guards }, findings };
  for (const { id, isGuard } of rules) if (!isGuard) delete guards[id];
  return { ruleSet: { spec, guards, prefix, rules: new Map(rules.map((rule) => [rule.id, rule])) }, findings };
}

export function restoreRules({ spec, guards }: RuleMemory): RuleSet {
  if (!spec) return { ...NO_RULES, guards };
  return { ...nextRules(NO_RULES, { kind: "ValidationRules", metadata: { name: "" }, spec }).ruleSet, guards };
}
