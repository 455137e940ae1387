import { type Finding, finding, quote } from "../../base/findings.ts";
import { type AnyObject, refOf } from "../../base/objects.ts";
import { LONGEST_VALUE, tryParse } from "../../base/parser.ts";
import type { Key } from "../declare.ts";
import { faultIn } from "../parsers.ts";
import type { Spellings, Written } from "../spellings.ts";
import { nginx } from "./dialect.ts";

/* For most annotations, ingress-nginx does not refuse a value that fails its check. It goes on without it. */

const BOOLEAN = /^([01tTfF]|[tT]rue|TRUE|[fF]alse|FALSE)$/;
/** A negative number passes the check, and then does nothing. */
const COUNT = /^\+?\d+$/;
const ON_OFF = /^\s*(on|off)\s*$/;
const SIZE = /^[\d ]+[bkmg]? *$/i;
const NAME = /^[\w.~/: -]*$/;
const URL_TEXT = /^[\w.~/:,?&= -]*$/;
const VARIABLES = /^[\w${} -]*$/;
const PATTERN = /^\s*[\w.~/:^$[\](){}*+?|&=\\-]*\s*$/;
const VERIFY_CLIENT = "auth-tls-verify-client";

function byName(groups: [RegExp, string][]): ReadonlyMap<string, RegExp> {
  return new Map(groups.flatMap(([taken, names]) => names.split(/\s+/).map((name) => [nginx.prefix + name, taken])));
}

/** The values that it takes. */
const TAKEN = byName([
  [
    BOOLEAN,
    `canary cors-allow-credentials disable-proxy-intercept-errors enable-access-log enable-cors enable-global-auth
    enable-opentelemetry opentelemetry-trust-incoming-span preserve-trailing-slash service-upstream ssl-redirect
    session-cookie-change-on-failure session-cookie-conditional-samesite-none session-cookie-secure
    use-port-in-redirects use-regex ssl-prefer-server-ciphers enable-modsecurity enable-owasp-core-rules
    force-ssl-redirect`,
  ],
  [
    COUNT,
    `auth-keepalive auth-keepalive-requests canary-weight canary-weight-total limit-burst-multiplier limit-rate
    limit-rate-after proxy-connect-timeout proxy-next-upstream-timeout proxy-next-upstream-tries proxy-read-timeout
    proxy-send-timeout session-cookie-expires session-cookie-max-age`,
  ],
  [/^[+-]?\d+$/, "cors-max-age"],
  [/^(?!-\d+$)/, "limit-connections limit-rpm limit-rps"],
  [ON_OFF, "mirror-request-body proxy-buffering proxy-request-buffering proxy-ssl-server-name proxy-ssl-verify"],
  [SIZE, "proxy-body-size proxy-buffer-size"],
  [NAME, "canary-by-cookie canary-by-header canary-by-header-value session-cookie-domain session-cookie-name"],
  [URL_TEXT, "auth-signin-redirect-param proxy-redirect-from proxy-redirect-to session-cookie-path proxy-cookie-path"],
  [VARIABLES, "auth-cache-key modsecurity-transaction-id"],
  [PATTERN, "canary-by-header-pattern mirror-host"],
  [/^\s*cookie\s*$/, "affinity"],
  [/^\s*(sticky|legacy)\s*$/, "affinity-canary-behavior"],
  [/^\s*(balanced|persistent)\s*$/, "affinity-mode"],
  [/^\/[\w.~/:$-]*$/, "app-root"],
  [/^[\w.~/:,?&=$ -]*$/, "auth-signin"],
  [/^ *(on|off|optional|optional_no_ca) *$/, VERIFY_CLIENT],
  [/^\s*(https?|auto_http|grpcs?|fcgi)\s*$/i, "backend-protocol"],
  [/^[\w, -]*$/, "cors-allow-headers"],
  [/^ *[A-Za-z][A-Za-z, ]*$/, "cors-allow-methods"],
  [/^ *[\w*-][\w*, -]*$/, "cors-expose-headers"],
  [/^(off|[\w.~/:-]+\s+[\w.~/:-]+)$/, "proxy-cookie-domain"],
  [/^\s*1\.[01]\s*$/, "proxy-http-version"],
  [/^((error|timeout|invalid_header|http_(40[34]|429|50[0234])|non_idempotent|off) ?)+$/, "proxy-next-upstream"],
  [/^[\w+:! -]*$/, "proxy-ssl-ciphers"],
  [/^(TLSv1\.[23]| )*$/, "proxy-ssl-protocols"],
  [/^[\w.~/:$-]*$/, "rewrite-target"],
  [/^\s*(any|all)\s*$/, "satisfy"],
  [/^\s*(none|lax|strict)\s*$/i, "session-cookie-samesite"],
  [/^http|[^\w.~/:,?&=-]/, "temporal-redirect"],
  [/^(?!308$)/, "temporal-redirect-code"],
  [/^ *\* *$|^(?:[A-Za-z\d.:, -]|:\/\/|\*\.)*$/, "cors-allow-origin"],
]);

