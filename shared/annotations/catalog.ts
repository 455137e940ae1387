import { byText } from "../base/digest.ts";
import { isRouteKind } from "../base/gateway-objects.ts";
import { append } from "../base/multimap.ts";
import { type AnyObject, CLASS_ANNOTATION } from "../base/objects.ts";
import type { FieldPath } from "../routing/fields.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Settings } from "../settings/schema.ts";
import { changeFindings } from "./aws/changes.ts";
import { aws } from "./aws/dialect.ts";
import { awsFeatures } from "./aws/index.ts";
import { contour } from "./contour/dialect.ts";
import { contourFeatures } from "./contour/index.ts";
import {
  annotationsOf,
  type Dialect,
  type Feature,
  type FeatureDefinition,
  type Key,
  type TranslationContext,
} from "./declare.ts";
import { haproxytech } from "./haproxytech/dialect.ts";
import { haproxytechFeatures } from "./haproxytech/index.ts";
import { haptic, requestBuffering } from "./haptic.ts";
import { nginx } from "./nginx/dialect.ts";
import { nginxFeatures } from "./nginx/index.ts";
import { snippets } from "./nginx/snippets/feature.ts";

function inDialect(dialect: Dialect, definitions: FeatureDefinition[]): Feature[] {
  return definitions.map((definition) => ({ ...definition, dialect }));
}

/** Where two features set one field of the policy, the later wins. */
export const FEATURES: readonly Feature[] = [
  ...inDialect(nginx, nginxFeatures),
  ...inDialect(haptic, [requestBuffering]),
  // After nginx's, which also speak for the profile and the ConfigMap where nothing is written.
  ...inDialect(contour, contourFeatures),
  ...inDialect(aws, awsFeatures),
  ...inDialect(haproxytech, haproxytechFeatures),
  // Last, since a snippet's directive beats the annotation for the same thing.
  ...inDialect(nginx, [snippets]),
];

export const DIALECTS: readonly Dialect[] = [...new Set(FEATURES.map(({ dialect }) => dialect))];

/** The first that is present names the class, ahead of `spec.ingressClassName`. */
export const CLASS_ANNOTATIONS = [
  ...DIALECTS.flatMap((dialect) =>
    dialect.namesClass ? prefixesOf(dialect).map((prefix) => `${prefix}ingress.class`) : [],
  ),
  CLASS_ANNOTATION,
];

/** Each compares a Service with its previous version, which only admission has. */
export const SERVICE_UPDATE_CHECKS = [changeFindings];

/** Those that are the dialect's alone. */
export function prefixesOf({ prefix, otherPrefixes = [] }: Dialect): string[] {
  return [prefix, ...otherPrefixes];
}

/** The dialect under whose own prefix the annotation stands, declared or not. */
export function dialectByPrefix(annotation: string): Dialect | undefined {
  return DIALECTS.find((dialect) => prefixesOf(dialect).some((prefix) => annotation.startsWith(prefix)));
}

/** The prefixes up to their slash. */
export const DOMAINS = DIALECTS.flatMap(prefixesOf).map((prefix) => prefix.replace(/\/.*/, "/"));

export interface Declaration {
  annotation: string;
  feature: Feature;
  key: Key<unknown>;
  /** The name under which the key is declared, if this is one of its older names. */
  aliasOf?: string;
  /** The same name under the dialect's first prefix, if this is under another. */
  listedAs?: string;
  /** It stands under one of the dialect's `sharedPrefixes`. */
  isShared?: boolean;
}

/** Each annotation under its dialect's first prefix, as the manual and the commands list it. */
export const LISTED: readonly Declaration[] = FEATURES.flatMap((feature) =>
  Object.values(feature.keys)
    .filter((key) => !key.configMapOnly)
    .flatMap((key) =>
      annotationsOf(feature, key).map((annotation, position) => ({
        annotation,
        feature,
        key,
        ...(position > 0 && { aliasOf: key.name }),
      })),
    ),
).sort((a, b) => byText(a.annotation, b.annotation));

/** The annotation under each prefix of its dialect, in the order in which they win. */
function respelt(listed: Declaration): Declaration[] {
  const { prefix, otherPrefixes = [], sharedPrefixes = [] } = listed.feature.dialect;
  const others = [...otherPrefixes, ...sharedPrefixes].map((other) => ({
    ...listed,
    annotation: other + listed.annotation.slice(prefix.length),
    listedAs: listed.annotation,
    isShared: sharedPrefixes.includes(other),
  }));
  return [listed, ...others];
}

export const DECLARATIONS: ReadonlyMap<string, Declaration> = new Map(
  LISTED.flatMap(respelt).map((one) => [one.annotation, one]),
);

const NAMES = new Map<Key<unknown>, string[]>();
for (const { key, annotation } of [...DECLARATIONS.values()].sort((a, b) => +!!a.aliasOf - +!!b.aliasOf))
  append(NAMES, key, annotation);

/** The profiles of the classes that are served. An object without a class may meet any of them. */
export function profilesInUse({ classes, profiles }: Settings): Profile[] {
  return Object.values(classes).map((name) => profiles[name]);
}

/** Whether the annotation has a declared name only by chance, and is another tool's under these profiles. */
export function isForeign(annotation: string, profiles: readonly Profile[]): boolean {
  const { isShared, feature } = DECLARATIONS.get(annotation) ?? {};
  return isShared === true && !profiles.some((profile) => feature?.dialect.isAtHome?.(profile));
}

export function variablesDefinedBy(keys: Pick<TranslationContext, "peek">): ReadonlySet<string> {
  return new Set(FEATURES.flatMap((feature) => [...(feature.variables?.(keys) ?? [])]));
}

export function dialectOf(annotation: string): Dialect | undefined {
  return DECLARATIONS.get(annotation)?.feature.dialect;
}

/** All spellings of the annotation's key. Of several on one object, the first wins. */
export function allNamesOf(annotation: string): string[] {
  const key = DECLARATIONS.get(annotation)?.key;
  return (key && NAMES.get(key)) ?? [annotation];
}

/** Whether the annotation, on a Service, is for the Ingresses that send to it. */
export function passesToRoutes(annotation: string): boolean {
  return dialectOf(annotation)?.passesToRoutes === true && goesOn(annotation, "Service");
}

/** An unknown annotation counts as an Ingress's. */
export function goesOn(annotation: string, kind: string): boolean {
  return (DECLARATIONS.get(annotation)?.feature.on ?? ["Ingress"]).some(
    (own) => own === kind || (own === "Ingress" && isRouteKind(kind)),
  );
}

/** The fields that the annotation can set. None for one that is unknown, or names them only as it is read. */
export function fieldsOf(annotation: string): readonly FieldPath[] {
  return DECLARATIONS.get(annotation)?.key.sets ?? [];
}

/** False for one that is undeclared, on the wrong kind of object, or another controller's business. */
export function isReadOn(object: AnyObject, annotation: string, settings: Settings): boolean {
  const dialect = dialectOf(annotation);
  if (!dialect || !goesOn(annotation, object.kind)) return false;
  return object.kind !== "Service" || (dialect.readsService?.(object, settings) ?? true);
}

export function statusOf({ noEffect, differs }: Key<unknown>): "supported" | "differs" | "no-effect" {
  if (noEffect) return "no-effect";
  return differs ? "differs" : "supported";
}

export function noteOf({ noEffect, differs, description }: Key<unknown>): string {
  return [description, noEffect?.alternative, differs].filter(Boolean).join(" ");
}
