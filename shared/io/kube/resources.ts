import { API_RESOURCES, isGatewayKind, UNSERVED_RESOURCES, WORKLOAD_RESOURCES } from "../../api/kinds.ts";
import type { KubeObject, Metadata } from "../../base/objects.ts";
import { without } from "../../base/without.ts";

export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
}

const TABLE = {
  ...API_RESOURCES,
  ...WORKLOAD_RESOURCES,
  ...UNSERVED_RESOURCES,
  Event: { apiVersion: "v1", plural: "events" },
  CustomResourceDefinition: { apiVersion: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions" },
  Lease: { apiVersion: "coordination.k8s.io/v1", plural: "leases" },
  ValidatingWebhookConfiguration: {
    apiVersion: "admissionregistration.k8s.io/v1",
    plural: "validatingwebhookconfigurations",
  },
  MutatingWebhookConfiguration: {
    apiVersion: "admissionregistration.k8s.io/v1",
    plural: "mutatingwebhookconfigurations",
  },
} as const;

export type ResourceKind = keyof typeof TABLE;

export function resourceOf(kind: ResourceKind, apiVersion: string = TABLE[kind].apiVersion): Resource {
  return { apiVersion, kind, plural: TABLE[kind].plural };
}

export function groupPath(apiVersion: string): string {
  return `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion.split("/").map(encodeURIComponent).join("/")}`;
}

export type Place = Partial<Pick<Metadata, "namespace" | "name">>;

/** The path of one object, or of a collection where there is no name. */
export function pathOf(what: ResourceKind | Resource, { namespace, name }: Place = {}): string {
  const { apiVersion, plural } = typeof what === "string" ? resourceOf(what) : what;
  const parts = [...(namespace ? ["namespaces", namespace] : []), plural, ...(name ? [name] : [])];
  return [groupPath(apiVersion), ...parts.map(encodeURIComponent)].join("/");
}

/** What every body that is written begins with. */
export function headOf<M extends Place>(kind: ResourceKind, metadata: M) {
  return { apiVersion: resourceOf(kind).apiVersion, kind, metadata };
}

/** Unlike `splitKey`, it also reads the key of a cluster-scoped object. */
export function placeOf(key: string): { namespace?: string; name: string } {
  const [name = "", namespace] = key.split("/").reverse();
  return { namespace, name };
}

export interface ManagedFields {
  manager: string;
  fieldsV1?: Record<string, Record<string, object | undefined> | undefined>;
}

/** An object with the API server's bookkeeping still on it. */
export type Stored<T extends KubeObject = KubeObject> = T & { metadata: { managedFields?: ManagedFields[] } };

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** Without what routing never reads, so that a change to it is no change: bookkeeping, and what hawser reports. */
export function stripBookkeeping<T extends KubeObject>(object: Stored<T>): T {
  const stripped = without<T>(object, object.kind === "Ingress" || isGatewayKind(object.kind) ? ["status"] : []);
  const metadata = without(object.metadata, ["managedFields", "resourceVersion"]);
  if (metadata.annotations?.[LAST_APPLIED]) metadata.annotations = without(metadata.annotations, [LAST_APPLIED]);
  stripped.metadata = metadata;
  return stripped;
}
