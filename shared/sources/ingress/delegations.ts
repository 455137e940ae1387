import { finding } from "../../base/findings.ts";
import { keyOf, type TlsCertificateDelegation } from "../../base/objects.ts";
import { annotationFor } from "../../routing/setters.ts";
import { mayRefer } from "../../settings/grants.ts";
import type { Settings } from "../../settings/schema.ts";
import type { IngressView } from "./view.ts";

/** The namespaces to which each Secret is lent. As in Contour, `*` means all only where it stands alone. */
export function borrowersOf({ metadata, spec }: TlsCertificateDelegation): [secret: string, namespace: string][] {
  return (spec?.delegations ?? []).flatMap(({ secretName = "", targetNamespaces = [] }) =>
    targetNamespaces
      .filter((namespace) => namespace !== "*" || targetNamespaces.length === 1)
      .map((namespace): [string, string] => [keyOf({ namespace: metadata.namespace, name: secretName }), namespace]),
  );
}

/** Points the TLS entries at the namespace that the Ingress names, and drops the Secrets that it may not use. */
export function withBorrowedSecrets(
  view: IngressView,
  settings: Settings,
  borrowers: (secret: string) => readonly string[] | undefined,
): IngressView {
  const namespace = view.policy.certificateNamespace;
  if (!namespace) return view;
  const annotation = annotationFor(view, "certificateNamespace") ?? "";
  const own = view.ref.namespace;
  const refused = new Set<string>();
  const tls = view.tls.map((entry) => {
    if (!entry.secretName) return entry;
    const secret = { namespace, name: entry.secretName };
    const isLent = borrowers(keyOf(secret))?.some((borrower) => borrower === own || borrower === "*");
    if (isLent || mayRefer(settings, own, secret, annotation)) return { ...entry, secretNamespace: namespace };
    refused.add(keyOf(secret));
    return { hosts: entry.hosts };
  });
  // No error, since GitOps tools may apply the delegation later.
  const findings = [...refused].map((secret) =>
    finding("warning", "CertificateNotDelegated", view.ref, {
      annotation,
      value: namespace,
      cause: `Secret ${secret} is not delegated to namespace ${own}, so its hosts get the default certificate`,
      remedy: `Ask for a TLSCertificateDelegation in ${namespace}, or an entry in security.referenceGrants.`,
    }),
  );
  return { ...view, tls, findings: [...view.findings, ...findings] };
}
