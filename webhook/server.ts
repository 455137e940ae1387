import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { fastify } from "fastify";
import { isGatewayKind } from "../shared/api/kinds.ts";
import { describeObject, type Finding, isError } from "../shared/base/findings.ts";
import { refOf } from "../shared/base/objects.ts";
import type { Log } from "../shared/io/log.ts";
import { answerChanging, answerFor } from "./answer.ts";
import type { ClusterCache } from "./cluster-cache.ts";
import type { Metrics } from "./metrics.ts";
import { type Answer, readReview, type Submission, writeReview } from "./review.ts";
import { asWarnings } from "./verdict.ts";

/** A review carries two versions of an object of up to 3 MiB, and JSON spells `<` in six bytes. */
const LARGEST_REVIEW = 48 * 2 ** 20;
/** Longer than the API server's own 90 s, so that it never sends on a connection that is being closed. */
const KEEP_ALIVE_MS = 120_000;
const WATCH_LAG_MS = 200;

/**
 * A refusal is judged again if the cluster changes just after: a recent deletion may have freed the route.
 * So is a warning about a route, whose Service or ReferenceGrant may have come with the same apply.
 */
async function findingsOn(cache: ClusterCache, { object, previous, dryRun }: Submission): Promise<Finding[]> {
  if (!object) return [];
  const isChanged = !isDeepStrictEqual(object, previous);
  // Before the verdict, which marks the object as pending and so makes other reviews wait.
  const impact = isChanged ? await cache.impactOf(object) : [];
  const judge = (isFirst: boolean) =>
    cache.pendingWrites.whenCurrent(object, () => {
      const findings = cache.verdictOn(object, previous);
      const isRefused = findings.some(isError) && !cache.isWarnOnly;
      const isDoubted = isFirst && isGatewayKind(object.kind) && findings.some(({ severity }) => severity !== "info");
      if (!isRefused && !isDoubted && !dryRun && isChanged) cache.pendingWrites.expect(object);
      return {
        findings: isRefused ? findings : [...findings, ...impact],
        isRefused,
        isDoubted,
        changes: cache.changes,
      };
    });
  const first = await judge(true);
  if (!first.isRefused && !first.isDoubted) return first.findings;
  await sleep(WATCH_LAG_MS);
  return (first.isRefused && cache.changes === first.changes ? first : await judge(false)).findings;
}

function resultOf({ allowed, warnings }: Answer, findings: Finding[]): string {
  if (findings.some(isError)) return allowed ? "would_deny" : "denied";
  return warnings ? "warned" : "allowed";
}

export function createServer(cache: ClusterCache, metrics: Metrics, log: Log) {
  const server = fastify({
    https: {},
    bodyLimit: LARGEST_REVIEW,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: 30_000,
    // These are legal keys in a ConfigMap, and JSON.parse makes plain properties of them.
    onProtoPoisoning: "ignore",
    onConstructorPoisoning: "ignore",
  });

  server.setErrorHandler((error: Error & { statusCode?: number }, _request, reply) => {
    const isMalformed = (error.statusCode ?? 500) < 500;
    if (isMalformed) metrics.reviews.inc({ kind: "", result: "malformed" });
    else log.error({ err: error }, "could not answer a review");
    return reply.status(isMalformed ? 400 : 500).send({ message: error.message });
  });

  server.post("/validate", async ({ body }) => {
    const stopTimer = metrics.seconds.startTimer();
    const submission = readReview(body);
    const offer = submission.dryRun && cache.answerToQuestion(submission);
    if (offer) return writeReview(submission.uid, offer);
    const findings = await findingsOn(cache, submission);
    const answer = answerFor(cache.isWarnOnly ? asWarnings(findings) : findings);
    const { object } = submission;
    const result = resultOf(answer, findings);
    metrics.reviews.inc({ kind: object?.kind ?? "", result });
    for (const { severity, code } of findings) metrics.findings.inc({ severity, code });
    const codes = [...new Set(findings.map(({ code }) => code))];
    log[findings.some(isError) ? "info" : "debug"]({ object: object && describeObject(refOf(object)), codes }, result);
    stopTimer();
    return writeReview(submission.uid, answer);
  });

  server.post("/mutate", async ({ body }) => {
    const submission = readReview(body);
    const { uid, object } = submission;
    if (!object) return writeReview(uid, { allowed: true });
    const mutation = await cache.pendingWrites.whenCurrent(object, () => cache.mutationOf(submission));
    return writeReview(uid, answerChanging(mutation, object.metadata.annotations !== undefined));
  });
  return server;
}
