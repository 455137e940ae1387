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

interface Running extends Waiting {
  timer: NodeJS.Timeout;
  isAside?: true;
}

const MOST_WAITING_PER_INGRESS = 512;
const SET_ASIDE_AFTER_MS = 250;
const MOST_SET_ASIDE = 8;

const namespaceOf = ({ request }: Job): string | undefined => request.resource.split("/", 1)[0];

/** Such a body can keep a worker for longer than a usual request may wait. */
const isLong = ({ request }: Job): boolean => request.body.length >= BYTES_PER_TIMEOUT;

/**
 * Hands requests to worker threads. Ingresses take turns, so that a flood on one does not starve the others.
 * Long bodies have queues of their own, and leave one worker to the rest.
 *
 * A thread inside the library cannot be stopped. So a slow job is set aside: it runs on, and a spare thread takes its
 * place. Only its own namespace waits for it.
 */
export class Pool {
  readonly #idle: Worker[] = [];
  readonly #queues = new Map<string, Waiting[]>();
  readonly #busy = new Map<Worker, Running>();
  #threads = 0;

  constructor(
    readonly size: number,
    readonly libraryPath: string,
  ) {}

  async start(): Promise<void> {
    await Promise.all(Array.from({ length: this.size }, () => this.#addThread()));
  }

  /** A worker that fails later ends the process, since the library's memory cannot be trusted after that. */
  async #addThread(): Promise<void> {
    this.#threads += 1;
    const worker = new Worker(new URL("./waf-worker.js", import.meta.url), { workerData: this.libraryPath });
    await once(worker, "message");
    this.#idle.push(worker.on("message", (outcome: Outcome) => this.#finish(worker, outcome)));
    this.#dispatch();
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
    const running = this.#busy.get(worker);
    clearTimeout(running?.timer);
    running?.resolve(outcome);
    this.#busy.delete(worker);
    this.#idle.push(worker);
    this.#dispatch();
  }

  #count(test: (running: Running) => boolean | undefined): number {
    return [...this.#busy.values()].filter(test).length;
  }

  #setAside(running: Running): void {
    const aside = this.#count(({ isAside }) => isAside) + 1;
    if (aside > MOST_SET_ASIDE) return void running.timer.refresh();
    running.isAside = true;
    if (this.#threads < this.size + aside) void this.#addThread();
    this.#dispatch();
  }

  /** Jobs that are set aside count only against their own namespace. */
  #hasRoomFor(wanted: Job): boolean {
    const hasRoom = (counts: (running: Running) => boolean) =>
      this.#count(counts) < this.size &&
      (!isLong(wanted) || this.#count((one) => counts(one) && isLong(one.job)) < Math.max(1, this.size - 1));
    return hasRoom(({ isAside }) => !isAside) && hasRoom(({ job }) => namespaceOf(job) === namespaceOf(wanted));
  }

  #begin(worker: Worker, waiting: Waiting): void {
    const running: Running = { ...waiting, timer: setTimeout(() => this.#setAside(running), SET_ASIDE_AFTER_MS) };
    this.#busy.set(worker, running);
    worker.postMessage(waiting.job);
  }

  #dispatch(): void {
    for (const [name, queue] of this.#queues) {
      if (this.#idle.length === 0) return;
      // What waits behind a slow job must not pile up.
      while (queue[0] && queue[0].deadline <= performance.now()) queue.shift()?.resolve(undefined);
      if (queue[0] && !this.#hasRoomFor(queue[0].job)) continue;
      const next = queue.shift();
      this.#queues.delete(name);
      if (queue.length > 0) this.#queues.set(name, queue);
      const worker = next && this.#idle.pop();
      if (next && worker) this.#begin(worker, next);
    }
  }
}
