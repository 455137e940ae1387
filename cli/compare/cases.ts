// A judged request as a report may show it.
import type { Explanation } from "../../shared/app/explanation/verdicts.ts";
import { looksSecret, NOT_SHOWN } from "../../shared/base/confidential.ts";
import { describeObject, isError } from "../../shared/base/findings.ts";
import type { Provenance } from "../../shared/haproxy/explain/trace.ts";
import type { Judgement } from "./judge.ts";
import { urlOf } from "./plan.ts";
import type { Question } from "./question.ts";
import type { Case, Difference, RuleSummary } from "./report.ts";
import { censorFor } from "./secrecy.ts";

const LONGEST_VALUE = 400;

/** Keys alone, since a value may be a snippet. */
function setBy(sources: readonly Provenance[] = []): string {
  const keys = new Set(sources.map(({ key, from }) => key?.slice(key.indexOf("/") + 1) ?? from));
  return keys.size > 0 ? ` (${[...keys].join(", ")})` : "";
}

function resultOf({ outcome, backend, alternatives, unevaluated }: Explanation): string {
  const unless =
    unevaluated.length > 0 ? `, unless a snippet steps in${setBy(unevaluated.flatMap(({ sources }) => sources))}` : "";
  const services = [backend, ...alternatives].map((one) => `Service ${one?.service}`).join(" or ");
  if (outcome.action === "pass-through") return `passes TLS through to ${services}`;
  if (outcome.action === "forward") return `forwards to ${services}${unless}`;
  if (outcome.action === "refuse") return `closes the connection: ${outcome.reason}`;
  const deed =
    outcome.action === "redirect" ? `redirects with ${outcome.status}` : `answers ${outcome.status}: ${outcome.reason}`;
  return deed + setBy(outcome.sources) + unless;
}

export function ruleOf(explanation: Explanation): RuleSummary {
  const { route, guards, findings } = explanation;
  return {
    route,
    // No request here has a body.
    guards: guards.filter(({ name }) => name !== "body-size").map(({ name, sources }) => name + setBy(sources)),
    result: resultOf(explanation),
    errors: findings.filter(isError).map(({ object, message }) => `${describeObject(object)}: ${message}`),
  };
}

function isConfidential(header: string): boolean {
  return looksSecret(header) && header !== "www-authenticate" && !header.startsWith("access-control-");
}

function censored(difference: Difference, censor: (text: string) => string): Difference {
  const { aspect } = difference;
  const isHidden = aspect.startsWith("header ") && isConfidential(aspect.slice("header ".length));
  // A long value is shown from shortly before the place where the two part.
  const [old, now] = [difference.old, difference.new].map((text) => text && (isHidden ? NOT_SHOWN : censor(text)));
  const from = Math.max(0, (old ?? "").split("").findIndex((one, at) => one !== now?.[at]) - LONGEST_VALUE / 2);
  const cut = (text?: string): string | undefined =>
    text && text.length > LONGEST_VALUE ? `${from > 0 ? "…" : ""}${text.slice(from, from + LONGEST_VALUE)}…` : text;
  return { aspect, old: cut(old), new: cut(now) };
}

export function requestOf(question: Question): Pick<Case, "method" | "url" | "headers" | "purpose"> {
  const { method, request, purpose } = question;
  const headers = Object.entries(question.headers).map(([name, value]) => [
    name,
    isConfidential(name) ? NOT_SHOWN : value,
  ]);
  return { method, url: censorFor(question)(urlOf(request)), headers: Object.fromEntries(headers), purpose };
}

export function caseOf(question: Question, { verdict, differences, reason }: Judgement, rule?: RuleSummary): Case {
  const censor = censorFor(question);
  return {
    verdict,
    ...requestOf(question),
    differences: differences.map((difference) => censored(difference, censor)),
    rule,
    reason,
  };
}
