import { z } from "zod";
import { type Finding, finding, isError } from "../base/findings.ts";
import { nearest } from "../base/nearest.ts";
import type { ObjectRef } from "../base/objects.ts";
import { documentsIn, type YamlDocument } from "../base/yaml/documents.ts";
import { offsetOf, placeAt, positionsIn } from "../base/yaml/places.ts";
import { Ambiguous } from "../base/yaml/scalars.ts";
import { slipIn } from "../base/yaml/slips.ts";
import { type Settings, settingsSchema } from "./schema.ts";
import { remedyForSpelling } from "./spellings.ts";

export const SETTINGS_KEY = "settings.yaml";

type Path = readonly PropertyKey[];

export interface SettingsProblem {
  path: Path;
  cause: string;
  remedy?: string;
  /** Lines to count on from the key, for a fault inside a block of text. */
  lineOffset?: number;
  code?: "InvalidSettings" | "UnknownSetting" | "NoEffect";
}

/** A check that the schema cannot make. */
type SettingsCheck = (settings: Settings) => SettingsProblem[];

/** Only while it parses does zod tell which schema met an unknown key, so the known ones travel in the message. */
const withKnownKeys: z.core.$ZodErrorMap = ({ code, inst }) =>
  code === "unrecognized_keys" && inst instanceof z.ZodObject ? Object.keys(inst.shape).join(" ") : undefined;

function problemsOf(issue: z.core.$ZodIssue): SettingsProblem[] {
  if (issue.code !== "unrecognized_keys") return [{ path: issue.path, cause: issue.message }];
  return issue.keys.map((key) => {
    const meant = nearest(key, issue.message.split(" "));
    const remedy = remedyForSpelling([...issue.path, key]) ?? (meant ? `Did you mean ${meant}?` : "Remove it.");
    return { path: [...issue.path, key], cause: "unknown key", remedy, code: "UnknownSetting" };
  });
}

export function problemsIn(schema: z.ZodType, value: unknown): SettingsProblem[] {
  const problems = schema.safeParse(value, { error: withKnownKeys }).error?.issues.flatMap(problemsOf) ?? [];
  return problems.map((problem) => {
    const written = valueAt(value, problem.path);
    const isCurly = typeof written === "string" && /^[“”„‘’]/.test(written);
    return isCurly ? { remedy: 'Type " in place of the typographic quotes.', ...problem } : problem;
  });
}

export function isGroup(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Ambiguous);
}

export function overlay(base: unknown, over: unknown): unknown {
  if (!isGroup(base) || !isGroup(over)) return over ?? base;
  return { ...base, ...Object.fromEntries(Object.keys(over).map((key) => [key, overlay(base[key], over[key])])) };
}

export const valueAt = (root: unknown, path: Path): unknown => path.reduce((value, key) => Object(value)[key], root);

function asTyped(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asTyped);
  if (!isGroup(value)) return value instanceof Ambiguous ? String(value) : value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, asTyped(inner)]));
}

/** A word such as `no` stays text, unless its setting refuses text and takes what kubectl makes of the word. */
function resolved(read: unknown): unknown {
  const written = asTyped(read);
  for (const issue of settingsSchema.safeParse(written).error?.issues ?? []) {
    const word = valueAt(read, issue.path);
    if (word instanceof Ambiguous && issue.code === "invalid_type" && issue.expected === typeof word.meaning)
      Reflect.set(Object(valueAt(written, issue.path.slice(0, -1))), issue.path.at(-1) ?? "", word.meaning);
  }
  return written;
}

function filledDocumentsIn(text: string): YamlDocument[] {
  return [...documentsIn(text, "settings")].filter((one) => "fault" in one || (one.value ?? null) !== null);
}

function offsetIn(document: YamlDocument | undefined, { path, lineOffset }: SettingsProblem): number {
  if (!document || "fault" in document) return 0;
  return document.offset + offsetOf(placeAt(document.place, path as (string | number)[]), document.text, lineOffset);
}

/** A key beside the settings that gives one of them its value. */
export interface StandIn {
  key: string;
  path: readonly string[];
  value: unknown;
}

export interface ReadOptions {
  /** They hold where the text is silent. */
  standIns?: readonly StandIn[];
  /** Settings that hold where the text is silent. */
  base?: string;
  checks?: readonly SettingsCheck[];
  /** For settings written for a newer release: their unknown keys are warnings, and are skipped. */
  tolerateUnknownKeys?: boolean;
  /** For text that was made from another file: where a problem stands there. */
  origin?: (problem: SettingsProblem) => { line: number; path: Path };
}

/** The settings, or none if any finding is an error. Each finding names its key and its line. */
export function readSettings(
  text: string,
  object: ObjectRef,
  { base = "", checks = [], tolerateUnknownKeys = false, origin, standIns = [] }: ReadOptions = {},
): { settings?: Settings; findings: Finding[] } {
  const [document, second] = filledDocumentsIn(text);
  const positionOf = positionsIn(text);
  const report = (problem: SettingsProblem, offset = offsetIn(document, problem)): Finding => {
    const { cause, remedy, code = "InvalidSettings" } = problem;
    const { line, path } = origin?.(problem) ?? { ...positionOf(offset), path: problem.path };
    const place = [SETTINGS_KEY, `line ${line}`, path.map(String).join(".")].filter(Boolean).join(", ");
    const severity = code === "NoEffect" || (code === "UnknownSetting" && tolerateUnknownKeys) ? "warning" : "error";
    return {
      ...finding(severity, code, object, { cause: `${place}: ${cause}`, remedy, line }),
      field: ["data", SETTINGS_KEY],
    };
  };
  const refuse = (cause: string, offset: number) => ({ findings: [report({ path: [], cause }, offset)] });
  if (document && "fault" in document) return refuse(document.fault.message, document.offset + document.fault.at);
  if (second) return refuse("a second document begins here. Join the two.", second.offset);
  const [fallback] = filledDocumentsIn(base);
  if (fallback && "fault" in fallback) return refuse(fallback.fault.message, 0);
  const isHidden = ({ path }: StandIn): boolean => (valueAt(Object(document).value, path) ?? null) !== null;
  const nested = standIns.map(({ path, value }) => path.reduceRight((inner, name) => ({ [name]: inner }), value));
  const written = resolved([fallback?.value, ...nested, document?.value].reduce(overlay));
  const reportOnKey = (problem: SettingsProblem): Finding | undefined => {
    const standIn = standIns.find((one) => !isHidden(one) && one.path.every((name, at) => problem.path[at] === name));
    const { cause, remedy, lineOffset: line } = problem;
    return (
      standIn && finding("error", "InvalidSettings", object, { field: ["data", standIn.key], cause, remedy, line })
    );
  };

  const problems = problemsIn(settingsSchema, written);
  for (const { path } of problems.filter(({ code }) => code === "UnknownSetting")) {
    Reflect.deleteProperty(Object(valueAt(written, path.slice(0, -1))), path.at(-1) ?? "");
  }
  const settings = settingsSchema.safeParse(written).data;
  if (settings) problems.push(...checks.flatMap((check) => check(settings)));
  const findings = problems.map((problem) => reportOnKey(problem) ?? report(problem));
  for (const { key, path } of standIns.filter(isHidden)) {
    const details = {
      field: ["data", key],
      cause: `is overridden by the setting ${path.join(".")}`,
      remedy: "Remove one.",
    };
    findings.push(finding("warning", "NoEffect", object, details));
  }
  if (!findings.some(isError)) return { settings, findings };
  const slip = document && slipIn(document.text, document.place);
  return slip ? refuse(slip.message, document.offset + slip.at) : { findings };
}
