import { errorText } from "../../shared/base/findings.ts";
import type { Running } from "../../shared/haproxy/plan/running.ts";
import type { ReconcilerParts } from "../reconciler.ts";
import type { Check, Drift } from "./check.ts";
import { checkAll } from "./round.ts";

/** After a slice the audit rests this many times as long, which keeps it to a twentieth of a core. */
const REST_FACTOR = 19;
/** HAProxy drops a listing that is not read for ten seconds. */
const LONGEST_REST_MS = 100;

/** Finds what others have changed through the Runtime API and puts it back, a slice at a time between passes. */
export class Audit {
  #round: { check: Check; running: Running } | undefined;
  #endedAt = performance.now();
  #nextSliceAt = 0;

  constructor(readonly parts: ReconcilerParts) {}

  /** When `advance` next has something to do, on the clock of `performance.now`. */
  get dueAt(): number | undefined {
    const { enabled, interval } = this.parts.desired.cluster.configuration.get().settings.driftRepair;
    const { doubt, running } = this.parts.proxy;
    // After taking over from an earlier agent, the record of running items is empty until the first full update.
    if (!enabled || doubt || running.items.size === 0) return undefined;
    return this.#round ? this.#nextSliceAt : this.#endedAt + interval;
  }

  async advance(): Promise<void> {
    const { proxy, metrics, log } = this.parts;
    const { api, running } = proxy;
    if (this.#round && (this.dueAt === undefined || this.#round.running !== running)) await this.#end();
    const startedAt = performance.now();
    if (startedAt < (this.dueAt ?? Number.POSITIVE_INFINITY)) return;
    if (!this.#round) {
      proxy.touched = new Set();
      this.#round = { check: checkAll({ api, running, touched: proxy.touched }), running };
    }
    try {
      const { check } = this.#round;
      await proxy.inTurn(async () => {
        const step = await check.next();
        if (step.done) {
          metrics.driftChecks.inc();
          await this.#end();
        } else if (step.value.length > 0) await this.#repair(step.value);
      });
    } catch (error) {
      log.warn({ err: error }, "could not compare HAProxy with the record; trying again later");
      await this.#end();
    }
    const now = performance.now();
    this.#nextSliceAt = now + Math.min(LONGEST_REST_MS, Math.max(1, (now - startedAt) * REST_FACTOR));
  }

  async #repair(drifts: readonly Drift[]): Promise<void> {
    const { proxy, metrics, log } = this.parts;
    // A restarted HAProxy also differs from the record, but needs a reload and not a repair.
    await proxy.verify();
    for (const { kind, subject, repair } of drifts) {
      if (proxy.doubt) return;
      log.warn({ kind, subject }, "something else changed HAProxy; putting it back");
      await repair().catch((error) => {
        proxy.doubt = `drift could not be repaired at runtime: ${errorText(error)}`;
      });
      metrics.driftRepairs.inc({ kind });
    }
  }

  async #end(): Promise<void> {
    await this.#round?.check.return();
    this.#round = this.parts.proxy.touched = undefined;
    this.#endedAt = performance.now();
  }
}
