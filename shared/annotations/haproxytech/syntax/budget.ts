import { InvalidValue } from "../../../base/parser.ts";
import type { Match } from "../../../routing/directives.ts";

const MOST_PATTERNS = 20_000;
/** A regular expression costs about as much as this many patterns, and so does reading a sample. */
const HEAVY = 20;

/** Limits the patterns of one annotation, which a script tries one by one for each request. */
export class PatternBudget {
  #left = MOST_PATTERNS;

  spend(method: Match["method"], patterns: number): void {
    this.#left -= Math.max(HEAVY, patterns * (method === "reg" ? HEAVY : 1));
    if (this.#left >= 0) return;
    const cause = `tries more than ${MOST_PATTERNS} patterns, or ${MOST_PATTERNS / HEAVY} regular expressions or ACLs`;
    throw new InvalidValue(cause, "Use allow-list or deny-list for addresses.");
  }
}
