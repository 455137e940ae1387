import {
  headerName,
  InvalidValue,
  integer,
  NO_NOTES,
  oneOf,
  type ParseNotes,
  type Parser,
} from "../../../base/parser.ts";
import { escapeRegex } from "../../../base/paths.ts";
import type { AuthShortcut, ExternalAuth } from "../../../routing/policy.ts";
import { literalOf } from "../../../routing/text.ts";
import { conditionOf } from "../snippets/flow.ts";
import { type Skipped, whySkipped } from "../snippets/skipped.ts";
import { type Directive, parseSnippet } from "../snippets/syntax.ts";
import { translateVariables } from "../variables.ts";

export const authMethod = oneOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE");

export interface AuthSnippet {
  headers: ExternalAuth["requestHeaders"];
  method?: string;
  shortcuts: AuthShortcut[];
  /** The directives that have no effect. */
  ignored: (Skipped & { name: string; line: number })[];
  /** Those that `auth_request_set` names. They stay empty, but others may read them. */
  variables: string[];
}

/** Directives that ask for what the subrequest does anyway. */
const ALREADY_SO = new Set([
  "proxy_pass_request_body off",
  "proxy_pass_request_headers on",
  "proxy_ssl_server_name on",
  "proxy_ssl_verify off",
  "proxy_intercept_errors off",
]);

function statusOf({ args: [status = ""] }: Directive): number {
  return integer(200, 599).parse(status, NO_NOTES);
}

/** These are about the client's own request or its answer, of which the subrequest's location sees neither. */
const NOT_FOR_SUBREQUESTS =
  /^(auth_request(_set)?|auth_basic|add_header|more_(set|clear)_headers|client_max_body_size|access_log|grpc_\w+|proxy_(redirect|(connect|read|send)_timeout|next_upstream\w*))$/;

function shortcutCondition(args: string[], notes: ParseNotes): AuthShortcut["when"] {
  const condition = conditionOf(args, { text: (source) => translateVariables(source, notes) });
  const { subject, negated } = condition;
  if (condition.test === "set") return { subject, pattern: "^0?\\z", negated: true };
  if (condition.test === "matches") return { subject, pattern: condition.pattern, negated };
  const other = literalOf(condition.other);
  if (other === undefined) throw new InvalidValue("this comparison is not supported");
  return { subject, pattern: `^${escapeRegex(other)}\\z`, negated };
}

function read(directive: Directive, snippet: AuthSnippet, notes: ParseNotes): void {
  const { name, args, line, block } = directive;
  const [first = "", second = ""] = args;
  if (name === "proxy_set_header") {
    if (args.length !== 2) throw new InvalidValue("takes a name and a value");
    snippet.headers.push({
      name: headerName.parse(first, NO_NOTES).toLowerCase(),
      value: translateVariables(second, notes),
    });
  } else if (name === "proxy_method") snippet.method = authMethod.parse(first, NO_NOTES);
  else if (name === "return") snippet.shortcuts.push({ status: statusOf(directive) });
  else if (name === "if") {
    const [only, ...more] = block ?? [];
    if (only?.name !== "return" || more.length > 0) throw new InvalidValue("may hold one return, and nothing else");
    snippet.shortcuts.push({ when: shortcutCondition(args, notes), status: statusOf(only) });
  } else if (ALREADY_SO.has(`${name} ${first}`)) return;
  else {
    const skipped = NOT_FOR_SUBREQUESTS.test(name)
      ? { cause: "does nothing in the subrequest", remedy: "Move it to configuration-snippet, or remove it." }
      : whySkipped(directive);
    if (!skipped) throw new InvalidValue("cannot be translated for the subrequest");
    snippet.ignored.push({ name, line, ...skipped });
    if (name === "auth_request_set") snippet.variables.push(first.slice(1).toLowerCase());
  }
}

/** The directives of the location that sends an authentication subrequest. */
export function readSubrequest(directives: readonly Directive[], notes: ParseNotes): AuthSnippet {
  const snippet: AuthSnippet = { headers: [], shortcuts: [], ignored: [], variables: [] };
  for (const directive of directives) {
    try {
      read(directive, snippet, notes);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      const { name, line } = directive;
      throw new InvalidValue(`${name} on line ${line}: ${error.message}`, error.remedy, line);
    }
  }
  return snippet;
}

export const authSnippet: Parser<AuthSnippet> = {
  accepts: "the nginx directives proxy_set_header, proxy_method, return, and if around a return",
  parse: (text, notes) => readSubrequest(parseSnippet(text), notes),
};
