import { expect, test } from "vitest";
import { hawser, ingress, NGINX } from "../../lab/suite.js";

const PASSWORD = { "auth-type": "basic", "auth-secret": "users" };
const AUTHORITY = { "auth-tls-secret": "ca" };
const DROP_IN = { className: "hawser-nginx" };

/** Annotations, then the severity, code and key of the one error or warning, then the Ingress's options. */
const CASES = [
  [{ "limit-rps": "20", "limit-rpm": "600", "limit-connections": "10", "limit-whitelist": "10.0.0.0/8," }],
  [{ "limit-rps": "10r/s" }, "error InvalidAnnotation limit-rps"],
  [{ "limit-rps": "1", "limit-burst-multiplier": "101" }, "error InvalidAnnotation limit-burst-multiplier"],
  [{ "limit-rps": "1", "limit-burst-multiplier": "101" }, undefined, DROP_IN],
  [{ "limit-burst-multiplier": "2" }, "warning NoEffect limit-burst-multiplier"],
  [{ "limit-rate": "100k", "limit-rate-after": "1m" }],
  [{ "limit-rate": "100k" }, "warning NonstandardValue limit-rate", DROP_IN],
  [{ "limit-rate-after": "1m" }, "warning NoEffect limit-rate-after"],
  [{ ...PASSWORD, "auth-realm": 'Staff "only" - $5', satisfy: "any" }],
  [{ ...PASSWORD, "auth-type": "bearer" }, "error InvalidAnnotation auth-type"],
  [{ ...PASSWORD, "auth-realm": "a\nb" }, "error InvalidAnnotation auth-realm"],
  [{ ...PASSWORD, "auth-realm": "off" }, "warning NoEffect auth-type", DROP_IN],
  [{ ...PASSWORD, "auth-secret": "../users" }, "error InvalidAnnotation auth-secret"],
  [{ ...PASSWORD, "auth-secret": "other/users" }, "error CrossNamespaceReference auth-secret"],
  [{ "auth-type": "basic" }, "error InvalidAnnotation auth-type"],
  [{ "auth-secret": "users" }, "error InvalidAnnotation auth-secret"],
  [{ ...AUTHORITY, "auth-tls-match-cn": "CN=(a|b)\\.example\\.com", "auth-tls-error-page": "https://a.test/b" }],
  [{ ...AUTHORITY, "auth-tls-match-cn": "CN=(a" }, "error InvalidAnnotation auth-tls-match-cn"],
  [{ ...AUTHORITY, "auth-tls-match-cn": 'CN=a"; return 200; #' }, "error InvalidAnnotation auth-tls-match-cn"],
  [{ ...AUTHORITY, "auth-tls-error-page": "@named" }, "warning NoEffect auth-tls-error-page"],
  [{ ...AUTHORITY, "auth-tls-verify-depth": "2" }, "warning NoEffect auth-tls-verify-depth"],
  [{ ...AUTHORITY, "ssl-passthrough": "true" }, "error InvalidAnnotation auth-tls-secret"],
  [AUTHORITY, "error InvalidAnnotation auth-tls-secret", { host: "" }],
  [{ "auth-tls-verify-client": "on" }, "error InvalidAnnotation auth-tls-verify-client"],
  [{ "ssl-ciphers": "ALL:!aNULL:!EXPORT56:RC4+RSA:+HIGH:+MEDIUM:+LOW:+SSLv2:+EXP:@SECLEVEL=1" }],
  [{ "ssl-ciphers": "NO-SUCH-CIPHER" }, "error InvalidAnnotation ssl-ciphers"],
  [{ "ssl-ciphers": "HIGH] other.test" }, "error InvalidAnnotation ssl-ciphers"],
];

const items = CASES.map(([nginx, , options], position) => ingress(`case-${position}`, { nginx, ...options }));
const { stdout } = hawser(["check", "--format", "json", "-"], { input: JSON.stringify({ kind: "List", items }) });
const findings = JSON.parse(stdout).findings.filter(({ severity }) => severity !== "info");

test.each(CASES.map(([nginx, verdict], position) => [nginx, verdict, position]))("%j: %s", (_, verdict, position) => {
  const own = findings.filter(({ object }) => object.name === `case-${position}`);
  const verdicts = own.map(({ severity, code, annotation }) => `${severity} ${code} ${annotation?.replace(NGINX, "")}`);
  expect(verdicts).toEqual(verdict ? [verdict] : []);
});
