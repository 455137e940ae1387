/* Takes apart the patterns that `checkPcre` accepts. */

/** One character or escape. */
export const MEMBER = String.raw`\\x[0-9A-Fa-f]{2}|\\[pP](?:\{\w+\}|\w)|\\.|.`;
const OPENING = String.raw`\(\?[imsU]*(?:-[imsU]+)?[:)]|\(\?P?<\w+>|\(\?(?:[=!>|]|<[=!])`;
const REPEAT = String.raw`(?:[*+?]|\{\d+(?:,\d*)?\})[?+]?`;
const CLASS = String.raw`\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]`;
const TOKEN = new RegExp(`${OPENING}|${REPEAT}|${CLASS}|${MEMBER}`, "gs");

export function tokensOf(pattern: string): string[] {
  return pattern.match(TOKEN) ?? [];
}

/** The alternatives outside any group. */
export function branchesOf(pattern: string): string[] {
  const branches = [""];
  let depth = 0;
  for (const token of tokensOf(pattern)) {
    depth += Number(/^\([^)]*$/.test(token)) - Number(token === ")");
    if (token === "|" && depth === 0) branches.push("");
    else branches[branches.length - 1] += token;
  }
  return branches;
}
