import type { FindingCode } from "../../base/finding-codes.ts";
import { type Finding, finding, oneLine, sentence } from "../../base/findings.ts";
import type { Kind, ObjectRef } from "../../base/objects.ts";
import type { Condition } from "../../routing/publishing.ts";

export type Field = NonNullable<Finding["field"]>;

const CODES = {
  Accepted: "NotAccepted",
  Programmed: "NotServed",
  ResolvedRefs: "UnresolvedReference",
  PartiallyInvalid: "PartiallyInvalid",
} as const satisfies Record<string, FindingCode>;

/** What the specification leaves to status. It gives a condition there, and a warning everywhere else. */
export interface Fault {
  type: keyof typeof CODES;
  reason: string;
  field: Field;
  cause: string;
  remedy?: string;
  /** It goes by whether an object of this kind exists, or by what that holds. */
  reads?: Kind;
}

export function isFault<T extends object>(value: T | Fault): value is Fault {
  return "reason" in value && "cause" in value;
}

export function faultOn(type: Fault["type"], faults: readonly Fault[]): Fault | undefined {
  return faults.find((fault) => fault.type === type);
}

export function warningOf(object: ObjectRef, { type, reason, field, cause, remedy }: Fault): Finding {
  return finding("warning", CODES[type], object, { field, cause: `${cause} (${reason})`, remedy });
}

export function messageOf({ field, cause, remedy }: Fault): string {
  return oneLine(
    [field.length > 0 && `${field.join(".")}:`, sentence(cause), remedy && sentence(remedy)].filter(Boolean).join(" "),
  );
}

/** True unless there is a fault, which may be one of another type that has this as its consequence. */
export function conditionOf(type: string, fault: Fault | undefined, observedGeneration?: number): Condition {
  if (!fault) return { type, status: "True", reason: type, message: "", observedGeneration };
  return { type, status: "False", reason: fault.reason, message: messageOf(fault), observedGeneration };
}

/** For the conditions that stand only while something is amiss, and are then true. */
export function alarmsOf(type: string, fault: Fault | undefined, observedGeneration?: number): Condition[] {
  return fault ? [{ ...conditionOf(type, fault, observedGeneration), status: "True" }] : [];
}

/** One for each field and wording. */
export function distinct<T extends { field?: Field }>(list: readonly T[], wordsOf: (one: T) => string): T[] {
  return [...new Map(list.map((one) => [`${one.field} ${wordsOf(one)}`, one])).values()];
}
