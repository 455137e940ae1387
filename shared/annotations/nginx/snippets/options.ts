import { InvalidValue, NO_NOTES, oneOf, onOff } from "../../../base/parser.ts";
import { escapeRegex } from "../../../base/paths.ts";
import { pcre } from "../../../base/pcre.ts";
import { duration, LONGEST_TIMEOUT, size } from "../../../base/quantities.ts";
import type { BackendTls, CookieFlags, Policy, ResponseRewrites } from "../../../routing/policy.ts";
import { replacedText } from "../backends/response-rewrites.ts";
import { tlsName } from "../backends/tls.ts";
import { cipherList, tlsVersions } from "../tls-values.ts";
import { translateVariables } from "../variables.ts";
import { expectArguments, type Scope, type Translators } from "./scope.ts";

/** A directive that means what an annotation means. It holds for the whole Ingress, so no block may narrow it. */
function option(apply: (value: string, policy: Policy) => void, mostWords = 1): Translators[string] {
  return (args, scope) => apply(expectArguments(args, 1, mostWords).join(" "), wholePolicy(scope));
}

function wholePolicy({ policy, within }: Scope): Policy {
  if (!within) return policy;
  throw new InvalidValue(`cannot be limited to one ${within} block`, "Give those paths an Ingress of their own.");
}

function backendTls(read: (value: string) => BackendTls, mostWords?: number): Translators[string] {
  return option((value, policy) => {
    policy.backendTls = { ...policy.backendTls, ...read(value) };
  }, mostWords);
}

function replacement(field: Exclude<keyof ResponseRewrites, "cookieFlags">): Translators[string] {
  return (args, scope) => {
    if (args.join() === "off") return;
    const [from = "", to = ""] = expectArguments(args, 2);
    const policy = wholePolicy(scope);
    if (policy.responseRewrites?.[field]) throw new InvalidValue("stands twice", "Cover both with one ~ pattern.");
    const wanted = { ...replacedText.parse(from, NO_NOTES), to: translateVariables(to) };
    policy.responseRewrites = { ...policy.responseRewrites, [field]: wanted };
  };
}

function timeOf(text: string): number {
  return Math.min(Math.max(duration("s").parse(text, NO_NOTES), 1), LONGEST_TIMEOUT);
}

const connectTimeout = option((value, policy) => {
  policy.timeouts = { ...policy.timeouts, connect: timeOf(value) };
});

/** nginx's own default. A block that asks for at least this harms no other path by lengthening its wait too. */
const USUAL_TIMEOUT = 60_000;

function serverTimeout(args: string[], scope: Scope): void {
  const time = timeOf(expectArguments(args, 1)[0] ?? "");
  const policy = time >= USUAL_TIMEOUT ? scope.policy : wholePolicy(scope);
  const longest = Math.max(policy.timeouts?.server ?? 0, time);
  policy.timeouts = { ...policy.timeouts, server: longest, tunnel: longest };
}

const COOKIE_FLAGS = new Map<string, CookieFlags["attributes"]>([
  ["secure", { Secure: true }],
  ["nosecure", { Secure: false }],
  ["httponly", { HttpOnly: true }],
  ["nohttponly", { HttpOnly: false }],
  ["samesite=strict", { SameSite: "Strict" }],
  ["samesite=lax", { SameSite: "Lax" }],
  ["samesite=none", { SameSite: "None" }],
  ["nosamesite", { SameSite: false }],
]);

function cookieFlags(args: string[], scope: Scope): void {
  if (args.join() === "off") return;
  const [name = "", ...flags] = expectArguments(args, 2, 4);
  const pattern = `(?i)${name.startsWith("~") ? pcre.parse(name.slice(1), NO_NOTES) : `^${escapeRegex(name)}$`}`;
  const known = oneOf(...COOKIE_FLAGS.keys());
  const attributes = Object.assign({}, ...flags.map((flag) => COOKIE_FLAGS.get(known.parse(flag, NO_NOTES))));
  const policy = wholePolicy(scope);
  const earlier = policy.responseRewrites?.cookieFlags ?? [];
  policy.responseRewrites = { ...policy.responseRewrites, cookieFlags: [...earlier, { pattern, attributes }] };
}

/** Accepts a directive only where it asks for what hawser does anyway. */
function onlyOff(instead: string): Translators[string] {
  return (args) => {
    if (args.join() !== "off") throw new InvalidValue("cannot be translated", instead);
  };
}

export const optionDirectives: Translators = {
  client_max_body_size: option((value, policy) => {
    policy.bodyLimit = size.parse(value, NO_NOTES);
  }),
  satisfy: option((value, policy) => {
    policy.satisfyAny = oneOf("any", "all").parse(value, NO_NOTES) === "any";
  }),
  proxy_connect_timeout: connectTimeout,
  grpc_connect_timeout: connectTimeout,
  proxy_read_timeout: serverTimeout,
  proxy_send_timeout: serverTimeout,
  grpc_read_timeout: serverTimeout,
  grpc_send_timeout: serverTimeout,
  fastcgi_connect_timeout: connectTimeout,
  fastcgi_read_timeout: serverTimeout,
  fastcgi_send_timeout: serverTimeout,
  proxy_cookie_flags: cookieFlags,
  // It can only lengthen the wait, so one inside a block may hold for the whole Ingress.
  client_body_timeout(args, { policy }) {
    const client = Math.max(policy.timeouts?.client ?? 0, timeOf(expectArguments(args, 1)[0] ?? ""));
    policy.timeouts = { ...policy.timeouts, client };
  },
  proxy_cookie_domain: replacement("cookieDomain"),
  proxy_cookie_path: replacement("cookiePath"),
  proxy_redirect: replacement("redirect"),
  proxy_ssl_server_name: backendTls((value) => ({ sendsName: onOff.parse(value, NO_NOTES) })),
  proxy_ssl_name: backendTls((value) => ({ name: tlsName.parse(value, NO_NOTES) })),
  proxy_ssl_protocols: backendTls((value) => ({ versions: tlsVersions.parse(value, NO_NOTES) }), 6),
  proxy_ssl_ciphers: backendTls((value) => ({ ciphers: cipherList.parse(value, NO_NOTES) })),
  proxy_request_buffering(args, { policy, within }) {
    const isOn = onOff.parse(expectArguments(args, 1)[0] ?? "", NO_NOTES);
    if (!within) policy.requestBuffering = isOn;
  },
  access_log(args, { block }) {
    block.isUnlogged = expectArguments(args, 1, 9)[0] === "off";
  },
  proxy_ssl_verify: onlyOff("Use the proxy-ssl-verify annotation."),
  proxy_intercept_errors: onlyOff("Use the custom-http-errors annotation."),
  proxy_cache: onlyOff("Cache in the application or in a CDN."),
};
