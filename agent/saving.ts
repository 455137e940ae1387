import type { ReconcilerParts } from "./reconciler.ts";

/** Files are written once changes pause for this long, and under constant change at the longer interval. */
const QUIET_MS = 100;
const LONGEST_UNSAVED_MS = 2000;
const RETRY_MS = 1000;
/** A change that arrives during a save waits for one slice at most. */
const SLICE_MS = 1;
/** The share of a core that saving may take. */
const SAVING_SHARE = 0.1;

/** Decides when the state folder is written, and for how long at a time. */
export class Saving {
  #changedAt = 0;
  #savedAt = 0;
  #workedAt = 0;
  #failedAt: number | undefined;
  /** How long the latest save has worked. */
  #spentMs = 0;

  constructor(readonly parts: ReconcilerParts) {}

  /** When `advance` next has something to do, on the clock of `performance.now`. */
  get dueAt(): number | undefined {
    const { saver, running } = this.parts.proxy;
    if (saver.isUnderWay) return 0;
    if (!saver.isBehind || running.items.size === 0) return undefined;
    const rest = this.#spentMs / SAVING_SHARE;
    if (this.#failedAt !== undefined) return this.#failedAt + Math.max(RETRY_MS, rest);
    return Math.max(this.#workedAt + rest, Math.min(this.#changedAt + QUIET_MS, this.#savedAt + LONGEST_UNSAVED_MS));
  }

  /** `passMs` is the length of the pass that has just ended, so that long passes do not starve a save. */
  async advance(passMs?: number): Promise<void> {
    const now = performance.now();
    if (passMs !== undefined) this.#changedAt = now;
    if (this.dueAt === undefined) this.#savedAt = now;
    if (this.dueAt === undefined || now < this.dueAt) return;
    const { saver, pacer } = this.parts.proxy;
    this.#work(SLICE_MS);
    while (saver.isUnderWay && performance.now() - now < (passMs ?? 0) * SAVING_SHARE) {
      await pacer.pause();
      this.#work(SLICE_MS);
    }
  }

  /** Retries the writes that failed outside a save. */
  mendFolder(): void {
    const { proxy, metrics } = this.parts;
    proxy.folder.writeOverdue();
    try {
      proxy.restoreFiles();
    } catch {
      metrics.saveFailures.inc();
    }
  }

  /** Saves all that is left, in one go. */
  finish(): void {
    if (this.parts.proxy.saver.isUnderWay) this.#work(Number.POSITIVE_INFINITY);
    if (this.dueAt !== undefined) this.#work(Number.POSITIVE_INFINITY);
  }

  #work(budgetMs: number): void {
    const { proxy, desired, metrics, log } = this.parts;
    const startedAt = performance.now();
    try {
      if (!proxy.saver.isUnderWay) {
        this.#spentMs = 0;
        proxy.beginSave(desired.setAside.entries());
      }
      proxy.saver.advance(budgetMs);
      if (!proxy.saver.isUnderWay) this.#failedAt = undefined;
    } catch (error) {
      metrics.saveFailures.inc();
      if (this.#failedAt === undefined) log.error({ err: error }, "cannot write the state folder; trying again");
      this.#failedAt = performance.now();
    }
    this.#savedAt = this.#workedAt = performance.now();
    this.#spentMs += this.#savedAt - startedAt;
  }
}