/** Whether ingress-nginx goes on as if the annotation were absent. */
export function isIgnoredByOriginal({ annotation, value }: Written): boolean {
  return value.trim() !== "" && TAKEN.get(annotation)?.test(value) === false;
}

/**
 * Here an unknown word, such as `WS`, `none` or `true`, mostly means what the default does. Any other bad value asks for
 * something that it does not get, and stays an error so that a pipeline stops.
 */
const FALLS_BACK = ["backend-protocol", "affinity", VERIFY_CLIENT];

/** What tries to end the value and go on with a directive is no slip of the pen. */
const INJECTION = /\p{Cc}|["']\s*;|;\s*\w+\s+\S/u;

interface Outcome {
  finding: Finding;
  /** What is read in place of the annotation. */
  read: Written[];
}

/** Whatever was meant, the original asks for a certificate, and a move must not end that. */
function verifyingAnyway(key: Key<unknown>, written: Written, object: AnyObject): Outcome {
  const severity = tryParse(key.parser, written.value.trim()) === "on" ? "info" : "warning";
  const cause = `counts as ${quote("on")}, as under ingress-nginx`;
  const details = { ...written, cause, remedy: "Write on, off, optional or optional_no_ca, in lower case." };
  return { finding: finding(severity, "DefaultApplies", refOf(object), details), read: [{ ...written, value: "on" }] };
}

function outcomeOf(key: Key<unknown>, written: Written, object: AnyObject): Outcome | undefined {
  const { value } = written;
  if (!FALLS_BACK.includes(key.name) || value.length > LONGEST_VALUE || !isIgnoredByOriginal(written)) return undefined;
  const text = value.trim();
  if (INJECTION.test(text)) return undefined;
  if (key.name === VERIFY_CLIENT) {
    const hasAuthority = object.metadata.annotations?.[`${nginx.prefix}auth-tls-secret`]?.trim();
    return hasAuthority ? verifyingAnyway(key, written, object) : undefined;
  }
  const fault = tryParse(key.parser, text) === undefined && faultIn(key.parser, text);
  if (!fault) return undefined;
  const cause = `${fault.cause}, so the default applies, as under ingress-nginx`;
  return { finding: finding("warning", "DefaultApplies", refOf(object), { ...written, ...fault, cause }), read: [] };
}

/** Takes out the unknown words that ingress-nginx went on without, and warns of each. */
export function withoutIgnoredValues(spellings: Spellings, object: AnyObject) {
  let kept: Map<Key<unknown>, readonly Written[]> | undefined;
  const findings: Finding[] = [];
  for (const [key, [written]] of spellings) {
    const outcome = written && outcomeOf(key, written, object);
    if (!outcome) continue;
    kept ??= new Map(spellings);
    if (outcome.read.length > 0) kept.set(key, outcome.read);
    else kept.delete(key);
    findings.push(outcome.finding);
  }
  return { spellings: kept ?? spellings, findings };
}
