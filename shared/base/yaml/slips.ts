// What people do to YAML by accident, in words that name it. A parser only tells where it got lost.
import type { Place } from "./documents.ts";
import { isInText } from "./places.ts";

const NEAR_LINES = 4;

interface Slip {
  /** Its group, if it has one, is what stands before the slip. */
  pattern: RegExp;
  message: string;
}

const UNRENDERED: Slip = {
  pattern: /^([ \t]*(?:- |[\w./-]+: +)?)\{\{/m,
  message: "this is a template. Render it first, as in `helm template . | hawser check -`, or quote the value.",
};

const FALSE_SPACE: Slip = {
  pattern: /^([ -]*(?:\w[\w./-]*:)?)[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]/m,
  message: "a no-break or invisible space stands here, as web pages and chats leave them. Type a plain space.",
};

const SLIPS: Slip[] = [
  { pattern: /\0/, message: "this is not text, or it is UTF-16 without a byte order mark. Save it as UTF-8." },
  { pattern: /^(?:<{7}|>{7}) /m, message: "a merge conflict is left in the file. Resolve it." },
  { pattern: /^```/m, message: "a Markdown fence is left in the file. Remove it." },
  {
    pattern: /^([ \t]*)\/\//m,
    message: "neither JSON nor YAML has // comments. Remove it, or begin it with # in YAML.",
  },
  UNRENDERED,
  FALSE_SPACE,
  { pattern: /^( *)\t/m, message: "the line is indented with a tab, which YAML forbids. Use spaces." },
  {
    pattern: /(?![\t\n\r\u0085])\p{Cc}/u,
    message: "a control character stands here, such as a colour code. Remove it.",
  },
  { pattern: /^([ -]*)[“”‘’]/m, message: 'a typographic quote stands here. Type " in its place.' },
];

const REMEDIES: [reason: RegExp, remedy: string][] = [
  [/unknown escape/, "In double quotes, write \\\\ for a backslash, or use single quotes."],
  [/duplicated mapping key/, "This key stands twice. Remove one."],
  [/alias/, "Put a value that begins with * in quotes."],
  [/within a (double|single) quoted/, "Close the quote."],
  [/flow collection/, "Look for a missing comma or bracket, or put the value in quotes."],
  [/./, "Check the indentation here and just above, and quote a value that holds `: ` or begins with a sign."],
];

/** The text up to a little past `at`, with the ends of long lines masked: the patterns would be slow on them. */
function typedPart(text: string, at: number): string {
  return text
    .slice(0, at + 400)
    .replace(/^(.{300})(.+)$/gm, (_, head: string, rest: string) => head + "x".repeat(rest.length));
}

export function findSlip(
  text: string,
  at: number,
  slips: readonly Slip[] = SLIPS,
): { at: number; message: string } | undefined {
  const typed = typedPart(text, at);
  for (const { pattern, message } of slips) {
    const found = pattern.exec(typed);
    if (found) return { at: found.index + (found[1]?.length ?? 0), message };
  }
  return undefined;
}

/** A slip that is valid YAML, and explains why a value is not what it looks like. */
export function slipIn(text: string, place: Place): { at: number; message: string } | undefined {
  const { start, end } = place;
  const slip = findSlip(text.slice(start, end), end - start, [UNRENDERED, FALSE_SPACE]);
  return slip && !isInText(place, text, start + slip.at) ? { ...slip, at: start + slip.at } : undefined;
}

/** The likely cause of a syntax error, and where it stands. */
export function explainSyntax(text: string, reason: string, at: number): { at: number; message: string } {
  const remedy = REMEDIES.find(([pattern]) => pattern.test(reason))?.[1];
  const isPlain = /unknown escape|alias|duplicated/.test(reason);
  // Further up, a tab or a template is more likely part of some block of text.
  let from = at;
  for (let lines = 0; lines < NEAR_LINES && from > 0; lines += 1) from = Math.max(text.lastIndexOf("\n", from - 1), 0);
  const slip = isPlain ? undefined : findSlip(text.slice(from), at - from);
  return slip ? { ...slip, at: from + slip.at } : { at, message: `not valid YAML: ${reason}. ${remedy}` };
}
