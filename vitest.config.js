import { defineConfig } from "vitest/config";
import { timeLimit } from "./test/lab/seed.js";

export default defineConfig({
  test: {
    include: ["test/{unit,e2e}/**/*.test.js"],
    globalSetup: ["test/lab/global-setup.js"],
    setupFiles: ["test/lab/seed.js"],
    // Most of a traffic test is waiting, so more files run at once than there are cores.
    maxWorkers: 3,
    // A worker goes on to the next file with its modules loaded and compiled.
    isolate: false,
    // The suite is bound by CPU, so the workers and the lab's Go programs collect garbage less often.
    execArgv: ["--max-semi-space-size=64"],
    env: { GOGC: "400" },
    testTimeout: timeLimit(90_000),
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 25 } },
  },
});
