import type { Milliseconds } from "../../base/quantities.ts";

/** Each this many old workers add one more interval between reloads. */
const OLD_WORKERS_PER_INTERVAL = 4;
const LONGEST_PAUSE: Milliseconds = 30_000;

/** How long the next reload must wait. `failures` counts the attempts in a row that HAProxy refused. */
export function pauseAfterReload(minInterval: Milliseconds, oldWorkers: number, failures: number): Milliseconds {
  const intervals = failures > 0 ? 2 ** failures : 1 + Math.floor(oldWorkers / OLD_WORKERS_PER_INTERVAL);
  return Math.max(minInterval, Math.min(minInterval * intervals, LONGEST_PAUSE));
}
