import { DECLARATIONS, fieldsOf } from "../annotations/catalog.ts";
import { tryParse } from "../base/parser.ts";
import { FIELDS, fieldOf, type Guard } from "../routing/fields.ts";
import { guardsLiftableBy, guardsLiftedBy } from "../routing/guards.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import { type Ask, forbids, isOpenEnded, setsAny } from "./annotations.ts";

/** The annotation's key, if some value of it weakens the guard that `pinned` is a part of. */
function looseningKey(annotation: string, pinned: string) {
  const { feature, key } = DECLARATIONS.get(annotation) ?? {};
  return key?.loosens && feature === DECLARATIONS.get(pinned)?.feature ? key : undefined;
}

function loosens(annotation: string, value: string, pinned: string): boolean {
  const [key, text] = [looseningKey(annotation, pinned), value.trim()];
  return key?.loosens?.(text === "" ? undefined : tryParse(key.parser, text)) ?? false;
}

/** The defaults that `policy` fixes against this annotation. */
function pinnedAgainst(policy: AdminPolicy, policies: readonly AdminPolicy[], annotation: string): string[] {
  if (policy.allowAnnotations?.includes(annotation)) return [];
  return policies.flatMap(({ defaults }) => Object.keys(defaults)).filter((one) => forbids(policy, one));
}

/** A snippet declares no fields, and whatever it refuses may go by the client's address. */
function liftsSnippet(pinned: string, policies: readonly AdminPolicy[], lifted: readonly Guard[]): boolean {
  const { snippet } = DECLARATIONS.get(pinned)?.key ?? {};
  if (!snippet || !lifted.some((guard) => FIELDS[guard].kind === "address")) return false;
  return policies.some(({ defaults }) => snippet.mayGuard(defaults[pinned] ?? ""));
}

/** The guard that this annotation would let requests around, though a default sets it and `policy` fixes it. */
export function liftedGuard(policy: AdminPolicy, policies: readonly AdminPolicy[], ask: Ask): string | undefined {
  const { annotation, value, translation } = ask;
  const pinned = pinnedAgainst(policy, policies, annotation);
  if (pinned.length === 0) return undefined;
  const { policy: asked, setBy } = translation();
  const lifted = setBy.flatMap(({ key, field }) => (key === annotation ? guardsLiftedBy(asked, fieldOf(field)) : []));
  return pinned.find(
    (one) => loosens(annotation, value, one) || setsAny(one, lifted) || liftsSnippet(one, policies, lifted),
  );
}

/** The guards that `liftedGuard` may name for some value of the annotation. */
export function liftableGuards(policy: AdminPolicy, policies: readonly AdminPolicy[], annotation: string): string[] {
  const liftable = fieldsOf(annotation).flatMap((field) => guardsLiftableBy(fieldOf(field)));
  return pinnedAgainst(policy, policies, annotation).filter(
    (one) =>
      looseningKey(annotation, one) ||
      liftsSnippet(one, policies, liftable) ||
      (isOpenEnded(annotation) ? DECLARATIONS.get(one)?.key.guard : setsAny(one, liftable)),
  );
}
