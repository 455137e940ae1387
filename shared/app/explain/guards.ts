import { translateConfigMap } from "../../annotations/config-map.ts";
import { type Cidr, formatCidr } from "../../base/addresses.ts";
import { keyOf } from "../../base/objects.ts";
import { formatSize } from "../../base/quantities.ts";
import type { BuiltRoute } from "../../haproxy/explain/built-route.ts";
import type { Text } from "../../routing/text.ts";
import type { Source } from "./sources.ts";

/** Something that is done to a request on its way. */
export interface Step {
  name: string;
  detail: string;
  sources: Source[];
}

function step(name: string, detail: string | false | undefined, sources: () => Source[]): Step[] {
  return detail ? [{ name, detail, sources: sources() }] : [];
}

function networks(ranges: Cidr[] = []): string {
  return ranges.map(formatCidr).join(", ");
}

/** The guards that even a redirected request meets. */
export function earlyGuards(route: BuiltRoute): Step[] {
  const { cluster, flags, host } = route;
  const { configMap } = cluster.configuration.get();
  const blocked = Object.keys(configMap).filter((key) =>
    Object.values(translateConfigMap({ [key]: configMap[key] ?? "" }).blocked ?? {}).some(Boolean),
  );
  const from = `ConfigMap ${cluster.options.configMap}`;
  const check = flags.has("route_client_certificate") && host.host.policy.clientCertificate;
  return [
    ...step("blocklist", blocked.length > 0 && "listed clients get 403", () =>
      blocked.map((key) => ({ type: "config-map", from, key, value: configMap[key] })),
    ),
    ...step("tls-version", flags.has("route_tls_1_3") && "TLS 1.3 only", () => route.hostSources("tlsVersions")),
    ...step("client-certificate", check && `${check.mode}, against Secret ${keyOf(check.authority)}`, () =>
      route.hostSources("clientCertificate"),
    ),
  ];
}

/** The guards between the redirects and the backend, in the order in which they run. */
export function accessGuards(route: BuiltRoute, show: (text: Text) => string): Step[] {
  const { flags, policy, sources } = route;
  const { bodyLimit, clientLimits: limits, password, externalAuth, waf } = policy;
  const own = (name: string, field: string, detail: string | false | undefined) =>
    step(name, detail, () => sources(field));
  const authenticates = !flags.has("route_without_authentication");
  const rates = [
    limits?.perSecond && `${limits.perSecond.count} requests a second`,
    limits?.perMinute && `${limits.perMinute.count} requests a minute`,
    limits?.connections && `${limits.connections} requests at once`,
  ].filter(Boolean);
  const url = externalAuth?.url;
  const service =
    url && show([url.scheme ?? { value: "scheme" }, "://", ...url.host, url.port ? `:${url.port}` : "", ...url.path]);
  return [
    ...own("body-size", "bodyLimit", !!bodyLimit && `bodies over ${formatSize(bodyLimit)} get 413`),
    ...own("rate-limit", "clientLimits", rates.length > 0 && `${rates.join(", ")} for each client`),
    ...own("denylist", "deniedSources", flags.has("route_denylist") && `403 for ${networks(policy.deniedSources)}`),
    ...own(
      "allowlist",
      "allowedSources",
      flags.has("route_allowlist") && `403 outside ${networks(policy.allowedSources)}`,
    ),
    ...own(
      "password",
      "password",
      authenticates && password && `${password.scheme}, from Secret ${keyOf(password.secret)}`,
    ),
    ...own("external-auth", "externalAuth", authenticates && service && `asks ${service}`),
    ...own("satisfy-any", "satisfyAny", flags.has("route_satisfy_any") && "one passed access check is enough"),
    ...own("waf", "waf", waf && (waf.blocks ? "blocks what its rules find" : "only logs what its rules find")),
  ];
}

/** Snippets are programs that may read any part of a request, so they are named and not run. */
export function snippetSteps(route: BuiltRoute): Step[] {
  const { policy, host } = route;
  const ofHost = host.host.policy.program ?? policy.host?.program;
  const detail = "runs first, and may refuse, answer or rewrite";
  return [
    ...step("server-snippet", ofHost && detail, () => route.hostSources("program")),
    ...step("configuration-snippet", (policy.program || !!policy.rawBackendLines?.length) && detail, () =>
      route.sources("program", "rawBackendLines"),
    ),
  ];
}
