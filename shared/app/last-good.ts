import { z } from "zod";
import { ruleMemorySchema } from "../annotations/custom/schema.ts";

export const lastGoodSchema = z.object({
  format: z.literal(1),
  /** The data of the controller ConfigMap. */
  configMap: z.record(z.string(), z.string()),
  /** Its custom annotations. */
  annotations: z.record(z.string(), z.string()).default({}),
  rules: ruleMemorySchema.default({ guards: {} }),
});

/** The configuration that HAProxy last accepted. */
export type LastGood = z.output<typeof lastGoodSchema>;
