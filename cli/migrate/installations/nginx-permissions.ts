// What an ingress-nginx lets tenants do, by its version and its ConfigMap.
import { boolean, tryParse } from "../../../shared/base/parser.ts";
import type { Installation } from "./installation.ts";

/** The annotations that are above each value of `annotations-risk-level`, and not above the one before it. */
const RISKS = Object.entries({
  high: "auth-snippet configuration-snippet modsecurity-snippet server-snippet stream-snippet",
  medium: `auth-signin auth-tls-error-page auth-tls-match-cn auth-url mirror-host mirror-target
    modsecurity-transaction-id proxy-ssl-name server-alias upstream-hash-by`,
  low: `affinity-mode allowlist-source-range app-root auth-cache-duration auth-cache-key auth-proxy-set-headers
    auth-realm auth-request-redirect auth-response-headers auth-secret auth-signin-redirect-param auth-tls-secret
    auth-tls-verify-client canary-by-cookie canary-by-header canary-by-header-pattern canary-by-header-value
    cors-allow-headers cors-allow-methods cors-allow-origin cors-expose-headers custom-headers denylist-source-range
    fastcgi-index fastcgi-params-configmap force-ssl-redirect opentelemetry-operation-name permanent-redirect
    preserve-trailing-slash proxy-body-size proxy-cookie-domain proxy-cookie-path proxy-next-upstream
    proxy-redirect-from proxy-redirect-to proxy-ssl-ciphers proxy-ssl-secret rewrite-target session-cookie-domain
    session-cookie-expires session-cookie-max-age session-cookie-name session-cookie-path temporal-redirect
    whitelist-source-range x-forwarded-prefix`,
}).map(([level, names]) => ({ level, names: names.split(/\s+/) }));

/** A key of its ConfigMap whose default was true before this release of ingress-nginx. */
function isAllowed({ controller, configMap }: Installation, key: string, forbiddenSince: number): boolean {
  const written = tryParse(boolean, configMap?.data?.[key]?.trim() ?? "");
  return written ?? (controller?.version !== undefined && controller.version < forbiddenSince);
}

export function allowsCrossNamespace(installation: Installation): boolean {
  return isAllowed(installation, "allow-cross-namespace-resources", 112);
}

/** The highest risk that an annotation may have. v1.12 lowered the default, and without a workload it may be older. */
function riskLevelOf({ controller, configMap }: Installation): string {
  const isRecent = controller !== undefined && (controller.version ?? 112) >= 112;
  return configMap?.data?.["annotations-risk-level"]?.trim().toLowerCase() || (isRecent ? "high" : "critical");
}

export function isTooRisky(installation: Installation, name: string): boolean {
  const position = RISKS.findIndex(({ level }) => level === riskLevelOf(installation));
  return RISKS.slice(0, position + 1).some(({ names }) => names.includes(name));
}

/** The key that keeps tenants' snippets from running, if one does. */
export function keyAgainstSnippets(installation: Installation): string | undefined {
  if (!isAllowed(installation, "allow-snippet-annotations", 109)) return "allow-snippet-annotations";
  return riskLevelOf(installation) === "critical" ? undefined : "annotations-risk-level";
}
