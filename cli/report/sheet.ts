// What the printers know of a report. Every string in it is plain text, which they escape.
import { withoutUrlCredentials } from "../../shared/base/confidential.ts";
import { byText } from "../../shared/base/digest.ts";
import { append } from "../../shared/base/multimap.ts";
import type { ObjectRef } from "../../shared/base/objects.ts";
import type { Origin } from "../migrate/source.ts";

/** A verdict, as it is shown. */
export interface Grade {
  name: string;
  colour: "red" | "magenta" | "yellow" | "green";
  meaning: string;
}

export interface Row {
  grade: Grade;
  /** What it has in common with the rows of other objects. A search finds them by it. */
  causes: string[];
  /** Left out, the row is about the whole object. */
  subject?: { key: string; value: string } | { key: string; note: string };
  messages: string[];
}

export interface Section extends ObjectRef {
  grade: Grade;
  particulars: string;
  hosts: string[];
  rows: Row[];
  /** For the page, below the rows. */
  asides: string[];
}

export interface Sheet {
  title: string;
  origin: Origin;
  headline: string;
  /** The gravest first. The last needs no attention. */
  grades: Grade[];
  /** The counts are in the order of `grades`. */
  tallies: { title: string; counts: number[] }[];
  premises: string[];
  /** The heads for a row's key, its value or note, and its messages. */
  columns: [string, string, string];
  /** The gravest first. */
  sections: Section[];
}

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((a, b) => a + b, 0);
}

export function someOf(names: readonly string[]): string {
  return (names.length > 3 ? [...names.slice(0, 3), `${names.length - 3} more`] : names).join(", ");
}

export function countsOf(grades: readonly Grade[], sections: readonly Section[]): number[] {
  return grades.map(({ name }) => sections.filter(({ grade }) => grade.name === name).length);
}

export function originText({ cluster, inputs = [], date }: Origin): string {
  const server = withoutUrlCredentials(cluster?.server ?? "");
  const files = someOf(inputs.map((input) => (input === "-" ? "standard input" : input)));
  const place = cluster ? `cluster ${cluster.context ? `${cluster.context} (${server})` : server}` : files;
  return `Read from ${place} on ${date.slice(0, 10)} at ${date.slice(11, 16)} UTC.`;
}

/** The objects of each namespace by grade. Those with the most to fix come first. */
export function byNamespace({ grades, sections }: Sheet): { namespace: string; counts: number[] }[] {
  const members = new Map<string, Section[]>();
  for (const section of sections) if (section.namespace) append(members, section.namespace, section);
  const lead = (a: number[], b: number[]): number | undefined =>
    b
      .slice(0, -1)
      .map((count, index) => count - (a[index] ?? 0))
      .find(Boolean);
  return [...members]
    .map(([namespace, own]) => ({ namespace, counts: countsOf(grades, own) }))
    .sort((a, b) => lead(a.counts, b.counts) ?? byText(a.namespace, b.namespace));
}
