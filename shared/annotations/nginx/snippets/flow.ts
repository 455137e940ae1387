import { cidr } from "../../../base/addresses.ts";
import { InvalidValue, integer, NO_NOTES, oneOf } from "../../../base/parser.ts";
import { escapeRegex } from "../../../base/paths.ts";
import { checkPcre } from "../../../base/pcre.ts";
import { type Block, type Condition, emptyBlock, type Place, type Step } from "../../../routing/program.ts";
import type { Text } from "../../../routing/text.ts";
import { rewriteTo } from "../routing/rewrite.ts";
import { expectArguments, isInLocation, type Scope, type Translator, type Translators } from "./scope.ts";
import type { Directive } from "./syntax.ts";

export const REDIRECTS = [301, 302, 303, 307, 308];
export const UNAVAILABLE: Step = { action: "respond", status: 503 };
export const NOT_FOUND = { action: "respond", status: 404 } as const;

export function patternOf(source: string, ignoresCase: boolean): string {
  checkPcre(source);
  return ignoresCase ? `(?i)${source}` : source;
}

/** In nginx a named group sets the variable of its name. These steps do that once the pattern has matched. */
export function groupAssignments(pattern: string): Step[] {
  return [...checkPcre(pattern).names].map(([name, group]) => ({
    action: "assign",
    name: name.toLowerCase(),
    value: [{ value: "capture", name: String(group) }],
  }));
}

function accessRule(allows: boolean): Translator {
  return (args, { block }) => {
    const [who = ""] = expectArguments(args, 1);
    block.access.push(who === "all" ? { allows } : { allows, network: cidr.parse(who, NO_NOTES) });
  };
}

/** The modifier and the path or pattern of a location, which need no space between them. */
export function matcherOf(args: readonly string[]): [modifier: string | undefined, path: string] {
  const [, modifier, path = ""] = /^(=|~\*|~|\^~)? ?(.*)$/s.exec(args.join(" ")) ?? [];
  return [modifier, path];
}

/** Another Ingress of the host, or the admin, may have it. */
export function namedLocation(name: string, scope: Scope): Directive | undefined {
  const found = scope.directives.find((one) => one.name === "location" && one.args[0] === name);
  if (!found) scope.differs("foreignLocation");
  return found;
}

/** The proxy has no files, so the last argument always applies. */
function lastResort(text: string, scope: Scope): Step {
  if (text.startsWith("=")) return { action: "respond", status: integer(200, 599).parse(text.slice(1), NO_NOTES) };
  if (text.startsWith("@")) return { action: "jump", name: namedLocation(text, scope)?.args[0] ?? text };
  // nginx looks for the query once the variables have their values.
  const written = text.replace(/\$request_uri$/, () => "$uri?$args");
  const target = scope.text(written.replace(/\$is_args\$(args|query_string)$/, () => "?$args"));
  return { action: "rewrite", ...rewriteTo(target), dropsQuery: true, afterwards: "reroute" };
}

/** One entry of `valid_referers`, as a pattern for the header. */
function refererPattern(entry: string): string {
  if (entry === "none") return "^$";
  if (entry === "blocked") return "^(?!https?://).";
  if (entry.startsWith("~")) return `^https?://(?:${entry.slice(1).replace(/^\^|^/, (start) => (start ? "" : ".*?"))})`;
  const [, host = "", path] = /^([^/]*)(\/.*)?$/s.exec(entry) ?? [];
  const labels = escapeRegex(host).replace(/^\\\./, "(?:[^/:]+\\.)?").replaceAll("\\*", "[^/:]+");
  return `^https?://${labels}(?::\\d*)?${path ? escapeRegex(path) : "(?:/|$)"}`;
}

