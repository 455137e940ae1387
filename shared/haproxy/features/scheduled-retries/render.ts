import { type Code, cfg } from "../../../base/printer.ts";
import type { Retries } from "../../../routing/policy.ts";
import { type BackendBuilder, shareLines } from "../../builders/backend.ts";

/*
 * `retry-on` knows few statuses and no pause, and each new list of them takes a reload. So these backends retry on one
 * status, and scheduled-retries.lua gives that one to each answer that is to be retried.
 */

/** HAProxy's own count must be at least the route's. It alone limits the connections that fail. */
const PRELOADED_COUNTS = [3, 10];

function linesFor(count: number): Record<string, Code> {
  return {
    retries: cfg`retries ${count}`,
    "retry-on": cfg`retry-on conn-failure empty-response junk-response response-timeout 425`,
    "last-attempt": cfg`
      tcp-response content lua.judge_attempt
      http-response lua.restore_status if { var(txn.true_status) -m found }`,
  };
}

export function preloadedSchedules(): Record<string, Code>[] {
  return PRELOADED_COUNTS.map(linesFor);
}

export function scheduleRetries(backend: BackendBuilder, { count = 0, on = [], schedule }: Retries): void {
  shareLines(backend, linesFor(PRELOADED_COUNTS.find((preloaded) => preloaded >= count) ?? count));
  const statuses = on.filter((condition) => typeof condition === "number");
  backend.luaValue(`${backend.request.name}|retries`, { count, statuses, ...schedule });
}
