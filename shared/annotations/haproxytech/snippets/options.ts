// Reads the lines of a backend that are no rules, and whose order does not matter.
import { InvalidValue, integer, NO_NOTES } from "../../../base/parser.ts";
import { MOST_RETRIES } from "../../../routing/policy/backends.ts";
import type { AffinityCookie, HealthCheck, Policy, RetryCondition } from "../../../routing/policy.ts";
import { cookieName, pinnedBy, readBalance } from "../balancing.ts";
import { serverTimeout } from "../connections.ts";
import { time, timeout } from "../dialect.ts";
import { checkedProbe, type Probe, readProbe, USUAL_PROBE } from "../health-checks.ts";
import { UNTRANSLATED } from "./rules.ts";

/** What a line comes to. `idle` says why it does nothing. */
export interface Option {
  policy?: Policy;
  probe?: Partial<Probe>;
  checkTimeout?: HealthCheck["timeout"];
  idle?: string;
}

const untranslated = (): InvalidValue => new InvalidValue("is not translated", UNTRANSLATED);

/** hawser's backends do these anyway. */
const ALREADY_SO =
  /^(mode http|log global|hash-type .+|dynamic-cookie-key .+|http-reuse (safe|aggressive|always)|option (forwardfor|http-keep-alive|httplog|log-health-checks|redispatch( \S+)?))$/;

function readTimeout([name = "", text = ""]: readonly string[]): Option {
  const value = timeout.parse(text, NO_NOTES);
  if (name === "server") return { policy: serverTimeout(value) };
  if (name === "connect" || name === "tunnel" || name === "queue") return { policy: { timeouts: { [name]: value } } };
  if (name === "check") return { checkTimeout: value };
  if (/^client(-fin)?$/.test(name)) return { idle: "HAProxy ignores it in a backend" };
  if (/^(http-request|http-keep-alive|server-fin)$/.test(name)) return { idle: "the admin sets it for all routes" };
  throw untranslated();
}

const FAULTS = ["conn-failure", "empty-response", "junk-response", "response-timeout"] as const;

function retryConditions(word: string): RetryCondition[] {
  if (word === "all-retryable-errors") return [...FAULTS, 500, 502, 503, 504];
  if (/^(none|0rtt-rejected)$/.test(word)) return [];
  const known = /^(40[1348]|42[59]|50[0-4])$/.test(word) ? Number(word) : FAULTS.find((one) => one === word);
  if (!known) throw new InvalidValue("has an unknown condition");
  return [known];
}

function readCookie([name = "", ...words]: readonly string[]): Option {
  const attributes: Partial<AffinityCookie> = {};
  if (!words.includes("insert")) throw untranslated();
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const value = /^(domain|attr)$/.test(word) ? `${word} ${words.shift()}` : word;
    const sameSite = (["None", "Lax", "Strict"] as const).find((one) => value === `attr SameSite=${one}`);
    if (word === "secure") attributes.secure = "always";
    else if (sameSite) attributes.sameSite = sameSite;
    else if (/^domain [\w.-]+$/.test(value)) attributes.domain = value.slice("domain ".length);
    else if (word === "maxlife")
      attributes.maxAgeSeconds = Math.ceil(time.parse((words.shift() ?? "").replace(/\d$/, "$&s"), NO_NOTES) / 1000);
    else if (!/^(insert|indirect|nocache|dynamic|httponly)$/.test(word)) throw untranslated();
  }
  return { policy: { affinity: pinnedBy(cookieName.parse(name, NO_NOTES), attributes) } };
}

function checkedRange(range: string): string {
  const [least = "", most = least, ...more] = range.split("-");
  if (most < least || more.length > 0) throw new InvalidValue(`${range} is no range`, "Write as in 200-399.");
  return range;
}

function readHttpCheck(words: readonly string[]): Option {
  const line = words.join(" ");
  const [, statuses] = /^expect status ([1-5]\d\d(?:[-,][1-5]\d\d)*)$/.exec(line) ?? [];
  if (statuses) return { probe: { statuses: statuses.split(",").map(checkedRange) } };
  const sent =
    /^send(?: meth (?<method>\S+))?(?: uri (?<path>\S+))?(?: ver (?<version>\S+))?(?: hdr [hH]ost (?<host>\S+))?$/.exec(
      line,
    );
  if (!sent?.groups) throw untranslated();
  const probe = Object.fromEntries(Object.entries(sent.groups).filter(([, value]) => value));
  checkedProbe({ ...USUAL_PROBE, ...probe });
  return { probe };
}

function readSwitch([name, ...words]: readonly string[]): Option {
  if (name === "httpchk") return { probe: readProbe(words) };
  if (name === "http-server-close" || name === "httpclose") return { policy: { closesConnections: true } };
  if (name === "http-buffer-request") return { policy: { requestBuffering: true } };
  throw untranslated();
}

function readServerDefaults(words: readonly string[]): Option {
  const [, limit] = /^maxconn (\d{1,9})$/.exec(words.join(" ")) ?? [];
  if (!limit) throw untranslated();
  return { policy: { podLimit: Number(limit) } };
}

/** The rules that, without a condition, come to an option. */
export function readRuleAsOption([, action, ...words]: readonly string[]): Option | undefined {
  if (action === "set-log-level" && words.join() === "silent") return { policy: { isUnlogged: true } };
  return action === "set-timeout" && words.length === 2 && /^\d/.test(words[1] ?? "") ? readTimeout(words) : undefined;
}

const READERS = new Map<string, (words: readonly string[]) => Option>([
  ["timeout", readTimeout],
  ["balance", (words) => ({ policy: readBalance(words) })],
  ["retries", ([count = ""]) => ({ policy: { retries: { count: integer(0, MOST_RETRIES).parse(count, NO_NOTES) } } })],
  ["retry-on", (words) => ({ policy: { retries: { on: words.flatMap(retryConditions), window: undefined } } })],
  ["cookie", readCookie],
  ["http-check", readHttpCheck],
  ["option", readSwitch],
  ["default-server", readServerDefaults],
]);

export function readOption([keyword = "", ...words]: readonly string[]): Option {
  if (ALREADY_SO.test([keyword, ...words].join(" "))) return {};
  const read = READERS.get(keyword);
  if (!read) throw untranslated();
  return read(words);
}
