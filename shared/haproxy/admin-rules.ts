import { type Code, cfg, verbatim } from "../base/printer.ts";
import { SECTION_KEYWORD } from "../base/template/word-roles.ts";
import { PHASES, type ProxyRule, RULE_SETS, type RuleSet } from "./proxy-rules.ts";

/* What the admin's lines need in order to work among hawser's as they would in a frontend of their own. */

/** A line's words as written, without its comment. */
export function wordsOf({ code }: Code): string[] {
  const words = code.match(/#.*|(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^\s#])+/g) ?? [];
  return words.filter((word) => !word.startsWith("#"));
}

/** The one place where a proxy's line is read back: hawser's own come with their phase. */
export function readRule(line: Code): ProxyRule {
  if (/^\.(if|elif|else|endif)\b/.test(line.code)) return { ...line, phase: "preprocessor" };
  const start = `${wordsOf(line).slice(0, 2).join(" ")} `;
  return { ...line, phase: [...PHASES, ...RULE_SETS].find((phase) => start.startsWith(`${phase} `)) };
}

const ARGUMENTS: Record<string, number> = { "del-header": 1, "set-header": 2, "add-header": 2, "replace-header": 3 };

/** A header's name or value, or the text of an answer, may be `if` too. */
function conditionStart(words: readonly string[]): number {
  const action = words[1] ?? "";
  const isArgument = (at: number): boolean =>
    at < 2 + (ARGUMENTS[action] ?? 0) || (action === "return" && /^(lf-)?string$/.test(words[at - 1] ?? ""));
  return words.findIndex((word, at) => (word === "if" || word === "unless") && !isArgument(at));
}

/** The test goes first, since a condition may count requests, and must then run once for each. */
function withTest(words: readonly string[], test: string): string[] {
  const start = conditionStart(words);
  if (start < 0) return [...words, "if", test];
  const opposite = test.startsWith("!") ? test.slice(1) : `!${test}`;
  if (words[start] === "unless") return words.toSpliced(start + 1, 0, opposite, "||");
  let isInBraces = false;
  // Conditions have no brackets, so each alternative gets the test.
  return words.flatMap((word, position) => {
    if (position > start && /^(!*\{|\})$/.test(word)) isInBraces = word !== "}";
    const beginsAlternative = position === start || (position > start && !isInBraces && /^(\|\||or)$/i.test(word));
    return beginsAlternative ? [word, test] : [word];
  });
}

export function onlyIf(rule: ProxyRule, test: string): ProxyRule {
  return { ...rule, code: withTest(wordsOf(rule), test).join(" ") };
}

const MOST_WORDS = 64;

/** Whether a rule of the admin's may stand twice. A second `capture` would take a slot of its own. */
export function canRepeat(rule: ProxyRule): boolean {
  if (!rule.origin || rule.isBuiltIn) return false;
  const words = withTest(wordsOf(rule), "test");
  return (
    !(words[1] === "capture" && words.includes("len")) && !rule.code.includes("txn.flags") && words.length <= MOST_WORDS
  );
}

/** HAProxy's `allow` would skip the routing and the tenants' guards too. Here it ends only the admin's own rules. */
export function withScopedAllows(rules: readonly ProxyRule[]): ProxyRule[] {
  const ended = new Set<RuleSet>();
  return rules.map((rule) => {
    const ruleSet = rule.origin && !rule.isBuiltIn && RULE_SETS.find((one) => one === rule.phase);
    if (!ruleSet) return rule;
    const [words, variable] = [wordsOf(rule), `txn.${ruleSet.replaceAll("-", "_")}_allowed`];
    if (words[1] !== "allow") return ended.has(ruleSet) ? onlyIf(rule, `!{ var(${variable}) -m found }`) : rule;
    ended.add(ruleSet);
    return { ...rule, code: words.toSpliced(1, 1, `set-var(${variable}) bool(true)`).join(" ") };
  });
}

/** HAProxy warns of every line that stands out of turn. An ACL of the admin's goes first, for the repeated rules. */
export function inRunningOrder(rules: readonly ProxyRule[]): ProxyRule[] {
  const turnOf = ({ phase }: ProxyRule): number => PHASES.indexOf(phase as (typeof PHASES)[number]);
  const turns = rules.filter((rule) => turnOf(rule) >= (rule.origin ? 0 : 1)).map(turnOf);
  if (turns.every((turn, position) => turn >= (turns[position - 1] ?? 0))) return [...rules];
  const placed = rules.map((rule) => (turnOf(rule) < 0 ? PHASES.indexOf("http-request") : turnOf(rule)));
  // Every phase repeats the preprocessor's conditions, so that a moved line stays inside its own.
  return PHASES.flatMap((_, turn) =>
    placed.includes(turn) ? rules.filter((rule, at) => placed[at] === turn || rule.phase === "preprocessor") : [],
  );
}

/** HAProxy warns if one proxy takes a `defaults` section by name and another by position. */
export function withNamedDefaults(lines: readonly Code[]): Code[] {
  const own = lines.findIndex((line) => line.origin && wordsOf(line)[0] === "defaults");
  return lines.map((line, position) => {
    const head = line.origin && (own < 0 || position < own) ? wordsOf(line).join(" ") : "";
    return /^(frontend|backend|listen) \S+$/.test(head) ? verbatim(`${head} from hawser`, line.origin) : line;
  });
}

function impliedFilters(section: readonly string[][], defaults: readonly string[][], version: number): Code[] {
  const declared = section.flatMap(([keyword, ...rest]) => (keyword === "filter" ? [rest.join(" ")] : []));
  if (declared.length === 0) return [];
  const caches = section.flatMap(([, action = "", name]) =>
    /^cache-(use|store)$/.test(action) ? `cache ${name}` : [],
  );
  const compresses =
    [...defaults, ...section].some(([keyword]) => keyword === "compression") &&
    !declared.some((name) => name.startsWith("comp"));
  const wanted = [...new Set(caches), ...(compresses ? [version >= 304 ? "comp-res" : "compression"] : [])];
  return wanted.filter((name) => !declared.includes(name)).map((name) => cfg`filter ${verbatim(name)}`);
}

/** Each begins with its head. */
export function sectionsOf(lines: readonly Code[]): Code[][] {
  const sections: Code[][] = [];
  for (const line of lines) {
    if (SECTION_KEYWORD.test(/[^\s#]+|#/.exec(line.code)?.[0] ?? "")) sections.push([line]);
    else sections.at(-1)?.push(line);
  }
  return sections;
}

/** Compression and caches bring their own filters only to a proxy that has no other, and hawser's have some. */
export function withImpliedFilters(lines: readonly Code[], version: number): Code[] {
  const sections = sectionsOf(lines);
  const defaults = sections.find(([head]) => head?.code === "defaults hawser")?.map(wordsOf) ?? [];
  return sections.flatMap((section) => {
    const isOwn = section[0]?.code.endsWith(" from hawser");
    if (!isOwn) return section;
    const concerned = section.filter(({ code }) => /filter|cache-|compression/.test(code)).map(wordsOf);
    return section.toSpliced(1, 0, ...impliedFilters(concerned, defaults, version));
  });
}
