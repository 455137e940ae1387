import { setTimeout } from "node:timers/promises";
import type { Milliseconds } from "../../shared/base/quantities.ts";
import type { ClientLimits } from "../../shared/routing/policy.ts";

export interface Clock {
  now(): Milliseconds;
  sleep(time: Milliseconds): Promise<unknown>;
}

export const REAL_CLOCK: Clock = { now: () => performance.now(), sleep: (time) => setTimeout(Math.ceil(time)) };

/** What one Ingress's limits may cost in waiting, on each side. */
const LONGEST_WAIT: Milliseconds = 60_000;

/** Gives turns, `rate` in a second at most. Time that went unused is not made up for, so there is no burst. */
export function pacer(rate: number, clock: Clock): () => Promise<void> {
  let [queue, due] = [Promise.resolve(), 0];
  return () => {
    queue = queue.then(async () => {
      while (clock.now() < due) await clock.sleep(due - clock.now());
      due = clock.now() + 1000 / rate;
    });
    return queue;
  };
}

/** Keeps the requests to one Ingress on one proxy, which come one at a time, within half of its rate limits. */
export class Allowance {
  readonly #buckets: { interval: Milliseconds; burst: number; emptyAt: Milliseconds }[];
  #waited = 0;
  #isWary = false;

  constructor(
    readonly limits: readonly ClientLimits[],
    readonly clock: Clock,
  ) {
    this.#buckets = limits
      .flatMap(({ perSecond, perMinute }) => [[perSecond, 1000] as const, [perMinute, 60_000] as const])
      .flatMap(([rate, period]) =>
        rate ? { interval: (2 * period) / rate.count, burst: Math.ceil(rate.capacity / 2), emptyAt: 0 } : [],
      );
  }

  /** False if the next request would have to wait too long. */
  async wait(): Promise<boolean> {
    const dues = this.#buckets.map(({ emptyAt, burst, interval }) => emptyAt - (burst - 1) * interval);
    const pause = Math.max(0, ...dues.map((due) => due - this.clock.now()));
    if (this.#waited + pause > LONGEST_WAIT) return false;
    this.#waited += pause;
    if (pause > 0) await this.clock.sleep(pause);
    return true;
  }

  /**
   * Counts an answer. False if it may be a limit's, since others at this address can have used the burst up.
   * From then on each request waits its whole turn, so such a status is the route's own.
   */
  count(status: unknown): boolean {
    const isDoubtful =
      !this.#isWary &&
      this.limits.some(({ rateStatus, connectionStatus }) => status === rateStatus || status === connectionStatus);
    this.#isWary ||= isDoubtful;
    for (const bucket of this.#buckets) {
      if (isDoubtful) Object.assign(bucket, { burst: 1, emptyAt: 0 });
      bucket.emptyAt = Math.max(bucket.emptyAt, this.clock.now()) + bucket.interval;
    }
    return !isDoubtful;
  }
}
