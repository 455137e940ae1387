import { errorText } from "../../base/findings.ts";
import { backoffMs, pause } from "./backoff.ts";
import { hasStatus } from "./client.ts";
import type { Connection } from "./connection.ts";

const LONGEST_BACKOFF_MS = 30_000;

export interface WriteQueueOptions {
  /** Names the writer in logs and metrics. */
  writer: string;
  /** Brings one key in the cluster to what is wanted now. It is called again if it throws. */
  write(key: string): Promise<unknown>;
  /** Awaited before each batch. */
  beforeBatch?(): Promise<void>;
}

/** Writes one key at a time, in the background. A key that is added many times is written once. */
export class WriteQueue {
  readonly #waiting = new Set<string>();
  readonly #failures = new Map<string, number>();
  #isDraining = false;

  constructor(
    readonly connection: Connection,
    readonly options: WriteQueueOptions,
  ) {}

  add(key = ""): void {
    this.#waiting.add(key);
    if (this.#isDraining) return;
    this.#isDraining = true;
    setImmediate(() => void this.#drain());
  }

  async #drain(): Promise<void> {
    const { signal } = this.connection;
    while (this.#waiting.size > 0 && !signal.aborted) {
      const batch = [...this.#waiting];
      await this.options.beforeBatch?.();
      for (const key of batch) {
        this.#waiting.delete(key);
        if (!signal.aborted) await this.attempt(key);
      }
    }
    this.#isDraining = false;
  }

  protected async attempt(key: string): Promise<void> {
    const { log, metrics, signal } = this.connection;
    const { writer, write } = this.options;
    try {
      await write(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      metrics.writeFailures.inc({ writer });
      // Losing a race to another replica is routine.
      const level = hasStatus(error, 409) && failures < 3 ? "debug" : "warn";
      log[level]({ writer, key, reason: errorText(error) }, "could not write to the cluster; trying again");
      void pause(backoffMs(failures, LONGEST_BACKOFF_MS), signal).then(() => this.add(key));
      // The next key would most likely fail in the same way.
      await pause(backoffMs(1, LONGEST_BACKOFF_MS), signal);
    }
  }
}
