import { type Code, cfg, linesOf, words } from "../base/printer.ts";
import { type Flag, MAPPED_FLAGS } from "./flags.ts";

export const RULE_SETS = ["http-request", "http-response", "http-after-response"] as const;
export type RuleSet = (typeof RULE_SETS)[number];

/** The kinds of line that HAProxy runs in this order, wherever they stand. */
export const PHASES = [
  "acl",
  "tcp-request connection",
  "tcp-request session",
  "tcp-request content",
  "monitor fail",
  "http-request",
  "redirect",
  "use_backend",
] as const;
export type Phase = (typeof PHASES)[number] | RuleSet;

/** What must hold for a rule to do anything: a flag of the route, or that the request has a body. */
type Gate = Flag | "has_body";

/** One line of a proxy section, with what the renderer needs to know of it. */
export interface ProxyRule extends Code {
  /** Left out for a comment or an option. `preprocessor` is `.if` and its like, in the admin's lines. */
  phase?: Phase | "preprocessor";
  gate?: Gate;
  /** It has an origin to blame, yet is none of the admin's lines. */
  isBuiltIn?: boolean;
}

export type ProxyRules = ProxyRule | readonly ProxyRules[] | false | undefined;

export function flatRules(rules: ProxyRules): ProxyRule[] {
  return !rules ? [] : "code" in rules ? [rules] : rules.flatMap(flatRules);
}

type Template = Parameters<typeof cfg>;

/** Such a test goes first. It takes no lock, so it fails in less than half the time of a flag's. */
const IS_SET = /^\{ var\([\w.]+\) -m found \}$/;

/** When rules apply. Each method takes a `cfg` template, and each line of an action becomes one rule. */
export class Condition implements Code {
  readonly code: string;

  constructor(
    readonly gate?: Gate,
    readonly tests: readonly Code[] = [],
  ) {
    const isMapped = MAPPED_FLAGS.some((flag) => flag === gate);
    const quick = tests.find(({ code }) => IS_SET.test(code));
    const others = tests.filter((test) => test !== quick);
    this.code = words(quick, isMapped && "route_has_mapped_flags", gate, ...others).code;
  }

  /** The test may not hold `||`, or the gate would count for its first half alone. */
  and(...test: Template): Condition {
    return new Condition(this.gate, [...this.tests, cfg(...test)]);
  }

  rules(phase: Phase, actions: Code): ProxyRule[] {
    const ending = this.code && ` if ${this.code}`;
    return linesOf([actions]).map(({ code }) => ({ code: `${phase} ${code}${ending}`, phase, gate: this.gate }));
  }

  request(...actions: Template): ProxyRule[] {
    return this.rules("http-request", cfg(...actions));
  }

  response(...actions: Template): ProxyRule[] {
    return this.rules("http-response", cfg(...actions));
  }

  afterResponse(...actions: Template): ProxyRule[] {
    return this.rules("http-after-response", cfg(...actions));
  }
}

export function when(gate: Gate): Condition {
  return new Condition(gate);
}

/** For rules that every request pays for. Their actions may end in a condition of their own. */
export const always = new Condition();

export function acl(...definition: Template): ProxyRule[] {
  return always.rules("acl", cfg(...definition));
}
