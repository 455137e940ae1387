// A custom resource of HAProxy Technologies' controller, as far as `migrate` reads it.
import { z } from "zod";
import { apiGroupOf, UNSERVED_RESOURCES } from "../../../shared/api/kinds.ts";
import { describeObject } from "../../../shared/base/findings.ts";
import type { ObjectRef } from "../../../shared/base/objects.ts";

export type UnservedKind = keyof typeof UNSERVED_RESOURCES;

export interface CustomResource extends ObjectRef {
  kind: UnservedKind;
  group: string;
  /** Only a TCP names one. */
  className?: string;
  spec: unknown;
  file?: string;
  line?: number;
}

const shape = z.object({
  apiVersion: z.string(),
  kind: z.enum(Object.keys(UNSERVED_RESOURCES) as UnservedKind[]),
  metadata: z.object({
    name: z.coerce.string(),
    namespace: z.coerce.string().nullish(),
    annotations: z.record(z.string(), z.coerce.string()).nullish(),
  }),
  spec: z.unknown().optional(),
});

/** `namespace` is that of the objects that name none. Of one that is given twice, the last form counts. */
export function customResourcesAmong(
  read: readonly { record: object; file?: string; line?: number }[],
  namespace: string,
): CustomResource[] {
  const resources = new Map<string, CustomResource>();
  for (const { record, ...place } of read) {
    const { data } = shape.safeParse(record);
    if (!data) continue;
    const { kind, metadata, spec } = data;
    const [ref, group] = [
      { kind, namespace: metadata.namespace || namespace, name: metadata.name },
      apiGroupOf(data.apiVersion),
    ];
    const className = metadata.annotations?.["ingress.class"] || undefined;
    resources.set(`${group} ${describeObject(ref)}`, { ...ref, group, className, spec, ...place });
  }
  return [...resources.values()];
}
