import { setImmediate as nextTurn } from "node:timers/promises";
import type { Work } from "../shared/base/work.ts";

/** Runs long work in slices of time, between which the event loop turns. Works that follow each other share a slice. */
export class Pacer {
  #pauseAt = 0;

  constructor(
    readonly sliceMs: number,
    /** While nobody could be waiting, work runs in one go. */
    readonly isNeeded: () => boolean = () => true,
  ) {}

  async run<Result>(work: Work<Result>): Promise<Result> {
    const isNeeded = this.isNeeded();
    for (;;) {
      const step = work.next();
      if (step.done) return step.value;
      if (isNeeded && performance.now() >= this.#pauseAt) await this.pause();
    }
  }

  async pauseIfDue(): Promise<void> {
    if (performance.now() >= this.#pauseAt) await this.pause();
  }

  async pause(): Promise<void> {
    await nextTurn();
    this.#pauseAt = performance.now() + this.sliceMs;
  }
}
