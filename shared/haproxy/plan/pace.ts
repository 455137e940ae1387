import type { Milliseconds } from "../../base/quantities.ts";
import type { Settings } from "../../settings/schema.ts";

/** With the defaults, a worker then outlasts `timeouts.httpKeepAlive` before later ones push it out. */
const INTERVALS_AT_THE_CAP = 10;
const LONGEST_PAUSE: Milliseconds = 30_000;

/** How long the next reload must wait. `failures` counts the attempts in a row that HAProxy refused. */
export function pauseAfterReload(
  { minInterval, maxOldWorkers }: Settings["reload"],
  oldWorkers: number,
  failures: number,
): Milliseconds {
  // From 0 at half the cap to 1 at the cap.
  const crowding = Math.max(0, Math.min((2 * oldWorkers) / maxOldWorkers - 1, 1));
  const intervals = failures > 0 ? 2 ** failures : 1 + crowding * (INTERVALS_AT_THE_CAP - 1);
  return Math.max(minInterval, Math.min(minInterval * intervals, LONGEST_PAUSE));
}
