import {
  type AllowedNamespaces,
  GATEWAY_GROUP,
  type Reference,
  type ReferenceGrant,
} from "../../base/gateway-objects.ts";
import type { Table } from "../../base/incremental/graph.ts";
import { type Kind, keyOf, type NamespacedName, type ObjectRef } from "../../base/objects.ts";
import { selects } from "../../base/selector.ts";
import { labelsOf } from "../../governance/enforce.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import type { Fault, Field } from "./faults.ts";

/** What a field may point to, all in the core group. A reference that names no kind means the first. */
export interface Wanted<K extends Kind> {
  kinds: readonly [K, ...K[]];
  /** The reason for any other kind. */
  wrongKind: string;
}

function grantKey(from: Omit<ObjectRef, "name">, to: Omit<ObjectRef, "name">, name = ""): string {
  return [from.kind, from.namespace, to.kind, to.namespace, name].join(" ");
}

function grantsIn({ metadata: { namespace = "" }, spec }: ReferenceGrant): [string, true][] {
  const sources = (spec?.from ?? []).filter(({ group }) => group === GATEWAY_GROUP);
  const targets = (spec?.to ?? []).filter(({ group }) => !group);
  return sources.flatMap((from) =>
    targets.map(({ kind, name }): [string, true] => [grantKey(from, { kind, namespace }, name), true]),
  );
}

/** Follows references, as far as the ReferenceGrants allow. Whether the target exists is for the caller to find out. */
export class References {
  readonly #grants: Table<true[]>;

  constructor({ graph, objects }: GovernedCluster) {
    this.#grants = graph.group([objects.ReferenceGrant], grantsIn);
  }

  resolve<K extends Kind>(
    from: ObjectRef,
    reference: Reference,
    field: Field,
    { kinds, wrongKind }: Wanted<K>,
  ): (NamespacedName & { kind: K }) | Fault {
    const { group, kind: written = kinds[0], namespace = from.namespace, name } = reference;
    const to = { kind: written, namespace };
    const isGranted = (one?: string): boolean => this.#grants.get(grantKey(from, to, one)) !== undefined;
    const kind = group ? undefined : kinds.find((one) => one === written);
    if (!kind) {
      const cause = `${[group, written].filter(Boolean).join("/")} is no ${kinds.join(" or ")}`;
      return { type: "ResolvedRefs", reason: wrongKind, field, cause };
    }
    if (namespace === from.namespace || isGranted() || isGranted(name)) return { kind, namespace, name };
    return {
      type: "ResolvedRefs",
      reason: "RefNotPermitted",
      field,
      cause: `no ReferenceGrant lets it use ${kind} ${keyOf({ namespace, name })}`,
      remedy: `Ask for one in ${namespace}, from the kind ${from.kind} in ${from.namespace}.`,
      reads: "ReferenceGrant",
    };
  }
}

/** Whether an object in `own` takes attachments from the namespace. */
export function admits(cluster: GovernedCluster, allowed: AllowedNamespaces, own: string, namespace: string): boolean {
  if (allowed.from !== "Selector") return allowed.from === "All" || (allowed.from === "Same" && own === namespace);
  if (!allowed.selector) return false;
  const { matchLabels = {}, matchExpressions = [] } = allowed.selector;
  const requirements = matchExpressions.map((one) => ({ ...one, values: one.values ?? [] }));
  return selects({ matchLabels, matchExpressions: requirements }, labelsOf(cluster, namespace));
}
