import { isDeepStrictEqual } from "node:util";
import { InvalidValue } from "../../../base/parser.ts";
import { Recent } from "../../../base/recent.ts";
import { type Block, emptyBlock } from "../../../routing/program.ts";
import { mayGuard } from "./guards.ts";
import type { Scope, Surroundings } from "./scope.ts";
import { type Directive, parseSnippet } from "./syntax.ts";
import { type SnippetTranslation, translateSnippet } from "./translate.ts";

/** A snippet's directives, or why it has none. */
export interface Reading {
  text: string;
  directives: Directive[];
  fault?: InvalidValue;
}

/** Each feature that takes variables asks what the snippets define. */
const readings = new Recent<Reading>(8);

export function readSnippet(text = ""): Reading {
  return readings.get(text) ?? readings.keep(text, read(text));
}

function read(text: string): Reading {
  try {
    return { text, directives: parseSnippet(text.replace(/\r\n?/g, "\n")) };
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    return { text, directives: [], fault: error };
  }
}

export function translateReading(
  { text, directives, fault }: Reading,
  level: Scope["level"],
  around: Surroundings,
): SnippetTranslation {
  if (!fault) return translateSnippet(directives, level, around);
  const { message: cause, remedy, line } = fault;
  return {
    block: emptyBlock(),
    policy: {},
    remarks: [{ kind: "error", cause, remedy, line }],
    hasBrokenGuard: mayGuard(text),
    lostVariables: [],
  };
}

/** Undefined where the snippet leaves a request nothing to run. */
export function programOf({ block }: SnippetTranslation): Block | undefined {
  return isDeepStrictEqual(block, emptyBlock()) ? undefined : block;
}
