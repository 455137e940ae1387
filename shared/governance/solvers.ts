import { CLASS_ANNOTATIONS, DECLARATIONS } from "../annotations/catalog.ts";
import { ranges } from "../annotations/nginx/guards/source-ranges.ts";
import { admitsEveryone } from "../base/addresses.ts";
import type { Ingress, KubeObject, Service } from "../base/objects.ts";
import { tryParse } from "../base/parser.ts";
import { ACME_CHALLENGES } from "../base/paths.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import { isReadByHawser } from "./annotations.ts";

/*
 * cert-manager's HTTP-01 solver, which no policy may stop. Anyone can write such objects, so all that they get is a
 * challenge: see shared/haproxy/features/challenges.ts.
 */

export const SOLVER_LABEL = "acme.cert-manager.io/http01-solver";
const NAME_PREFIX = "cm-acme-http-solver-";
/** cert-manager puts this on each solver's Service. */
const SPARES_MESH_TLS = "auth.istio.io/";

/** What Issuers put on a solver so that the challenge gets through, as it does here anyway. */
const HARMLESS = /^(ssl-redirect|force-ssl-redirect|ingress\.allow-http|enable-global-auth|service-upstream)$/;

function isMarked({ metadata }: KubeObject): boolean {
  return metadata.labels?.[SOLVER_LABEL] === "true" || metadata.name.startsWith(NAME_PREFIX);
}

function isTokenOn(host: string | undefined, path = ""): boolean {
  const token = path.startsWith(`${ACME_CHALLENGES}/`) ? path.slice(ACME_CHALLENGES.length + 1) : "";
  return /^[\w-]{1,256}$/.test(token) && !!host && !host.startsWith("*");
}

/** The mutating webhook may have written a policy's defaults, which are no request of the object's. */
function asksForNothing({ metadata }: KubeObject, policies: readonly AdminPolicy[]): boolean {
  return Object.entries(metadata.annotations ?? {}).every(([annotation, value]) => {
    const name = DECLARATIONS.get(annotation)?.key.name ?? "";
    if (!isReadByHawser(annotation) || HARMLESS.test(name) || /^(|off|false|http)$/i.test(value.trim())) return true;
    if (name === "allowlist-source-range" && admitsEveryone(tryParse(ranges, value.trim()) ?? [])) return true;
    return policies.some(({ defaults }) => defaults[annotation] === value);
  });
}

/** Whether the Ingress holds challenges and nothing else. */
export function isSolver(ingress: Ingress, policies: readonly AdminPolicy[]): boolean {
  // A filter could lead the challenge's request to any other path.
  const hasFilters = ingress.standsFor?.spec?.rules?.some((rule) =>
    [rule, ...(rule.backendRefs ?? [])].some(({ filters }) => filters?.length),
  );
  if (!isMarked(ingress) || hasFilters) return false;
  const { rules = [], tls = [], defaultBackend } = ingress.spec ?? {};
  const hasOnlyTokens = rules.every(
    ({ host, http }) => http?.paths?.length && http.paths.every(({ path }) => isTokenOn(host, path)),
  );
  return rules.length > 0 && hasOnlyTokens && tls.length === 0 && !defaultBackend && asksForNothing(ingress, policies);
}

/** Whether cert-manager has added this path to an application's own Ingress. */
export function isAddedChallenge(ingress: Ingress, host: string, path: string, service = ""): boolean {
  return !isMarked(ingress) && isTokenOn(host, path) && service.startsWith(NAME_PREFIX);
}

export function isSolverService(service: Service, policies: readonly AdminPolicy[]): boolean {
  return isMarked(service) && asksForNothing(service, policies);
}

/** Whether only hawser can lead outside clients to the Service. Any other opens more than a challenge. */
export function isInternal({ spec }: Service): boolean {
  return (spec?.type ?? "ClusterIP") === "ClusterIP" && !spec?.externalIPs?.length;
}

/** cert-manager's default, though only hawser needs to reach the solver. */
export function hasNeedlessNodePort(service: Service, policies: readonly AdminPolicy[]): boolean {
  return service.spec?.type === "NodePort" && !service.spec.externalIPs?.length && isSolverService(service, policies);
}

/** The solver without its annotations for other tools, which act on them whatever hawser serves. */
export function withoutForeignAnnotations<T extends KubeObject>(solver: T): T {
  const own = Object.entries(solver.metadata.annotations ?? {}).filter(
    ([name]) => isReadByHawser(name) || CLASS_ANNOTATIONS.includes(name) || name.startsWith(SPARES_MESH_TLS),
  );
  return { ...solver, metadata: { ...solver.metadata, annotations: Object.fromEntries(own) } };
}
