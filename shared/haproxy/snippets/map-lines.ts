import { quote } from "../../base/findings.ts";
import { InvalidValue } from "../../base/parser.ts";
import { checkPcre } from "../../base/pcre.ts";
import { fitsMap } from "../../base/printer.ts";
import { refuseControlCharacters, UnsafeValue } from "../../base/template/directives.ts";
import { type Piece, Rejection } from "../../base/template/values.ts";
import type { Entry, Output } from "./output.ts";
import type { MapFormat, MapPoint } from "./points.ts";

/** A fault of one printed line, which admission looks up in the template to name its place. */
export class BadLine extends Rejection {
  constructor(
    readonly text: string,
    readonly fault: string,
    subject?: string,
  ) {
    super(`${quote(text)} ${fault}`);
    this.subject = subject;
  }
}

const FORMATS: Record<MapFormat, [entry: RegExp, example: string]> = {
  hosts: [/^\S+ \S+$/, "<host> <group>"],
  paths: [
    /^\S+ (BACKEND:[\w.:-]+|MULTIBACKEND:[1-9]\d*:[^\s|]+|(?!(MULTI)?BACKEND:)[A-Z_]+:[^\s|]+)$/,
    "<group><path> BACKEND:<backend>, or <group><path> MULTIBACKEND:<total weight>:<key>",
  ],
  weights: [/^\d+:\S+ [\w.:-]+$/, "<number>:<key> <backend>"],
  bytes: [/^\S+ \d{1,15}$/, "<backend> <bytes>"],
  switch: [/^\S+ (on|off)$/, "<backend> on, or <backend> off"],
  encoded: [/^\S+ (?!.*%(0.|1.|7[fF]))([^\s%]|%[\da-fA-F]{2})+$/, "<backend> <one line of text through queryEscape>"],
};

function refuseInKey({ text, subject }: Piece, before: string): void {
  if (/^\s*(#|\S+\s)/.test(before)) return;
  if (/\s/.test(text)) throw new UnsafeValue(text, "holds a space, which would end the map's key", subject);
  if (before.trim() || /^[^#]/.test(text)) return;
  throw new UnsafeValue(text, "cannot begin a line of a map", subject);
}

function patternFault(pattern: string): string | undefined {
  try {
    checkPcre(pattern);
    return undefined;
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    return `does not begin with a valid regular expression: ${error.message}`;
  }
}

function entryOf(line: string, subject: string | undefined, point?: MapPoint): Entry {
  const [, key = "", value = ""] = /^(\S+)\s*(.*)$/.exec(line) ?? [];
  const [format, example] = point ? FORMATS[point.format] : [/ ./, "<key> <value>"];
  if (!format.test(`${key} ${value}`)) throw new BadLine(line, `is not of the form ${example}`, subject);
  const fault = fitsMap(key, value) ? point?.isOrdered && patternFault(key) : "does not fit one line of a map";
  if (fault) throw new BadLine(line, fault, subject);
  return [key, point?.format === "bytes" && Number(value) === 0 ? String(Number.MAX_SAFE_INTEGER) : value];
}

/** Map lines as entries. Data adds no line and moves no key's end; of two equal keys the first applies. */
export function readEntries(pieces: readonly Piece[], point?: MapPoint): Entry[] {
  const lines: { text: string; subject?: string }[] = [];
  let line: (typeof lines)[number] = { text: "" };
  for (const piece of [...pieces, { text: "\n", isData: false }]) {
    if (piece.isData) {
      refuseControlCharacters(piece);
      refuseInKey(piece, line.text);
    }
    const [first, ...rest] = piece.text.split("\n");
    line = { text: line.text + first, subject: piece.subject ?? line.subject };
    for (const text of rest) {
      lines.push(line);
      line = { text };
    }
  }
  const entries = new Map<string, Entry>();
  for (const { text, subject } of lines.filter((candidate) => /^\s*[^\s#]/.test(candidate.text))) {
    const entry = entryOf(text.trim(), subject, point);
    if (!entries.has(entry[0])) entries.set(entry[0], entry);
  }
  return [...entries.values()];
}

export function addEntries(output: Output, map: string, entries: Entry[], isOrdered = false): void {
  if (isOrdered) output.ordered.push({ map, entries });
  for (const [key, value] of isOrdered ? [] : entries) output.items.push({ kind: "entry", map, key, value });
}
