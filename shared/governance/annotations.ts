import {
  allNamesOf,
  CLASS_ANNOTATIONS,
  DECLARATIONS,
  DIALECTS,
  dialectOf,
  fieldsOf,
  goesOn,
} from "../annotations/catalog.ts";
import { SUCCESSORS } from "../annotations/current-forms.ts";
import { parseKey } from "../annotations/custom/scope.ts";
import { faultIn } from "../annotations/parsers.ts";
import { matchesAny } from "../base/globs.ts";
import { overlaps } from "../routing/fields.ts";
import { type Block, blocksOf } from "../routing/program.ts";
import type { TracedPolicy } from "../routing/setters.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import type { SettingsProblem } from "../settings/read.ts";
import type { Settings } from "../settings/schema.ts";
import { shapesKind } from "./match.ts";
import { fieldsDoneBy } from "./program-fields.ts";

export type Annotations = Readonly<Record<string, string>>;

/** One annotation of an object, with a way to learn what all of them come to. */
export interface Ask {
  annotation: string;
  value: string;
  translation(): TracedPolicy;
}

export function isReadByHawser(annotation: string): boolean {
  // It only says whose Ingress this is.
  if (CLASS_ANNOTATIONS.includes(annotation)) return false;
  const isKnown = DECLARATIONS.has(annotation) || parseKey(annotation) !== undefined;
  return isKnown || DIALECTS.some(({ prefix }) => annotation.startsWith(prefix));
}

/** By any of its names, so that an older one is no way around a policy. */
function isListed(globs: readonly string[], annotation: string): boolean {
  return matchesAny(globs, ...allNamesOf(annotation));
}

/** An allow list says nothing about the annotations of other tools, such as Helm's or cert-manager's. */
export function forbids({ denyAnnotations = [], allowAnnotations }: AdminPolicy, annotation: string): boolean {
  if (isListed(denyAnnotations, annotation)) return true;
  return !!allowAnnotations && isReadByHawser(annotation) && !isListed(allowAnnotations, annotation);
}

/** Whether `current`, with this value, says what the deprecated annotation would. */
function replaces(current: string, value: string, deprecated: string): boolean {
  const entry = DECLARATIONS.get(deprecated)?.key.successor?.entry ?? "";
  return SUCCESSORS.get(deprecated) === current && value.includes(entry);
}

export function setsAny(annotation: string, fields: readonly string[]): boolean {
  return fieldsOf(annotation).some((own) => fields.some((field) => overlaps(field, own)));
}

export function isOpenEnded(annotation: string): boolean {
  return DECLARATIONS.get(annotation)?.key.isOpenEnded === true;
}

/** What a snippet or a list of pairs sets. Such a key declares no fields. */
function fieldsSetBy({ annotation, translation }: Ask): string[] {
  if (fieldsOf(annotation).length > 0) return [];
  return translation().setBy.flatMap(({ key, field }) => (key === annotation ? field : []));
}

function programsFrom(ask: Ask): Block[] {
  return fieldsSetBy(ask).flatMap((field) => {
    const { program, host } = ask.translation().policy;
    return (field === "program" ? program : field === "host.program" && host?.program) || [];
  });
}

/** What it sets, or does the work of. */
function innerFields(ask: Ask): string[] {
  return [...fieldsSetBy(ask), ...programsFrom(ask).flatMap(fieldsDoneBy)];
}

/**
 * The first of `others` whose work this annotation would do: as another dialect's key, as its older or newer form, or
 * from within a snippet or a list of pairs. The keys of one dialect are otherwise told apart by name.
 */
function equivalentAmong(others: readonly string[], annotation: string, ask?: Ask): string | undefined {
  const dialect = dialectOf(annotation);
  const renamed = others.find(
    (one) => SUCCESSORS.get(annotation) === one || replaces(annotation, ask?.value ?? "", one),
  );
  if (renamed || !dialect || others.length === 0) return renamed;
  const inner = ask ? innerFields(ask) : [];
  return others.find((one) => setsAny(one, dialectOf(one) === dialect ? inner : [...inner, ...fieldsOf(annotation)]));
}

/** A location that passes requests on itself takes them past the route's own snippet, rewrite and protocol. */
function passedOver(pinned: readonly string[], ask: Ask): string | undefined {
  if (
    pinned.length === 0 ||
    !programsFrom(ask)
      .flatMap(blocksOf)
      .some(({ passesOn }) => passesOn)
  )
    return undefined;
  return pinned.find((one) => one.endsWith("/configuration-snippet") || setsAny(one, ["protocol", "rewrite.target"]));
}

const deniedKeys = new WeakMap<AdminPolicy, string[]>();

export function deniedBy(policy: AdminPolicy): string[] {
  const { denyAnnotations = [] } = policy;
  const denied = deniedKeys.get(policy) ?? [...DECLARATIONS.keys()].filter((one) => isListed(denyAnnotations, one));
  deniedKeys.set(policy, denied);
  return denied;
}

/** Whether `deniedEquivalent` may find something for one value of the annotation, and nothing for another. */
export function isJudgedByValue(policy: AdminPolicy, annotation: string): boolean {
  return deniedBy(policy).some((one) => isOpenEnded(annotation) || SUCCESSORS.get(one) === annotation);
}

/** The denied annotation whose work this one would do. */
export function deniedEquivalent(policy: AdminPolicy, ask: Ask, ownDialectOnly: boolean): string | undefined {
  const denied = deniedBy(policy);
  const others = ownDialectOnly ? denied.filter((one) => dialectOf(one) === dialectOf(ask.annotation)) : denied;
  const pinned = others.filter((one) => Object.hasOwn(policy.defaults, one));
  return equivalentAmong(others, ask.annotation, ask) ?? passedOver(pinned, ask);
}

/** The defaults that an object with these annotations lacks. The first policy that has one decides. */
export function missingDefaults(policies: readonly AdminPolicy[], kind: string, annotations: Annotations): Annotations {
  const added: Record<string, string> = {};
  const isOfKind = (annotation: string): boolean => goesOn(annotation, kind);
  // A snippet may set a field for some requests only, so it does not stand in for a default.
  const own = Object.keys(annotations).filter(isOfKind);
  for (const { defaults } of policies.filter((policy) => shapesKind(policy, kind))) {
    for (const [annotation, value] of Object.entries(defaults)) {
      const isSet = allNamesOf(annotation).some(
        (name) => Object.hasOwn(annotations, name) || Object.hasOwn(added, name),
      );
      const fits = !DECLARATIONS.has(annotation) || isOfKind(annotation);
      if (fits && !isSet && !equivalentAmong(own, annotation)) added[annotation] = value;
    }
  }
  return added;
}

/** A bad default would get every tenant's Ingress refused for the admin's mistake. */
export function checkDefaults({ policies }: Settings): SettingsProblem[] {
  return policies.flatMap(({ defaults }, index) =>
    Object.entries(defaults).flatMap(([annotation, value]) => {
      const parser = DECLARATIONS.get(annotation)?.key.parser;
      const fault = parser && faultIn(parser, value);
      return fault ? [{ path: ["policies", index, "defaults", annotation], ...fault }] : [];
    }),
  );
}
