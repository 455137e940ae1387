import { MEMBER, tokensOf } from "../../base/pcre-tokens.ts";

/*
 * Runs the patterns that `checkPcre` accepts as HAProxy does: on bytes, with ASCII case folding. JavaScript lacks
 * inline flags, POSIX classes and atomic groups, so each atom is spelt out as a set of bytes.
 */

type ByteTest = (character: string) => boolean;

const BYTES = Array.from({ length: 256 }, (_, code) => String.fromCharCode(code));

const SETS: Record<string, string> = {
  ...{ d: "\\d", w: "\\w", s: "\\t-\\r ", h: "\\t \\xa0", v: "\\n-\\r\\x85" },
  ...{ alnum: "A-Za-z\\d", alpha: "A-Za-z", ascii: "\\x00-\\x7f", blank: "\\t ", cntrl: "\\x00-\\x1f\\x7f" },
  ...{ digit: "\\d", graph: "!-~", lower: "a-z", print: " -~", punct: "!-/:-@\\[-`{-~", space: "\\t-\\r " },
  ...{ upper: "A-Z", word: "\\w", xdigit: "\\dA-Fa-f" },
};
const CONTROLS: Record<string, string> = { n: "\n", r: "\r", t: "\t", f: "\f", e: "\x1b" };
const END = "(?=\\n?$)";
const ASSERTIONS: Record<string, string> = { "\\b": "\\b", "\\B": "\\B", "\\A": "^", "\\z": "$", "\\Z": END };

const CLASS_MEMBER = String.raw`\[:\^?[a-z]+:\]|${MEMBER}`;
const RANGE = new RegExp(`(${CLASS_MEMBER})(?:-(${MEMBER}))?`, "gs");

function literalOf(member: string): string {
  if (member.length === 1) return member;
  if (/^\\x../.test(member)) return String.fromCharCode(Number.parseInt(member.slice(2), 16));
  return CONTROLS[member.charAt(1)] ?? member.charAt(1);
}

function testOf(member: string, last?: string): ByteTest {
  const [, posixSign, posix] = /^\[:(\^?)(\w+):\]$/.exec(member) ?? [];
  const letter = /^\\([dwshv])$/i.exec(member)?.[1];
  const [, sign, property] = /^\\([pP])\{?(\w+)\}?$/.exec(member) ?? [];
  const set = property ? `\\p{${property}}` : SETS[posix ?? letter?.toLowerCase() ?? ""];
  if (!set) return (character) => character >= literalOf(member) && character <= literalOf(last ?? member);
  const isNegated = posixSign === "^" || sign === "P" || /[A-Z]/.test(letter ?? "");
  const pattern = new RegExp(`[${isNegated ? "^" : ""}${set}]`, "u");
  return (character) => pattern.test(character);
}

function atom(token: string, flags: string): string {
  if (token === ".") return flags.includes("s") ? "[^]" : "[^\\n]";
  const [, negation, members] = /^\[(\^?)(.+)\]$/s.exec(token) ?? [];
  const tests = members ? [...members.matchAll(RANGE)].map(([, low = "", high]) => testOf(low, high)) : [testOf(token)];
  const casesOf = (character: string): string[] =>
    flags.includes("i") && /[a-z]/i.test(character) ? [character.toLowerCase(), character.toUpperCase()] : [character];
  const taken = BYTES.filter(
    (byte) => casesOf(byte).some((one) => tests.some((test) => test(one))) !== (negation === "^"),
  );
  return `[${taken.map((byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`).join("")}]`;
}

interface Group {
  opening: string;
  flags: string;
  parts: string[];
  /** In a branch-reset group: the count of groups before it, and the highest so far. */
  reset?: { from: number; most: number };
}

class Translation {
  /** The names of the JavaScript groups behind each PCRE group number. */
  readonly names: string[][] = [[]];
  /** JavaScript can fold the case of a backreference only by folding that of the whole pattern. */
  foldsCase = false;
  readonly #outer: Group[] = [];
  #group: Group = { opening: "", flags: "", parts: [] };
  #count = 0;
  #serial = 0;

  get source(): string {
    return this.#group.parts.join("");
  }

  add(token: string): void {
    const { flags, parts, reset } = this.#group;
    if (token.startsWith("(")) this.#open(token);
    else if (token === ")") this.#close();
    else if (/^([*+?]|\{\d)/.test(token)) this.#repeat(token);
    else if (token === "^") parts.push(flags.includes("m") ? "(?<![^\\n])" : "^");
    else if (token === "$") parts.push(flags.includes("m") ? "(?![^\\n])" : END);
    else if (/^\\[1-9]$/.test(token)) this.#referBack(Number(token[1]));
    else parts.push(token === "|" ? token : (ASSERTIONS[token] ?? atom(token, flags)));
    if (token !== "|" || !reset) return;
    reset.most = Math.max(reset.most, this.#count);
    this.#count = reset.from;
  }

  #referBack(group: number): void {
    const [name] = this.names[group] ?? [];
    this.foldsCase ||= this.#group.flags.includes("i");
    this.#group.parts.push(name ? `\\k<${name}>` : "[]");
  }

  #newName(): string {
    this.#serial += 1;
    return `g${this.#serial}`;
  }

  #atomic(source: string): string {
    const name = this.#newName();
    return `(?:(?=(?<${name}>${source}))\\k<${name}>)`;
  }

  #open(token: string): void {
    const [, on = "", off = "", ending] = /^\(\?([imsU]*)(?:-([imsU]+))?([:)])$/.exec(token) ?? [];
    const flags = [...this.#group.flags, ...on].filter((flag) => !off.includes(flag)).join("");
    if (ending === ")") {
      this.#group.flags = flags;
      return;
    }
    this.#outer.push(this.#group);
    this.#group = { opening: ending || token === "(?|" ? "(?:" : token, flags, parts: [] };
    if (token === "(?|") this.#group.reset = { from: this.#count, most: this.#count };
    if (token !== "(" && !/<\w+>$/.test(token)) return;
    const name = this.#newName();
    this.#count += 1;
    this.names[this.#count] = [...(this.names[this.#count] ?? []), name];
    this.#group.opening = `(?<${name}>`;
  }

  #close(): void {
    const [{ opening, reset }, { source }] = [this.#group, this];
    this.#count = Math.max(this.#count, reset?.most ?? 0);
    this.#group = this.#outer.pop() ?? this.#group;
    this.#group.parts.push(opening === "(?>" ? this.#atomic(source) : `(?:${opening}${source}))`);
  }

  #repeat(token: string): void {
    const { flags, parts } = this.#group;
    const [, count, mode] = /^(.|\{.*\})(.?)$/.exec(token) ?? [];
    const repeated = `${parts.pop()}${count}`;
    parts.push(mode === "+" ? this.#atomic(repeated) : repeated + ((mode === "?") !== flags.includes("U") ? "?" : ""));
  }
}

/** The groups by number, if the pattern matches. `subject` holds one character for each byte, and so do they. */
export function matchPcre(pattern: string, subject: string): (string | undefined)[] | undefined {
  const translation = new Translation();
  for (const token of tokensOf(Buffer.from(pattern).toString("latin1"))) translation.add(token);
  const match = new RegExp(translation.source, translation.foldsCase ? "i" : "").exec(subject);
  if (!match) return undefined;
  const groups = translation.names.map((names) => names.map((name) => match.groups?.[name]).find(Boolean));
  return groups.with(0, match[0]);
}
