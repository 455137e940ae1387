import type { FindingDetails, Severity } from "../base/findings.ts";
import type { Ingress, KubeObject, NamespacedName, Service } from "../base/objects.ts";
import type { Parser } from "../base/parser.ts";
import type { GlobalPolicy, Policy, ServicePolicy } from "../routing/policy.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Settings } from "../settings/schema.ts";

export interface Dialect {
  name: string;
  /** What its annotations begin with. It may reach past the slash, where others share the domain. */
  prefix: string;
  /** The controller whose annotations these are. */
  original: string;
  /** Names an object's class, ahead of Kubernetes' own annotation. */
  classAnnotation?: string;
  /** What marks the original's load balancers. The webhook is sent Services by these marks, and not by the prefix. */
  loadBalancers?: { className: string; typeAnnotation: string; types: string[] };
  /** A Service that fails this is another controller's, and gets no finding from this dialect. */
  readsService?(service: Service, settings: Settings): boolean;
  /** The original controller serves this Service: only its spellings pass, and nothing differs or lacks effect. */
  leavesToOriginal?(service: Service, settings: Settings): boolean;
  /** Annotations that end in a port, and so cannot be declared. Only the original applies them. */
  portedAnnotations?: RegExp;
}

export function isLeftToOriginal(dialect: Dialect, object: KubeObject, settings: Settings): boolean {
  return object.kind === "Service" && dialect.leavesToOriginal?.({ ...object, kind: "Service" }, settings) === true;
}

export interface KeyOptions {
  /** In place of the dialect's. */
  prefix?: string;
  /** A bad value closes the object's routes, or every route of its hosts, since skipping it could open them. */
  guard?: "route" | "host";
  /** Whether the value weakens its feature's guard, so that an admin who pins the guard rules it out. Empty is undefined. */
  loosens?(value: unknown): boolean;
  /** When a change reloads HAProxy 3.4. Left out, it never does. */
  reloads?: string;
  /** How hawser's behaviour differs from the original's; given as an info finding. */
  differs?: string;
  /** The values for which it does not differ. */
  isSame?(value: unknown): boolean;
  /** Older names. The declared name wins over them. */
  aliases?: readonly string[];
  /** The controller ConfigMap key that supplies the value when the annotation is absent. */
  configMapDefault?: string;
  /** The key exists only in the controller ConfigMap. */
  configMapOnly?: boolean;
  /** An empty value reaches the parser. Otherwise it counts as absent. */
  keepsEmpty?: boolean;
  /** For a key without effect: the value that describes what hawser does anyway, and so needs no warning. */
  alreadySo?: string;
  /** The original controller does not have this key. */
  extension?: boolean;
  /** The original refuses an empty value, and one with white space around it. */
  isLiteral?: boolean;
  /** Whether the original passes over the key beside these others, so that no spelling of it troubles that. */
  isPassedOver?(others: Pick<ReadingContext, "peek">): boolean;
}

export interface Key<T> extends KeyOptions {
  name: string;
  parser: Parser<T>;
  description: string;
  /** For a deprecated key: the key that replaces it, its entry there if that holds pairs, and the value there. */
  successor?: { name: string; entry?: string; value?(own: T): string };
  /** Why the key does nothing here, and what to use instead. Its value is read only if it is checked. */
  noEffect?: { reason: string; alternative: string; isChecked?: true };
}

/** For a key of which any value may weaken its feature's guard. */
export const LOOSENS: KeyOptions = { loosens: (value) => value !== undefined };

export function key<T>(name: string, parser: Parser<T>, description: string, options: KeyOptions = {}): Key<T> {
  return { name, parser, description, ...options };
}

export function configMapKey<T>(name: string, parser: Parser<T>, description: string, options?: KeyOptions): Key<T> {
  return key(name, parser, description, { ...options, configMapOnly: true, configMapDefault: name });
}

/** A key that is known and does nothing. Any value passes, as none can do harm. */
export function inertKey(name: string, reason: string, alternative: string, options: KeyOptions = {}): Key<string> {
  const parser: Parser<string> = { accepts: "anything", parse: (text) => text };
  return { ...key(name, parser, reason, options), noEffect: { reason, alternative } };
}

export type Keys = Record<string, Key<unknown>>;
export type Values<K extends Keys> = { [F in keyof K]?: K[F] extends Key<infer T> ? T : never };

/** A reference as written: the namespace is optional. */
export interface Reference {
  namespace?: string;
  name: string;
}

export interface ReadingContext<F extends string = string> {
  settings: Settings;
  /** The ingress-nginx keys of the controller ConfigMap, as written. */
  configMap: Readonly<Record<string, string>>;
  /** Whether the object itself carries the key, valid or not. */
  isWritten(field: F): boolean;
  /** Reads a key that another feature declares. Its faults are reported there. */
  peek<T>(other: Key<T>): T | undefined;
  /** An error on the key. If the key is a guard, its routes close. */
  reject(field: F, cause: string, remedy?: string, line?: number): void;
  report(severity: Severity, code: string, field: F, details: Pick<FindingDetails, "cause" | "remedy" | "line">): void;
  /** Warns that those of the keys that are written do nothing, for lack of `needed`. */
  needs(fields: readonly F[], needed: string): void;
  /** Rejects the key if the reference leaves the object's namespace without the admin's leave. */
  resolve(field: F, reference: Reference): NamespacedName | undefined;
}

export interface TranslationContext<F extends string = string> extends ReadingContext<F> {
  ingress: Ingress;
  profile: Profile;
}

export interface ServiceContext<F extends string = string> extends ReadingContext<F> {
  service: Service;
}

interface Declared<K extends Keys> {
  dialect: Dialect;
  /** The heading under which the reference page lists the keys. */
  title: string;
  keys: K;
}

export interface Feature<K extends Keys = Keys> extends Declared<K> {
  on?: "Ingress";
  /** Runs for every Ingress, so that it can apply the profile's defaults. Invalid values arrive as absent. */
  translate?(values: Values<K>, context: TranslationContext<keyof K & string>): Policy;
  /** What the controller ConfigMap's values ask of all traffic. */
  translateGlobal?(values: Values<K>): GlobalPolicy;
}

export interface ServiceFeature<K extends Keys = Keys> extends Declared<K> {
  on: "Service";
  /** Runs for every Service that the dialect reads. Invalid values arrive as absent. */
  translate?(values: Values<K>, context: ServiceContext<keyof K & string>): ServicePolicy;
}

export type AnyFeature = Feature | ServiceFeature;

export function defineFeature<K extends Keys>(feature: Feature<K>): Feature<K> {
  return feature;
}

export function defineServiceFeature<K extends Keys>(feature: Omit<ServiceFeature<K>, "on">): ServiceFeature<K> {
  return { ...feature, on: "Service" };
}

/** The key's annotations: its declared name, then its older ones. */
export function annotationsOf({ dialect }: AnyFeature, { prefix, name, aliases = [] }: Key<unknown>): string[] {
  return [name, ...aliases].map((one) => (prefix ?? dialect.prefix) + one);
}
