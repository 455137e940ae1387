// Which text may have kept someone out. Only such text closes routes when it cannot be translated.
import { withoutLua } from "./syntax.ts";

/** Where a directive can begin. A line's start counts, since the line before may lack its semicolon. */
const START = String.raw`(?:^|[;{}])[ \t]*`;

const GUARDS = [
  "allow|deny|internal|limit_except|limit_req|limit_conn|valid_referers|secure_link|try_files|include",
  String.raw`(?:auth_(?:basic|digest|request|jwt|ldap)|modsecurity|ssl_verify_client|(?:proxy|grpc)_ssl_verify)(?![ \t]+off\b)`,
  "auth_basic_user_file|modsecurity_rules(?:_file|_remote)?|ssl_client_certificate|ssl_crl|js_(?:access|content)",
  String.raw`(?:access|content|rewrite|server_rewrite|ssl_\w+)_by_lua\w*`,
  "more_(?:set|clear)_input_headers|acl|(?:http|tcp)-request",
];

const GUARD = new RegExp(
  String.raw`${START}(?:${GUARDS.join("|")})(?![\w-])|\sdeny\s+(?:all\b|\d)|(?:^|[\s;{}])return\s+[45]`,
  "m",
);
/** A redirect guards where it hides a part of a site, or sends some clients elsewhere. */
const CONDITIONAL_REDIRECT = [
  new RegExp(String.raw`${START}(?:if|location)\b`, "m"),
  new RegExp(String.raw`${START}(?:return\s+(?!2)|rewrite\s)`, "m"),
];

/** As nginx reads them: only where a word would start. */
const STRINGS_AND_COMMENTS = /(?<=^|[\s;{}(])(?:#[^\n]*|"(?:\\.|[^"\\])*"(?![^\s;{)])|'(?:\\.|[^'\\])*'(?![^\s;{)]))/gs;

/** Whether a snippet or a part of one, sound or not, has a directive that can refuse a request. */
export function mayGuard(source: string): boolean {
  const code = withoutLua(source).replace(STRINGS_AND_COMMENTS, (found) => (found.startsWith("#") ? "" : '""'));
  return GUARD.test(code) || CONDITIONAL_REDIRECT.every((pattern) => pattern.test(code));
}
