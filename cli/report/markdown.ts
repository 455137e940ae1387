import { describeObject } from "../../shared/base/findings.ts";
import { visible } from "../visible.ts";
import { byNamespace, originText, type Section, type Sheet } from "./sheet.ts";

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
  return [...[heads, heads.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`), ""];
}

function sectionLines(section: Section, columns: Sheet["columns"]): string[] {
  const rows = section.rows.map(({ grade, subject, messages }) => [
    grade.name,
    ...(subject ? [code(subject.key), "value" in subject ? code(subject.value) : text(subject.note)] : ["", ""]),
    messages.map(text).join("<br>"),
  ]);
  return [
    `## ${text(describeObject(section))}: ${section.grade.name}`,
    "",
    ...(section.particulars ? [`(${text(section.particulars)})`, ""] : []),
    ...(rows.length > 0 ? table(["Verdict", ...columns], rows) : []),
  ];
}

export function markdown(sheet: Sheet): string {
  const { grades, tallies } = sheet;
  const verdicts = grades.map(({ name, meaning }, at) => [
    name,
    ...tallies.map(({ counts }) => counts[at] ?? 0),
    meaning,
  ]);
  const namespaces = byNamespace(sheet).map(({ namespace, counts }) => [text(namespace), ...counts]);
  return [
    `# ${sheet.title}`,
    "",
    text(originText(sheet.origin)),
    "",
    `**${text(sheet.headline)}**`,
    "",
    ...table(["Verdict", ...tallies.map(({ title }) => title), "Meaning"], verdicts),
    ...(namespaces.length > 1 ? table(["Namespace", ...grades.map(({ name }) => name)], namespaces) : []),
    ...sheet.premises.map((premise) => `- ${text(premise)}`),
    "",
    ...sheet.sections.flatMap((section) => sectionLines(section, sheet.columns)),
  ]
    .join("\n")
    .trimEnd();
}
