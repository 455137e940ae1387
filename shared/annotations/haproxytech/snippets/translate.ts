import { InvalidValue } from "../../../base/parser.ts";
import { type Directive, type Match, matchesIn } from "../../../routing/directives.ts";
import { numberedLines } from "../dialect.ts";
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

/** A script tries them one by one, for each request. */
const MOST_PATTERNS = 20_000;

const weightOf = ({ patterns, ranges, networks }: Match): number => (patterns ?? ranges ?? networks)?.length || 1;

/** The ACLs that have been defined so far. */
class Acls {
  readonly #definitions = new Map<string, string[][]>();
  readonly #matches = new Map<string, Match[]>();

  /** Lines of one name are alternatives. A faulty one stays, so that each rule that needs it fails too. */
  define([name = "", ...words]: string[], scope: Scope): void {
    this.#definitions.set(name, [...(this.#definitions.get(name) ?? []), words]);
    this.#matches.clear();
    readMatch(words, {
      ...scope,
      side: /^(res\.|status|s(hdr|cook|rv_)|b[ce]_)/.test(words[0] ?? "") ? "response" : "request",
    });
  }

  /** What `hdr` means depends on the rule that asks. */
  get(name: string, scope: Scope): Match[] | undefined {
    const key = `${scope.side} ${name}`;
    const matches = this.#matches.get(key) ?? this.#definitions.get(name)?.map((words) => readMatch(words, scope));
    if (matches) this.#matches.set(key, matches);
    return matches;
  }
}

const MOST_LINES = 300;

export function translateLines(source: string, files: Scope["files"]): Line[] {
  const lines = numberedLines(source);
  const variables = new Set<string>();
  const acls = new Acls();
  let weight = 0;
  const read = (text: string, position: number): Partial<Line> => {
    if (position >= MOST_LINES) throw new InvalidValue(`comes after ${MOST_LINES} other lines`, "Shorten the snippet.");
    const words = wordsIn(text);
    const [keyword = "", ...rest] = words[0] === "redirect" ? ["http-request", ...words] : words;
    const phase = PHASES.get(keyword);
    const scope: Scope = { side: phase === "request" ? "request" : "response", variables, files };
    if (keyword === "acl") acls.define(rest, scope);
    if (!phase) return keyword === "acl" ? {} : readOption(words);
    const option = readRuleAsOption(words);
    if (option) return option;
    const directive = readDirective(phase, rest, scope, (name) => acls.get(name, scope));
    weight += matchesIn(directive.condition).reduce((sum, match) => sum + weightOf(match), 0);
    if (weight > MOST_PATTERNS)
      throw new InvalidValue(`makes more than ${MOST_PATTERNS} patterns`, "Use allow-list or deny-list for addresses.");
    return { directive };
  };
  for (const { text } of lines) for (const name of ASSIGNMENT.exec(text)?.slice(2) ?? []) variables.add(name);
  return lines.map(({ text, line }, position) => {
    const [name = ""] =
      /^(?:(?:(?:http|tcp)-(?:request|response|after-response|check)|option|timeout)\s+)?[\w-]{0,40}/.exec(text) ?? [];
    const place = {
      text,
      line,
      name,
      isRule: /^(acl|redirect|(http|tcp)-(request|response|after-response))\s/.test(text),
    };
    try {
      return { ...place, ...read(text, position) };
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      return { ...place, fault: error };
    }
  });
}
