import type { Cluster } from "../shared/app/cluster.ts";
import { offerTo } from "../shared/app/offer/offer.ts";
import { QUESTION_ANNOTATION, writeOffer } from "../shared/app/offer/schema.ts";
import type { Answer, Submission } from "./review.ts";

/**
 * The answer to `hawser annotations`, if that is what asks. The API server has let the caller write Ingresses in this
 * namespace by now, which is all the right that it takes. Warnings have too little room, so the answer is a refusal.
 */
export function answerToQuestion(cluster: Cluster, { object, dryRun }: Submission): Answer | undefined {
  const { namespace = "", annotations } = object?.metadata ?? {};
  const wanted = annotations?.[QUESTION_ANNOTATION];
  if (!dryRun || object?.kind !== "Ingress" || wanted === undefined) return undefined;
  const { classes } = cluster.configuration.get().settings;
  // Another release may answer.
  if (!cluster.covers(namespace) || (wanted && !Object.hasOwn(classes, wanted))) return { allowed: true };
  return { allowed: false, status: { code: 400, message: writeOffer(offerTo(cluster, namespace)) } };
}
