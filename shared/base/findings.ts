import { isSnippetKey, withoutUrlCredentials } from "./confidential.ts";
import type { FindingCode } from "./finding-codes.ts";
import { type KubeObject, keyOf, type ObjectRef, refOf } from "./objects.ts";

export type Severity = "error" | "warning" | "info";

/** The one verdict that admission replies, Events and `hawser check` all present. */
export interface Finding {
  severity: Severity;
  /** Stable, and used as the Event's reason. */
  code: FindingCode;
  object: ObjectRef;
  /** One line that names the annotation, the value, the cause and the remedy. */
  message: string;
  annotation?: string;
  /** The place in the object, where that is not an annotation. */
  field?: readonly (string | number)[];
  /** The line within the annotation's or field's text, counted from 1. */
  line?: number;
}

export interface FindingDetails {
  cause: string;
  remedy?: string;
  annotation?: string;
  value?: string;
  field?: Finding["field"];
  line?: number;
}

const LONGEST_QUOTED_VALUE = 80;

/** Tenant text as it appears in a message: quoted, on one line, and of bounded length. */
export function quote(text: string): string {
  const value = withoutUrlCredentials(text);
  return JSON.stringify(value.length > LONGEST_QUOTED_VALUE ? `${value.slice(0, LONGEST_QUOTED_VALUE)}…` : value);
}

/** The API server drops a warning that holds a control character, and a terminal would obey it. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ").trim();
}

const MOST_LISTED = 12;

/** A list of bounded length, for a message. */
export function shortList(items: readonly string[]): string {
  const rest = items.length - MOST_LISTED;
  return items.slice(0, MOST_LISTED).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

export function listingHint({ namespace }: ObjectRef): string {
  return `\`hawser annotations -n ${namespace}\` lists what is allowed.`;
}

export function sentence(text: string): string {
  return /[.?!]$/.test(text) ? text : `${text}.`;
}

export function finding(severity: Severity, code: FindingCode, object: ObjectRef, details: FindingDetails): Finding {
  const { annotation, value, cause, remedy, field, line } = details;
  const key = annotation ?? field?.join(".");
  const subject = [key, value === undefined || isSnippetKey(key ?? "") ? undefined : quote(value)].filter(Boolean);
  const prefix = subject.length > 0 ? `${subject.join(" = ")}: ` : "";
  const message = oneLine(`${prefix}${sentence(cause)}${remedy ? ` ${sentence(remedy)}` : ""}`);
  return {
    severity,
    code,
    object,
    message,
    ...(annotation && { annotation }),
    ...(field && { field }),
    ...(line && { line }),
  };
}

export function describeObject(object: ObjectRef): string {
  return `${object.kind} ${keyOf(object)}`;
}

export function isError({ severity }: Finding): boolean {
  return severity === "error";
}

export function errorText(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For a fault of hawser's own while it reads an object. */
export function checkFailure(object: KubeObject, error: unknown): Finding {
  const details = { cause: `hawser could not check this object: ${errorText(error)}`, remedy: "Please report it." };
  return finding("error", "CheckFailed", refOf(object), details);
}

/** Identifies a finding without its line or list index, so that a fault which only moved is not new. */
export function identityOf({ code, message, field, line }: Finding): string {
  const placeless = field ? message.replace(field.join("."), "") : message;
  return `${code} ${line ? placeless.replace(`line ${line}`, "") : placeless}`;
}

export function among(findings: Finding[]): (finding: Finding) => boolean {
  const identities = new Set(findings.map(identityOf));
  return (one) => identities.has(identityOf(one));
}
