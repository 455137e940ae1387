import { headerName, InvalidValue, integer, NO_NOTES, oneOf, type Parser } from "../../../base/parser.ts";
import { escapeRegex } from "../../../base/paths.ts";
import { checkPcre } from "../../../base/pcre.ts";
import type { AuthShortcut, ExternalAuth } from "../../../routing/policy.ts";
import { type Directive, parseSnippet } from "../snippets/syntax.ts";
import { isTuningDirective } from "../snippets/tuning.ts";
import { translateVariables } from "../variables.ts";

export const authMethod = oneOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE");

export interface AuthSnippet {
  headers: ExternalAuth["requestHeaders"];
  method?: string;
  shortcuts: AuthShortcut[];
  /** The directives that have no effect. */
  ignored: { name: string; line: number }[];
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

function conditionOf(args: readonly string[]): AuthShortcut["when"] {
  const last = args.length - 1;
  const bare = args.map((word, at) => word.slice(at === 0 ? 1 : 0, at === last ? -1 : undefined));
  const words = bare.filter((word, at) => word !== "" || (at > 0 && at < last));
  const [variable = "", operator, operand = ""] = words;
  const isSound = args[0]?.startsWith("(") && args[last]?.endsWith(")") && /^\$\w+$/.test(variable);
  if (!isSound || words.length > 3) throw new InvalidValue("the condition is malformed");
  const subject = translateVariables(variable);
  if (operator === undefined) return { subject, pattern: "^0?\\z", negated: true };
  const [, not, kind] = /^(!?)(=|~\*?)$/.exec(operator) ?? [];
  if (!kind || (kind === "=" && /\$\w/.test(operand))) throw new InvalidValue("this comparison is not supported");
  if (kind !== "=") checkPcre(operand);
  const pattern = kind === "=" ? `^${escapeRegex(operand)}\\z` : `${kind === "~*" ? "(?i)" : ""}${operand}`;
  return { subject, pattern, negated: not === "!" };
}

function read(directive: Directive, snippet: AuthSnippet): void {
  const { name, args, line, block } = directive;
  const [first = "", second = ""] = args;
  if (name === "proxy_set_header") {
    if (args.length !== 2) throw new InvalidValue("takes a name and a value");
    snippet.headers.push({ name: headerName.parse(first, NO_NOTES).toLowerCase(), value: translateVariables(second) });
  } else if (name === "proxy_method") snippet.method = authMethod.parse(first, NO_NOTES);
  else if (name === "return") snippet.shortcuts.push({ status: statusOf(directive) });
  else if (name === "if") {
    const [only, ...more] = block ?? [];
    if (only?.name !== "return" || more.length > 0) throw new InvalidValue("may hold one return, and nothing else");
    snippet.shortcuts.push({ when: conditionOf(args), status: statusOf(only) });
  } else if (ALREADY_SO.has(`${name} ${first}`)) return;
  else if (isTuningDirective(name)) snippet.ignored.push({ name, line });
  else throw new InvalidValue("cannot be translated for the subrequest");
}

export const authSnippet: Parser<AuthSnippet> = {
  accepts: "the nginx directives proxy_set_header, proxy_method, return, and if around a return",
  parse(text) {
    const snippet: AuthSnippet = { headers: [], shortcuts: [], ignored: [] };
    for (const directive of parseSnippet(text)) {
      try {
        read(directive, snippet);
      } catch (error) {
        if (!(error instanceof InvalidValue)) throw error;
        const { name, line } = directive;
        throw new InvalidValue(`${name} on line ${line}: ${error.message}`, error.remedy, line);
      }
    }
    return snippet;
  },
};
