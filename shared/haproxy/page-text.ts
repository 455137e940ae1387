// The words of hawser's own refusals. Each page names the request, so that a user's report leads to its log line.
import { type Code, cfg, formatLiteral } from "../base/printer.ts";

/** A page's text, cut where the request's id goes. */
export type Page = readonly string[];

/**
 * A client may have chosen the id, so it ends before any markup. `shown_id` in features/lib/hawser.lua does the same.
 * No `regsub` here: HAProxy 3.0 crashes on one in a `defaults` section's page.
 */
const SHOWN_ID = `%[var(txn.request_id),bytes(0,128),field(1,'<>&"')]`;

export const HTML = "text/html; charset=utf-8";

export function htmlPage(title: string, text?: string): Page {
  const start = `<!doctype html>\n<title>${title}</title>\n<h1>${title}</h1>\n${text ? `<p>${text}</p>\n` : ""}`;
  return [`${start}<p>Request ID: <code>`, "</code></p>\n"];
}

/** The arguments of `return`, `deny` or `http-error` that send the page. */
export function pageReply(status: number, contentType: string, page: Page): Code {
  return cfg`status ${status} content-type ${contentType} lf-string ${page.map(formatLiteral).join(SHOWN_ID)}`;
}

export function plainReply(status: number, words: string): Code {
  return pageReply(status, "text/plain", [`${words}\nRequest ID: `, "\n"]);
}