export const flowDirectives: Translators = {
  rewrite(args, scope) {
    const [pattern = "", target = "", written] = expectArguments(args, 2, 3);
    const flag =
      written === undefined ? undefined : oneOf("last", "break", "redirect", "permanent").parse(written, NO_NOTES);
    const { steps } = scope.block;
    const condition: Condition = { subject: [{ value: "path" }], negated: false, test: "matches", pattern };
    const where = (inner: Step[]): Step => ({ action: "branch", condition, block: { ...emptyBlock(), steps: inner } });
    const assignments = groupAssignments(pattern);
    // The next line throws for a target that cannot be translated. This step then stays, and keeps those paths from the pod.
    steps.push(where([UNAVAILABLE]));
    const rewrite = rewriteTo(scope.text(target));
    steps.pop();
    if (assignments.length > 0) steps.push(where(assignments));
    steps.push({
      action: "rewrite",
      pattern,
      ...rewrite,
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
          : { body: scope.lines(text) };
    if (Buffer.byteLength(text ?? "") > 8000) throw new InvalidValue("has more than 8000 bytes of text");
    scope.block.steps.push({ action: "respond", status, ...content });
  },
  break(args, { block }) {
    expectArguments(args, 0);
    block.steps.push({ action: "stop" });
  },
  internal(args, { block }) {
    expectArguments(args, 0);
    block.isInternal = true;
  },
  try_files(args, scope) {
    const step = lastResort(expectArguments(args, 2, 64).at(-1) ?? "", scope);
    if (isInLocation(scope)) scope.block.lastStep = step;
    else scope.skip("holds in no location of an Ingress", "Remove it.");
  },
  valid_referers(args, { block }) {
    const name = "invalid_referer";
    const subject: Text = [{ value: "header", name: "referer" }];
    const entries = expectArguments(args, 1, 256).filter((entry) => entry !== "server_names");
    const valid = (condition: Condition): Step => {
      return {
        action: "branch",
        condition,
        block: { ...emptyBlock(), steps: [{ action: "assign", name, value: [] }] },
      };
    };
    const pattern = patternOf(entries.map(refererPattern).join("|") || "(?!)", true);
    const steps = [valid({ subject, negated: false, test: "matches", pattern })];
    if (entries.length < args.length) {
      const paired = [{ route: "routeHost" }, " ", ...subject] as const;
      steps.push(
        valid({ subject: paired, negated: false, test: "matches", pattern: "(?i)^(\\S+) https?://\\1(?:[:/]|$)" }),
      );
    }
    // nginx works the variable out when it is read, wherever the directive stands.
    const isFirst = !block.steps.some((step) => step.action === "assign" && step.name === name);
    block.steps.splice(
      isFirst ? 0 : 1,
      0,
      ...(isFirst ? [{ action: "assign", name, value: ["1"] } as const] : []),
      ...steps,
    );
  },
  allow: accessRule(true),
  deny: accessRule(false),
};

export function conditionOf(args: string[], scope: Pick<Scope, "text">): Condition {
  const [first = "", last = ""] = [args[0], args.at(-1)];
  if (!first.startsWith("(") || !last.endsWith(")")) throw new InvalidValue("needs a condition in brackets");
  const inner = args.with(-1, last.slice(0, -1));
  const words = inner.with(0, inner[0]?.slice(1) ?? "");
  if (first === "(") words.shift();
  if (last === ")") words.pop();
  const [variable = "", operator, operand = ""] = words;
  // The proxy has no files.
  if (/^!?-[fdex]$/.test(variable) && words.length === 2)
    return { subject: variable.startsWith("!") ? ["1"] : [], negated: false, test: "set" };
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
  const [modifier, path] = matcherOf(expectArguments(args, 1, 2));
  if (modifier?.startsWith("~")) return { match: "regex", pattern: patternOf(path, modifier === "~*"), block };
  if (path.startsWith("@")) return { match: "named", name: path, block };
  return modifier === "="
    ? { match: "exact", path, block }
    : { match: "prefix", path, beatsPatterns: modifier === "^~", block };
}
