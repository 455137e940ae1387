import type { KubeObject } from "../../base/objects.ts";
import { type ResourceKind, resourceOf } from "./resources.ts";

/** A CustomResourceDefinition. */
export interface Definition extends KubeObject {
  spec?: { versions?: { name: string; served: boolean }[] };
  status?: { conditions?: { type: string; status: string }[] };
}

export function definitionName(kind: ResourceKind): string {
  const { plural, apiVersion } = resourceOf(kind);
  return `${plural}.${apiVersion.split("/")[0]}`;
}

export function isEstablished(definition: Definition | undefined): definition is Definition {
  return definition?.status?.conditions?.some((one) => one.type === "Established" && one.status === "True") ?? false;
}
