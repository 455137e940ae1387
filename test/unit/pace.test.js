import { expect, test } from "vitest";
import { pauseAfterReload } from "../../shared/haproxy/plan/pace.ts";

test.each([
  { minInterval: 1000, oldWorkers: 4, failures: 0, pause: 1000 },
  { minInterval: 1000, oldWorkers: 6, failures: 0, pause: 5500 },
  { minInterval: 1000, oldWorkers: 500, failures: 0, pause: 10_000 },
  { minInterval: 5000, oldWorkers: 8, failures: 0, pause: 30_000 },
  { minInterval: 1000, oldWorkers: 0, failures: 3, pause: 8000 },
  { minInterval: 60_000, oldWorkers: 9, failures: 0, pause: 60_000 },
])(
  "$oldWorkers old workers and $failures failures make $minInterval ms into $pause",
  ({ minInterval, oldWorkers, failures, pause }) => {
    expect(pauseAfterReload({ minInterval, maxOldWorkers: 8 }, oldWorkers, failures)).toBe(pause);
  },
);
