import type { Explanation } from "../../shared/app/explanation/verdicts.ts";
import type { ObjectRef } from "../../shared/base/objects.ts";
import type { Origin } from "../migrate/source.ts";
import { tallyBy } from "../report/tally.ts";
import type { Method, Side } from "./question.ts";

/** The gravest first. */
export const VERDICTS = ["opened", "differs", "untested", "alike"] as const;
export type Verdict = (typeof VERDICTS)[number];
export type Tally = Record<Verdict, number>;

/** A side that lacks the aspect is left out. */
export interface Difference extends Partial<Record<Side, string>> {
  aspect: string;
}

/** What `explain` says of a GET for the URL. */
export interface RuleSummary extends Pick<Explanation, "route"> {
  /** Each with the keys that set it. */
  guards: string[];
  result: string;
  errors: string[];
}

/** A request whose answers were not found alike. */
export interface Case {
  verdict: Verdict;
  method: Method;
  url: string;
  headers: Record<string, string>;
  purpose: string;
  differences: Difference[];
  rule?: RuleSummary;
  /** Why it is untested. */
  reason?: string;
}

export interface ObjectReport extends ObjectRef {
  verdict: Verdict;
  hosts: string[];
  file?: string;
  line?: number;
  requests: Tally;
  cases: Case[];
}

/** What every format prints, and the JSON as it is. The addresses are those that were compared. */
export interface Report extends Record<Side, string[]> {
  origin: Origin;
  summary: { objects: Tally; requests: Tally };
  /** Why the run ended early. */
  stopped?: string;
  remarks: string[];
  objects: ObjectReport[];
}

export const tally = tallyBy(VERDICTS);
