import { setTimeout as sleep } from "node:timers/promises";
import type { Registry } from "prom-client";
import { metricsIn } from "../../shared/io/metrics.ts";
import type { Master } from "./master.ts";

const LOOK_EVERY_MS = 500;
/** A worker that has just been replaced is mostly gone a moment later, and must not cost the oldest its clients. */
const LOOKS_OF_GRACE = 2;
/** Those of the Runtime API and of scripts' own connections. */
const OWN_FRONTENDS = ["GLOBAL", "<NONE>"];

/** Ends the oldest of the old workers while there are more than `cap`. No signal is used, as none might reach them. */
export async function capOldWorkers(master: Master, cap: () => number, registry: Registry): Promise<never> {
  const { counter, gauge } = metricsIn(registry);
  const present = gauge("hawser_old_workers", "Workers of HAProxy that still hold connections from before a reload.");
  const ended = counter("hawser_old_workers_ended_total", "Old workers that were ended since there were too many.");
  /** For each worker beyond the cap, how many looks in a row have found it so. */
  let looks = new Map<number, number>();
  for (;;) {
    await sleep(LOOK_EVERY_MS, undefined, { ref: false });
    // The master does not answer during a reload.
    const workers = await master.listOldWorkers().catch(() => undefined);
    if (!workers) continue;
    present.set(workers.length);
    const [maxOldWorkers, before] = [cap(), looks];
    // This spares the youngest, which is the one that serves after a refused reload.
    const excess = workers.slice(0, -maxOldWorkers);
    looks = new Map(excess.map(({ pid }) => [pid, (before.get(pid) ?? 0) + 1]));
    for (const worker of excess) {
      const overdue = (before.get(worker.pid) ?? 0) - LOOKS_OF_GRACE;
      if (overdue > 0) await worker.exit();
      if (overdue !== 0) continue;
      const streams = await worker.endStreams(({ frontend }) => !OWN_FRONTENDS.includes(frontend));
      ended.inc();
      master.log.warn({ worker: worker.pid, streams, maxOldWorkers }, "too many old workers; ending the oldest");
    }
  }
}
