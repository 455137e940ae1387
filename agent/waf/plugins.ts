import { readdirSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { attempt } from "../../shared/base/attempt.ts";

/** The files that the Core Rule Set ships in its plugins folder. They hold no rule. */
const PLACEHOLDER = /^empty-(config|before|after)\.conf$/;

/** The admin's folder of Core Rule Set plugins. Its files are trusted, and a snippet only chooses among them. */
export class Plugins {
  constructor(readonly folder: string) {}

  #names(): string[] {
    // A mounted ConfigMap keeps its versions under names with a dot.
    return (attempt(() => readdirSync(this.folder)) ?? []).filter((name) => !name.startsWith(".")).sort();
  }

  /** The paths for a name that `vetRules` has passed. Throws if it has no `*` and there is no such file. */
  pathsOf(pattern: string): string[] {
    const matcher = new RegExp(`^${pattern.replaceAll(".", "\\.").replace("*", ".*")}$`);
    const names = this.#names().filter((name) => name.endsWith(".conf") && matcher.test(name));
    if (names.length === 0 && !pattern.includes("*") && !PLACEHOLDER.test(pattern)) {
      throw new Error(`${this.folder} has no plugin ${pattern}`);
    }
    return names.map((name) => resolve(this.folder, name));
  }

  /** Changes when a file does. */
  version(): string {
    const stamp = (name: string) => attempt(() => statSync(resolve(this.folder, name)).ctimeMs);
    return JSON.stringify(this.#names().map((name) => [name, stamp(name)]));
  }
}
