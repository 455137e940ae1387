import { compilePattern } from "../cel/library.ts";
import { byText } from "../digest.ts";
import { escapeRegex } from "../paths.ts";
import { queryEscape } from "../printer.ts";
import { printf, quoted } from "./printf.ts";
import {
  concat,
  entriesOf,
  fieldOf,
  isTrue,
  isTrusted,
  listOf,
  numberOf,
  plain,
  Rejection,
  TemplateError,
  textOf,
  toJsonValue,
  trusted,
} from "./values.ts";
import { checkWeight, weighed, weightOf } from "./weight.ts";

/** A function's `length` is the least number of arguments that it takes. */
export type Functions = Readonly<Record<string, (...values: unknown[]) => unknown>>;

function isNumber(value: unknown): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}

function compare(left: unknown, right: unknown): number {
  const [a, b] = [plain(left), plain(right)];
  if (isNumber(a) && isNumber(b)) return Number(a > b) - Number(a < b);
  if (typeof a === "string" && typeof b === "string") return byText(a, b);
  throw new TemplateError("only two numbers or two strings can be compared");
}

/** As in Go, a number is not compared with a string: the mistake would pass for "not equal". */
function equals(left: unknown, right: unknown): boolean {
  const [a, b] = [plain(left), plain(right)];
  return a === null || b === null || (typeof a === "boolean" && typeof b === "boolean") ? a === b : compare(a, b) === 0;
}

function built(value: unknown): unknown {
  return Array.isArray(value) ? weighed(value, value) : value;
}

function keyText(key: unknown): string {
  const inner = plain(key);
  if (typeof inner === "object" && inner !== null) throw new TemplateError("a list or a map cannot be a key");
  return textOf(inner);
}

/** Nil for what is not there, so that `if`, `with` and `default` can test it. */
function index(collection: unknown, ...keys: unknown[]): unknown {
  const step = (value: unknown, key: unknown): unknown =>
    Array.isArray(value) ? value[numberOf(key)] : fieldOf(value, keyText(key));
  return keys.reduce(step, collection) ?? null;
}

function sized(value: unknown): string | unknown[] {
  const inner = plain(value);
  return typeof inner === "string" ? inner : (entriesOf(inner) ?? listOf(inner));
}

/** The result is the admin's text only if every argument is. */
function onText(change: (...texts: string[]) => string | string[] | boolean): Functions[string] {
  const call = (...values: unknown[]): unknown => {
    const result = change(...values.map(textOf));
    if (typeof result === "boolean" || !values.every(isTrusted)) return built(result);
    return built(Array.isArray(result) ? result.map(trusted) : trusted(result));
  };
  return Object.defineProperty(call, "length", { value: change.length });
}

function dict(...pairs: unknown[]): Map<string, unknown> {
  if (pairs.length % 2) throw new TemplateError("dict needs a value for each key");
  const map = new Map(pairs.flatMap((key, position) => (position % 2 ? [] : [[keyText(key), pairs[position + 1]]])));
  return weighed(map, pairs);
}

const toText = (value: unknown): unknown => concat([value]);
const isText = (value: unknown): boolean => typeof plain(value) === "string";

/** Go's own functions, and the most used of Helm's, with the same order of arguments. */
export const STANDARD_FUNCTIONS: Functions = {
  // The executor stops evaluating at the argument that decides.
  and: (first, ...rest) => [first, ...rest].at(-1),
  or: (first, ...rest) => [first, ...rest].at(-1),
  not: (value) => !isTrue(value),
  eq: (left, right, ...more) => [right, ...more].some((other) => equals(left, other)),
  ne: (left, right) => !equals(left, right),
  lt: (left, right) => compare(left, right) < 0,
  le: (left, right) => compare(left, right) <= 0,
  gt: (left, right) => compare(left, right) > 0,
  ge: (left, right) => compare(left, right) >= 0,
  len: (value) => sized(value).length,
  index,
  slice: (value, ...bounds) => built(sized(value).slice(...bounds.map(numberOf))),
  print: (...values) =>
    concat(
      values.flatMap((value, at) =>
        at > 0 && !isText(value) && !isText(values[at - 1]) ? [trusted(" "), value] : [value],
      ),
    ),
  println: (...values) => concat([concat(values, trusted(" ")), trusted("\n")]),
  printf,
  urlquery: onText((text) => queryEscape(text)),
  html: onText((text) => text.replace(/["&'<>]/g, (character) => `&#${character.charCodeAt(0)};`)),

  default: (fallback, value) => (isTrue(value) ? value : fallback),
  empty: (value) => !isTrue(value),
  ternary: (yes, no, condition) => (isTrue(condition) ? yes : no),
  fail(message) {
    throw new Rejection(textOf(message));
  },
  required(message, value) {
    if (plain(value) === null || plain(value) === "") throw new Rejection(textOf(message));
    return value;
  },

  list: (...values) => built(values),
  append: (list, value) => weighed([...listOf(list), value], [list, value]),
  has: (value, list) => listOf(list).some((member) => equals(member, value)),
  uniq: (list) => built([...new Map(listOf(list).map((member) => [textOf(member), member])).values()]),
  sortAlpha: (list) => built(listOf(list).toSorted((a, b) => byText(textOf(a), textOf(b)))),
  join(separator, list) {
    checkWeight(weightOf(separator) * listOf(list).length);
    return concat(listOf(list), separator);
  },
  dict,
  keys: (map) => (entriesOf(map) ?? []).map(([key]) => key),
  hasKey: (map, key) => fieldOf(map, keyText(key)) !== undefined,

  quote: quoted,
  toString: toText,
  toJson: (value) => JSON.stringify(toJsonValue(value)),
  lower: onText((text) => text.toLowerCase()),
  upper: onText((text) => text.toUpperCase()),
  trim: onText((text) => text.trim()),
  trimPrefix: onText((prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: onText((suffix, text) => (text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text)),
  hasPrefix: onText((prefix, text) => text.startsWith(prefix)),
  hasSuffix: onText((suffix, text) => text.endsWith(suffix)),
  contains: onText((part, text) => text.includes(part)),
  replace: onText((old, replacement, text) => {
    const parts = text.split(old);
    checkWeight(weightOf(replacement) * parts.length);
    return parts.join(replacement);
  }),
  splitList: onText((separator, text) => text.split(separator)),
  regexMatch: onText((pattern, text) => compilePattern(pattern).test(text)),
  b64enc: onText((text) => Buffer.from(text).toString("base64")),
  b64dec: onText((text) => Buffer.from(text, "base64").toString()),
  queryEscape: onText((text) => queryEscape(text)),
  sanitize_regex: onText((text) => escapeRegex(text)),

  int: (value) => Math.trunc(numberOf(value)),
  add: (...values) => values.map(numberOf).reduce((sum, value) => sum + value, 0),
  mul: (...values) => values.map(numberOf).reduce((product, value) => product * value, 1),
  sub: (left, right) => numberOf(left) - numberOf(right),
  div: (left, right) => Math.trunc(numberOf(left) / numberOf(right)),
  mod: (left, right) => numberOf(left) % numberOf(right),
  min: (...values) => Math.min(...values.map(numberOf)),
  max: (...values) => Math.max(...values.map(numberOf)),
};
