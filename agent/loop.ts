import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { tightenHeap } from "../shared/io/v8.ts";
import { Audit } from "./drift/audit.ts";
import { StartError } from "./haproxy/master.ts";
import { freedParts } from "./haproxy/ports.ts";
import type { Reconciler } from "./reconciler.ts";
import { Saving } from "./saving.ts";
import type { ObjectSink } from "./sources/source.ts";
import { trimMalloc } from "./trim.ts";

/** How often HAProxy is checked and drained servers are deleted. */
const UPKEEP_MS = 500;

/** Runs all that touches HAProxy but the lane, one thing at a time. Changes that arrive meanwhile make up the next pass. */
export class Loop {
  /** Whether HAProxy has been brought up to date at least once. */
  hasSynced = false;
  #isDirty = true;
  #isStopping = false;
  #wake: (() => void) | undefined;
  readonly #saving: Saving;
  readonly #audit: Audit;
  #upkeptAt = 0;
  #finished: Promise<void> = Promise.resolve();

  constructor(
    readonly reconciler: Reconciler,
    /** Waits for HAProxy to answer again, starting it if that is the agent's job. */
    readonly reattach: () => Promise<void>,
  ) {
    this.#saving = new Saving(reconciler.parts);
    this.#audit = new Audit(reconciler.parts);
    reconciler.parts.lane.onTouch = () => this.#changed();
  }

  readonly take: ObjectSink = (kind, key, object) => {
    const { inbox, lane } = this.reconciler.parts;
    const services = lane.moves.note(kind, key, object);
    inbox.put(kind, key, object);
    lane.follow(services);
    this.#changed();
  };

  #changed(): void {
    this.#isDirty = true;
    this.#wake?.();
  }

  /** Rejects only for a fault that waiting will not mend. */
  run(): Promise<void> {
    this.#finished = this.#loop();
    return this.#finished;
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    this.#wake?.();
    await Promise.race([this.#finished, sleep(5000)]);
  }

  async #loop(): Promise<void> {
    const { log } = this.reconciler.parts;
    while (!this.#isStopping) {
      try {
        await this.#turn();
      } catch (error) {
        if (error instanceof StartError) throw error;
        log.error({ err: error }, "could not update HAProxy; trying again");
        await sleep(UPKEEP_MS);
        this.#isDirty = true;
      }
      await this.#rest();
    }
    await this.reconciler.parts.lane.stop();
    this.#saving.finish();
    this.reconciler.parts.owners.save();
  }

  async #turn(): Promise<void> {
    const { reconciler } = this;
    const { proxy, desired, metrics } = reconciler.parts;
    if (performance.now() - this.#upkeptAt >= UPKEEP_MS) {
      this.#upkeptAt = performance.now();
      await proxy.inTurn(() => proxy.verify());
      this.#saving.mendFolder();
      const { drainTimeout } = desired.cluster.configuration.get().settings.reload;
      if (!proxy.doubt) await proxy.sweep(desired.runtime.get().version, drainTimeout);
      for (const part of await freedParts(desired.setAside.entries(), proxy.running.items)) {
        desired.setAside.set(part, undefined);
        this.#isDirty = true;
      }
    }
    if (proxy.doubt) {
      // An HAProxy that has died comes back from the files, so they must be up to date.
      if (!(await proxy.master.version())) this.#saving.finish();
      await this.reattach();
    }
    let passMs: number | undefined;
    if (this.#isDirty || (!reconciler.isInSync && performance.now() >= (reconciler.reloadDueAt ?? 0))) {
      this.#isDirty = false;
      const startedAt = performance.now();
      await reconciler.pass();
      passMs = performance.now() - startedAt;
      if (!this.hasSynced && reconciler.isInSync) setTimeout(() => this.#freeMemory(), UPKEEP_MS).unref();
      this.hasSynced ||= reconciler.isInSync;
    }
    metrics.inSync.set(reconciler.isInSync ? 1 : 0);
    await this.#saving.advance(passMs);
    await this.#audit.advance();
  }

  #freeMemory(): void {
    const { log } = this.reconciler.parts;
    tightenHeap(() => trimMalloc().catch((err) => log.debug({ err }, "freed memory stays with the agent")));
  }

  #rest(): Promise<void> {
    const deadlines = [this.#upkeptAt + UPKEEP_MS, this.reconciler.reloadDueAt, this.#saving.dueAt, this.#audit.dueAt];
    const wait = Math.min(...deadlines.filter((deadline) => deadline !== undefined)) - performance.now();
    if (this.#isDirty || this.#isStopping || wait <= 0) return nextTurn();
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, Math.ceil(wait));
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
