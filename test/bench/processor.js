import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const RESTING_MICROSECONDS = 20_000;

/** Of all the process's threads. */
export function processorMicroseconds(pid) {
  const times = readdirSync(`/proc/${pid}/task`).map((task) =>
    readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8"),
  );
  return times.reduce((sum, text) => sum + Number.parseInt(text, 10), 0) / 1000;
}

/** Waits for a second in which the agent does next to nothing. */
export async function atRest({ process: { pid } }) {
  for (let used = Number.POSITIVE_INFINITY; used > RESTING_MICROSECONDS; ) {
    const before = processorMicroseconds(pid);
    await sleep(1000);
    used = processorMicroseconds(pid) - before;
  }
}
