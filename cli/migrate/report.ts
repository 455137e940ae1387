import type { ClassPlan } from "../../shared/app/differences/difference.ts";
import type { FindingCode } from "../../shared/base/finding-codes.ts";
import type { ObjectRef } from "../../shared/base/objects.ts";
import { tallyBy } from "../report/tally.ts";
import type { Origin } from "./source.ts";

/** The gravest first. */
export const VERDICTS = ["blocking", "dropped", "differs", "unchanged"] as const;
export type Verdict = (typeof VERDICTS)[number];
export type Tally = Record<Verdict, number>;

export const MEANINGS: Record<Verdict, string> = {
  blocking: "hawser refuses it: fix it before the move",
  dropped: "has no effect under hawser",
  differs: "works, but not quite as before",
  unchanged: "works as before",
};

/** docs/audit.md says what each means. */
type MigrationCode =
  | "BecomesSetting"
  | "CannotMove"
  | "Dormant"
  | "Merged"
  | "NewlyServed"
  | "NoLongerServed"
  | "NotCopied"
  | "NotMoved"
  | "NotSeen"
  | "RoutesClosed"
  | "UntranslatedSnippet"
  | "WaitsForCutover";

export interface Note {
  verdict: Verdict;
  code: FindingCode | MigrationCode;
  message: string;
}

/** One annotation, or one key or flag of an installation. */
export interface Entry {
  key: string;
  value: string;
  verdict: Verdict;
  notes: Note[];
}

export interface ObjectReport extends ObjectRef {
  verdict: Verdict;
  class?: string;
  /** The name of the release that would serve it. */
  release?: string;
  hosts: string[];
  file?: string;
  line?: number;
  annotations: Entry[];
  /** What no annotation shows. */
  notes: Note[];
  /** The keys of annotations that hawser leaves to other tools. */
  otherAnnotations: string[];
}

/** What every format prints, and the JSON as it is. */
export interface Report {
  origin: Origin;
  summary: { objects: Tally; annotations: Tally };
  classes: ClassPlan[];
  releases: ReleaseSummary[];
  /** What holds for the whole report, such as a kind that could not be read. */
  remarks: string[];
  objects: ObjectReport[];
  /** One that the user did not exclude fails the command. */
  skipped: (ObjectRef & { reason: string; isExcluded: boolean })[];
}

/** One release of hawser, and the installation that it replaces. */
export interface ReleaseSummary {
  name: string;
  namespace: string;
  classes: string[];
  replaces?: ObjectRef;
  /** The value of `--installation` that chooses it. */
  selector?: string;
}

export function gravest(parts: readonly { verdict: Verdict }[]): Verdict {
  return VERDICTS.find((verdict) => parts.some((part) => part.verdict === verdict)) ?? "unchanged";
}

export const tally = tallyBy(VERDICTS);
