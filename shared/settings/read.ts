import { type Document, isMap, isNode, isScalar, LineCounter, parse, parseDocument } from "yaml";
import { z } from "zod";
import { errorText, type Finding, finding } from "../base/findings.ts";
import { nearest } from "../base/nearest.ts";
import type { ObjectRef } from "../base/objects.ts";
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
export type SettingsCheck = (settings: Settings) => SettingsProblem[];

function offsetOfKey(document: Document, path: Path): number {
  if (path.length === 0) return 0;
  const parent = path.length === 1 ? document.contents : document.getIn(path.slice(0, -1), true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === String(path.at(-1)))?.key
    : document.getIn(path, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOfKey(document, path.slice(0, -1));
}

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

function isGroup(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function overlay(base: unknown, over: unknown): unknown {
  if (!isGroup(base) || !isGroup(over)) return over ?? base;
  return { ...base, ...Object.fromEntries(Object.keys(over).map((key) => [key, overlay(base[key], over[key])])) };
}

export interface ReadOptions {
  /** Settings that hold where the text is silent. */
  base?: string;
  checks?: readonly SettingsCheck[];
  /** For settings written for a newer release: their unknown keys are warnings, and are skipped. */
  tolerateUnknownKeys?: boolean;
}

/** The settings, or none if any finding is an error. Each finding names its key and its line. */
export function readSettings(
  text: string,
  object: ObjectRef,
  { base = "", checks = [], tolerateUnknownKeys = false }: ReadOptions = {},
): { settings?: Settings; findings: Finding[] } {
  const lines = new LineCounter();
  const document = parseDocument(text, { lineCounter: lines, prettyErrors: false, merge: true });
  const report = (problem: SettingsProblem, offset = offsetOfKey(document, problem.path)): Finding => {
    const { path, cause, remedy, lineOffset = 0, code = "InvalidSettings" } = problem;
    const node = lineOffset > 0 ? document.getIn(path, true) : undefined;
    const isBlock = isScalar(node) && node.type === "BLOCK_LITERAL";
    const line = lines.linePos(offset).line + (isBlock ? lineOffset : 0);
    const place = [SETTINGS_KEY, `line ${line}`, path.map(String).join(".")].filter(Boolean).join(", ");
    const severity = code === "NoEffect" || (code === "UnknownSetting" && tolerateUnknownKeys) ? "warning" : "error";
    return {
      ...finding(severity, code, object, { cause: `${place}: ${cause}`, remedy, line }),
      field: ["data", SETTINGS_KEY],
    };
  };
  if (document.errors.length > 0) {
    return { findings: document.errors.map((error) => report({ path: [], cause: error.message }, error.pos[0])) };
  }
  let written: unknown;
  try {
    written = overlay(parse(base, { merge: true, prettyErrors: false }), document.toJS());
  } catch (error) {
    return { findings: [report({ path: [], cause: errorText(error) })] };
  }

  const problems = settingsSchema.safeParse(written, { error: withKnownKeys }).error?.issues.flatMap(problemsOf) ?? [];
  for (const { path } of problems.filter(({ code }) => code === "UnknownSetting")) {
    const parent = path.slice(0, -1).reduce<unknown>((value, key) => Object(value)[key], written);
    Reflect.deleteProperty(Object(parent), path.at(-1) ?? "");
  }
  const settings = settingsSchema.safeParse(written).data;
  if (settings) problems.push(...checks.flatMap((check) => check(settings)));
  const findings = problems.map((problem) => report(problem));
  return findings.some(({ severity }) => severity === "error") ? { findings } : { settings, findings };
}
