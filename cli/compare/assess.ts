import { byText } from "../../shared/base/digest.ts";
import { describeObject } from "../../shared/base/findings.ts";
import { append } from "../../shared/base/multimap.ts";
import type { IngressView } from "../../shared/sources/ingress/view.ts";
import type { Source } from "../migrate/source.ts";
import { someOf } from "../report/sheet.ts";
import { caseOf } from "./cases.ts";
import { type Judgement, untested } from "./judge.ts";
import type { Model } from "./model.ts";
import type { Question } from "./question.ts";
import {
  type Case,
  type ObjectReport,
  type Report,
  type RuleSummary,
  tally,
  VERDICTS,
  type Verdict,
} from "./report.ts";

type Judgements = ReadonlyMap<Question, Judgement>;
type Outcome = Case | { verdict: "alike" };

/** Stands for the requests that no Ingress takes. */
const UNROUTED = { kind: "Requests", namespace: "", name: "without an Ingress" };

function gravity({ verdict }: { verdict: Verdict }): number {
  return VERDICTS.indexOf(verdict);
}

function objectReport(head: Omit<ObjectReport, "verdict" | "requests" | "cases">, outcomes: Outcome[]): ObjectReport {
  const requests = tally(outcomes);
  const cases = outcomes.filter((one) => "url" in one).sort((a, b) => gravity(a) - gravity(b));
  return { ...head, verdict: VERDICTS.find((verdict) => requests[verdict] > 0) ?? "untested", requests, cases };
}

/** What "alike" leaves open. */
function caveats(judgements: Judgements): string[] {
  const [statuses, admitted] = [new Map<string, number>(), new Set<string>()];
  for (const [{ traits, subjects }, { status }] of judgements) {
    if (status === undefined) continue;
    statuses.set(String(status), (statuses.get(String(status)) ?? 0) + 1);
    if (traits.hasAddressList && status === 200) for (const subject of subjects) admitted.add(subject);
  }
  const counts = [...statuses].sort(([a], [b]) => byText(a, b)).map(([status, count]) => `${status} (${count})`);
  return [
    ...(counts.length > 0 ? [`Where they are alike, both answer ${counts.join(", ")}.`] : []),
    ...(admitted.size > 0
      ? [`The address lists of ${someOf([...admitted])} admit this machine. To see them refuse, run from elsewhere.`]
      : []),
  ];
}

/** Two proxies that know nothing of an Ingress agree on it too, as when they are another installation's. */
export function doubtNotFound(judgements: Map<Question, Judgement>): void {
  const known = new Set([...judgements].flatMap(([{ subjects }, { status }]) => (status === 404 ? [] : [...subjects])));
  for (const [question, { status }] of judgements) {
    const subjects = [...question.subjects];
    if (status === 404 && subjects.length > 0 && !subjects.some((key) => known.has(key)))
      judgements.set(question, untested("both gave 404 for every request to this Ingress, as for an unknown host"));
  }
}

/** That two proxies answer an unknown host alike says nothing of the Ingresses. */
export function hasCompared(judgements: Judgements): boolean {
  return [...judgements].some(
    ([{ subjects, isLogged }, { verdict }]) =>
      verdict !== "untested" && (verdict !== "alike" || subjects.size > 0 || isLogged),
  );
}

/** The judgements by Ingress. One that was not asked about is untested. */
export function assess(
  model: Model,
  views: readonly IngressView[],
  { judgements, rules }: { judgements: Judgements; rules: ReadonlyMap<Question, RuleSummary> },
  placeOf: Source["placeOf"],
): Pick<Report, "summary" | "remarks" | "objects"> {
  const outcomes = new Map<string, Outcome[]>();
  for (const [question, judgement] of judgements) {
    const outcome: Outcome =
      judgement.verdict === "alike" ? { verdict: "alike" } : caseOf(question, judgement, rules.get(question));
    for (const key of question.subjects.size > 0 ? question.subjects : [""]) append(outcomes, key, outcome);
  }
  const objects = views.map(({ key, ref, hosts }) => {
    const ingress = model.cluster.objects.Ingress.get(key);
    return objectReport({ ...ref, hosts, ...(ingress && placeOf(ingress)) }, outcomes.get(key) ?? []);
  });
  const unrouted = objectReport({ ...UNROUTED, hosts: [] }, outcomes.get("") ?? []);
  if (unrouted.cases.length > 0) objects.push(unrouted);
  objects.sort((a, b) => gravity(a) - gravity(b) || byText(describeObject(a), describeObject(b)));
  return {
    summary: { objects: tally(objects), requests: tally([...judgements.values()]) },
    remarks: caveats(judgements),
    objects,
  };
}
