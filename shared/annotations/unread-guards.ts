import { distance } from "fastest-levenshtein";
import { admitsEveryone, cidr } from "../base/addresses.ts";
import { type Finding, finding } from "../base/findings.ts";
import { type KubeObject, refOf } from "../base/objects.ts";
import { listOf, tryParse } from "../base/parser.ts";
import { overlaps } from "../routing/fields.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Settings } from "../settings/schema.ts";
import { DECLARATIONS, dialectByPrefix, dialectOf, fieldsOf, isForeign, LISTED } from "./catalog.ts";
import { parseKey } from "./custom/scope.ts";
import { annotationsOf } from "./declare.ts";
import { nginx } from "./nginx/dialect.ts";
import { meantBy } from "./unknown-annotations.ts";

/* An annotation that hawser does not read, and that was clearly meant to keep someone out, is a broken guard. */

const ALLOWLIST = "allowlist-source-range";
const SIGN_IN = ["auth-url", "auth-type"];
const REFUSES =
  /\bdeny\s|\breturn\s+4\d\d|\binternal\s*;|\bauth_(basic|request)\s|-request\s+(deny|auth|tarpit|reject)\b/;

/** In a list of names. Traefik's begin with a namespace, which says nothing in `authentik-redirect-https@kubernetescrd`. */
const GUARDING_PLUGIN =
  /(?!(?<=(^|,)\s*[a-z\d]*)[a-z\d]*-(redirect|compress|strip|headers|cors)[^,@]*@kubernetescrd)(auth|jwt|oidc|ip-restriction|(allow|white)-?list)/i;

/** The prefixes of ingress controllers. Other tools have keys such as `auth-type` too. */
const CONTROLLER_PREFIX = /^$|^kubernetes\.io$|ingress|nginx|haproxy|traefik|apisix|contour|higress|konghq/;

/** Other controllers' names for guards, the annotations that do their work here, and the values that make one a guard. */
const OTHER_NAMES: readonly (readonly [name: RegExp, here: readonly string[], value?: RegExp])[] = [
  [/^(ip-)?(white|allow)-?list(-(source|range|ip|cidr)s?)*$|^inbound-cidrs$/, [ALLOWLIST]],
  [/^(ip-)?(black|deny|block)-?list(-(source|range|ip|cidr)s?)*$|^block-cidrs$/, ["denylist-source-range"]],
  [/^((global-)?auth-url|oauth|jwt-key|auth-uri|forward-auth-uri)$/, ["auth-url"]],
  [/^auth-type$/, SIGN_IN],
  [/^(basic-)?auth-secret$/, ["auth-secret"]],
  [/^(auth-tls-(secret|verify-client)|client-ca)$/, ["auth-tls-secret"]],
  [/^(router\.middlewares|plugins)$/, [...SIGN_IN, ALLOWLIST], GUARDING_PLUGIN],
  [/^(location|configuration)-snippets?$/, ["configuration-snippet"], REFUSES],
  [/^server-snippets?$/, ["server-snippet"], REFUSES],
];

/** The names of the keys that turn a guard on. The others of their features only tune it. */
const SWITCHES = new Set([
  ...OTHER_NAMES.flatMap(([, here]) => here),
  ...["enable-modsecurity", "limit-rps", "limit-rpm", "limit-connections"],
  ...["allow-list", "deny-list", "rate-limit-requests", "server-ca"],
]);

function isOff(value: string): boolean {
  return /^(|off|false|none)$/i.test(value) || admitsEveryone(tryParse(listOf(cidr), value) ?? []);
}

/** Whether two annotations are one key, or turn one guard on in two dialects. */
function isSameGuard(first: string, second: string): boolean {
  const [a, b] = [first, second].map((annotation) => DECLARATIONS.get(annotation));
  if (!a || !b || a.feature.dialect === b.feature.dialect) return a?.key === b?.key;
  const overlap = fieldsOf(first).some((one) => fieldsOf(second).some((other) => overlaps(one, other)));
  return overlap && SWITCHES.has(b.key.name);
}

type IsSet = (annotation: string) => boolean;

/** The guard that a slip of the keyboard was meant for. */
function misspeltGuard(object: KubeObject, annotation: string, value: string, isSet: IsSet): string[] {
  const meant = meantBy(annotation, object) ?? "";
  const { feature, key } = DECLARATIONS.get(meant) ?? {};
  if (!key || !feature) return [];
  if (key.snippet) return REFUSES.test(value) ? [meant] : [];
  // A name that is further off, with a value of another kind, was meant for something else.
  const isClose = distance(annotation.slice(annotation.indexOf("/") + 1), key.name) <= 1;
  if (!isClose && tryParse(key.parser, value.trim()) === undefined) return [];
  const isInUse = (one: typeof key): boolean =>
    SWITCHES.has(one.name) && (one === key || annotationsOf(feature, one).some(isSet));
  return key.guard && Object.values(feature.keys).some(isInUse) ? annotationsOf(feature, key).slice(0, 1) : [];
}

/** The annotations of which one should stand in this one's place. None if it is no guard. */
function guardsMeantBy(object: KubeObject, written: string, value: string, isSet: IsSet): readonly string[] {
  const annotation = written.includes("/") ? written : written.replace(/(?<=kubernetes\.io)[-._]/, "/");
  const slash = annotation.indexOf("/");
  const name = annotation
    .slice(slash + 1)
    .toLowerCase()
    .replaceAll("_", "-");
  const isOfAController = CONTROLLER_PREFIX.test(annotation.slice(0, Math.max(slash, 0)));
  const [, here] =
    OTHER_NAMES.find(([pattern, , guards]) => isOfAController && pattern.test(name) && (guards?.test(value) ?? true)) ??
    [];
  return here?.map((one) => nginx.prefix + one) ?? misspeltGuard(object, annotation, value, isSet);
}

/** The guard in the dialect that the writer was using, where that has it. */
function inDialectOf(written: string, guard: string): string {
  const dialect = dialectByPrefix(written);
  const own = LISTED.find(
    (one) => one.feature.dialect === dialect && !one.aliasOf && isSameGuard(guard, one.annotation),
  );
  return dialect !== dialectOf(guard) && own ? own.annotation : guard;
}

/** An error for each guard that would not be read. */
export function unreadGuards(object: KubeObject, settings: Settings, profile: Profile): Finding[] {
  const findings: Finding[] = [];
  const written = Object.entries(object.metadata.annotations ?? {});
  const isRead = (annotation: string): boolean => DECLARATIONS.has(annotation) && !isForeign(annotation, [profile]);
  const isSet: IsSet = (guard) =>
    written.some(([one, value]) => isRead(one) && value.trim() && isSameGuard(guard, one));
  for (const [annotation, value] of written) {
    if (isRead(annotation) || parseKey(annotation)) continue;
    const meant = guardsMeantBy(object, annotation, value, isSet);
    if (meant.length === 0 || isOff(value.trim()) || meant.some(isSet)) continue;
    // The admin may have taught hawser this annotation.
    if (Object.values(settings.templateSnippets).some(({ template }) => template.includes(annotation))) continue;
    const cause = "looks like a guard, but hawser does not read it, so the routes answer 503";
    const remedy = `Did you mean ${meant.map((guard) => inDialectOf(annotation, guard)).join(" or ")}?`;
    findings.push(finding("error", "InvalidAnnotation", refOf(object), { annotation, cause, remedy }));
  }
  return findings;
}
