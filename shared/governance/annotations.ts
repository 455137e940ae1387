import {
  allNamesOf,
  CLASS_ANNOTATIONS,
  DECLARATIONS,
  dialectByPrefix,
  dialectOf,
  fieldsOf,
  goesOn,
  isForeign,
  LISTED,
} from "../annotations/catalog.ts";
import { SUCCESSORS } from "../annotations/current-forms.ts";
import { parseKey } from "../annotations/custom/scope.ts";
import { faultIn } from "../annotations/parsers.ts";
import { matchesAny } from "../base/globs.ts";
import { FIELDS, fieldOf, overlaps } from "../routing/fields.ts";
import { type Block, blocksOf } from "../routing/program.ts";
import type { TracedPolicy } from "../routing/setters.ts";
import type { AdminPolicy } from "../settings/policies.ts";
import type { Profile } from "../settings/profiles.ts";
import type { SettingsProblem } from "../settings/read.ts";
import type { Settings } from "../settings/schema.ts";
import { shapesKind } from "./match.ts";
import { fieldsDoneBy, fieldsDoneWith } from "./program-fields.ts";

export type Annotations = Readonly<Record<string, string>>;

/** One annotation of an object, with a way to learn what all of them come to. */
export interface Ask {
  annotation: string;
  value: string;
  translation(): TracedPolicy;
}

const isShared = (annotation: string): boolean => isForeign(annotation, []);

/** Under every profile. */
export function isReadByHawser(annotation: string): boolean {
  // It only says whose Ingress this is.
  if (CLASS_ANNOTATIONS.includes(annotation)) return false;
  const isKnown = (DECLARATIONS.has(annotation) && !isShared(annotation)) || parseKey(annotation) !== undefined;
  return isKnown || dialectByPrefix(annotation) !== undefined;
}

/** By any of its names, so that an older one is no way around a policy. A glob for a shared prefix means other tools too. */
function isListed(globs: readonly string[], annotation: string): boolean {
  const counts = (name: string): boolean => !isShared(name) || name === annotation || globs.includes(name);
  return matchesAny(globs, ...allNamesOf(annotation).filter(counts));
}

/** An allow list says nothing about the annotations of other tools, such as Helm's or cert-manager's. */
export function forbids({ denyAnnotations = [], allowAnnotations }: AdminPolicy, annotation: string): boolean {
  if (isListed(denyAnnotations, annotation)) return true;
  const isRead = isShared(annotation) || isReadByHawser(annotation);
  return !!allowAnnotations && isRead && !isListed(allowAnnotations, annotation);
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
  const { policy, setBy } = ask.translation();
  const own = setBy.flatMap(({ key, field }) => (key === ask.annotation ? fieldsDoneWith(policy, field) : []));
  return [...fieldsSetBy(ask), ...programsFrom(ask).flatMap(fieldsDoneBy), ...own];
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

/** A ban on one dialect's snippets for a route would mean little if another's were open. */
function otherSnippet(others: readonly string[], annotation: string): string | undefined {
  const isForRoutes = (one: string): boolean => DECLARATIONS.get(one)?.key.snippet?.scope === "route";
  return isForRoutes(annotation)
    ? others.find((one) => isForRoutes(one) && dialectOf(one) !== dialectOf(annotation))
    : undefined;
}

const deniedKeys = new WeakMap<AdminPolicy, string[]>();

export function deniedBy(policy: AdminPolicy): string[] {
  const { denyAnnotations = [] } = policy;
  const globs = denyAnnotations.filter((glob) => !isShared(glob));
  const denied =
    deniedKeys.get(policy) ?? LISTED.flatMap(({ annotation }) => (isListed(globs, annotation) ? annotation : []));
  deniedKeys.set(policy, denied);
  return denied;
}

/** Whether `deniedEquivalent` may find something for one value of the annotation, and nothing for another. */
export function isJudgedByValue(policy: AdminPolicy, annotation: string): boolean {
  const namesHeaders = setsAny(annotation, ["requestHeaders", "responseHeaders"]);
  const isHeader = (one: string): boolean => fieldsOf(one).some((field) => FIELDS[fieldOf(field)].header);
  return deniedBy(policy).some(
    (one) => isOpenEnded(annotation) || SUCCESSORS.get(one) === annotation || (namesHeaders && isHeader(one)),
  );
}

/** The denied annotation whose work this one would do. */
export function deniedEquivalent(policy: AdminPolicy, ask: Ask, ownDialectOnly: boolean): string | undefined {
  const denied = deniedBy(policy);
  const others = ownDialectOnly ? denied.filter((one) => dialectOf(one) === dialectOf(ask.annotation)) : denied;
  const pinned = others.filter((one) => Object.hasOwn(policy.defaults, one));
  return (
    equivalentAmong(others, ask.annotation, ask) ?? otherSnippet(others, ask.annotation) ?? passedOver(pinned, ask)
  );
}

/** Whether the object's annotation may stand in for the default. A key that only tunes a guard does not, for a guard. */
function mayReplace(usual: string, annotation: string, value = ""): boolean {
  const { guard, loosens } = DECLARATIONS.get(annotation)?.key ?? {};
  const isGuard = fieldsOf(usual).some((field) => FIELDS[fieldOf(field)].role === "guard");
  return !isGuard || (!!guard && !loosens && value.trim() !== "");
}

/** The annotations, and each of them under its dialect's first prefix too. */
export function withListedNames(annotations: Annotations, profiles: readonly Profile[]): Annotations {
  const all = { ...annotations };
  for (const [annotation, value] of Object.entries(annotations)) {
    const listed = DECLARATIONS.get(annotation)?.listedAs;
    if (listed && !isForeign(annotation, profiles) && !all[listed]?.trim()) all[listed] = value;
  }
  return all;
}

/** The defaults that an object with these annotations lacks. The first policy that has one decides. */
export function missingDefaults(
  policies: readonly AdminPolicy[],
  kind: string,
  annotations: Annotations,
  profiles: readonly Profile[] = [],
): Annotations {
  const added: Record<string, string> = {};
  const isOwn = (name: string): boolean => Object.hasOwn(annotations, name) && !isForeign(name, profiles);
  // A snippet may set a field for some requests only, so it does not stand in for a default.
  const own = Object.keys(annotations).filter((annotation) => goesOn(annotation, kind) && isOwn(annotation));
  for (const policy of policies.filter((one) => shapesKind(one, kind))) {
    for (const [annotation, value] of Object.entries(policy.defaults)) {
      const isSet =
        Object.hasOwn(annotations, annotation) ||
        allNamesOf(annotation).some((name) => isOwn(name) || Object.hasOwn(added, name));
      // On a Service it would override what the Ingress asks for.
      const isForIngresses = kind === "Service" && goesOn(annotation, "Ingress") && shapesKind(policy, "Ingress");
      const fits = !DECLARATIONS.has(annotation) || (goesOn(annotation, kind) && !isForIngresses);
      const rivals = own.filter((one) => mayReplace(annotation, one, annotations[one]));
      if (fits && !isSet && !equivalentAmong(rivals, annotation)) added[annotation] = value;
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
