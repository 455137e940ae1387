import type { KubeObject } from "../base/objects.ts";
import { CLASS_ANNOTATIONS } from "./catalog.ts";

export type Classed = Pick<KubeObject, "metadata"> & { spec?: { ingressClassName?: string } };

export function classAnnotationOf({ metadata }: Classed): string | undefined {
  return CLASS_ANNOTATIONS.find((annotation) => metadata.annotations?.[annotation] !== undefined);
}

/** Kubernetes asks controllers to prefer the annotation: the API server fills the field in by default. */
export function classNamedBy(object: Classed): string | undefined {
  return object.metadata.annotations?.[classAnnotationOf(object) ?? ""] || object.spec?.ingressClassName || undefined;
}
