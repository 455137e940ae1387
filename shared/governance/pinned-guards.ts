import { DECLARATIONS } from "../annotations/catalog.ts";
import { passthroughKey } from "../annotations/nginx/backends/passthrough.ts";
import { nginx } from "../annotations/nginx/dialect.ts";
import { satisfy } from "../annotations/nginx/guards/satisfy.ts";
import { snippets } from "../annotations/nginx/snippets/feature.ts";
import { errorPages } from "../annotations/nginx/subrequests/error-pages.ts";
import { tryParse } from "../base/parser.ts";
import { ACCESS_CHECKS, type Guard } from "../routing/guards.ts";
import type { Policy } from "../routing/policy.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import { DEFAULT_SETTINGS } from "../settings/schema.ts";
import { forbids } from "./annotations.ts";
import { type Annotations, fieldsOf, overlaps, translateSample } from "./fields.ts";

type Guards = readonly Guard[];

const HTTP_GUARDS: Guards = ["password", "externalAuth", "clientLimits", "waf"];

/** The guards that requests would no longer have to pass. A snippet may read the other's variables, so all are given. */
function liftedBy(annotation: string, all: Annotations): Guards {
  const { feature, key } = DECLARATIONS.get(annotation) ?? {};
  if (key === errorPages.keys.statuses) {
    // The tenant's own Service would answer the requests that were refused.
    const statuses = tryParse(errorPages.keys.statuses.parser, all[annotation]?.trim() ?? "") ?? [];
    const takesRefusals = statuses.some((status) => status === 401 || status === 403);
    return takesRefusals && all[`${nginx.prefix}default-backend`]?.trim() ? ACCESS_CHECKS : [];
  }
  if (!feature || (feature !== satisfy && feature !== snippets && key !== passthroughKey)) return [];
  if (feature === snippets && !/satisfy/.test(all[annotation] ?? "")) return [];
  const { satisfyAny, host }: Policy = translateSample(feature, all, DEFAULT_SETTINGS.profiles.standard);
  if (host?.passthrough) return HTTP_GUARDS;
  return satisfyAny ? ACCESS_CHECKS : [];
}

/** Whether the annotation, with this value, weakens the guard that `pinned` is a part of. */
function loosens(annotation: string, value: string, pinned: string): boolean {
  const { feature, key } = DECLARATIONS.get(annotation) ?? {};
  const text = value.trim();
  if (!key?.loosens || feature !== DECLARATIONS.get(pinned)?.feature) return false;
  return key.loosens(text === "" ? undefined : tryParse(key.parser, text));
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
  return pinned.find(
    (one) =>
      loosens(annotation, all[annotation] ?? "", one) ||
      lifted.some((guard) => fieldsOf(one).some((field) => overlaps(field, guard))),
  );
}
