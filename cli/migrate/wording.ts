// The report in words, for every format but JSON.
import { type Grade, type Row, type Section, type Sheet, someOf, sum } from "../report/sheet.ts";
import { counted } from "../visible.ts";
import type { Original } from "./installations/original.ts";
import { ORIGINALS } from "./installations/originals.ts";
import { MEANINGS, type ObjectReport, type Report, type Tally, VERDICTS, type Verdict } from "./report.ts";

const COLOURS = { blocking: "red", dropped: "magenta", differs: "yellow", unchanged: "green" } as const;

function gradeOf(name: Verdict): Grade {
  return { name, colour: COLOURS[name], meaning: MEANINGS[name] };
}

function headline({ summary: { objects }, skipped, classes, releases }: Report): string {
  const total = sum(Object.values(objects));
  const all = counted(total, "object");
  const missed = skipped.filter(({ isExcluded }) => !isExcluded).length;
  const obstacles = [
    ...(objects.blocking > 0 ? [`${objects.blocking} of ${all} must be fixed before the move.`] : []),
    ...(missed > 0
      ? [`${counted(missed, "Ingress")} ${missed === 1 ? "was" : "were"} skipped, and must be included or excluded.`]
      : []),
  ];
  if (obstacles.length > 0) return obstacles.join(" ");
  if (total === 0) return "Nothing to migrate was found.";
  const changed = objects.dropped + objects.differs;
  const outcome = changed > 0 ? `Nothing blocks the move. Review ${changed} of ${all}.` : `${all} can move unchanged.`;
  const replaced = new Set(releases.flatMap((one) => (one.replaces ? one.classes : [])));
  const isAssumed = ({ profile }: Original): boolean => {
    const own = classes.filter(({ from }) => from === profile);
    return own.length > 0 && !own.some(({ name }) => replaced.has(name));
  };
  const titles = ORIGINALS.filter(isAssumed).map(({ title }) => `${title}'s`);
  return titles.length > 0
    ? `${outcome} That assumes ${titles.join(" and ")} defaults, since its guards and flags were not seen.`
    : outcome;
}

/** What the report assumed, and what it left out. */
function premises({ classes, releases, remarks, skipped }: Report): string[] {
  // A remark names the classes of each installation.
  const replaced = new Set(releases.flatMap((release) => (release.replaces ? release.classes : [])));
  const reasons = new Map<string, number>();
  for (const { reason } of skipped) reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
  return [
    ...classes.flatMap(({ name, from, profile }) =>
      from === profile && replaced.has(name)
        ? []
        : `Class ${name}${from ? `, which ${from} has now,` : ""} gets the profile ${profile}.`,
    ),
    ...[...reasons].map(([reason, count]) => `${counted(count, "Ingress")} skipped: ${reason}.`),
    ...remarks,
  ];
}

function rowsOf({ annotations, notes }: ObjectReport): Row[] {
  return [
    ...annotations.map(({ verdict, key, value, notes: own }) => ({
      grade: gradeOf(verdict),
      causes: [key],
      subject: { key, value },
      messages: own.map(({ message }) => message),
    })),
    ...notes.map(({ verdict, code, message }) => ({ grade: gradeOf(verdict), causes: [code], messages: [message] })),
  ];
}

function sectionOf(object: ObjectReport, { releases }: Report): Section {
  const release = releases.length > 1 && object.release && `release ${object.release}`;
  const { kind, namespace, name, verdict, hosts, file, line, otherAnnotations } = object;
  const particulars = [object.class && `class ${object.class}`, release, someOf(hosts), file && `${file}:${line}`];
  const rows = rowsOf(object);
  return {
    ...{ kind, namespace, name, hosts, rows },
    grade: gradeOf(verdict),
    particulars: particulars.filter(Boolean).join(" · "),
    asides: [
      ...(rows.length === 0 && kind === "Ingress" ? ["It has no annotation that hawser reads."] : []),
      ...(otherAnnotations.length > 0 ? [`Left to other tools: ${otherAnnotations.join(", ")}`] : []),
    ],
  };
}

export function sheetOf(report: Report): Sheet {
  const counts = (tally: Tally): number[] => VERDICTS.map((verdict) => tally[verdict]);
  return {
    title: "Migration to hawser",
    origin: report.origin,
    headline: headline(report),
    grades: VERDICTS.map(gradeOf),
    tallies: [
      { title: "Objects", counts: counts(report.summary.objects) },
      { title: "Annotations", counts: counts(report.summary.annotations) },
    ],
    premises: premises(report),
    columns: ["Key", "Value", "What changes"],
    sections: report.objects.map((object) => sectionOf(object, report)),
  };
}
