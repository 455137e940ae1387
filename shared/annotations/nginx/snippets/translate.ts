import type { FindingDetails } from "../../../base/findings.ts";
import { InvalidValue } from "../../../base/parser.ts";
import type { Policy } from "../../../routing/policy.ts";
import type { Block } from "../../../routing/program.ts";
import type { Text } from "../../../routing/text.ts";
import { translateVariables } from "../variables.ts";
import { conditionOf, flowDirectives, groupAssignments, otherMethodsThan, placeOf, settableName } from "./flow.ts";
import { headerDirectives } from "./headers.ts";
import { optionDirectives } from "./options.ts";
import { emptyBlock, type Scope } from "./scope.ts";
import type { Directive } from "./syntax.ts";
import { isIdleDirective, isTuningDirective } from "./tuning.ts";

const TRANSLATORS = new Map(Object.entries({ ...headerDirectives, ...flowDirectives, ...optionDirectives }));

const INSTEAD: readonly (readonly [RegExp, string])[] = [
  [
    /_by_lua|^js_|^perl/,
    "Move the script into the application; auth-response-headers passes on an auth service's headers.",
  ],
  [/^(proxy|grpc|fastcgi)_pass$/, "Give the path an Ingress rule, with an ExternalName Service for an outside target."],
  [/^sub_filter/, "Bodies are not rewritten: configure the application's base URL."],
  [/^auth_/, "Use the auth-* annotations."],
  [/^limit_/, "Use the limit-* annotations."],
  [/^(error_page|try_files)$/, "Use custom-http-errors and default-backend."],
  [/^proxy_(ssl|next)_/, "Use the annotation of the same name."],
  [/^ssl_/, "Use the ssl-* and auth-tls-* annotations."],
];

export interface SnippetTranslation {
  block: Block;
  policy: Policy;
  errors: Pick<FindingDetails, "cause" | "remedy" | "line">[];
  /** Directives that only tune nginx. */
  skipped: Directive[];
}

/** nginx's variables belong to the request, so one that is set anywhere may be read everywhere. */
export function localsOf(directives: readonly Directive[]): string[] {
  return directives
    .flatMap(({ name, args, block = [] }) =>
      [(["set", "auth_request_set"].includes(name) && settableName(args[0])) || [], localsOf(block)].flat(),
    )
    .concat(groupsOf(directives));
}

function groupsOf(directives: readonly Directive[]): string[] {
  return directives.flatMap(({ name, args, block = [] }) => {
    const patterns = ["if", "location", "rewrite"].includes(name) ? args.join(" ") : "";
    const names = [...patterns.matchAll(/\(\?P?<(\w+)>/g)].flatMap(([, group]) => settableName(`$${group}`) ?? []);
    return [...names, ...groupsOf(block)];
  });
}

function addBlock({ name, args }: Directive, block: Block, scope: Scope): void {
  const entered =
    name === "location" ? placeOf(args, block) : name === "if" ? conditionOf(args, scope) : otherMethodsThan(args);
  if ("pattern" in entered) block.steps.unshift(...groupAssignments(entered.pattern));
  if ("match" in entered) scope.block.places.push(entered);
  else scope.block.steps.push({ action: "branch", condition: entered, block });
}

function translateDirective(directive: Directive, scope: Scope, result: SnippetTranslation): void {
  const { name, args, block: children } = directive;
  const translator = TRANSLATORS.get(name);
  if (name === "if" || name === "location" || name === "limit_except") {
    if (!children) throw new InvalidValue("needs a block");
    if (scope.within === "if") throw new InvalidValue("cannot stand inside an if block");
    const block = emptyBlock();
    translateBlock(children, { ...scope, block, within: name === "location" ? name : "if" }, result);
    addBlock(directive, block, scope);
  } else if (isIdleDirective(directive) && !children) result.skipped.push(directive);
  else if (translator && !children) translator(args, scope);
  else if (isTuningDirective(name) && !children) result.skipped.push(directive);
  else throw new InvalidValue("cannot be translated", INSTEAD.find(([pattern]) => pattern.test(name))?.[1]);
}

function translateBlock(directives: readonly Directive[], scope: Scope, result: SnippetTranslation): void {
  for (const directive of directives) {
    try {
      translateDirective(directive, scope, result);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      const { line, name } = directive;
      result.errors.push({ line, cause: `line ${line}: ${name.slice(0, 60)}: ${error.message}`, remedy: error.remedy });
    }
  }
}

export function translateSnippet(directives: readonly Directive[], locals: ReadonlySet<string>): SnippetTranslation {
  const groups = new Set(groupsOf(directives));
  const result: SnippetTranslation = { block: emptyBlock(), policy: {}, errors: [], skipped: [] };
  // A group holds decoded text, which a URL must escape again.
  const text = (source: string): Text =>
    translateVariables(source, locals).map((part) =>
      typeof part !== "string" && "name" in part && part.value === "local" && groups.has(part.name)
        ? { ...part, value: "group" }
        : part,
    );
  translateBlock(directives, { block: result.block, policy: result.policy, locals, text }, result);
  return result;
}
