import { distance } from "fastest-levenshtein";
import { type Finding, finding } from "../base/findings.ts";
import { nearest } from "../base/nearest.ts";
import { type KubeObject, refOf, type Service } from "../base/objects.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Settings } from "../settings/schema.ts";
import {
  DECLARATIONS,
  DIALECTS,
  DOMAINS,
  dialectByPrefix,
  dialectOf,
  FEATURES,
  goesOn,
  isForeign,
  LISTED,
  profilesInUse,
} from "./catalog.ts";
import type { Dialect, Feature } from "./declare.ts";

const SLIP = 2;
const UNDER_SHARED_PREFIXES = LISTED.filter(({ key }) => key.prefix);

/** Others use these prefixes too, so only a slip of a letter or two counts. */
function misspeltShared(annotation: string): string | undefined {
  return UNDER_SHARED_PREFIXES.find(
    (one) =>
      Math.abs(one.annotation.length - annotation.length) <= SLIP && distance(one.annotation, annotation) <= SLIP,
  )?.annotation;
}

/** A known name under a prefix that is a few letters off, unless the right key is there beside it. */
function misspeltPrefix(annotation: string, object: KubeObject): string | undefined {
  const prefix = annotation.slice(0, annotation.indexOf("/") + 1);
  const name = annotation.slice(prefix.length);
  const candidates = DOMAINS.filter(
    (known) => DECLARATIONS.has(known + name) && object.metadata.annotations?.[known + name] === undefined,
  );
  const meant = nearest(prefix, candidates);
  return meant && meant + name;
}

function nameIn(annotation: string, { prefix }: Dialect): string {
  return annotation.slice(annotation.startsWith(prefix) ? prefix.length : annotation.indexOf("/") + 1);
}

/** For a dialect whose annotations and ConfigMap keys go by the same names, so that people take one for the other. */
function configMapKeyFor(annotation: string, dialect?: Dialect): string | undefined {
  const name = dialect?.configMapPrefix && dialect.configMapPrefix + nameIn(annotation, dialect);
  const isIt = ({ keys }: Feature): boolean => Object.values(keys).some((key) => key.configMapDefault === name);
  return name && FEATURES.some(isIt) ? name : undefined;
}

/** The same name under a prefix of its own comes before a similar name. */
function misspeltName(annotation: string, dialect: Dialect): string | undefined {
  const own = LISTED.filter(({ feature }) => feature.dialect === dialect);
  const moved = own.find(({ key }) => key.prefix && annotation.endsWith(key.name));
  if (moved) return moved.annotation;
  const byName = new Map(own.map((one) => [one.annotation.slice((one.key.prefix ?? dialect.prefix).length), one]));
  return byName.get(nearest(nameIn(annotation, dialect), byName.keys()) ?? "")?.annotation;
}

/** The known annotation that an unknown one is most likely a slip for. */
export function meantBy(annotation: string, object: KubeObject): string | undefined {
  const dialect = dialectByPrefix(annotation);
  return dialect
    ? misspeltName(annotation, dialect)
    : (misspeltPrefix(annotation, object) ?? misspeltShared(annotation));
}

function misplaced(annotation: string, { on }: Feature, object: KubeObject): Finding[] {
  if (goesOn(annotation, object.kind)) return [];
  const details = {
    annotation,
    cause: `has no effect on this ${object.kind}`,
    remedy: `Move it to the ${on.join(" or the ")}.`,
  };
  return [finding("warning", "NoEffect", refOf(object), details)];
}

/** Warnings for annotations of these dialects that no feature declares, or that belong on another kind of object. */
export function unknownAnnotations(
  object: KubeObject,
  profiles: readonly Profile[],
  dialects: readonly Dialect[] = DIALECTS,
): Finding[] {
  return Object.keys(object.metadata.annotations ?? {}).flatMap((annotation) => {
    const feature = DECLARATIONS.get(annotation)?.feature;
    if (feature && !isForeign(annotation, profiles))
      return dialects.includes(feature.dialect) ? misplaced(annotation, feature, object) : [];
    const dialect = dialectByPrefix(annotation);
    const meant = meantBy(annotation, object);
    const owner = dialect ?? dialectOf(meant ?? "");
    if (!owner || !dialects.includes(owner)) return [];
    const forAdmin = configMapKeyFor(annotation, dialect);
    if (forAdmin) {
      const cause = `has no effect on this ${object.kind}, since ${owner.original} has it only as a ConfigMap key`;
      const remedy = `Remove it, or ask the admin for ${forAdmin} in the controller ConfigMap.`;
      return [finding("warning", "NoEffect", refOf(object), { annotation, cause, remedy })];
    }
    const remedy = meant ? `Did you mean ${meant}?` : "Remove it; `hawser annotations` lists the known.";
    const cause = "unknown annotation, so it has no effect";
    return [finding("warning", "UnknownAnnotation", refOf(object), { annotation, cause, remedy })];
  });
}

/** As `unknownAnnotations`, but the annotations for single ports are known, and are in order where the original serves. */
export function unknownAnnotationsOnService(
  service: Service,
  dialects: readonly Dialect[],
  settings: Settings,
): Finding[] {
  const ownerOf = (annotation = "") => dialects.find(({ perPortAnnotations }) => perPortAnnotations?.test(annotation));
  const idle = Object.keys(service.metadata.annotations ?? {}).flatMap((annotation) => {
    const owner = ownerOf(annotation);
    if (!owner || owner.leavesToOriginal?.(service, settings)) return [];
    const cause = "has no effect, as hawser treats all of a Service's ports alike";
    const remedy = "Give that port a Service of its own, with the annotations for a whole Service.";
    return [finding("warning", "NoEffect", refOf(service), { annotation, cause, remedy })];
  });
  return [
    ...unknownAnnotations(service, profilesInUse(settings), dialects).filter(({ annotation }) => !ownerOf(annotation)),
    ...idle,
  ];
}
