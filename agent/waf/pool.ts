import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { BYTES_PER_TIMEOUT } from "../../shared/base/modsecurity/deadline.ts";
import type { Pointer } from "./library.ts";
import type { Inspection } from "./message.ts";

export interface Job {
  rules: Pointer;
  request: Inspection;
}

export interface Outcome {
  refusal?: { status: number; location?: string };
  /** The library's log line for each rule that matched. */
  matches: string[];
}

interface Waiting {
  job: Job;
  deadline: number;
  resolve(outcome: Outcome | undefined): void;
}

const MOST_WAITING_PER_INGRESS = 512;

/** Such a body can keep a worker for longer than a usual request may wait. */
const isLong = ({ request }: Job): boolean => request.body.length >= BYTES_PER_TIMEOUT;

/**
 * Hands requests to worker threads. Ingresses take turns, so that a flood on one does not starve the others.
 * Long bodies have queues of their own, and leave one worker to the rest.
 */
export class Pool {
  readonly #idle: Worker[] = [];
  readonly #queues = new Map<string, Waiting[]>();
  readonly #busy = new Map<Worker, Waiting>();

  /** A worker that fails later ends the process, since the library's memory cannot be trusted after that. */
  async start(size: number, libraryPath: string): Promise<void> {
    const starting = Array.from({ length: size }, async () => {
      const worker = new Worker(new URL("./waf-worker.js", import.meta.url), { workerData: libraryPath });
      await once(worker, "message");
      this.#idle.push(worker.on("message", (outcome: Outcome) => this.#finish(worker, outcome)));
    });
    await Promise.all(starting);
  }

  /** Undefined if too many are waiting, or if HAProxy has given up before a worker was free. */
  run(job: Job): Promise<Outcome | undefined> {
    const { resource, timeout } = job.request;
    const name = isLong(job) ? `${resource} long` : resource;
    const queue = this.#queues.get(name) ?? [];
    if (queue.length >= MOST_WAITING_PER_INGRESS) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      queue.push({ job, deadline: performance.now() + Number(timeout), resolve });
      this.#queues.set(name, queue);
      this.#dispatch();
    });
  }

  #finish(worker: Worker, outcome: Outcome): void {
    this.#busy.get(worker)?.resolve(outcome);
    this.#busy.delete(worker);
    this.#idle.push(worker);
    this.#dispatch();
  }

  #hasRoomForLong(): boolean {
    const long = [...this.#busy.values()].filter(({ job }) => isLong(job)).length;
    return long < Math.max(1, this.#busy.size + this.#idle.length - 1);
  }

  #dispatch(): void {
    for (const [name, queue] of this.#queues) {
      if (this.#idle.length === 0) return;
      if (queue[0] && isLong(queue[0].job) && !this.#hasRoomForLong()) continue;
      const next = queue.shift();
      this.#queues.delete(name);
      if (queue.length > 0) this.#queues.set(name, queue);
      const worker = next && next.deadline > performance.now() ? this.#idle.pop() : undefined;
      if (!next || !worker) next?.resolve(undefined);
      else {
        this.#busy.set(worker, next);
        worker.postMessage(next.job);
      }
    }
  }
}
