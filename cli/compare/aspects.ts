// What is compared of an answer, besides its status. Each aspect is a text that a report may show.
import type { X509Certificate } from "node:crypto";
import type { Answer } from "./ask.ts";
import type { Question } from "./question.ts";

export const CERTIFICATE = "certificate";

/** Proxies set these, whichever Ingress is asked. */
const BY_VALUE =
  /^(location|refresh|www-authenticate|strict-transport-security|access-control-.*|content-security-policy.*|x-frame-options|x-content-type-options|(referrer|permissions)-policy)$/;

/** These tell of the connection, of the software, or of a proxy's own page, whose words may differ. */
const PASSED_OVER =
  /^(connection|keep-alive|transfer-encoding|upgrade|date|server|vary|content-(length|type)|cache-control|etag|last-modified|accept-ranges|set-cookie)$/;

const HTTP_DATE = /\b[a-z]{3}, \d\d[ -][a-z]{3}[ -]\d{2,4} \d\d:\d\d:\d\d GMT/gi;
const OTHER_TIMES = /\b(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?|[12]\d{9}(\d{3}|\.\d+)?)\b/g;
const MINUTE = 60_000;

/** Header names in lower case. */
export interface HeaderChoice {
  compareHeader?: readonly string[];
  ignoreHeader?: readonly string[];
}

/** Two answers within a second have the same time, so asking twice does not show that it changes. */
function withoutTimes(text: string, { headers, time }: Answer): string {
  const now = Date.parse(headers.date?.[0] ?? "") || time;
  const isRecent = (number: string): boolean =>
    Math.abs(Number(number.slice(0, 10)) * 1000 - now) < 2 * 24 * 60 * MINUTE;
  return text
    .replace(HTTP_DATE, (date) => (Date.parse(date) < now - 10 * MINUTE ? "(a past date)" : "(a date)"))
    .replace(OTHER_TIMES, (found) => (found.includes("T") || isRecent(found) ? "(a time)" : found));
}

function certificateText(certificate: X509Certificate, host: string): string {
  const { subject = "", issuer = "", validTo, fingerprint256 } = certificate;
  // Each proxy makes its own, and no client accepts either.
  if (subject === issuer && !certificate.checkHost(host)) return "self-signed, for another name";
  const name = (whole: string): string => /^CN=(.*)$/m.exec(whole)?.[1] ?? whole;
  const fingerprint = fingerprint256.replaceAll(":", "").slice(0, 16);
  return `${name(subject)} from ${name(issuer)} until ${validTo} (SHA-256 ${fingerprint})`;
}

/** The value is left out: it is a secret, and names a pod in each proxy's own way. */
function cookieAspect(line: string, answer: Answer): [string, string] {
  const [pair = "", ...attributes] = withoutTimes(line, answer).split(";");
  const spelt = attributes.map((one) => one.trim().replace(/^samesite=.*|^[^=]*/i, (name) => name.toLowerCase()));
  return [`cookie ${/^([^=]*)=/.exec(pair)?.[1]?.trim() ?? ""}`, ["set", ...spelt.filter(Boolean).sort()].join("; ")];
}

/** These characters mean the same in an argument's value, escaped or not. */
function withPlainArguments(url: string): string {
  const plain = (value: string): string => value.replace(/%(2f|3a|3d|3f|40)/gi, decodeURIComponent);
  return url.replace(/\?.*/, (query) => query.replace(/=[^&]*/g, plain));
}

function headerText(name: string, answer: Answer, { traits }: Question, choice: HeaderChoice): string | undefined {
  const value = withoutTimes(answer.headers[name]?.join(", ") ?? "", answer);
  const kind = choice.compareHeader?.includes(name) ? "value" : traits.headers.get(name);
  if (name === "www-authenticate") return value.replace(/\b(nonce|opaque)="[^"]*"/gi, '$1="*"');
  if (name === "location") return withPlainArguments(value);
  if (kind === "value" || BY_VALUE.test(name)) return value;
  // It is the best sign that another application has answered.
  if (name === "content-type" && answer.status === 200) return value.replace(/;.*/, "").toLowerCase();
  // A pod's own header may change in ways that a few answers do not show.
  return PASSED_OVER.test(name) ? undefined : "sent";
}

export function aspectsOf(answer: Answer, question: Question, choice: HeaderChoice): Map<string, string> {
  const names = Object.keys(answer.headers).filter((name) => !choice.ignoreHeader?.includes(name));
  const aspects = new Map<string, string>();
  if (answer.certificate) aspects.set(CERTIFICATE, certificateText(answer.certificate, question.request.host));
  for (const name of names) {
    if (name === "set-cookie") {
      for (const line of answer.headers[name] ?? []) aspects.set(...cookieAspect(line, answer));
      continue;
    }
    const text = headerText(name, answer, question, choice);
    if (text !== undefined) aspects.set(`header ${name}`, text);
  }
  return aspects;
}
