import { appendFileSync } from "node:fs";

/** Takes the place of a program's `lines`, notes when each came, and copies it to a file. */
export class Log {
  #entries = [];

  constructor(file) {
    this.file = file;
  }

  get length() {
    return this.#entries.length;
  }

  push(line) {
    this.#entries.push({ line, at: Date.now() });
    appendFileSync(this.file, `${line}\n`);
  }

  slice(start) {
    return this.#entries.slice(start).map(({ line }) => line);
  }

  since(ms) {
    return this.#entries.filter(({ at }) => at >= ms).map(({ line }) => line);
  }
}
