import { DECLARATIONS } from "../dialects/catalog.ts";
import { passthroughKey } from "../dialects/nginx/backends/passthrough.ts";
import { satisfy } from "../dialects/nginx/guards/satisfy.ts";
import { snippets } from "../dialects/nginx/snippets/feature.ts";
import { ACCESS_CHECKS, type Guard } from "../model/guards.ts";
import type { Policy } from "../model/policy.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import { DEFAULT_SETTINGS } from "../settings/schema.ts";
import { forbids } from "./annotations.ts";
import { type Annotations, fieldsOf, overlaps, translateSample } from "./fields.ts";

type Guards = readonly Guard[];

const HTTP_GUARDS: Guards = ["password", "externalAuth", "clientLimits", "waf"];

/** The guards that requests would no longer have to pass. A snippet may read the other's variables, so all are given. */
function liftedBy(annotation: string, all: Annotations): Guards {
  const { feature, key } = DECLARATIONS.get(annotation) ?? {};
  if (!feature || (feature !== satisfy && feature !== snippets && key !== passthroughKey)) return [];
  if (feature === snippets && !/satisfy/.test(all[annotation] ?? "")) return [];
  const { satisfyAny, host }: Policy = translateSample(feature, all, DEFAULT_SETTINGS.profiles.standard);
  if (host?.passthrough) return HTTP_GUARDS;
  return satisfyAny ? ACCESS_CHECKS : [];
}

/** The guard that this annotation would let requests around, though a default sets it and `policy` fixes it. */
export function liftedGuard(
  policy: AdminPolicy,
  policies: readonly AdminPolicy[],
  annotation: string,
  all: Annotations,
): string | undefined {
  if (policy.allowAnnotations?.includes(annotation)) return undefined;
  const pinned = policies.flatMap(({ defaults }) => Object.keys(defaults)).filter((one) => forbids(policy, one));
  const lifted = pinned.length > 0 ? liftedBy(annotation, all) : [];
  return pinned.find((one) => lifted.some((guard) => fieldsOf(one).some((field) => overlaps(field, guard))));
}
