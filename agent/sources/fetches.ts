import { errorText } from "../../shared/base/findings.ts";
import type { AnyObject } from "../../shared/base/objects.ts";
import { backoffMs, pause } from "../../shared/io/kube/backoff.ts";
import type { Connection } from "../../shared/io/kube/connection.ts";
import { pathOf, placeOf, type Stored } from "../../shared/io/kube/resources.ts";

const AT_ONCE = 16;
/** After this long a fetch is overdue. It goes on, but no longer counts against `AT_ONCE`. */
const OVERDUE_MS = 1000;
const SILENCE_MS = 10_000;
const LONGEST_BACKOFF_MS = 5000;
/** Many failing fetches wait longer, so that together they ask about this often. */
const RETRY_SPACING_MS = 50;

type Fetched = Stored<AnyObject> & { type?: string };

export interface FetchListener {
  /** `object` is undefined if there is none. */
  onAnswer(key: string, object: Fetched | undefined): void;
  /** Told again and again while a fetch fails or hangs. `isAlone` says that others were answered meanwhile. */
  onOverdue(key: string, waitedMs: number, isAlone: boolean): void;
}

/** Asks for single objects of one kind, each until it is answered. */
export class Fetches {
  readonly #queued = new Set<string>();
  /** Identifies the latest fetch of each key. The answers to earlier ones are ignored. */
  readonly #current = new Map<string, object>();
  #workers = 0;
  #answers = 0;

  constructor(
    readonly kind: "Secret" | "ConfigMap",
    readonly connection: Connection,
    readonly listener: FetchListener,
  ) {}

  add(key: string): void {
    this.#queued.add(key);
    if (this.#workers < AT_ONCE) void this.#work();
  }

  cancel(key: string): void {
    this.#queued.delete(key);
    this.#current.delete(key);
  }

  /** Whether the API server answers for this kind at all. It asks for a name that need not exist. */
  isKindServed(namespace: string | undefined): Promise<boolean> {
    const path = pathOf(this.kind, { namespace, name: "hawser-probe" });
    return this.connection.client.find(path, { silenceMs: SILENCE_MS }).then(
      () => true,
      () => false,
    );
  }

  async #work(): Promise<void> {
    this.#workers += 1;
    for (const key of this.#queued) {
      this.#queued.delete(key);
      await new Promise<void>((release) => void this.#fetch(key, release));
    }
    this.#workers -= 1;
  }

  async #fetch(key: string, release: () => void): Promise<void> {
    const { client, log, signal } = this.connection;
    const [ticket, startedAt, answers] = [{}, performance.now(), this.#answers];
    const isCurrent = (): boolean => this.#current.get(key) === ticket && !signal.aborted;
    this.#current.set(key, ticket);
    const overdue = setInterval(() => {
      release();
      if (isCurrent()) this.listener.onOverdue(key, performance.now() - startedAt, this.#answers > answers);
    }, OVERDUE_MS).unref();
    for (let failures = 1; isCurrent(); failures += 1) {
      try {
        const object = await client.find<Fetched>(pathOf(this.kind, placeOf(key)), { silenceMs: SILENCE_MS });
        this.#answers += 1;
        if (!isCurrent()) break;
        this.#current.delete(key);
        this.listener.onAnswer(key, object);
      } catch (error) {
        if (failures === 1) log.warn({ object: `${this.kind} ${key}`, reason: errorText(error) }, "cannot read it");
        await pause(backoffMs(failures, Math.max(LONGEST_BACKOFF_MS, this.#current.size * RETRY_SPACING_MS)), signal);
      }
    }
    clearInterval(overdue);
    release();
  }
}
