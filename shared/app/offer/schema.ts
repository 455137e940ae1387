// What a namespace may use. It crosses from the webhook to a tenant, so it holds nothing of other namespaces.
import { z } from "zod";
import { attempt } from "../../base/attempt.ts";

/** On an Ingress in a dry run, it asks the webhook for the offer. Its value is a class, or empty for any. */
export const QUESTION_ANNOTATION = "hawser.dev/list-annotations";

/** The API server passes on only a refusal's message, and puts its own words before it. */
const ANSWER_MARK = "hawser-offer/v1 ";

/** From the freest to the strictest. */
export const USES = ["allowed", "limited", "pinned", "denied"] as const;

const termsSchema = z.object({
  use: z.enum(USES),
  /** What an object gets that lacks the annotation. */
  default: z.string().optional(),
  limits: z.array(z.string()),
});

export type Terms = z.output<typeof termsSchema>;

export const NO_TERMS: Terms = { use: "allowed", limits: [] };

const customSchema = z.object({
  key: z.string(),
  type: z.string(),
  description: z.string(),
  values: z.string(),
  message: z.string().optional(),
  on: z.array(z.string()),
  isGuard: z.boolean(),
});

const policySchema = z.object({
  name: z.string(),
  action: z.string(),
  /** Which of the namespace's objects it holds for, if not for all. */
  only: z.string().optional(),
  annotations: z.string().optional(),
  hosts: z.array(z.string()).optional(),
  rules: z.array(z.string()),
});

const offerSchema = z.object({
  namespace: z.string(),
  /** That of the hawser that made it. */
  version: z.string(),
  classes: z.array(z.string()),
  custom: z.array(customSchema),
  /** By annotation, for those that have any. */
  terms: z.record(z.string(), termsSchema),
  policies: z.array(policySchema),
});

export type Offer = z.output<typeof offerSchema>;

export function writeOffer(offer: Offer): string {
  return ANSWER_MARK + JSON.stringify(offer);
}

/** Undefined for any other refusal. */
export function readOffer(message: string): Offer | undefined {
  const start = message.indexOf(ANSWER_MARK);
  return start < 0
    ? undefined
    : attempt(() => offerSchema.parse(JSON.parse(message.slice(start + ANSWER_MARK.length))));
}
