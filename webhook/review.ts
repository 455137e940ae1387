import { z } from "zod";
import { KINDS } from "../shared/api/kinds.ts";
import { attempt } from "../shared/base/attempt.ts";
import type { AnyObject } from "../shared/base/objects.ts";
import { LAST_APPLIED, stripBookkeeping } from "../shared/io/kube/resources.ts";

const API_VERSION = "admission.k8s.io/v1";

/** Checked without being copied, since a copy would lose a key named `__proto__`. */
const strings = z
  .custom<Record<string, string>>(
    (value) => typeof value === "object" && Object.values(value ?? {}).every((one) => typeof one === "string"),
    "expected strings",
  )
  .optional();

const objectSchema = z.looseObject({
  metadata: z.looseObject({
    name: z.string().optional(),
    generateName: z.string().optional(),
    namespace: z.string().optional(),
    labels: strings,
    annotations: strings,
    finalizers: z.array(z.string()).nullish(),
  }),
  data: strings,
});

const requestSchema = z
  .object({
    uid: z.string().min(1),
    kind: z.object({ kind: z.string() }),
    operation: z.enum(["CREATE", "UPDATE", "DELETE", "CONNECT"]),
    namespace: z.string().optional(),
    dryRun: z.boolean().nullish(),
    object: objectSchema.nullish(),
    oldObject: objectSchema.nullish(),
  })
  .refine(({ operation, object }) => object || !isWrite(operation), { path: ["object"], error: "expected an object" });

const reviewSchema = z.object({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal("AdmissionReview"),
  request: requestSchema,
});

function isWrite(operation: string): boolean {
  return operation === "CREATE" || operation === "UPDATE";
}

class MalformedReview extends Error {
  readonly statusCode = 400;
}

export interface Submission {
  uid: string;
  /** Left out where there is nothing to judge: a deletion, or a kind that hawser does not read. */
  object?: AnyObject;
  previous?: AnyObject;
  dryRun?: boolean | null;
  /** The annotations that some client has written. Undefined where the object keeps no such record. */
  authored?(): ReadonlySet<string> | undefined;
}

const annotationKeys = z.record(z.string(), z.unknown());
const managedFields = z
  .array(
    z.object({
      fieldsV1: z
        .object({ "f:metadata": z.object({ "f:annotations": annotationKeys.optional() }).optional() })
        .optional(),
    }),
  )
  .min(1);
const lastApplied = z.object({ metadata: z.object({ annotations: annotationKeys }) });

/** What a mutating webhook adds has no manager, and is not in the copy that `kubectl apply` keeps. */
function authoredOn({ metadata }: z.output<typeof objectSchema>): Set<string> | undefined {
  const managed = managedFields
    .safeParse(metadata.managedFields)
    .data?.flatMap(({ fieldsV1 }) => Object.keys(fieldsV1?.["f:metadata"]?.["f:annotations"] ?? {}));
  const applied = attempt(() => JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? "{}"));
  if (!managed || applied === undefined) return undefined;
  const keys = Object.keys(lastApplied.safeParse(applied).data?.metadata.annotations ?? {});
  return new Set([...managed.map((field) => field.slice("f:".length)), ...keys]);
}

export function readReview(body: unknown): Submission {
  const { data, error } = reviewSchema.safeParse(body);
  if (!data) {
    const faults = error.issues.map(({ path, message }) => `${path.join(".") || "body"}: ${message}`);
    throw new MalformedReview(`This is not an AdmissionReview of ${API_VERSION}. ${faults.join("; ")}`);
  }
  const { uid, operation, namespace, dryRun, object, oldObject } = data.request;
  const { kind } = data.request.kind;
  const read = (sent: typeof object): AnyObject | undefined => {
    if (!sent) return undefined;
    const { metadata } = sent;
    const name = metadata.name || metadata.generateName || "";
    const named = { ...sent, kind, metadata: { ...metadata, name, namespace: metadata.namespace || namespace } };
    return stripBookkeeping(named) as AnyObject;
  };
  // A deleted object is served while a finalizer holds it, so only the removal of its last one is not judged.
  const isLeaving = Boolean(object?.metadata.deletionTimestamp) && !object?.metadata.finalizers?.length;
  const isJudged = isWrite(operation) && !isLeaving && KINDS.some((known) => known === kind);
  if (!isJudged || !object) return { uid };
  return { uid, object: read(object), previous: read(oldObject), dryRun, authored: () => authoredOn(object) };
}

export interface Answer {
  allowed: boolean;
  status?: { code: number; message: string };
  warnings?: string[];
  patchType?: "JSONPatch";
  patch?: string;
}

export function writeReview(uid: string, answer: Answer): object {
  return { apiVersion: API_VERSION, kind: "AdmissionReview", response: { uid, ...answer } };
}
