// The report in words, for every format but JSON.
import { append } from "../../shared/base/multimap.ts";
import { type Grade, type Row, type Section, type Sheet, someOf, sum } from "../report/sheet.ts";
import { counted } from "../visible.ts";
import { FROM_LOG } from "./question.ts";
import {
  type Case,
  type Difference,
  type ObjectReport,
  type Report,
  type RuleSummary,
  type Tally,
  VERDICTS,
  type Verdict,
} from "./report.ts";

const GRADES: Record<Verdict, Grade> = {
  opened: { name: "opened", colour: "red", meaning: "the old proxy refuses it, and the new one lets it through" },
  differs: { name: "differs", colour: "yellow", meaning: "the answers are not the same" },
  untested: { name: "untested", colour: "magenta", meaning: "there were no answers to compare" },
  alike: { name: "alike", colour: "green", meaning: "both answer the same" },
};

function countsIn(tally: Tally): number[] {
  return VERDICTS.map((verdict) => tally[verdict]);
}

function headline({ summary: { requests }, stopped }: Report): string {
  const { opened, differs, untested, alike } = requests;
  const all = counted(sum(countsIn(requests)), "request");
  if (stopped) return `${stopped} Only ${opened + differs + alike} of ${all} were compared.`;
  if (opened > 0) return `The new proxy lets ${counted(opened, "request")} through that the old one refuses.`;
  if (differs > 0) return `The answers to ${differs} of ${all} differ.`;
  return untested > 0
    ? `The answers to ${alike} of ${all} are alike. The rest is untested.`
    : `The answers to all ${all} are alike.`;
}

function differenceText({ aspect, old = "none", new: now = "none" }: Difference): string {
  return old === now ? `${aspect}: differs in what is not shown of ${old}` : `${aspect}: was ${old}, now ${now}`;
}

function ruleLines({ route, guards, result, errors }: RuleSummary): string[] {
  const path = route?.match === "unmatched" ? "what no path matches" : `${route?.path} (${route?.match})`;
  const steps = [...(guards.length > 0 ? [`checks ${guards.join(", ")}`] : []), result].join(", then ");
  return [
    route ? `Rule: Ingress ${route.ingress}, ${path}, ${steps}` : `No rule applies, so hawser ${steps}`,
    ...errors.map((error) => `Error: ${error}`),
  ];
}

export function requestText({ method, url, headers }: Pick<Case, "method" | "url" | "headers">): string {
  const told = Object.entries(headers).filter(([name]) => !name.startsWith("access-control-request-"));
  return [`${method} ${url}`, ...told.map(([name, value]) => `${name}: ${value}`)].join(" with ");
}

/** One fault shows in most requests to its route, so those with the same outcome share a row. */
function rowsOf(cases: readonly Case[]): Row[] {
  const groups = new Map<string, Case[]>();
  for (const one of cases) {
    // A redirect repeats its request.
    const outcome = one.differences.map((part) => (part.aspect === "header location" ? part.aspect : part));
    append(groups, JSON.stringify([one.verdict, one.purpose === FROM_LOG, outcome, one.rule, one.reason]), one);
  }
  return [...groups.values()].flatMap(([first, ...others]) => {
    if (!first) return [];
    const { verdict, purpose, differences, rule, reason } = first;
    return {
      grade: GRADES[verdict],
      causes: reason
        ? [reason]
        : differences.map((one) => (one.aspect === "status" ? differenceText(one) : one.aspect)),
      subject: { key: requestText(first), note: purpose },
      messages: [
        ...(reason ? [`Not compared: ${reason}.`] : differences.map(differenceText)),
        ...(rule ? ruleLines(rule) : []),
        ...(others.length > 0 ? [`Likewise: ${someOf(others.map(requestText))}`] : []),
      ],
    };
  });
}

function sectionOf({ kind, namespace, name, verdict, hosts, file, line, requests, cases }: ObjectReport): Section {
  const total = sum(countsIn(requests));
  const count = total > 0 ? `${requests.alike} of ${counted(total, "request")} alike` : "no request concerns it";
  return {
    ...{ kind, namespace, name, hosts },
    grade: GRADES[verdict],
    particulars: [count, someOf(hosts), file && `${file}:${line}`].filter(Boolean).join(" · "),
    rows: rowsOf(cases),
    asides: verdict === "alike" ? ["No answer differs."] : [],
  };
}

export function sheetOf(report: Report): Sheet {
  return {
    title: "Comparison of two proxies",
    origin: report.origin,
    headline: headline(report),
    grades: VERDICTS.map((verdict) => GRADES[verdict]),
    tallies: [
      { title: "Objects", counts: countsIn(report.summary.objects) },
      { title: "Requests", counts: countsIn(report.summary.requests) },
    ],
    premises: [
      `The old proxy is ${report.old.join(" and ")}.`,
      `The new proxy is ${report.new.join(" and ")}.`,
      ...report.remarks,
    ],
    columns: ["Request", "Why it was asked", "What differs"],
    sections: report.objects.map(sectionOf),
  };
}
