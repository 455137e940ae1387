import { WriteQueue } from "./write-queue.ts";

const AT_ONCE = 4;

/** Writes a few keys at a time, the latest first, so that a fresh change does not wait behind a backlog. */
export class NewestFirstQueue extends WriteQueue {
  /** Those that wait for `beforeBatch` to be called. */
  #arriving = new Set<string>();
  /** A key's older places on the stack are skipped, as it has left `#due` by then. */
  readonly #stack: string[] = [];
  readonly #due = new Set<string>();
  readonly #running = new Set<string>();
  /** Those whose turn came while they were being written. */
  readonly #again = new Set<string>();
  #isAdmitting = false;

  override add(key = ""): void {
    this.#due.delete(key);
    this.#arriving.add(key);
    if (this.#isAdmitting) return;
    this.#isAdmitting = true;
    setImmediate(() => void this.#admit());
  }

  async #admit(): Promise<void> {
    while (this.#arriving.size > 0) {
      const batch = this.#arriving;
      this.#arriving = new Set();
      await this.options.beforeBatch?.();
      for (const key of batch) this.#push(key);
      this.#advance();
    }
    this.#isAdmitting = false;
  }

  #push(key: string): void {
    this.#stack.push(key);
    this.#due.add(key);
  }

  #advance(): void {
    while (this.#running.size < AT_ONCE && !this.connection.signal.aborted) {
      const key = this.#stack.pop();
      if (key === undefined) return;
      if (!this.#due.delete(key)) continue;
      if (this.#running.has(key)) this.#again.add(key);
      else void this.#run(key);
    }
  }

  async #run(key: string): Promise<void> {
    this.#running.add(key);
    await this.attempt(key);
    this.#running.delete(key);
    if (this.#again.delete(key)) this.#push(key);
    this.#advance();
  }
}
