import { InvalidValue, type Parser } from "./parser.ts";
import { type Groups, Nesting } from "./pcre-nesting.ts";
import { Recent } from "./recent.ts";

const LONGEST_PATTERN = 2000;
const LARGEST_REPEAT = 1000;
/** PCRE2 compiles a class to a bit for each byte, and a header. */
const CLASS_SIZE = 36;
const POSIX_CLASS = /^\[:\^?(alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit):\]/;
const GROUP_START = /^\((?:\?(?:[:=!>|]|<[=!]|P?<([A-Za-z_]\w{0,31})>|[imsU]*(?:-[imsU]+)?:))?/;
const ESCAPE = /^\\(?:[^A-Za-z0-9]|[dDwWsShHvVnrtfe]|x[0-9A-Fa-f]{2}|[pP](?:[LNPSZ]|\{(?:L[lu]?|Nd?|[PSZ])\}))/;

/** The character that a class member stands for; undefined for a set such as `\d`. */
function classCharacter(member: string): number | undefined {
  if (/^\\x/.test(member)) return Number.parseInt(member.slice(2), 16);
  if (/^\\[nrtfe]$/.test(member)) return { n: 10, r: 13, t: 9, f: 12, e: 27 }[member.charAt(1)];
  return /^(\\[^A-Za-z0-9]|.)$/s.test(member) ? member.charCodeAt(member.length - 1) : undefined;
}

function classMember(rest: string): string {
  if (rest === "") throw new InvalidValue("a [ ] class is not closed");
  if (/^\[([:.=])[^\]]*\1\]/.test(rest)) return POSIX_CLASS.exec(rest)?.[0] ?? fail("an unknown POSIX class");
  return rest.startsWith("\\") ? (ESCAPE.exec(rest)?.[0] ?? fail(`the escape ${rest.slice(0, 2)}`)) : rest.charAt(0);
}

function fail(what: string): never {
  throw new InvalidValue(`${what} is not supported in a regular expression`);
}

function classLength(rest: string): number {
  if (/^\[([:.=])[^\]]*\1\]/.test(rest)) throw new InvalidValue("a POSIX class must stand inside [ ]");
  let at = rest.startsWith("[^") ? 2 : 1;
  do {
    const low = classMember(rest.slice(at));
    at += low.length;
    if (rest[at] !== "-" || rest[at + 1] === "]") continue;
    const high = classMember(rest.slice(at + 1));
    const [from, to] = [classCharacter(low), classCharacter(high)];
    if (from === undefined || to === undefined || from > to) {
      throw new InvalidValue(`${low}-${high} is not a range`, "Put the hyphen last in the class.");
    }
    at += 1 + high.length;
  } while (rest[at] !== "]");
  return at + 1;
}

function repeatOf([text, least, comma, most]: RegExpExecArray): { least: number; most?: number } {
  if (least === undefined) return { least: Number(text.startsWith("+")), ...(text.startsWith("?") && { most: 1 }) };
  if (Math.max(Number(least), Number(most ?? 0)) > LARGEST_REPEAT) fail(`a repeat above ${LARGEST_REPEAT}`);
  if (most && Number(most) < Number(least)) throw new InvalidValue("a repeat has its bounds reversed");
  return { least: Number(least), ...((most || !comma) && { most: Number(most ?? least) }) };
}

function scan(source: string): Groups {
  if (source.length > LONGEST_PATTERN) throw new InvalidValue(`longer than ${LONGEST_PATTERN} characters`);
  if (/\p{Cc}/u.test(source)) fail("a control character");
  // HAProxy matches bytes.
  const pattern = Buffer.from(source).toString("latin1");
  const nesting = new Nesting();
  let [highestReference, canRepeat] = [0, false];
  for (let at = 0; at < pattern.length; ) {
    const rest = pattern.slice(at);
    const repeat = /^(?:[*+?]|\{(\d+)(?:(,)(\d+)?)?\})[?+]?/.exec(rest);
    const assertion = /^(?:[|^$]|\\[bBAZz]|\(\?[imsU]*(?:-[imsU]+)?\))/.exec(rest);
    // Older PCRE2 reads these as text and newer as a repeat.
    if (!repeat && /^\{[ ,]*\d[\d ,]*\}/.test(rest)) fail("a repeat with a space or without its lower bound");
    if (repeat) {
      if (!canRepeat) throw new InvalidValue(`${repeat[0]} has nothing to repeat`);
      nesting.repeat(repeatOf(repeat));
    } else if (rest.startsWith("|")) nesting.branch();
    else if (assertion) nesting.add({ size: 1, width: 0 });
    const passed = repeat ?? assertion;
    canRepeat = !passed && !rest.startsWith("(");
    if (passed) at += passed[0].length;
    else if (rest.startsWith("(")) {
      const [start = "(", name] = GROUP_START.exec(rest) ?? [];
      if (start === "(" && /^\([?*]/.test(rest)) fail(`the construct ${rest.slice(0, 3)}`);
      nesting.open(start, name);
      at += start.length;
    } else if (rest.startsWith(")")) {
      nesting.close();
      at += 1;
    } else if (/^\\[1-9](?!\d)/.test(rest)) {
      highestReference = Math.max(highestReference, Number(rest[1]));
      nesting.add({ size: 3, width: Number.NaN });
      at += 2;
    } else {
      const length = rest.startsWith("[") ? classLength(rest) : classMember(rest).length;
      nesting.add({ size: rest.startsWith("[") ? CLASS_SIZE + length : Math.min(length + 1, 3), width: 1 });
      at += length;
    }
  }
  const { groups, names } = nesting.end();
  if (highestReference > groups) throw new InvalidValue(`\\${highestReference} names no group`);
  return { groups, names };
}

/** Each path is checked at several steps. */
const checked = new Recent<Groups>(64);

/**
 * Checks a pattern against the part of PCRE2 that every HAProxy build compiles, and counts its groups.
 * Verbs, recursion, callouts and `\Q` are left out: they can reach past the anchors put around a pattern.
 */
export function checkPcre(source: string): Groups {
  return checked.get(source) ?? checked.keep(source, scan(source));
}

export const pcre: Parser<string> = {
  accepts: "a PCRE regular expression",
  parse(text) {
    checkPcre(text);
    return text;
  },
};
