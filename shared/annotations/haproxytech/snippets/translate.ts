import { InvalidValue } from "../../../base/parser.ts";
import type { Directive, Match } from "../../../routing/directives.ts";
import { numberedLines } from "../dialect.ts";
import { PatternBudget } from "../syntax/budget.ts";
import { readMatch } from "../syntax/conditions.ts";
import type { Scope } from "../syntax/samples.ts";
import { wordsIn } from "../syntax/words.ts";
import { type Option, readOption, readRuleAsOption } from "./options.ts";
import { ASSIGNMENT, PHASES, readDirective } from "./rules.ts";

/** One line of a snippet, and what it comes to. */
export interface Line extends Option {
  text: string;
  line: number;
  /** Its first words, which name it without a value that may be secret. */
  name: string;
  /** It is a rule or an ACL, and so depends on the others of its kind. */
  isRule: boolean;
  directive?: Directive;
  fault?: InvalidValue;
}

/** The ACLs that have been defined so far. */
class Acls {
  readonly #definitions = new Map<string, string[][]>();
  /** A definition is read once to check it, which no request pays for. */
  readonly #budget = new PatternBudget();

  /** Lines of one name are alternatives. A faulty one stays, so that each rule that needs it fails too. */
  define([name = "", ...words]: string[], scope: Scope): void {
    this.#definitions.set(name, [...(this.#definitions.get(name) ?? []), words]);
    const side = /^(res\.|status|s(hdr|cook|rv_)|b[ce]_)/.test(words[0] ?? "") ? "response" : "request";
    readMatch(words, { ...scope, side, budget: this.#budget });
  }

  /** What `hdr` means depends on the rule that asks. */
  get(name: string, scope: Scope): Match[] | undefined {
    return this.#definitions.get(name)?.map((words) => readMatch(words, scope));
  }
}

export function translateLines(source: string, files: Scope["files"]): Line[] {
  const lines = numberedLines(source);
  const variables = new Set<string>();
  const acls = new Acls();
  const budget = new PatternBudget();
  const read = (text: string): Partial<Line> => {
    const words = wordsIn(text);
    const [keyword = "", ...rest] = words[0] === "redirect" ? ["http-request", ...words] : words;
    const phase = PHASES.get(keyword);
    const scope: Scope = { side: phase === "request" ? "request" : "response", variables, files, budget };
    if (keyword === "acl") acls.define(rest, scope);
    if (!phase) return keyword === "acl" ? {} : readOption(words);
    const option = readRuleAsOption(words);
    if (option) return option;
    return { directive: readDirective(phase, rest, scope, (name) => acls.get(name, scope)) };
  };
  for (const { text } of lines) for (const name of ASSIGNMENT.exec(text)?.slice(2) ?? []) variables.add(name);
  return lines.map(({ text, line }) => {
    const [name = ""] =
      /^(?:(?:(?:http|tcp)-(?:request|response|after-response|check)|option|timeout)\s+)?[\w-]{0,40}/.exec(text) ?? [];
    const place = {
      text,
      line,
      name,
      isRule: /^(acl|redirect|(http|tcp)-(request|response|after-response))\s/.test(text),
    };
    try {
      return { ...place, ...read(text) };
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      return { ...place, fault: error };
    }
  });
}
