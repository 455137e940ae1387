import { z } from "zod";
import { globs, hostGlobs, section } from "./values.ts";

const referenceGrant = z.strictObject({
  from: globs.min(1),
  to: globs.min(1),
  names: globs.default(["*"]),
  annotations: globs.default(["*"]),
});

const sharedHost = z.strictObject({ hosts: hostGlobs.min(1), namespaces: globs.min(1).default(["*"]) });

/** What the admin lets tenants reach beyond their own namespace. */
export const securitySchema = section({
  allowCrossNamespaceReferences: z.boolean().default(false),
  referenceGrants: z.preprocess((value) => value ?? [], z.array(referenceGrant)),
  sharedHosts: z.preprocess((value) => value ?? [], z.array(sharedHost)),
  exclusiveWildcards: z.boolean().default(true),
  allowLocalTargets: z.boolean().default(false),
});
