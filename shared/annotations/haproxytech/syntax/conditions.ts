// Reads ACLs, and the conditions that are made of them.
import { cidr } from "../../../base/addresses.ts";
import { InvalidValue, NO_NOTES } from "../../../base/parser.ts";
import { checkPcre } from "../../../base/pcre.ts";
import type { SampleType } from "../../../base/samples/keywords.ts";
import type { Match, Test } from "../../../routing/directives.ts";
import { patternsIn } from "./pattern-files.ts";
import { readSample, type Scope } from "./samples.ts";

const METHODS: readonly string[] = "found bool str beg end sub dir dom reg int len ip".split(" ");
const isMethod = (word: string): word is Match["method"] => METHODS.includes(word);

const BY_TYPE: Partial<Record<SampleType, Match["method"]>> = {
  ...{ bool: "bool", sint: "int", addr: "ip", ipv4: "ip", ipv6: "ip", str: "str", meth: "str" },
};

/** Such as `path_beg`, which is `path -m beg`. */
const WITH_METHOD = /^((?:re[qs]\.|s)?(?:hdr|cook)|path|urlp?|base)_(beg|dir|dom|end|len|reg|sub)\b/;

const MOST = Number.MAX_SAFE_INTEGER;
const OPERATORS = new Map<string, (value: number) => [number, number]>([
  ["eq", (value) => [value, value]],
  ["ge", (value) => [value, MOST]],
  ["gt", (value) => [value + 1, MOST]],
  ["le", (value) => [-MOST, value]],
  ["lt", (value) => [-MOST, value - 1]],
]);

/** An operator holds for all the numbers after it. */
function rangesOf(patterns: readonly string[]): NonNullable<Match["ranges"]> {
  let operator = "eq";
  return patterns.flatMap((pattern) => {
    if (OPERATORS.has(pattern)) {
      operator = pattern;
      return [];
    }
    const range = /^(\d{0,15})[:-](\d{0,15})$/.exec(pattern);
    if (range) return { least: Number(range[1] || -MOST), most: Number(range[2] || MOST) };
    if (!/^\d{1,15}$/.test(pattern)) throw new InvalidValue("a pattern is no whole number", "Write as in lt 25.");
    const [least = 0, most = 0] = OPERATORS.get(operator)?.(Number(pattern)) ?? [];
    return { least, most };
  });
}

function withPatterns(match: Match, patterns: string[], hasFile: boolean): Match {
  const { method } = match;
  if (method === "found" || method === "bool") return match;
  const ranges = method === "int" || method === "len" ? rangesOf(patterns) : undefined;
  if ((ranges ?? patterns).length === 0 && !hasFile)
    throw new InvalidValue("has no pattern, and so never matches", "Add one, or -m found.");
  if (ranges) return { ...match, ranges };
  if (method === "ip") return { ...match, networks: patterns.map((one) => cidr.parse(one, NO_NOTES)) };
  if (method === "reg") for (const pattern of patterns) checkPcre(pattern);
  return { ...match, patterns };
}

/** From the words after an ACL's name, or between braces. */
export function readMatch([keyword = "", ...rest]: readonly string[], scope: Scope): Match {
  const { sample, gives } = readSample(keyword.replace(WITH_METHOD, "$1"), scope);
  let method: string | undefined = WITH_METHOD.exec(keyword)?.[2] ?? BY_TYPE[gives];
  let ignoresCase: boolean | undefined;
  const files = new Set<string>();
  while (rest[0]?.startsWith("-")) {
    const flag = rest.shift();
    if (flag === "--") break;
    if (flag === "-i") ignoresCase = true;
    else if (flag === "-m") method = rest.shift() ?? "";
    else if (flag === "-f") files.add(rest.shift() ?? "");
    else if (flag !== "-n")
      throw new InvalidValue("has a flag other than -i, -m, -f and -n", "Put -- before a pattern that begins with -.");
  }
  if (!method || !isMethod(method))
    throw new InvalidValue("names no known way to match", `Give -m and one of ${METHODS.join(", ")}.`);
  const patterns = [...files].flatMap((path) => patternsIn(path, scope.files)).concat(rest);
  scope.budget?.spend(method, patterns.length);
  return withPatterns({ sample, method, ignoresCase }, patterns, files.size > 0);
}

const PREDEFINED = new Map([
  ...Object.entries({
    TRUE: "always_true",
    HTTP: "always_true",
    FALSE: "always_false",
    LOCALHOST: "src 127.0.0.0/8 ::1",
  }),
  ...["CONNECT", "DELETE", "HEAD", "OPTIONS", "POST", "PUT", "TRACE"].map(
    (one) => [`METH_${one}`, `method ${one}`] as const,
  ),
  ...["1.0", "1.1", "2.0", "3.0"].map((one) => [`HTTP_${one}`, `req.ver ${one}`] as const),
  ["METH_GET", "method GET HEAD"],
  ["HTTP_CONTENT", "req.hdr_val(content-length) gt 0"],
]);

export type Acls = (name: string) => Match[] | undefined;

function namedMatches(name: string, acls: Acls, scope: Scope): Match[] {
  const usual = PREDEFINED.get(name);
  const matches = acls(name) ?? (usual && [readMatch(usual.split(" "), scope)]);
  if (!matches)
    throw new InvalidValue(`no ACL ${name} is defined before this line`, "Define it, or put spaces around the braces.");
  return matches;
}

/** From the words after `if`. */
export function readTest(words: readonly string[], scope: Scope, acls: Acls = () => undefined): Test {
  const alternatives: Test["alternatives"] = [[]];
  let isNegated = false;
  for (let at = 0; at < words.length; at += 1) {
    const [, marks = "", word = ""] = /^(!*)(.*)$/s.exec(words[at] ?? "") ?? [];
    if (marks.length % 2 === 1) isNegated = !isNegated;
    if (/^(\|\||or)$/i.test(word)) alternatives.push([]);
    else if (word !== "") {
      const end = word === "{" ? words.indexOf("}", at) : at;
      if (end < 0) throw new InvalidValue("a brace is not closed", "Add a }, with a space before it.");
      const matches = word === "{" ? [readMatch(words.slice(at + 1, end), scope)] : namedMatches(word, acls, scope);
      alternatives.at(-1)?.push({ matches, isNegated });
      [at, isNegated] = [end, false];
    }
  }
  if (alternatives.some((terms) => terms.length === 0)) throw new InvalidValue("a condition is empty", "Name an ACL.");
  return { alternatives };
}
