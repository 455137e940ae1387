import { InvalidValue } from "../../../base/parser.ts";
import { numberedLines } from "../dialect.ts";
import type { Scope } from "./samples.ts";

export const PATTERN_FILE = /^(?:\/etc\/haproxy\/)?patterns\/(\w[\w.-]*)$/;

/** The entries of one of the admin's pattern files. */
export function patternsIn(path: string, files: Scope["files"]): string[] {
  const [, name] = PATTERN_FILE.exec(path) ?? [];
  if (!name) throw new InvalidValue("names a file of the proxy", "Name one of the admin's, as patterns/NAME.");
  if (files && !Object.hasOwn(files, name))
    throw new InvalidValue(`there is no pattern file ${name}`, "Ask the admin to add it to haproxytech.patternFiles.");
  return numberedLines(files?.[name] ?? "").map(({ text }) => text);
}
