import { CLASS_ANNOTATIONS, DECLARATIONS, DIALECTS, kindFor } from "../annotations/catalog.ts";
import { SUCCESSORS } from "../annotations/current-forms.ts";
import { parseKey } from "../annotations/custom/scope.ts";
import { annotationsOf, type Dialect } from "../annotations/declare.ts";
import { snippets } from "../annotations/nginx/snippets/feature.ts";
import { matchesAny } from "../base/globs.ts";
import { InvalidValue, NO_NOTES } from "../base/parser.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import type { SettingsProblem } from "../settings/read.ts";
import type { Settings } from "../settings/schema.ts";
import { type Annotations, fieldsOf, fieldsOfPairs, overlaps } from "./fields.ts";
import { shapesKind } from "./match.ts";
import { snippetFields } from "./snippet-fields.ts";

/** Every name of an annotation, so that an older one is no way around a policy. */
export function allNamesOf(annotation: string): string[] {
  const { feature, key } = DECLARATIONS.get(annotation) ?? {};
  return feature && key ? annotationsOf(feature, key) : [annotation];
}

export function isReadByHawser(annotation: string): boolean {
  // It only says whose Ingress this is.
  if (CLASS_ANNOTATIONS.includes(annotation)) return false;
  const isKnown = DECLARATIONS.has(annotation) || parseKey(annotation) !== undefined;
  return isKnown || DIALECTS.some(({ prefix }) => annotation.startsWith(prefix));
}

function dialectOf(annotation: string): Dialect | undefined {
  return DECLARATIONS.get(annotation)?.feature.dialect;
}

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

/**
 * The first of `others` whose work this annotation would do: as another dialect's key, as its older or newer form, or
 * from within a snippet or a list of pairs. The keys of one dialect are otherwise told apart by name.
 */
function equivalentAmong(others: readonly string[], annotation: string, all: Annotations): string | undefined {
  const [{ feature } = {}, value = ""] = [DECLARATIONS.get(annotation), all[annotation]];
  const renamed = others.find((other) => SUCCESSORS.get(annotation) === other || replaces(annotation, value, other));
  if (renamed || !feature || others.length === 0) return renamed;
  const setsAny = (fields: readonly string[]) => (other: string) =>
    fields.some((field) => fieldsOf(other).some((set) => overlaps(field, set)));
  const inner = feature === snippets ? snippetFields(annotation, all) : fieldsOfPairs(annotation, value);
  if (inner.length > 0) return others.find(setsAny(inner));
  const foreign = others.filter((other) => dialectOf(other) !== feature.dialect);
  return foreign.length > 0 ? foreign.find(setsAny(fieldsOf(annotation))) : undefined;
}

const deniedKeys = new WeakMap<AdminPolicy, string[]>();

/** The denied annotation for which this one would be a way round. `isAlone` leaves other dialects out. */
export function deniedEquivalent(
  policy: AdminPolicy,
  annotation: string,
  all: Annotations,
  isAlone: boolean,
): string | undefined {
  const { denyAnnotations = [] } = policy;
  const denied = deniedKeys.get(policy) ?? [...DECLARATIONS.keys()].filter((one) => isListed(denyAnnotations, one));
  deniedKeys.set(policy, denied);
  return equivalentAmong(
    isAlone ? denied.filter((one) => dialectOf(one) === dialectOf(annotation)) : denied,
    annotation,
    all,
  );
}

/** The defaults that an object with these annotations lacks. The first policy that has one decides. */
export function missingDefaults(policies: readonly AdminPolicy[], kind: string, annotations: Annotations): Annotations {
  const added: Record<string, string> = {};
  const isOfKind = (annotation: string): boolean => kindFor(annotation) === kind;
  // A snippet may set a field for some requests only, so it does not stand in for a default.
  const own = Object.keys(annotations).filter(isOfKind);
  for (const { defaults } of policies.filter((policy) => shapesKind(policy, kind))) {
    for (const [annotation, value] of Object.entries(defaults)) {
      const isSet = allNamesOf(annotation).some(
        (name) => Object.hasOwn(annotations, name) || Object.hasOwn(added, name),
      );
      const isSnippet = DECLARATIONS.get(annotation)?.feature === snippets;
      const fits = !DECLARATIONS.has(annotation) || isOfKind(annotation);
      if (fits && !isSet && (isSnippet || !equivalentAmong(own, annotation, {}))) added[annotation] = value;
    }
  }
  return added;
}

/** A bad default would get every tenant's Ingress refused for the admin's mistake. */
export function checkDefaults({ policies }: Settings): SettingsProblem[] {
  return policies.flatMap(({ defaults }, index) =>
    Object.entries(defaults).flatMap(([annotation, value]) => {
      const parser = DECLARATIONS.get(annotation)?.key.parser;
      try {
        parser?.parse(value.trim(), NO_NOTES);
        return [];
      } catch (error) {
        if (!(error instanceof InvalidValue)) throw error;
        const path = ["policies", index, "defaults", annotation];
        return [{ path, cause: error.message, remedy: error.remedy ?? `Use ${parser?.accepts}.` }];
      }
    }),
  );
}
