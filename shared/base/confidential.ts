// Values that no message or report may repeat, since those end up in logs, Events and pull requests.

/** A snippet often sets a header to an API key. A finding names the line and the directive instead. */
export function isSnippetKey(key: string): boolean {
  return /sni+p+\w*$/.test(key);
}

/** By its name alone, for a ConfigMap key that hawser does not read, such as `ssl-session-ticket-key`. */
export function looksSecret(key: string): boolean {
  return /key|ticket(?!s)|secret|token|passw|credential|licen[cs]e|snip|auth/i.test(key);
}

/** What a report shows in place of such a value. */
export const NOT_SHOWN = "(not shown)";

/** A query argument that holds a secret. A value that begins with `$` is a variable, and is left alone. */
const SECRET_ARGUMENT = /([?&][\w-]{0,40}(?:key|token|secret|password|signature)=)[^\s&"\\$]+/gi;

export function withoutUrlCredentials(text: string): string {
  return text.replace(/(:\/\/)[^\s/@"\\]{1,500}@/g, "$1[redacted]@").replace(SECRET_ARGUMENT, "$1[redacted]");
}
