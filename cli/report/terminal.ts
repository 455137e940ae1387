import { styleText } from "node:util";
import { describeObject, quote } from "../../shared/base/findings.ts";
import { visible } from "../visible.ts";
import { byNamespace, originText, type Row, type Sheet, sum } from "./sheet.ts";

const MOST_NAMESPACES = 10;

/** The gravest objects come last, next to the summary, where the terminal stops scrolling. */
export function terminal(sheet: Sheet, hasColours: boolean): string {
  const { grades, sections, tallies } = sheet;
  const width = Math.max(...grades.map(({ name }) => name.length));
  const paint = (style: Parameters<typeof styleText>[0], text: string): string =>
    hasColours ? styleText(style, text, { validateStream: false }) : text;
  const lines = ({ grade, subject, messages }: Row): string[] => {
    const head = subject
      ? [`${subject.key} ${"value" in subject ? `= ${quote(subject.value)}` : `(${subject.note})`}`]
      : [];
    const [first = "", ...others] = [...head, ...messages].map(visible);
    return [
      `  ${paint(grade.colour, grade.name.padEnd(width))}  ${first}`,
      ...others.map((text) => " ".repeat(width + 6) + text),
    ];
  };
  const counted = (counts: number[]): string[] =>
    grades.map(({ name, colour }, index) => `${counts[index]} ${paint(colour, name)}`);

  const namespaces = byNamespace(sheet);
  const troubled = namespaces.length > 1 ? namespaces.filter(({ counts }) => sum(counts.slice(0, -1)) > 0) : [];
  const ordered = grades.toReversed().flatMap(({ name }) => sections.filter(({ grade }) => grade.name === name));
  return [
    ...ordered.flatMap((section) => [
      `${paint("bold", visible(describeObject(section)))}: ${paint(section.grade.colour, section.grade.name)}  ${paint("dim", visible(section.particulars))}`.trimEnd(),
      ...section.rows.flatMap(lines),
      "",
    ]),
    ...[originText(sheet.origin), ...sheet.premises].map(visible),
    ...troubled.slice(0, MOST_NAMESPACES).map(({ namespace, counts }) => {
      const present = counted(counts).filter((_, index) => counts[index]);
      return `Namespace ${visible(namespace)}: ${present.join(", ")}`;
    }),
    ...(troubled.length > MOST_NAMESPACES ? [`Other namespaces to review: ${troubled.length - MOST_NAMESPACES}`] : []),
    ...tallies.map(({ title, counts }) => `${title}:`.padEnd(14) + counted(counts).join(", ")),
    paint("bold", visible(sheet.headline)),
  ].join("\n");
}
