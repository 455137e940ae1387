// Reads the parts of a rule, and writes each again in a form that libmodsecurity can read in one way only:
// no quote, and no character that would swallow one, stands inside a quoted text.
import { cidr } from "../addresses.ts";
import { quote } from "../findings.ts";
import { InvalidValue, listOf, NO_NOTES } from "../parser.ts";
import { checkPcre } from "../pcre.ts";
import {
  BARE_ACTIONS,
  COLLECTIONS,
  IDLE_ACTION,
  OPERATORS,
  OPERATORS_WITHOUT_ARGUMENT,
  SINGLE_VALUES,
  TRANSFORMATIONS,
  VALUED_ACTIONS,
} from "./vocabulary.ts";

const MACRO = /%\{(\w+)([.:][\w.-]+)?\}/g;
const SELECTOR = /^([\w.[\]$*+~-][\w.:[\]$*+~-]*|\/[^\s"'@,=|]+\/|'\/[^\s"'@,=]+\/')$/;

export const LARGEST_ID = 999_999_999;

export function refuse(what: string): never {
  throw new InvalidValue(
    `${what} is unknown or not allowed`,
    "Rules cannot use files, programs, the network, the environment or state that outlasts a request.",
  );
}

/** The text without its macros, each of which must name an allowed variable. */
function withoutMacros(text: string): string {
  const rest = text.replace(MACRO, (macro, name: string, key?: string) => {
    const isKnown = COLLECTIONS.has(name.toLowerCase()) || (!key && SINGLE_VALUES.has(name.toLowerCase()));
    return isKnown ? "x" : refuse(`the macro ${macro}`);
  });
  if (rest.includes("%{")) throw new InvalidValue("a %{ } macro is malformed");
  return rest;
}

export function variablesOf(source: string): string {
  const entries = source.match(/(?:'[^']*'|[^|,])+/g) ?? refuse("an empty list of variables");
  const written = entries.map((entry) => {
    const [, mark, name = "", selector] = /^([!&]?)(\w+)(?:[:.](.+))?$/.exec(entry.trim()) ?? [];
    const known = COLLECTIONS.get(name.toLowerCase()) ?? (!selector && SINGLE_VALUES.get(name.toLowerCase()));
    const isSound = !selector || SELECTOR.test(selector) || (known === "XML" && /^(\/\*|\/\/@\*)$/.test(selector));
    withoutMacros(selector ?? "");
    return known && isSound
      ? `${mark}${known}${selector ? `:${selector}` : ""}`
      : refuse(`the variable ${quote(entry)}`);
  });
  return written.join("|");
}

function patternOf(source: string): string {
  const pattern = source.replace(/\\.|"|%$/g, (piece) =>
    /^\\?["%]$|^\\\\$/.test(piece) ? `\\x${piece.charCodeAt(piece.length - 1).toString(16)}` : piece,
  );
  checkPcre(withoutMacros(pattern));
  return pattern;
}

/** Numbers and ranges such as `9,32-126`. The library writes past its table for a byte above 255. */
export function rangesOf(text: string, largest: number): string[] {
  const ranges = text.split(/[, ]+/).filter(Boolean);
  for (const range of ranges.length > 0 ? ranges : [text]) {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? [];
    if (Number(first) <= Number(last) && Number(last) <= largest) continue;
    throw new InvalidValue(`${quote(range)} is not a number or a rising range up to ${largest}`);
  }
  return ranges;
}

/** libmodsecurity refuses a prefix length of zero, so a /0 is written as two /1 networks. */
function networksOf(text: string): string[] {
  listOf(cidr).parse(text, NO_NOTES);
  const halves = (network: string) => (network.includes(":") ? ["::/1", "8000::/1"] : ["0.0.0.0/1", "128.0.0.0/1"]);
  return (text.match(/[^, ]+/g) ?? []).flatMap((network) => (network.endsWith("/0") ? halves(network) : network));
}

export function operatorOf(source: string): string {
  const [, not = "", name = "rx", rest = ""] = /^(!?) *(?:@(\w+)(?: +|$))?(.*)$/.exec(source) ?? [];
  const bare = OPERATORS_WITHOUT_ARGUMENT.get(name.toLowerCase());
  if (bare) return `"${not}@${bare}"`;
  const operator = OPERATORS.get(name.toLowerCase()) ?? refuse(`the operator @${name}`);
  const argument = /^(rx|verify)/.test(operator) ? patternOf(rest) : rest;
  if (argument === "") throw new InvalidValue(`@${operator} needs an argument`);
  if (/"|[\\%]$/.test(withoutMacros(argument))) {
    throw new InvalidValue(`the argument of @${operator} holds a quote, or ends in \\ or %`, "Use @rx for this text.");
  }
  if (operator === "ipMatch") return `"${not}@${operator} ${networksOf(argument).join()}"`;
  return `"${not}@${operator} ${operator === "validateByteRange" ? rangesOf(argument, 255).join() : argument}"`;
}

function actionOf(source: string): string {
  const [, written = "", rest] = /^(\w+)(?: *: *(.*))?$/.exec(source) ?? [];
  const [name, value] = [written.toLowerCase(), rest?.replace(/^'(.*)'$/, "$1")];
  if (value === undefined) return BARE_ACTIONS.get(name) ?? refuse(`the action ${quote(source)}`);
  if (name === "ctl" && /^ruleRemoveById=/i.test(value)) rangesOf(value.replace(/^\w+=/, ""), LARGEST_ID);
  if (VALUED_ACTIONS.get(name)?.test(value)) return `${name}:${value}`;
  if (name === "t" && TRANSFORMATIONS.has(value.toLowerCase())) return `t:${TRANSFORMATIONS.get(value.toLowerCase())}`;
  const plain = withoutMacros(value);
  if (["msg", "logdata", "tag"].includes(name))
    return `${name}:'${value.replace(/["'\\]|%(?!\{)/g, "").trim() || "-"}'`;
  const isRedirect = name === "redirect" && /^[^\s"'\\%]+$/.test(plain);
  const isAssignment = name === "setvar" && /^!?tx\.[\w.-]+(=(?![+-]$)[^"'\\%,=]+)?$/i.test(plain);
  return isRedirect || isAssignment ? `${name}:'${value}'` : refuse(`the action ${quote(source)}`);
}

export function actionsOf(source: string): string[] {
  const entries = (source.match(/(?:'(?:\\.|[^'\\])*'|[^,])+/g) ?? []).map((entry) => entry.trim());
  return entries.filter((entry) => entry !== "" && !IDLE_ACTION.test(entry)).map(actionOf);
}
