import { DECLARATIONS } from "../annotations/catalog.ts";
import { tryParse } from "../base/parser.ts";
import { fieldOf } from "../routing/fields.ts";
import { guardsLiftedBy } from "../routing/guards.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import { type Ask, forbids, setsAny } from "./annotations.ts";

/** Whether the annotation, with this value, weakens the guard that `pinned` is a part of. */
function loosens(annotation: string, value: string, pinned: string): boolean {
  const { feature, key } = DECLARATIONS.get(annotation) ?? {};
  const text = value.trim();
  if (!key?.loosens || feature !== DECLARATIONS.get(pinned)?.feature) return false;
  return key.loosens(text === "" ? undefined : tryParse(key.parser, text));
}

/** The guard that this annotation would let requests around, though a default sets it and `policy` fixes it. */
export function liftedGuard(policy: AdminPolicy, policies: readonly AdminPolicy[], ask: Ask): string | undefined {
  const { annotation, value, translation } = ask;
  const pinned = policies.flatMap(({ defaults }) => Object.keys(defaults)).filter((one) => forbids(policy, one));
  if (pinned.length === 0 || policy.allowAnnotations?.includes(annotation)) return undefined;
  const { policy: asked, setBy } = translation();
  const lifted = setBy.flatMap(({ key, field }) => (key === annotation ? guardsLiftedBy(asked, fieldOf(field)) : []));
  return pinned.find((one) => loosens(annotation, value, one) || setsAny(one, lifted));
}
