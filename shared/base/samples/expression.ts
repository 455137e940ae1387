// Judges a sample expression as HAProxy would, without running it.
import { nearest } from "../nearest.ts";
import { ARGUMENTS, type Argument } from "./arguments.ts";
import { CONVERTERS } from "./converters.ts";
import { FETCHES, type Moment } from "./fetches.ts";
import { isCastable, type Keyword, type SampleType } from "./keywords.ts";

export interface Fault {
  cause: string;
  remedy: string;
}

export interface Reading {
  moment: Moment;
  gives: SampleType;
  fault?: Fault;
  /** The first part that HAProxy 3.0 lacks. */
  newer?: string;
  /** The first part that needs what a template snippet declares. */
  fromSnippet?: string;
  /** The first part that only the running HAProxy can judge. */
  unchecked?: string;
}

export interface Call {
  text: string;
  name: string;
  args: string[];
}

/** A script's keyword. */
const LUA: Keyword & { takes: SampleType } = { parameters: [], isOpen: true, takes: "any", gives: "any" };

function callsOf(expression: string): Call[] {
  return [...expression.matchAll(/([\w.+-]+)(?:\(([^)]*)\))?/g)].map(([text, name = "", inner]) => ({
    text,
    name,
    args: inner === undefined ? [] : inner.split(","),
  }));
}

function unknownKeyword(name: string, isFetch: boolean): Fault {
  const [own, other] = isFetch ? [FETCHES, CONVERTERS] : [CONVERTERS, FETCHES];
  const what = isFetch ? "sample fetch" : "converter";
  const meant = nearest(name, own.keys());
  const remedy = other.has(name)
    ? "Begin with one fetch, and put converters after it, as in req.hdr(Host),lower."
    : meant
      ? `Did you mean ${meant}?`
      : `Use a ${what} from the manual of HAProxy 3.0.`;
  return { cause: `${name} is not a ${what} of every supported HAProxy`, remedy };
}

function argumentOf({ kind }: Keyword["parameters"][number]): Argument {
  return ARGUMENTS[kind];
}

function argumentFault({ name, args }: Call, { parameters, isOpen, mayBeBare }: Keyword): Fault | undefined {
  if (mayBeBare && args.length === 0) return undefined;
  const last = parameters[args.length - 1];
  const mayBeEmpty = last ? argumentOf(last).isNumber : args.length === 1;
  const given = args.at(-1) === "" && mayBeEmpty ? args.slice(0, -1) : args;
  if (given.length > parameters.length && !isOpen) {
    const most = parameters.length === 1 ? "1 argument" : `${parameters.length || "no"} arguments`;
    return { cause: `${name} takes ${parameters.length > 0 ? "at most " : ""}${most}`, remedy: "Remove the rest." };
  }
  for (const [position, { kind, isOptional }] of parameters.entries()) {
    const [text, { accepts, test }] = [given[position], ARGUMENTS[kind]];
    if (text === undefined ? isOptional : test(text)) continue;
    const cause = `argument ${position + 1} of ${name} ${text ? `cannot be ${text}` : "is missing"}`;
    return { cause, remedy: `Give ${accepts}.` };
  }
  return undefined;
}

function referencesOf({ args }: Call, { parameters }: Keyword): Argument["refersTo"][] {
  return parameters.flatMap((parameter, position) => (args[position] && argumentOf(parameter).refersTo) || []);
}

export function readExpression(expression: string): Reading {
  return readCalls(callsOf(expression));
}

/** A fetch and its converters. */
export function readCalls(calls: readonly Call[]): Reading {
  const reading: Reading = { moment: FETCHES.get(calls[0]?.name ?? "")?.moment ?? "request", gives: "any" };
  for (const [position, call] of calls.entries()) {
    const { name, text, args } = call;
    const known = position === 0 ? FETCHES.get(name) : CONVERTERS.get(name);
    const keyword = name.startsWith("lua.") ? LUA : known;
    if (!keyword) return { ...reading, fault: unknownKeyword(name, position === 0) };
    const fault = argumentFault(call, keyword);
    if (fault) return { ...reading, fault };
    if ("takes" in keyword && !isCastable(reading.gives, keyword.takes)) {
      const cause = `${name} takes a value of HAProxy's type ${keyword.takes}, and is given ${reading.gives}`;
      return { ...reading, fault: { cause, remedy: "Remove it, or convert the value first." } };
    }
    const references = referencesOf(call, keyword);
    if (keyword.isNewer || (name === "query" && args.join() !== "")) reading.newer ??= text;
    if (keyword === LUA || references.includes("snippet")) reading.fromSnippet ??= text;
    if (keyword.isOpen || references.length > 0) reading.unchecked ??= text;
    reading.gives = keyword.gives;
  }
  return reading;
}
