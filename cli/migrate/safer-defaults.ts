import { CONFIG_MAP_KEYS } from "../../shared/annotations/config-map.ts";
import type { Cluster } from "../../shared/app/cluster.ts";
import { wildcardOver } from "../../shared/base/addresses.ts";
import { quote } from "../../shared/base/findings.ts";
import type { Ingress } from "../../shared/base/objects.ts";
import { boolean, tryParse } from "../../shared/base/parser.ts";
import { ACME_CHALLENGES } from "../../shared/base/paths.ts";
import { isChallenge } from "../../shared/haproxy/features/challenges.ts";
import { redirectsForCredentials } from "../../shared/haproxy/features/https-redirect.ts";
import { describeGuards } from "../../shared/routing/guards.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../shared/settings/schema.ts";
import { tlsEntryFor } from "../../shared/sources/ingress/hosts.ts";
import { inheritsTls } from "../../shared/sources/ingress/names.ts";
import type { Route } from "../../shared/sources/ingress/routes.ts";
import { inSameNamespace } from "../../shared/sources/ingress/sharing.ts";
import { ANY_HOST, type IngressView } from "../../shared/sources/ingress/view.ts";
import type { ClassPlan, Note } from "./report.ts";

/* Where hawser's defaults are safer than what an Ingress gets today, and no finding says so. */

export interface Subject {
  cluster: Cluster;
  ingress: Ingress;
  view: IngressView;
  plan: ClassPlan;
  /** An earlier release of hawser may serve it today. */
  isHawsers: boolean;
}

type Reading = Settings["profiles"]["standard"]["implementationSpecific"];

const READINGS: Record<Reading, string> = {
  prefix: "a Prefix of whole segments",
  "string-prefix": "a string prefix",
  "string-prefix-or-regex": "a string prefix or a regular expression",
};

function pathMatch({ ingress, view, plan, isHawsers }: Subject): Note[] {
  const paths = ingress.spec?.rules?.flatMap(({ http }) => http?.paths ?? []) ?? [];
  const loose = paths.find(({ path, pathType }) => pathType === "ImplementationSpecific" && (path || "/") !== "/");
  const before = DEFAULT_SETTINGS.profiles[(!isHawsers && plan.from) || "standard"].implementationSpecific;
  const after = view.profile.implementationSpecific;
  if (!loose || before === after || view.policy.regexPaths) return [];
  const message = `An ImplementationSpecific path such as ${quote(loose.path ?? "")} changes from ${READINGS[before]} to ${READINGS[after]}. The setting is profiles.${plan.profile}.implementationSpecific.`;
  return [{ verdict: "differs", code: "PathMatchChanges", message }];
}

function credentials({ cluster, view: { policy, hosts } }: Subject): string | undefined {
  const { always, withTls } = policy.httpsRedirect ?? {};
  if (always || !redirectsForCredentials(policy)) return undefined;
  const host = hosts.find((name) => {
    const [own, wildcard] = [cluster.hosts.get(name), cluster.hosts.get(wildcardOver(name))];
    const isInherited = own && inheritsTls(own, wildcard, cluster.configuration.get().settings);
    return own?.owners.some((owner) => tlsEntryFor(name, owner)) ? !withTls : isInherited;
  });
  return (
    host &&
    `Plain HTTP requests for ${host} are redirected to HTTPS before they are authenticated. Set ssl-redirect to "false" to keep plain HTTP.`
  );
}

/** Neither original sends a known host's unmatched paths to another Ingress's default backend. */
function catchAll({ cluster, view, plan, isHawsers }: Subject): string | undefined {
  if (!view.defaultBackend || !view.hosts.includes(ANY_HOST) || (plan.from && !isHawsers)) return undefined;
  const [name] =
    cluster.hosts.entries().find(([name, { owners, routes }]) => {
      const isCovered = routes.some(({ path, match }) => path === "/" && match !== "exact");
      return name !== ANY_HOST && !isCovered && owners[0] && !inSameNamespace(owners[0], view);
    }) ?? [];
  return (
    name &&
    `Its default backend does not get the unmatched paths of other namespaces' hosts, such as ${name}. The setting nginx.defaultBackendService names one for all.`
  );
}

function routesOf({ cluster, view }: Subject): Route[] {
  const routes = view.hosts.flatMap((name) => cluster.hosts.get(name)?.routes ?? []);
  return routes.filter(({ ingress, canary }) => ingress.key === view.key || canary?.ingress.key === view.key);
}

function canaryGuards(subject: Subject): string | undefined {
  const routes = subject.view.policy.canary ? routesOf(subject) : [];
  const guards = routes.find(({ canary }) => canary?.guards)?.canary?.guards;
  if (guards)
    return `This canary has ${describeGuards(guards)} of its own, which hawser enforces beside its main Ingress's.`;
  const isLimited = subject.isHawsers && routes.some(({ ingress }) => ingress.policy.clientLimits);
  return isLimited ? "This canary's requests count against its main Ingress's limits." : undefined;
}

function bareChallenges(subject: Subject): string | undefined {
  if (!subject.view.paths.some(({ path }) => path.startsWith(ACME_CHALLENGES))) return undefined;
  const route = routesOf(subject).find((route) => isChallenge({ route, policy: subject.view.policy }));
  return route && `${quote(route.path)} is spared authentication, so it passes only bare ACME challenges.`;
}

export function saferDefaultNotes(subject: Subject): Note[] {
  const messages = [credentials, catchAll, canaryGuards, bareChallenges].flatMap((check) => check(subject) ?? []);
  return [
    ...pathMatch(subject),
    ...messages.map((message): Note => ({ verdict: "differs", code: "SaferDefault", message })),
  ];
}

/** The same for a key of a controller ConfigMap. `isHawsers` says that an earlier release may read it today. */
export function saferKeyMessage(
  key: string,
  data: Readonly<Record<string, string>>,
  isHawsers: boolean,
): string | undefined {
  const value = data[key]?.trim() ?? "";
  const isForwarded = ["use-forwarded-headers", "enable-real-ip"].includes(key) && tryParse(boolean, value);
  if (isForwarded && !data["proxy-real-ip-cidr"]?.trim())
    return "trusts only the last hop here. Behind several proxies, such as a CDN and a load balancer, list them in proxy-real-ip-cidr.";
  if (!isHawsers || !value) return undefined;
  if (key === "allowlist-source-range")
    return "is in force, so other clients get 403 on each route that has no allowlist of its own.";
  // These differ from an earlier release as they do from ingress-nginx.
  const declared = ["global-auth-url", "global-auth-cache-key"].includes(key) ? CONFIG_MAP_KEYS.get(key) : undefined;
  const parsed = declared && tryParse(declared.parser, value);
  return parsed === undefined || declared?.isSame?.(parsed) ? undefined : declared?.differs;
}

/** What holds for every route, and shows in no manifest. */
export const FOR_ALL_ROUTES =
  "On every route, pods get dot segments resolved (/a/../b as /b), and none of a client's own X-Real-IP, X-Forwarded-Host, Proxy and client-certificate headers.";
