import { cidr } from "../../../base/addresses.ts";
import { InvalidValue, integer, NO_NOTES, oneOf } from "../../../base/parser.ts";
import { checkPcre } from "../../../base/pcre.ts";
import type { Block, Condition, Place, Step } from "../../../routing/program.ts";
import { rewriteTo } from "../routing/rewrite.ts";
import { isBuiltInVariable, translateLines } from "../variables.ts";
import { emptyBlock, expectArguments, type Scope, type Translators } from "./scope.ts";

const REDIRECTS = [301, 302, 303, 307, 308];

function patternOf(source: string, ignoresCase: boolean): string {
  checkPcre(source);
  return ignoresCase ? `(?i)${source}` : source;
}

/** In nginx a named group sets the variable of its name. These steps do that once the pattern has matched. */
export function groupAssignments(pattern: string): Step[] {
  return [...checkPcre(pattern).names].map(([name, group]) => ({
    action: "assign",
    name,
    value: [{ value: "capture", name: String(group) }],
  }));
}

function accessRule(allows: boolean): Translators[string] {
  return (args, { block }) => {
    const [who = ""] = expectArguments(args, 1);
    block.access.push(who === "all" ? { allows } : { allows, network: cidr.parse(who, NO_NOTES) });
  };
}

function localName(variable: string, { locals }: Scope): string {
  if (locals.has(variable.slice(1))) return variable.slice(1);
  throw new InvalidValue(`${variable} cannot be set`, "Choose a name of your own.");
}

export const flowDirectives: Translators = {
  rewrite(args, scope) {
    const [pattern = "", target = "", written] = expectArguments(args, 2, 3);
    const flag =
      written === undefined ? undefined : oneOf("last", "break", "redirect", "permanent").parse(written, NO_NOTES);
    const assignments = groupAssignments(pattern);
    if (assignments.length > 0) {
      const condition: Condition = { subject: [{ value: "path" }], negated: false, test: "matches", pattern };
      scope.block.steps.push({ action: "branch", condition, block: { ...emptyBlock(), steps: assignments } });
    }
    scope.block.steps.push({
      action: "rewrite",
      pattern,
      ...rewriteTo(scope.text(target)),
      ...((flag === "redirect" || flag === "permanent") && { redirect: flag === "permanent" ? 301 : 302 }),
      afterwards: flag === "break" ? "stay" : flag === "last" ? "reroute" : "continue",
    });
  },
  return(args, scope) {
    const [first = "", second] = expectArguments(args, 1, 2);
    const isBareUrl = second === undefined && /^(https?:\/\/|\$scheme)/.test(first);
    const status = isBareUrl ? 302 : integer(200, 599).parse(first, NO_NOTES);
    const text = isBareUrl ? first : second;
    const content =
      text === undefined
        ? {}
        : REDIRECTS.includes(status)
          ? { location: scope.text(text) }
          : { body: translateLines(text, scope.locals) };
    if (Buffer.byteLength(text ?? "") > 8000) throw new InvalidValue("has more than 8000 bytes of text");
    scope.block.steps.push({ action: "respond", status, ...content });
  },
  set(args, scope) {
    const [variable = "", source = ""] = expectArguments(args, 2);
    const value = scope.text(source);
    if (variable === "$args") scope.block.steps.push({ action: "assignQuery", value });
    else scope.block.steps.push({ action: "assign", name: localName(variable, scope), value });
  },
  auth_request_set(args, scope) {
    const [variable = "", source = ""] = expectArguments(args, 2);
    if (scope.within) throw new InvalidValue(`cannot stand inside ${scope.within}`);
    const assignment = { name: localName(variable, scope), value: scope.text(source) };
    scope.policy.authVariables = [...(scope.policy.authVariables ?? []), assignment];
  },
  break(args, { block }) {
    expectArguments(args, 0);
    block.steps.push({ action: "stop" });
  },
  internal(args, { block }) {
    expectArguments(args, 0);
    block.steps.unshift({ action: "respond", status: 404 });
  },
  allow: accessRule(true),
  deny: accessRule(false),
};

/** The name, if `set` may give this variable a value. Those that ingress-nginx itself reads would change routing. */
export function settableName(variable = ""): string | undefined {
  const name = /^\$([A-Za-z_]\w*)$/.exec(variable)?.[1];
  return name && !isBuiltInVariable(name) && !/^(proxy_alternative_upstream_name|limit_rate)$/.test(name)
    ? name
    : undefined;
}

export function conditionOf(args: string[], scope: Scope): Condition {
  const [first = "", last = ""] = [args[0], args.at(-1)];
  if (!first.startsWith("(") || !last.endsWith(")")) throw new InvalidValue("needs a condition in brackets");
  const inner = args.with(-1, last.slice(0, -1));
  const words = inner.with(0, inner[0]?.slice(1) ?? "");
  if (first === "(") words.shift();
  if (last === ")") words.pop();
  const [variable = "", operator, operand = ""] = words;
  if (!/^\$(\w+|\{\w+\})$/.test(variable) || (words.length !== 1 && words.length !== 3)) {
    throw new InvalidValue("has a condition that is not a variable, alone or with =, !=, ~, ~*, !~ or !~*");
  }
  const common = { subject: scope.text(variable), negated: operator?.startsWith("!") === true };
  if (operator === undefined) return { ...common, test: "set" };
  if (/^!?=$/.test(operator)) return { ...common, test: "equals", other: scope.text(operand) };
  if (/^!?~\*?$/.test(operator))
    return { ...common, test: "matches", pattern: patternOf(operand, operator.endsWith("*")) };
  throw new InvalidValue(`has the unknown operator ${JSON.stringify(operator)}`);
}

/** The condition of `limit_except`. As in nginx, GET includes HEAD. */
export function otherMethodsThan(args: string[]): Condition {
  const methods = expectArguments(args, 1, 16).map((method) => method.toUpperCase());
  if (!methods.every((method) => /^[A-Z]+$/.test(method))) throw new InvalidValue("needs the names of methods");
  const pattern = `^(?:${[...methods, ...(methods.includes("GET") ? ["HEAD"] : [])].join("|")})$`;
  return { subject: [{ value: "method" }], negated: true, test: "matches", pattern };
}

export function placeOf(args: string[], block: Block): Place {
  const [, modifier, path = ""] = /^(=|~\*|~|\^~)? ?(.*)$/s.exec(expectArguments(args, 1, 2).join(" ")) ?? [];
  if (modifier?.startsWith("~")) return { match: "regex", pattern: patternOf(path, modifier === "~*"), block };
  if (!path.startsWith("/"))
    throw new InvalidValue("needs a path that starts with /; named locations are not translated");
  return modifier === "="
    ? { match: "exact", path, block }
    : { match: "prefix", path, beatsPatterns: modifier === "^~", block };
}
