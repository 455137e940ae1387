import { z } from "zod";
import { compileCondition } from "../base/cel/condition.ts";
import { errorText } from "../base/findings.ts";
import { globs, hostGlobs } from "./values.ts";

export const RULE_VARIABLES = ["object"];

const annotationKey = z.string().regex(/^([a-z0-9.-]{1,253}\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/);

const requirement = z
  .strictObject({
    key: z.string().min(1),
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: z.array(z.string()).default([]),
  })
  .refine(
    ({ operator, values }) => operator.endsWith("In") === values.length > 0,
    "In and NotIn need values, and the other operators take none",
  );

export const labelSelector = z.strictObject({
  matchLabels: z.record(z.string(), z.string()).default({}),
  matchExpressions: z.array(requirement).default([]),
});

const condition = z.string().superRefine((source, context) => {
  try {
    compileCondition(source, RULE_VARIABLES);
  } catch (error) {
    context.addIssue({ code: "custom", message: errorText(error) });
  }
});

const rule = z.strictObject({ rule: condition, description: z.string().optional(), message: z.string().optional() });

const policy = z.strictObject({
  name: z.string().min(1),
  namespaces: globs.optional(),
  namespaceSelector: labelSelector.optional(),
  kinds: z.array(z.enum(["Ingress", "Service", "HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute"])).optional(),
  names: globs.optional(),
  denyAnnotations: globs.optional(),
  allowAnnotations: globs.optional(),
  hosts: hostGlobs.optional(),
  rules: z.array(rule).default([]),
  defaults: z.record(annotationKey, z.union([z.string(), z.number(), z.boolean()]).transform(String)).default({}),
  action: z.enum(["deny", "warn"]).default("deny"),
});

/** An admin's limits on what tenants may ask for. */
export type AdminPolicy = z.output<typeof policy>;

export const policiesSchema = z.preprocess((value) => value ?? [], z.array(policy));
