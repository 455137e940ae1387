import { once } from "node:events";
import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Worker } from "node:worker_threads";
import type { Desired } from "../../shared/app/desired.ts";
import { collectorOf, exportsSpans } from "../../shared/haproxy/features/observability/render.ts";
import type { Runtime } from "../../shared/haproxy/runtime.ts";
import type { Log } from "../../shared/io/log.ts";
import type { SpanExport } from "../../shared/routing/policy.ts";
import type { Metrics } from "../metrics.ts";

export type ExportTask = SpanExport & Pick<Runtime, "stateDir" | "pod"> & { collector: string };
export type ExportNews = { sampled?: number; exported?: number; fault?: string };

const FOLLOW_EVERY_MS = 500;
const LONGEST_FLUSH_MS = 3000;
const WARN_EVERY_MS = 60_000;
const PAUSE_AFTER_CRASH_MS = 10_000;

/** Runs the exporting thread while a route is traced and a collector is named. */
export class SpanExporter {
  #running: { task: ExportTask; worker: Worker } | undefined;
  readonly #warned = new Set<string>();

  constructor(
    readonly desired: Desired,
    readonly metrics: Metrics,
    readonly log: Log,
  ) {
    const next = (): void => void setTimeout(() => this.#follow().finally(next), FOLLOW_EVERY_MS).unref();
    next();
  }

  /** The spans that wait get a last chance. */
  async stop(): Promise<void> {
    const { worker } = this.#running ?? {};
    this.#running = undefined;
    if (!worker) return;
    worker.postMessage("stop");
    await Promise.race([once(worker, "exit").catch(() => {}), sleep(LONGEST_FLUSH_MS)]);
    await worker.terminate();
  }

  #wantedTask(): ExportTask | undefined {
    const [{ global }, runtime] = [this.desired.cluster, this.desired.runtime.get()];
    const collector = collectorOf(global, runtime);
    if (!collector || !exportsSpans(this.desired.items)) return undefined;
    return { ...global.spanExport, collector, stateDir: runtime.stateDir, pod: runtime.pod };
  }

  async #follow(): Promise<void> {
    const task = this.#wantedTask();
    if (isDeepStrictEqual(task, this.#running?.task)) return;
    // Two threads would take each other's reports.
    await this.stop();
    if (!task) return;
    const script = join(dirname(realpathSync(process.argv[1] ?? "")), "modules/span-worker.js");
    const worker = new Worker(script, { workerData: task });
    this.#running = { task, worker };
    worker.on("message", (news: ExportNews) => this.#hear(news));
    worker.on("error", async (err) => {
      this.log.error({ err }, "the export of spans has stopped, and will start again");
      await sleep(PAUSE_AFTER_CRASH_MS);
      if (this.#running?.worker === worker) this.#running = undefined;
    });
  }

  #hear({ sampled = 0, exported = 0, fault }: ExportNews): void {
    this.metrics.spansSampled.inc(sampled);
    this.metrics.spansExported.inc(exported);
    // What follows a colon may differ each time.
    const [cause] = fault?.split(":") ?? [];
    if (!cause || this.#warned.has(cause)) return;
    this.log.warn({ fault }, "spans are being lost");
    this.#warned.add(cause);
    setTimeout(() => this.#warned.delete(cause), WARN_EVERY_MS).unref();
  }
}
