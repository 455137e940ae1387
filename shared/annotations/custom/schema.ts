import { z } from "zod";
import { type TypeName, VALUE_TYPES } from "./types.ts";

const names = z.array(z.string()).default([]);

export const scopeSchema = z.object({
  section: z.enum(["backend", "frontend", "all"]).default("backend"),
  namespaces: names,
  resources: names,
  ingresses: names,
});

/** Where a rule may be used. An empty list sets no limit. */
export type RuleScope = z.output<typeof scopeSchema>;

export const ruleSchema = z.strictObject({
  ...scopeSchema.shape,
  type: z.enum(Object.keys(VALUE_TYPES) as TypeName[]),
  rule: z.string("expected a CEL expression"),
  description: z.string().optional(),
  message: z.string().optional(),
  template: z.string().default(""),
  order_priority: z.int().default(0),
  guard: z.boolean().default(false),
});

const PREFIX = "expected a lower-case DNS name, such as example.com";

export const specSchema = z.strictObject({
  prefix: z.string(PREFIX).regex(/^[a-z0-9]([a-z0-9.-]{0,242}[a-z0-9])?$/, PREFIX),
  validation_rules: z.record(z.string(), z.unknown()).default({}),
});

/** What must outlive the ValidationRules object and the process. */
export const ruleMemorySchema = z.object({
  /** The last good `spec`, as written. Absent until there has been one. */
  spec: z.unknown().optional(),
  /** Every rule that has said `guard: true` and has not since said otherwise, by `prefix/name`. */
  guards: z.record(z.string(), scopeSchema),
});

export type RuleMemory = z.output<typeof ruleMemorySchema>;
