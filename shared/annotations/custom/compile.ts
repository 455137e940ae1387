import type { z } from "zod";
import { CelError, type Condition, compileCondition } from "../../base/cel/condition.ts";
import { type Finding, finding } from "../../base/findings.ts";
import { nearest } from "../../base/nearest.ts";
import type { ObjectRef } from "../../base/objects.ts";
import { STANDARD_FUNCTIONS } from "../../base/template/functions.ts";
import { fieldsRead, literalLines } from "../../base/template/inspect.ts";
import { parseTemplate, type Template } from "../../base/template/parse.ts";
import { TemplateError } from "../../base/template/values.ts";
import { SECTION_KEYWORD } from "../../base/template/word-roles.ts";
import { type RuleScope, ruleSchema, scopeSchema, specSchema } from "./schema.ts";
import { type TypeName, VALUE_TYPES } from "./types.ts";

export const PREDEFINED = [
  "BACKEND",
  "FRONTEND",
  "NAMESPACE",
  "INGRESS",
  "SERVICE",
  "POD_NAME",
  "POD_NAMESPACE",
  "POD_IP",
] as const;

export interface Rule {
  name: string;
  /** `prefix/name`. */
  id: string;
  scope: RuleScope;
  type: TypeName;
  priority: number;
  isGuard: boolean;
  description?: string;
  /** The admin's words for a refused value. */
  message?: string;
  /** The text of `condition`. */
  source: string;
  condition: Condition;
  template: Template;
}

function conditionOf(source: string, type: TypeName): Condition {
  const condition = compileCondition(source, ["value"]);
  // `value` is declared without its type, so that `value == 5` suits every kind of number. A trial shows a misfit.
  const { example, read } = VALUE_TYPES[type];
  const { error = "" } = type === "json" ? {} : condition({ value: read(example)?.checked });
  if (/no (such|matching) overload|No such key|is not a bool/.test(error)) {
    throw new CelError(`it does not fit the type ${type}: ${error}`);
  }
  return condition;
}

function templateOf(source: string, type: TypeName): Template {
  const template = parseTemplate(source, Object.keys(STANDARD_FUNCTIONS));
  const known: string[] = [...PREDEFINED, "value"];
  const unknown = type === "json" ? undefined : fieldsRead(template).find(({ name }) => !known.includes(name));
  if (unknown) {
    const meant = nearest(unknown.name, known);
    const hint = meant ? `did you mean .${meant}?` : "only json values have keys";
    throw new TemplateError(`the key "${unknown.name}" does not exist (${hint})`, unknown.line);
  }
  const keywords = literalLines(template).map((line) => /^\s*(\S+)(\s|$)/.exec(line)?.[1] ?? "");
  const section = keywords.find((keyword) => SECTION_KEYWORD.test(keyword));
  if (section) throw new TemplateError(`"${section}" would start a new section, which only templateSnippets may`);
  return template;
}

/** The rules that compile, and a finding for each fault of the others. */
export function compileRules(spec: unknown, object: ObjectRef): { prefix: string; rules: Rule[]; findings: Finding[] } {
  const findings: Finding[] = [];
  const report = (path: readonly PropertyKey[], cause: string, remedy?: string): undefined => {
    findings.push(finding("error", "InvalidRule", object, { field: ["spec", ...path.map(String)], cause, remedy }));
  };
  const read = <S extends z.ZodObject>(schema: S, value: unknown, path: string[]): z.output<S> | undefined => {
    const { data, error } = schema.safeParse(value ?? {});
    for (const issue of error?.issues ?? []) {
      if (issue.code !== "unrecognized_keys") report([...path, ...issue.path], issue.message);
      for (const key of issue.code === "unrecognized_keys" ? issue.keys : []) {
        const meant = nearest(key, Object.keys(schema.shape));
        report([...path, key], "unknown key", meant ? `Did you mean ${meant}?` : "Remove it.");
      }
    }
    return data;
  };
  const attempt = <T>(path: string[], compile: () => T): T | undefined => {
    try {
      return compile();
    } catch (error) {
      if (error instanceof CelError) return report(path, `the rule does not compile: ${error.message}`);
      if (!(error instanceof TemplateError)) throw error;
      return report(path, `${error.line ? `line ${error.line}: ` : ""}${error.message}`);
    }
  };

  const { prefix = "", validation_rules: written = {} } = read(specSchema, spec, []) ?? {};
  const rules = Object.entries(written).flatMap(([name, body]): Rule[] => {
    const path = ["validation_rules", name];
    if (!/^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/.test(name)) {
      report(path, "cannot be the name of an annotation", "Use at most 63 letters, digits, dashes, dots and _.");
    }
    const fields = read(ruleSchema, body, path);
    if (!fields) return [];
    const { type, order_priority: priority, guard: isGuard } = fields;
    const condition = attempt([...path, "rule"], () => conditionOf(fields.rule, type));
    const text = fields.template.trim() ? fields.template : `{{ ${JSON.stringify(name)} }} {{.}}`;
    const template = attempt([...path, "template"], () => templateOf(text, type));
    const [id, scope] = [`${prefix}/${name}`, scopeSchema.parse(fields)];
    const words = { description: fields.description?.trim(), message: fields.message?.trim(), source: fields.rule };
    return condition && template ? [{ name, id, scope, type, priority, isGuard, ...words, condition, template }] : [];
  });
  return { prefix, rules, findings };
}
