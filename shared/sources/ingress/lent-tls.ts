import { type Finding, finding } from "../../base/findings.ts";
import { keyOf, secretText } from "../../base/objects.ts";
import type { ClusterReader } from "../../routing/cluster-reader.ts";
import { ANY_HOST } from "../../routing/model.ts";
import type { BackendTls } from "../../routing/policy.ts";
import { annotationFor } from "../../routing/setters.ts";
import { inSameNamespace } from "./sharing.ts";
import type { IngressView } from "./view.ts";

/*
 * ingress-nginx puts one Ingress's proxy-ssl-* annotations on the whole host, for the paths that name no Secret.
 * Here they stay within their namespace, since another's pods must not be shown its client certificate.
 */

export function speaksTlsToPods({ policy: { protocol } }: IngressView): boolean {
  return protocol === "https" || protocol === "h2" || protocol === "as-client";
}

/** The Ingresses of a host, oldest first, whose Secret this one could use. */
export function lendersTo(ingress: IngressView, owners: readonly IngressView[]): IngressView[] {
  const { profile, policy } = ingress;
  if (profile.conventions !== "ingress-nginx" || policy.backendTls?.secret || !speaksTlsToPods(ingress)) return [];
  return owners.filter((owner) => owner.policy.backendTls?.secret && inSameNamespace(owner, ingress));
}

/** As in ingress-nginx, a Secret with an authority comes first, and a missing one costs only its own Ingress. */
export function borrowedTls(
  cluster: ClusterReader,
  ingress: IngressView,
  owners: readonly IngressView[],
): { lender: IngressView; tls: BackendTls } | undefined {
  const lenders = lendersTo(ingress, owners);
  if (lenders.length === 0 || cluster.global.keepsBackendTlsApart) return undefined;
  const secretOf = ({ policy: { backendTls } }: IngressView) =>
    backendTls?.secret && cluster.objects.Secret.get(keyOf(backendTls.secret));
  const hasAuthority = (one: IngressView): boolean => {
    const secret = secretOf(one);
    return Boolean(secret && secretText(secret, "ca.crt"));
  };
  const lender = lenders.find(hasAuthority) ?? lenders.find((one) => secretOf(one) && !one.policy.backendTls?.verifies);
  if (!lender) return undefined;
  const [own = {}, lent = {}] = [ingress.policy.backendTls, lender.policy.backendTls];
  const tls: BackendTls = {
    secret: lent.secret,
    verifies: lent.verifies || own.verifies,
    name: lent.name ?? own.name,
    sendsName: lent.sendsName || own.sendsName,
    ciphers: lent.ciphers ?? own.ciphers,
    versions: lent.versions ?? own.versions,
  };
  return { lender, tls };
}

/** For an Ingress that asks for verification, and leaves the authority to a neighbour that is not there. */
export function lacksAuthority(name: string, ingress: IngressView, owners: readonly IngressView[]): Finding[] {
  const { ref, policy, annotations } = ingress;
  const isOpen = policy.backendTls?.verifies && !policy.backendTls.secret && !policy.closed;
  if (!isOpen || !speaksTlsToPods(ingress) || lendersTo(ingress, owners).length > 0) return [];
  const annotation = annotationFor(ingress, "backendTls.verifies");
  const details = {
    annotation,
    value: annotation && annotations[annotation],
    cause: `has no authority to verify against${name === ANY_HOST ? "" : ` on ${name}`}`,
    remedy: "Set proxy-ssl-secret to a Secret with ca.crt.",
  };
  return [finding("error", "InvalidAnnotation", ref, details)];
}
