import type { Cidr } from "../base/addresses.ts";
import type { Sample, Text } from "./text.ts";

/* HAProxy's own rules and conditions, as data. shared/haproxy/features/lib/samples.lua tests the conditions. */

/** Holds if any of the sample's values matches. Without patterns, ranges or networks it need only exist, or be true. */
export interface Match {
  sample: Sample;
  method: "found" | "bool" | "str" | "beg" | "end" | "sub" | "dir" | "dom" | "reg" | "int" | "len" | "ip";
  patterns?: string[];
  ignoresCase?: boolean;
  /** With both ends. */
  ranges?: { least: number; most: number }[];
  networks?: Cidr[];
}

/** Holds if all the terms of one alternative do. A term holds if one of its matches does. */
export interface Test {
  alternatives: { matches: Match[]; isNegated?: boolean }[][];
  isNegated?: boolean;
}

/** Applies to the path as it is sent. A path that it matches anywhere is replaced whole; `capture` is its group. */
export interface PathSubstitution {
  pattern: string;
  target: Text;
}

export const WHOLE_PATH = "(.*)";

export type Action =
  | { action: "set" | "add"; name: string; value: Text }
  | { action: "remove"; name: string }
  /** Replaces each line of the header that the pattern matches. */
  | { action: "replace"; name: string; pattern: string; value: Text }
  /** For the samples of the route's later directives. HAProxy's own variables are out of their reach. */
  | { action: "assign"; name: string; value: Text }
  | ({ action: "rewrite" } & PathSubstitution)
  | {
      action: "respond";
      status: number;
      location?: Text;
      contentType?: string;
      body?: Text;
      headers?: [string, Text][];
    }
  /** Skips the rest of its phase. */
  | { action: "stop" };

/**
 * Those of a phase run in order. A `response` is a pod's, and an `answer` is any. `borrowed` are the request rules of
 * the path that a conditional route stands before: they run first, and their changes to the path are then undone.
 */
export const PHASES = ["borrowed", "request", "response", "answer"] as const;

export type Directive = Action & { phase: (typeof PHASES)[number]; condition?: Test };

export function isForRequests({ phase }: Directive): boolean {
  return phase === "borrowed" || phase === "request";
}

export function matchesIn(test: Test | undefined): Match[] {
  return test?.alternatives.flat().flatMap(({ matches }) => matches) ?? [];
}

/** A redirect refuses where it hides a part of a site, or sends some clients elsewhere. */
export function isRefusal(directive: Directive): boolean {
  return directive.action === "respond" && (directive.status >= 400 || directive.condition !== undefined);
}
