import { describeObject } from "../../shared/base/findings.ts";
import { visible } from "../visible.ts";
import { MEANINGS, type ObjectReport, type Report, VERDICTS } from "./report.ts";
import { headline, particulars, premises } from "./wording.ts";

/** Nothing in it can become markup, a link, an emoji or, in a pull request, a mention. */
function text(raw: string): string {
  return visible(raw)
    .replace(/[\\`*_[\]<>|&~#!$]|:(?! )|(?<=www)\./gi, "\\$&")
    .replaceAll("@", "@&#8288;");
}

/** A code span in a table cell. A backslash before a bar would end the cell in some readers, so such text stays plain. */
function code(raw: string): string {
  const shown = visible(raw);
  return /[`|]|^\s*$/.test(shown) ? text(raw) : `\`${shown}\``;
}

function table(heads: readonly string[], rows: readonly (readonly (string | number)[])[]): string[] {
  return [heads, heads.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
}

function section(object: ObjectReport): string[] {
  const rows = [
    ...object.annotations.map(({ verdict, key, value, notes }) => [
      verdict,
      code(key),
      code(value),
      notes.map(({ message }) => text(message)).join("<br>"),
    ]),
    ...object.notes.map(({ verdict, message }) => [verdict, "", "", text(message)]),
  ];
  return [
    `## ${text(describeObject(object))}: ${object.verdict}`,
    "",
    ...(particulars(object) ? [`(${text(particulars(object))})`, ""] : []),
    ...(rows.length > 0 ? [...table(["Verdict", "Key", "Value", "What changes"], rows), ""] : []),
  ];
}

export function markdown(report: Report): string {
  const { objects, annotations } = report.summary;
  const counts = VERDICTS.map((verdict) => [verdict, objects[verdict], annotations[verdict], MEANINGS[verdict]]);
  return [
    "# Migration to hawser",
    "",
    `**${headline(report)}**`,
    "",
    ...table(["Verdict", "Objects", "Annotations", "Meaning"], counts),
    "",
    ...premises(report).map((premise) => `- ${text(premise)}`),
    "",
    ...report.objects.flatMap(section),
  ]
    .join("\n")
    .trimEnd();
}
