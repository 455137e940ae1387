/**
 * The form in which paths are matched: decoded, without dot segments or doubled slashes, and with only the bytes
 * escaped that could not stand in a request line. shared/haproxy/features/routing/routing.lua gives requests the same form.
 */
export function normalisePath(path: string): string {
  if (/^\/[\w/-]*$/.test(path) && !path.includes("//")) return path;
  const decoded = Buffer.from(path)
    .toString("latin1")
    .replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  const segments: string[] = [];
  for (const segment of decoded.split("/")) {
    if (segment === "..") segments.pop();
    else if (segment !== "" && segment !== ".") segments.push(segment);
  }
  const ending = segments.length > 0 && /\/\.{0,2}$/.test(decoded) ? "/" : "";
  return `/${segments.join("/")}${ending}`.replace(
    /[^!-~]|[%?#]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`,
  );
}

export function hasRegexSyntax(path: string): boolean {
  return /[\\^$*+?()[\]{}|]/.test(path);
}

export function escapeRegex(literal: string): string {
  return literal.replace(/[\\.^$*+?()[\]{}|]/g, "\\$&");
}

/** Patterns meet the decoded path. */
export function withBytes(pattern: string): string {
  return pattern.replace(/%([0-9a-f]{2})/gi, "\\x$1");
}

export const ACME_CHALLENGES = "/.well-known/acme-challenge";
