import type { Filter } from "../../../base/gateway-objects.ts";
import { type Field, isFault } from "../faults.ts";
import { applied, type FilterContext, type Filtered, isBetween, refused } from "./filtered.ts";

export function mirrorFilter(
  { backendRef, percent, fraction }: NonNullable<Filter["requestMirror"]>,
  field: Field,
  context: FilterContext,
): Filtered {
  if (!backendRef?.name) return refused(field, "needs a backendRef");
  if (percent !== undefined && fraction) return refused(field, "can have a percent or a fraction, and not both");
  const [weight, total] = [fraction?.numerator ?? percent ?? 100, fraction?.denominator ?? 100];
  if (!isBetween(total, 1, 2 ** 31) || !isBetween(weight, 0, total))
    return refused(field, "the share must be of whole numbers, from none of the requests to all");
  const found = context.backendAt(backendRef, [...field, "backendRef"]);
  if (isFault(found)) return { policy: {}, faults: [{ ...found, cause: `${found.cause}, so nothing is mirrored` }] };
  const mirror = { target: found.target, upstream: found.policy, ...(weight < total && { chance: { weight, total } }) };
  return applied(weight > 0 ? { serviceMirrors: [mirror] } : {});
}
