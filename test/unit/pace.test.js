import { expect, test } from "vitest";
import { pauseAfterReload } from "../../shared/haproxy/plan/pace.ts";

test.each([
  { minInterval: 1000, oldWorkers: 3, failures: 0, pause: 1000 },
  { minInterval: 1000, oldWorkers: 9, failures: 0, pause: 3000 },
  { minInterval: 1000, oldWorkers: 500, failures: 0, pause: 30_000 },
  { minInterval: 1000, oldWorkers: 0, failures: 3, pause: 8000 },
  { minInterval: 60_000, oldWorkers: 9, failures: 0, pause: 60_000 },
])(
  "$oldWorkers old workers and $failures failures make $minInterval ms into $pause",
  ({ minInterval, oldWorkers, failures, pause }) => {
    expect(pauseAfterReload(minInterval, oldWorkers, failures)).toBe(pause);
  },
);
