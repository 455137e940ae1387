// Reads what a Go test prints with `-test.v=test2json`, in which each result comes as soon as it is known.
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const MARK = "\x16";
const SWITCH = /^=== (?:RUN|CONT|NAME) +(?:TestConformance\/([^/]+))?/;
const RESULT = /^--- (PASS|FAIL|SKIP): TestConformance\/([^/ ]+) /;

/** Takes the place of the suite's `lines`. It writes suite.log, and each failed test's part of that into failed/. */
export class Results {
  /** Names of tests. */
  outcomes = { PASS: [], FAIL: [], SKIP: [] };
  /** By test, since parallel tests print in turns. What belongs to none is under `undefined`. */
  #lines = new Map();
  #current;

  constructor(folder) {
    this.folder = folder;
    mkdirSync(join(folder, "failed"));
  }

  push(marked) {
    const line = marked.replaceAll(MARK, "");
    appendFileSync(join(this.folder, "suite.log"), `${line}\n`);
    const switched = SWITCH.exec(line);
    if (switched) this.#current = switched[1];
    if (!this.#lines.has(this.#current)) this.#lines.set(this.#current, []);
    this.#lines.get(this.#current).push(line);
    const result = RESULT.exec(line);
    if (result) this.#note(...result.slice(1));
  }

  #note(outcome, name) {
    this.outcomes[outcome].push(name);
    if (outcome !== "SKIP") console.log(`${outcome} ${name}`);
    if (outcome === "FAIL") writeFileSync(join(this.folder, "failed", `${name}.log`), this.#lines.get(name).join("\n"));
    this.#lines.delete(name);
  }
}
