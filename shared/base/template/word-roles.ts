/** What HAProxy makes of a word, judged by the words before it on its line. */

export const SECTION_KEYWORD =
  /^(global|defaults|frontend|backend|listen|userlist|peers|resolvers|ring|cache|http-errors|mailers|program|log-forward|log-profile|crt-store|fcgi-app|traces|acme)$/;

const MOST_WORDS = 64;

/** For each action, the positions among its arguments that hold a log format. */
const FORMAT_ARGUMENTS: readonly [action: RegExp, positions: number[]][] = [
  [/^(set-header|add-header|early-hint|replace-(path|pathq|uri))$/, [1]],
  [/^replace-(header|value)$/, [2]],
  [/^(set-(path|pathq|query|uri|method)$|(set-var-fmt|add-acl|del-acl|del-map)\()/, [0]],
  [/^set-map\(/, [0, 1]],
];

export function isInCondition(before: readonly string[]): boolean {
  return before[0] === "acl" || before.includes("if") || before.includes("unless");
}

export function isLogFormat(before: readonly string[]): boolean {
  const [keyword = "", second = ""] = before;
  if (isInCondition(before)) return false;
  if (/^(log-format(-sd)?|error-log-format|unique-id-format|use_backend|use-server)$/.test(keyword)) return true;
  if (/^(lf-string|(body|uri|string|binary)-lf|on-(success|error))$/.test(before.at(-1) ?? "")) return true;
  if (/^(return|deny|tarpit|status|send)$/.test(second) && before.at(-2) === "hdr") return true;
  if (second === "redirect") return /^(location|prefix|scheme|set-cookie-fmt)$/.test(before.at(-1) ?? "");
  const start = { "tcp-request": 2, "tcp-response": 2, "set-var-fmt": 0 }[keyword] ?? 1;
  const positions = FORMAT_ARGUMENTS.find(([action]) => action.test(before[start] ?? ""))?.[1];
  return positions?.includes(before.length - start - 1) ?? false;
}

/** Why a word that data went into would change the directive's structure, if it would. */
export function structuralFault(word: string, before: readonly string[], startsWithData: boolean): string | undefined {
  if (word === "") return "is empty, and HAProxy would end the directive there";
  if (before.length >= MOST_WORDS)
    return `would be word ${before.length + 1} of a line, and HAProxy reads ${MOST_WORDS}`;
  if (before.length === 0) {
    const isKeyword = /^[a-z][\w.-]*$/.test(word) && !SECTION_KEYWORD.test(word);
    return isKeyword ? undefined : "stands as a directive's keyword, and must be one keyword";
  }
  if (/^(if|unless|[{}])$/.test(word)) return "would start or end a condition";
  if (!isInCondition(before) || !startsWithData) return undefined;
  const isInMatch = before[0] === "acl" || before.lastIndexOf("{") > before.lastIndexOf("}");
  if (!isInMatch) return /^(or$|\|\|$|!)/i.test(word) ? "would be read as an operator of the condition" : undefined;
  return /^-\D/.test(word) && !before.includes("--") ? "would be read as a flag of the match" : undefined;
}
