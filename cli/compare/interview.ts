// Whom to ask, how often, and in which order.
import { append } from "../../shared/base/multimap.ts";
import type { HeaderChoice } from "./aspects.ts";
import { type Answers, type Judgement, judge, untested } from "./judge.ts";
import { Allowance, type Clock } from "./pace.ts";
import type { Proxies } from "./proxies.ts";
import { type Question, SIDES, type Side } from "./question.ts";

/** The new proxy is asked between two requests to the old, so what moves with time has moved there too. */
const FIRST_ROUND: Side[] = ["old", "new", "old"];
const FURTHER_ROUND: Side[] = ["new", "old"];
export const LEAST_REQUESTS = FIRST_ROUND.length;

/** A difference counts once it has lasted for so many rounds. */
const ROUNDS = { usual: 4, weighted: 12, slow: 2 };
const AT_ONCE = 16;
const ENDED = "the run ended early";

export interface Interview {
  proxies: Pick<Proxies, "ask" | "fault">;
  clock: Clock;
  choice: HeaderChoice;
  /** Aborted, with the reason in words, when the run ends early. */
  ending: AbortController;
  onJudged(question: Question, judgement: Judgement): void;
}

type Allowances = Record<Side, Allowance>;

/** What kept the round from its end, if anything did. */
async function askRound(
  { proxies, ending }: Interview,
  question: Question,
  allowances: Allowances,
  answers: Answers,
): Promise<string | undefined> {
  for (const side of answers.old.length === 0 ? FIRST_ROUND : FURTHER_ROUND) {
    for (const before = answers[side].length; answers[side].length === before; ) {
      if (!(await allowances[side].wait())) return "its rate limit leaves too few requests";
      if (ending.signal.aborted) return ENDED;
      const answer = await proxies.ask(side, question);
      if (allowances[side].count(answer.status)) answers[side].push(answer);
    }
  }
  return undefined;
}

async function settle(interview: Interview, question: Question, allowances: Allowances): Promise<Judgement> {
  const { proxies, choice, ending } = interview;
  const answers: Answers = { old: [], new: [] };
  let judgement: Judgement | undefined;
  for (let round = 1; ; round += 1) {
    const obstacle = await askRound(interview, question, allowances, answers);
    // A difference that could not be confirmed is still better told than dropped.
    if (obstacle) return judgement && !ending.signal.aborted ? judgement : untested(obstacle);
    judgement = judge(answers, question, choice);
    const isSlow = [...answers.old, ...answers.new].some(({ status }) => status === "no answer in time");
    const most = ROUNDS[isSlow ? "slow" : question.traits.isWeighted ? "weighted" : "usual"];
    if (judgement.differences.length === 0 || round >= most) break;
  }
  // A proxy that is gone is no difference of this route.
  for (const side of SIDES.filter((one) => typeof answers[one].at(-1)?.status === "string")) {
    const fault = await proxies.fault(side, question.request.scheme);
    if (!fault) continue;
    ending.abort(fault);
    return untested(ENDED);
  }
  return judgement;
}

/** The questions that share a limit are asked one after the other. They take longest, so they begin. */
function lanesOf(questions: readonly Question[]): Question[][] {
  const limited = new Map<string, Question[]>();
  for (const one of questions) if (one.traits.limited) append(limited, one.traits.limited.key, one);
  return [...limited.values(), ...questions.filter(({ traits }) => !traits.limited).map((one) => [one])];
}

export async function conduct(interview: Interview, questions: readonly Question[]): Promise<Map<Question, Judgement>> {
  const judgements = new Map(questions.map((question) => [question, untested(ENDED)]));
  const lanes = lanesOf(questions).values();
  const work = async (): Promise<void> => {
    for (const lane of lanes) {
      const limits = [...new Set(lane.flatMap(({ traits }) => traits.limited?.limits ?? []))];
      const allowances = { old: new Allowance(limits, interview.clock), new: new Allowance(limits, interview.clock) };
      for (const question of lane) {
        if (interview.ending.signal.aborted) return;
        const judgement = await settle(interview, question, allowances);
        judgements.set(question, judgement);
        interview.onJudged(question, judgement);
      }
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return judgements;
}
