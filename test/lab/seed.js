// The same generated cases on every run, so that a failure belongs to the change that caused it.
import fc from "fast-check";

const FACTOR = Number(process.env.RUNS ?? 1);

/** The number of cases for a property. `RUNS=100` makes a run a hundred times as long. */
export const runs = (usual) => Math.ceil(usual * FACTOR);

/** A test's time limit, which grows with its cases. */
export const timeLimit = (usualMs) => usualMs * Math.max(1, FACTOR);

fc.configureGlobal({ seed: Number(process.env.SEED ?? 1), numRuns: runs(100) });
