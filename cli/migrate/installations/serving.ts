// Whether ingress-nginx serves an Ingress today. Only its flags can tell.
import { CLASS_ANNOTATION, type Ingress, type KubeObject, NAMESPACE_NAME_LABEL } from "../../../shared/base/objects.ts";
import { selects } from "../../../shared/base/selector.ts";
import { type Controller, isOn } from "./controller.ts";
import { annotationClassOf, type Installation, prefixOf, riskLevelOf, scopeOf } from "./installation.ts";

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

function isAbove(level: string, name: string): boolean {
  return RISKS.slice(0, RISKS.findIndex((one) => one.level === level) + 1).some(({ names }) => names.includes(name));
}

export function watches(installation: Installation, { metadata }: Ingress, namespace: KubeObject | undefined): boolean {
  const { watchNamespace, watchNamespaceSelector: selector } = scopeOf(installation);
  const name = metadata.namespace ?? "";
  if (watchNamespace) return watchNamespace.includes(name);
  return (
    !selector || (!!namespace && selects(selector, { ...namespace.metadata.labels, [NAMESPACE_NAME_LABEL]: name }))
  );
}

/** Why the Ingress is not of its classes, if it is not. The field counts before the annotation. */
export function classMismatch(
  installation: Installation,
  controller: Controller,
  { metadata, spec }: Ingress,
  defaultClass: string | undefined,
): string | undefined {
  const annotation = metadata.annotations?.[CLASS_ANNOTATION];
  // The API server gives the default class to an Ingress as it is created, and never later.
  const field = spec?.ingressClassName ?? (annotation === undefined && !metadata.uid ? defaultClass : undefined);
  if (field !== undefined)
    return installation.accepted.includes(field) ? undefined : `it takes no IngressClass named ${field}`;
  if (annotation !== undefined) {
    const own = annotationClassOf(installation);
    return annotation === own ? undefined : `its --ingress-class is ${own}, and the annotation says ${annotation}`;
  }
  return isOn(controller, "watch-ingress-without-class") ? undefined : "it lacks --watch-ingress-without-class";
}

/** Why it passes over an Ingress of its own, if it does. */
export function refusalOf(installation: Installation, controller: Controller, ingress: Ingress): string | undefined {
  if (ingress.spec?.defaultBackend && isOn(controller, "disable-catch-all"))
    return "--disable-catch-all rules out spec.defaultBackend";
  const prefix = prefixOf(installation);
  const own = Object.entries(ingress.metadata.annotations ?? {}).filter(([key]) => key.startsWith(prefix));
  const risky = own.find(([key]) => isAbove(riskLevelOf(installation), key.slice(prefix.length)));
  if (risky) return `${risky[0]} is above its annotations-risk-level`;
  const words = installation.configMap?.data?.["annotation-value-word-blocklist"]?.split(",") ?? [];
  const blocked = own.find(([, value]) => words.some((word) => word.trim() && value.includes(word.trim())));
  return blocked && `${blocked[0]} holds a word of its annotation-value-word-blocklist`;
}
