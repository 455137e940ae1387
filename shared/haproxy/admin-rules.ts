import { type Code, cfg, verbatim } from "../base/printer.ts";
import { SECTION_KEYWORD } from "../base/template/word-roles.ts";

/* What the admin's lines need in order to work among hawser's as they would in a frontend of their own. */

/** A line's words as written, without its comment. */
export function wordsOf({ code }: Code): string[] {
  const words = code.match(/#.*|(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^\s#])+/g) ?? [];
  return words.filter((word) => !word.startsWith("#"));
}

/** Conditions have no brackets, so each alternative gets the test. */
function unlessAllowed(words: readonly string[], variable: string): string[] {
  const isAllowed = `{ var(${variable}) -m found }`;
  const start = words.findIndex((word) => word === "if" || word === "unless");
  if (start < 0) return [...words, "unless", isAllowed];
  if (words[start] === "unless") return [...words, "||", isAllowed];
  let isInBraces = false;
  return words.flatMap((word, position) => {
    if (position > start && /^(!*\{|\})$/.test(word)) isInBraces = word !== "}";
    const beginsAlternative = position === start || (position > start && !isInBraces && /^(\|\||or)$/i.test(word));
    return beginsAlternative ? [word, `!${isAllowed}`] : [word];
  });
}

/** HAProxy's `allow` would skip the routing and the tenants' guards too. Here it ends only the admin's own rules. */
export function withScopedAllows(lines: readonly Code[]): Code[] {
  const ended = new Set<string>();
  return lines.map((line) => {
    const words = line.origin ? wordsOf(line) : [];
    const [ruleSet = "", action] = words;
    const isAllow = action === "allow" && /^http-(request|response|after-response)$/.test(ruleSet);
    if (!isAllow && !ended.has(ruleSet)) return line;
    ended.add(ruleSet);
    const variable = `txn.${ruleSet.replaceAll("-", "_")}_allowed`;
    const rule = isAllow ? words.toSpliced(1, 1, `set-var(${variable}) bool(true)`) : unlessAllowed(words, variable);
    return verbatim(rule.join(" "), line.origin);
  });
}

const EARLY_RULES = ["connection", "session", "content"].map((layer) => `tcp-request ${layer}`);
const LATE_RULES = ["redirect", "use_backend"];
const PHASES = ["acl", ...EARLY_RULES, "monitor fail", "http-request", ...LATE_RULES];

function phaseOf(line: Code): number {
  const start = `${wordsOf(line).slice(0, 2).join(" ")} `;
  return PHASES.findIndex((phase) => start.startsWith(`${phase} `));
}

/** HAProxy runs each kind of rule in its turn wherever it stands, and warns of every line that stands out of turn. */
export function inRunningOrder(lines: readonly Code[]): Code[] {
  const phases = lines.map(phaseOf);
  const ofRules = phases.filter((phase) => phase > 0);
  if (ofRules.every((phase, position) => phase >= (ofRules[position - 1] ?? 0))) return [...lines];
  const placed = phases.map((phase) => (phase < 0 ? PHASES.indexOf("http-request") : phase));
  // Every phase repeats the preprocessor's conditions, so that a moved line stays inside its own.
  const isCondition = ({ code }: Code): boolean => /^\.(if|elif|else|endif)\b/.test(code);
  return PHASES.flatMap((_, phase) =>
    placed.includes(phase) ? lines.filter((line, position) => placed[position] === phase || isCondition(line)) : [],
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

/** Compression and caches bring their own filters only to a proxy that has no other, and hawser's have some. */
export function withImpliedFilters(lines: readonly Code[], version: number): Code[] {
  const sections: Code[][] = [];
  for (const line of lines) {
    if (SECTION_KEYWORD.test(wordsOf(line)[0] ?? "")) sections.push([line]);
    else sections.at(-1)?.push(line);
  }
  const defaults = sections.find(([head]) => head?.code === "defaults hawser")?.map(wordsOf) ?? [];
  return sections.flatMap((section) => {
    const isOwn = section[0]?.code.endsWith(" from hawser");
    return isOwn ? section.toSpliced(1, 0, ...impliedFilters(section.map(wordsOf), defaults, version)) : section;
  });
}
