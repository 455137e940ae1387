// The keys of the controller ConfigMap that keep someone out. While one is broken, what it would guard is closed.
import { distance } from "fastest-levenshtein";
import type { Policy } from "../routing/policy.ts";
import { DIALECTS, FEATURES } from "./catalog.ts";
import { configMapNamesOf } from "./declare.ts";

/** Whether the key bears on a route, given one feature's policy and whether that feature looked the key up itself. */
type Reach = (policy: Policy, wasPeeked: boolean) => boolean;

const wherever: Reach = () => true;
const whereInspected: Reach = ({ waf }) => waf !== undefined;
/** Only an Ingress that takes the global authentication looks these keys up. */
const whereAskedFor: Reach = (_, wasPeeked) => wasPeeked;

/** These guard every request, also one that no route takes. */
const OF_ALL_TRAFFIC = ["block-cidrs", "block-user-agents", "block-referers"];
/** Without these, a client could name its own address to every address list. */
const OF_CLIENT_ADDRESS = ["proxy-real-ip-cidr", "forwarded-for-header"];
export const CLIENT_ADDRESS_SWITCHES = ["use-forwarded-headers", "enable-real-ip", "use-proxy-protocol"];

const OF_ROUTES = FEATURES.flatMap(({ keys }) =>
  Object.values(keys).flatMap((key) => (key.guard ? configMapNamesOf(key) : [])),
);

export const GUARD_KEYS: ReadonlyMap<string, Reach> = new Map([
  ...[...OF_ALL_TRAFFIC, ...OF_CLIENT_ADDRESS, ...OF_ROUTES].map((name) => [name, wherever] as const),
  ["global-auth-url", whereAskedFor],
  ["global-auth-method", whereAskedFor],
  ["global-auth-response-headers", whereAskedFor],
  ["global-auth-snippet", whereAskedFor],
  ["enable-modsecurity", wherever],
  ["enable-owasp-modsecurity-crs", whereInspected],
  ["modsecurity-snippet", whereInspected],
]);

export function guardsAllTraffic(name: string): boolean {
  return OF_ALL_TRAFFIC.includes(name) || OF_CLIENT_ADDRESS.includes(name);
}

export function guardsClientAddress(name: string): boolean {
  return OF_CLIENT_ADDRESS.includes(name);
}

const OTHER_NAMES = new Map([
  ["auth-url", "global-auth-url"],
  ["blacklist-source-range", "denylist-source-range"],
  ["blocklist-source-range", "denylist-source-range"],
  ["enable-owasp-core-rules", "enable-owasp-modsecurity-crs"],
]);

/** Stricter than a suggestion needs to be, since a match closes routes. */
export function isSlipOf(name: string, meant: string): boolean {
  const letters = (text: string): string => text.toLowerCase().replace(/[-_.]/g, "");
  return distance(letters(name), letters(meant)) <= 2;
}

/** For a key that was copied from another controller's ConfigMap as it stood there. */
export function withPrefixes(name: string): string[] {
  return DIALECTS.flatMap(({ configMapPrefix }) => (configMapPrefix ? configMapPrefix + name : []));
}

/** The guard that an unknown key was meant to be. */
export function guardMeantBy(name: string): string | undefined {
  const prefixed = withPrefixes(name).find((one) => GUARD_KEYS.has(one));
  return OTHER_NAMES.get(name) ?? prefixed ?? [...GUARD_KEYS.keys()].find((guard) => isSlipOf(name, guard));
}
