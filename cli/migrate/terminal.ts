import { styleText } from "node:util";
import { describeObject, quote } from "../../shared/base/findings.ts";
import { visible } from "../visible.ts";
import { type Report, type Tally, VERDICTS, type Verdict } from "./report.ts";
import { headline, particulars, premises } from "./wording.ts";

const COLOURS = { blocking: "red", dropped: "magenta", differs: "yellow", unchanged: "green" } as const;
const WIDTH = "unchanged".length;

/** The gravest objects come last, next to the summary, where the terminal stops scrolling. */
export function terminal(report: Report, hasColours: boolean): string {
  const paint = (style: Parameters<typeof styleText>[0], text: string): string =>
    hasColours ? styleText(style, text, { validateStream: false }) : text;
  const row = (verdict: Verdict, text: string): string =>
    `  ${paint(COLOURS[verdict], verdict.padEnd(WIDTH))}  ${visible(text)}`;
  const below = (text: string): string => `${" ".repeat(WIDTH + 6)}${visible(text)}`;
  const counts = (tally: Tally): string =>
    VERDICTS.map((verdict) => `${tally[verdict]} ${paint(COLOURS[verdict], verdict)}`).join(", ");

  const objects = VERDICTS.toReversed().flatMap((verdict) => report.objects.filter((one) => one.verdict === verdict));
  return [
    ...objects.flatMap((object) => [
      `${paint("bold", visible(describeObject(object)))}: ${paint(COLOURS[object.verdict], object.verdict)}  ${paint("dim", visible(particulars(object)))}`.trimEnd(),
      ...object.annotations.flatMap(({ verdict, key, value, notes }) => [
        row(verdict, `${key} = ${quote(value)}`),
        ...notes.map(({ message }) => below(message)),
      ]),
      ...object.notes.map(({ verdict, message }) => row(verdict, message)),
      "",
    ]),
    ...premises(report).map(visible),
    `Objects:      ${counts(report.summary.objects)}`,
    `Annotations:  ${counts(report.summary.annotations)}`,
    paint("bold", headline(report)),
  ].join("\n");
}
