import type { RouteRule } from "../../../base/gateway-objects.ts";
import { MOST_RETRIES, type RetryCondition } from "../../../routing/policy/backends.ts";
import type { Field } from "../faults.ts";
import { durationOf, NOT_A_DURATION } from "./durations.ts";
import { applied, type Filtered, isBetween, refused, skipped, together } from "./filtered.ts";
import { sessionsOf } from "./sessions.ts";

/** In place of no limit. HAProxy's timers reach no further. */
const LONGEST = 24 * 24 * 3_600_000;
const USUAL_RETRIES = 2;
const FAILURES: RetryCondition[] = ["conn-failure", "empty-response", "junk-response", "response-timeout"];

function timeoutsOf({ timeouts = {} }: RouteRule, field: Field): Filtered {
  const [request, backendRequest] = [timeouts.request, timeouts.backendRequest].map(durationOf);
  if (request === undefined && backendRequest === undefined) return applied({});
  if (Number.isNaN(request)) return refused([...field, "request"], NOT_A_DURATION);
  if (Number.isNaN(backendRequest)) return refused([...field, "backendRequest"], NOT_A_DURATION);
  if (request && backendRequest && backendRequest > request)
    return refused([...field, "backendRequest"], "is longer than the timeout of the whole request");
  return applied({ timeouts: { server: Math.min(backendRequest || request || LONGEST, LONGEST), isDeadline: true } });
}

function retriesOf({ retry, timeouts }: RouteRule, field: Field): Filtered {
  if (!retry) return applied({});
  const { codes = [], attempts = USUAL_RETRIES } = retry;
  const [backoff = 0, deadline] = [retry.backoff, timeouts?.request].map(durationOf);
  if (Number.isNaN(backoff)) return refused([...field, "backoff"], NOT_A_DURATION);
  if (!codes.every((code) => isBetween(code, 400, 599))) return refused([...field, "codes"], "must be from 400 to 599");
  if (!isBetween(attempts, 0, Number.POSITIVE_INFINITY)) return refused([...field, "attempts"], "is not a count");
  const schedule = { backoff: Math.min(backoff, LONGEST), ...(deadline && { deadline }) };
  const retries = { count: Math.min(attempts, MOST_RETRIES), on: [...FAILURES, ...codes], schedule };
  const excess = skipped([...field, "attempts"], `a request is retried ${MOST_RETRIES} times at most`);
  return { policy: { retries }, faults: attempts > MOST_RETRIES ? excess.faults : [] };
}

/** What a rule's timeouts, retries and sessions come to. */
export function timingOf(rule: RouteRule, field: Field): Filtered {
  return together([
    timeoutsOf(rule, [...field, "timeouts"]),
    retriesOf(rule, [...field, "retry"]),
    sessionsOf(rule, [...field, "sessionPersistence"]),
  ]);
}
