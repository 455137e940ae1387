import { oneLine } from "../../base/findings.ts";
import { InvalidValue } from "../../base/parser.ts";
import { printDirectives } from "../../base/template/directives.ts";
import { execute } from "../../base/template/execute.ts";
import { STANDARD_FUNCTIONS } from "../../base/template/functions.ts";
import { Scope, TemplateError } from "../../base/template/values.ts";
import { PREDEFINED, type Rule } from "./compile.ts";
import { VALUE_TYPES } from "./types.ts";

export type Variables = Partial<Record<(typeof PREDEFINED)[number], string>>;

export interface Failure {
  /** Worded as HAProxy Technologies' controller words it, for the log and the `# ERROR` comment. */
  error: string;
  failedPart?: string;
  remedy?: string;
}

const LONGEST_SHOWN_VALUE = 200;
const TEMPLATE_STEPS = 100_000;

function dotFor(printed: unknown, variables: Variables): Scope {
  const predefined = Object.fromEntries(PREDEFINED.map((name) => [name, variables[name] ?? ""]));
  if (!(printed instanceof Map)) return new Scope(printed, { value: printed, ...predefined });
  const keys = new Map([...printed].filter(([key]) => !Object.hasOwn(predefined, key)));
  return new Scope(keys, { value: keys.get("value") ?? keys, ...predefined });
}

/** The values that the rule takes, in words. */
export function valuesOf({ type, source }: Rule): string {
  const condition = oneLine(source).replace(/ +/g, " ");
  return VALUE_TYPES[type].accepts + (condition === "true" ? "" : `, where ${condition}`);
}

/** Checks an annotation's text against its rule, and gives its configuration lines. */
export function expand(rule: Rule, written: string, variables: Variables): string[] | Failure {
  const text = written.trim();
  const flat = oneLine(text).replace(/ +/g, " ");
  const shown = flat.length > LONGEST_SHOWN_VALUE ? `${flat.slice(0, LONGEST_SHOWN_VALUE)}…` : flat;
  const failed = `validation failed for rule '${rule.name}' with value '${shown}'`;
  const { read } = VALUE_TYPES[rule.type];
  try {
    const value = read(text);
    if (!value) throw new InvalidValue(`it is not of the type ${rule.type}`);
    const { passed, failedPart, error } = rule.condition({ value: value.checked });
    if (!passed) return { error: error ? `${failed}: ${oneLine(error).slice(0, 200)}.` : `${failed}.`, failedPart };
    const dot = dotFor(value.printed, variables);
    return printDirectives(execute(rule.template, dot, STANDARD_FUNCTIONS, { steps: TEMPLATE_STEPS }));
  } catch (error) {
    if (error instanceof InvalidValue) return { error: `${failed}: ${error.message}.` };
    if (!(error instanceof TemplateError)) throw error;
    return { error: `${failed}: in its template, ${error.message}.`, remedy: "Correct the value." };
  }
}

/* For judging a value apart from any one backend or pod. */
export const STAND_IN_BACKEND: Variables = {
  BACKEND: "backend-name",
  NAMESPACE: "namespace",
  INGRESS: "ingress",
  SERVICE: "service",
};
export const STAND_IN_POD: Variables = { POD_NAME: "pod", POD_NAMESPACE: "namespace", POD_IP: "192.0.2.1" };
