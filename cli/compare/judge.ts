import type { Answer } from "./ask.ts";
import { aspectsOf, CERTIFICATE, type HeaderChoice } from "./aspects.ts";
import { patternOf } from "./patterns.ts";
import type { Question, Side } from "./question.ts";
import type { Difference, Verdict } from "./report.ts";

export type Answers = Record<Side, Answer[]>;

export interface Judgement {
  verdict: Verdict;
  differences: Difference[];
  /** Why it is untested. */
  reason?: string;
  /** What both gave, if they are alike. */
  status?: Answer["status"];
}

const REFUSALS: Answer["status"][] = [401, 403, 407, "a refused handshake", "a closed connection"];
const HSTS = "header strict-transport-security";
const SIGN_IN = /sign[_-]?in|log[_-]?in|auth|sso/i;

export function untested(reason: string): Judgement {
  return { verdict: "untested", differences: [], reason };
}

function isUpgrade({ headers }: Answer, { request }: Question): boolean {
  const [location = ""] = headers.location ?? [];
  const target = URL.canParse(location) ? new URL(location) : undefined;
  const isSamePath = target?.pathname.replace(/\/$/, "") === request.sentPath.replace(/\/$/, "");
  return request.scheme === "http" && target?.protocol === "https:" && target.hostname === request.host && isSamePath;
}

export function refuses(answer: Answer, question: Question): boolean {
  const { status, headers } = answer;
  // This is how nginx asks for a client certificate.
  if (REFUSALS.includes(status) || (status === 400 && question.request.scheme === "https")) return true;
  const isDetour = (status === 302 || status === 303 || status === 307) && !isUpgrade(answer, question);
  return isDetour && (question.traits.signsIn || SIGN_IN.test(headers.location?.[0] ?? ""));
}

function passes(answer: Answer, question: Question): boolean {
  const { status } = answer;
  return typeof status === "number" && status < 400 && !refuses(answer, question) && !isUpgrade(answer, question);
}

function either(values: readonly (string | number)[]): string {
  return [...new Set(values)].join(" or ");
}

/** An aspect differs if no answer of the new side is like those of the old. */
function aspectDifferences(answers: Answers, question: Question, choice: HeaderChoice): Difference[] {
  const read = (side: Side) => answers[side].map((answer) => aspectsOf(answer, question, choice));
  const [before, after] = [read("old"), read("new")];
  const names = new Set([...before, ...after].flatMap((aspects) => [...aspects.keys()]));
  return [...names].flatMap((aspect) => {
    const [olds, news] = [before.map((one) => one.get(aspect)), after.map((one) => one.get(aspect))];
    const given = (values: typeof olds): string[] => values.filter((value) => value !== undefined);
    if (news.some((value) => olds.includes(value))) return [];
    // It holds for the whole host, and nginx leaves it off some of its own pages.
    if (aspect === HSTS && given(olds).length === 0 && Number(answers.old[0]?.status) >= 300) return [];
    if (aspect !== CERTIFICATE && given(news).some(patternOf(given(olds)).fits)) return [];
    const shown = (values: string[]): string | undefined =>
      values.length === 0 ? undefined : aspect === CERTIFICATE ? either(values) : patternOf(values).text;
    return { aspect, old: shown(given(olds)), new: shown(given(news)) };
  });
}

/** The answers whose status the other side gave too. Only these can have the same headers. */
function withSharedStatus(answers: Answers): Answers {
  const shared = (side: Side, other: Side): Answer[] =>
    answers[side].filter(({ status }) => answers[other].some((one) => one.status === status));
  return { old: shared("old", "new"), new: shared("new", "old") };
}

function statusDifferences(answers: Answers, question: Question, choice: HeaderChoice): Difference[] {
  const statuses = (side: Side): string => either(answers[side].map(({ status }) => status));
  const haveCertificates = [answers.old, answers.new].every((all) => all.some(({ certificate }) => certificate));
  return [
    { aspect: "status", old: statuses("old"), new: statuses("new") },
    // The other headers follow from the status.
    ...aspectDifferences(answers, question, choice).filter(
      ({ aspect }) => aspect === "header location" || (aspect === CERTIFICATE && haveCertificates),
    ),
  ];
}

/** What the answers so far come to. More of them can only show that a difference was chance. */
export function judge(answers: Answers, question: Question, choice: HeaderChoice = {}): Judgement {
  const isOpened =
    answers.old.every((one) => refuses(one, question)) && answers.new.some((one) => passes(one, question));
  const shared = withSharedStatus(answers);
  const [{ status, certificate } = { status: undefined }] = shared.new;
  // A canary may give either side a status that the other has not shown yet.
  const isFailing = (one: Answer): boolean => !(Number(one.status) < 500) && !shared.new.includes(one);
  const failsAtTimes = !question.traits.isWeighted && answers.new.some(isFailing);
  if (status === undefined || failsAtTimes || (isOpened && shared.new.length < answers.new.length)) {
    const mayLimit = question.traits.limited ? [answers.old, answers.new] : [answers.old];
    const isLimited = mayLimit.some((all) => all.every((one) => one.status === 429));
    if (isLimited) return untested("a rate limit answered with 429");
    return { verdict: isOpened ? "opened" : "differs", differences: statusDifferences(answers, question, choice) };
  }
  const differences = aspectDifferences(shared, question, choice);
  if (differences.length > 0) return { verdict: isOpened ? "opened" : "differs", differences };
  // A pod behind passthrough need not speak HTTP. Its certificate shows that both reach it.
  const isTelling =
    typeof status === "number" || status === "a refused handshake" || (certificate && status !== "no answer in time");
  return isTelling ? { verdict: "alike", differences, status } : untested(`both gave ${status}`);
}
