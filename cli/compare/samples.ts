// Texts that a regular expression matches, for asking a route or an alias that is a pattern.
import { tryParse } from "../../shared/base/parser.ts";
import { pcre } from "../../shared/base/pcre.ts";
import { branchesOf, tokensOf } from "../../shared/base/pcre-tokens.ts";
import { matchPcre } from "../../shared/haproxy/explain/pcre.ts";

const MOST_BRANCHES = 4;
const LONGEST_SAMPLE = 500;
/** The plainest first. */
const CHARACTERS = [..."xa1X-_./0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ~+,=:@"];

interface Choices {
  /** Of each list of alternatives. */
  branch: number;
  takesOptional: boolean;
}

const characters = new Map<string, string>();

function characterFor(token: string): string {
  if (/^([$^]|\\[AbBzZ]|\(\?.*\))$/.test(token)) return "";
  if (/^\\?[^\w.]$|^\w$|^\\\.$/.test(token)) return token.slice(-1);
  const isValid = !characters.has(token) && tryParse(pcre, token) !== undefined;
  if (isValid) characters.set(token, CHARACTERS.find((one) => matchPcre(token, one)) ?? "");
  return characters.get(token) ?? "";
}

function repeated(text: string, token: string, { takesOptional }: Choices): string {
  const least = token.startsWith("+") ? 1 : Number(/\d+/.exec(token) ?? 0);
  return text.repeat(Math.min(Math.max(least, Number(takesOptional)), LONGEST_SAMPLE)).slice(0, LONGEST_SAMPLE);
}

const isOpening = (token: string): boolean => /^\([^)]*$/.test(token);
const isRepeat = (token = ""): boolean => /^([*+?]|\{\d)/.test(token);

function sampleOf(pattern: string, choices: Choices): string {
  const branches = branchesOf(pattern);
  const tokens = tokensOf(branches[choices.branch % branches.length] ?? "");
  const pieces: string[] = [];
  for (let token = tokens.shift(); token !== undefined; token = tokens.shift()) {
    if (isOpening(token)) {
      let depth = 1;
      const end = tokens.findIndex((one) => {
        depth += Number(isOpening(one)) - Number(one === ")");
        return depth === 0;
      });
      const inside = tokens.splice(0, end + 1).slice(0, -1);
      pieces.push(/^\(\?<?[=!]$/.test(token) ? "" : sampleOf(inside.join(""), choices));
    } else if (isRepeat(token)) pieces.push(repeated(pieces.pop() ?? "", token, choices));
    // A dot that stands alone was mostly meant as one.
    else pieces.push(token === "." && !isRepeat(tokens[0]) ? "." : characterFor(token));
  }
  return pieces.join("");
}

/** Those that match, the fullest first. A pattern that hawser refuses is not run, so its samples are guesses. */
export function samplesOf(pattern: string): string[] {
  const all = [true, false].flatMap((takesOptional) =>
    Array.from({ length: MOST_BRANCHES }, (_, branch) => sampleOf(pattern, { branch, takesOptional })),
  );
  const isValid = tryParse(pcre, pattern) !== undefined;
  return [...new Set(all)].filter((one) => !isValid || matchPcre(pattern, Buffer.from(one).toString("latin1")));
}
