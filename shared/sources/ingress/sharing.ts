import { matchesAny } from "../../base/globs.ts";
import { ANY_HOST } from "../../routing/model.ts";
import type { Settings } from "../../settings/schema.ts";
import type { IngressView } from "./view.ts";

export function inSameNamespace(a: IngressView, b: IngressView): boolean {
  return a.ref.namespace === b.ref.namespace;
}

/** Whether the admin has opened this name to the Ingress's namespace. */
export function isInvited({ security }: Settings, name: string, { ref }: IngressView): boolean {
  return security.sharedHosts.some(
    ({ hosts, namespaces }) => matchesAny(hosts, name) && matchesAny(namespaces, ref.namespace),
  );
}

/** Whether an Ingress may have paths on a name whose first Ingress is `holder`. */
export function mayJoin(settings: Settings, name: string, holder: IngressView, ingress: IngressView): boolean {
  return (
    name === ANY_HOST ||
    inSameNamespace(holder, ingress) ||
    holder.profile.hostOwnership === "shared" ||
    isInvited(settings, name, ingress)
  );
}

export function isShared(owners: readonly IngressView[]): boolean {
  return owners.some(({ ref }) => ref.namespace !== owners[0]?.ref.namespace);
}

/** Of a host's Ingresses, those in the first one's namespace, which decides for the whole host. */
export function inOwnerNamespace(owners: readonly IngressView[]): IngressView[] {
  return owners.filter(({ ref }) => ref.namespace === owners[0]?.ref.namespace);
}
