import { setTimeout as sleep } from "node:timers/promises";

const FIRST_MS = 200;

/** Doubles with each failure, and is spread so that replicas do not retry in step. */
export function backoffMs(failures: number, longestMs: number): number {
  return Math.min(FIRST_MS * 2 ** (failures - 1), longestMs) * (0.5 + Math.random() / 2);
}

/** Ends early, without an error, when the signal is aborted. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => undefined);
}
