import type { FindingCode } from "../base/finding-codes.ts";
import type { FindingDetails, Severity } from "../base/findings.ts";
import type { Kind, KubeObject, NamespacedName, Objects, Service } from "../base/objects.ts";
import type { Parser } from "../base/parser.ts";
import { FIELDS, type FieldPath, fieldOf } from "../routing/fields.ts";
import type { GlobalPolicy, Policy } from "../routing/policy.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Settings } from "../settings/schema.ts";

export interface Dialect {
  name: string;
  /** What its annotations begin with. It may reach past the slash, where others share the domain. */
  prefix: string;
  /** Further prefixes, under which the keys mean the same. */
  otherPrefixes?: readonly string[];
  /** The same, where other tools use the prefix too. These count only at home. */
  sharedPrefixes?: readonly string[];
  /** Whether the profile follows the original. The dialect's ConfigMap keys are defaults only there. Left out, in all. */
  isAtHome?(profile: Profile): boolean;
  /** What its keys begin with in the controller ConfigMap, where ingress-nginx's have the bare names. */
  configMapPrefix?: string;
  /** A Service's keys count as written on each Ingress that sends to it, in place of the Ingress's own. */
  passesToRoutes?: true;
  /** An empty annotation turns the ConfigMap's default off. Otherwise it counts as absent. */
  clearsWhenEmpty?: true;
  /** The controller whose annotations these are. */
  original: string;
  /** Its `ingress.class` names an object's class, ahead of Kubernetes' own annotation. */
  namesClass?: true;
  /** What marks the original's load balancers. The webhook is sent Services by these marks, and not by the prefix. */
  loadBalancers?: { className: string; typeAnnotation: string; types: string[] };
  /** A Service that fails this is another controller's, and gets no finding from this dialect. */
  readsService?(service: Service, settings: Settings): boolean;
  /** The original controller serves this Service: only its spellings pass, and nothing differs or lacks effect. */
  leavesToOriginal?(service: Service, settings: Settings): boolean;
  /** Annotations that end in a port, and so cannot be declared. Only the original applies them. */
  perPortAnnotations?: RegExp;
}

export function isLeftToOriginal(dialect: Dialect, object: KubeObject, settings: Settings): boolean {
  return object.kind === "Service" && dialect.leavesToOriginal?.({ ...object, kind: "Service" }, settings) === true;
}

/** How each kind of remark that is no error is reported. */
export const REMARKS = {
  skipped: ["warning", "NoEffect"],
  nonstandard: ["warning", "NonstandardValue"],
  differs: ["info", "BehaviourDiffers"],
} as const satisfies Record<string, [Severity, FindingCode]>;

/** What there is to say of one line of a value. */
export interface Remark extends Pick<FindingDetails, "cause" | "remedy" | "line"> {
  kind: "error" | keyof typeof REMARKS;
}

export interface KeyOptions {
  /** In place of the dialect's. */
  prefix?: string;
  /**
   * A bad value closes the object's routes, or every route of its hosts, since skipping it could open them.
   * An annotation that sets a guard does so unless this is false.
   */
  guard?: "route" | "host" | false;
  /** Whether the value weakens its feature's guard, so that an admin who pins the guard rules it out. Empty is undefined. */
  loosens?(value: unknown): boolean;
  /** Its value decides which fields it sets, so it declares none. */
  isOpenEnded?: true;
  /** For a snippet: what it holds for, and whether this text may keep someone out. */
  snippet?: { scope: "route" | "host"; mayGuard(text: string): boolean };
  /** When a change reloads HAProxy 3.4. Left out, it never does. */
  reloads?: string;
  /** How hawser's behaviour differs from the original's; given as an info finding. */
  differs?: string;
  /** Whether it makes no difference for this value, beside the object's other keys. */
  isSame?(value: unknown, others: Pick<TranslationContext, "peek">): boolean;
  /** For a ConfigMap key of which each line holds or fails by itself: what there is to say of them. */
  remarks?(others: Pick<TranslationContext, "peek">): { remarks: readonly Remark[]; hasBrokenGuard: boolean };
  /** Older names. The declared name wins over them. */
  aliases?: readonly string[];
  /** The controller ConfigMap key that supplies the value when the annotation is absent. */
  configMapDefault?: string;
  /** All of its names there, if it has several. The first wins. */
  configMapNames?: readonly string[];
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
  /** Whether the original passes over the key beside these others, so that it accepts any spelling of it. */
  isPassedOver?(others: Pick<TranslationContext, "peek">): boolean;
}

export interface Key<T> extends KeyOptions {
  name: string;
  parser: Parser<T>;
  description: string;
  /** The fields that it can set, which `defineFeature` fills in. */
  sets?: readonly FieldPath[];
  /** For a ConfigMap key that does the work of a setting: the setting's path, and its value as the settings write it. */
  setting?: { path: readonly string[]; value?(own: T, ownNamespace: string): unknown };
  /** For a deprecated key: the key that replaces it, its entry there if that holds pairs, and the value there. */
  successor?: { name: string; entry?: string; value?(own: T): string };
  /** Why the key does nothing here, and what to use instead. Its value is read only if it is checked. */
  noEffect?: { reason: string; alternative: string; isChecked?: true };
}

/** For a key of which any value may weaken its feature's guard. */
export const LOOSENS: KeyOptions = { loosens: (value) => value !== undefined };

/** For a key whose guard is no weaker without it, so that a bad value need not close anything. */
export const ONLY_TUNES: KeyOptions = { guard: false };

export function key<T>(name: string, parser: Parser<T>, description: string, options: KeyOptions = {}): Key<T> {
  return { name, parser, description, ...options };
}

/** For an annotation whose default is the controller ConfigMap's key of the same name. */
export function inheritedKey<T>(name: string, parser: Parser<T>, description: string, options?: KeyOptions): Key<T> {
  return key(name, parser, description, { ...options, configMapDefault: name });
}

export function configMapKey<T>(name: string, parser: Parser<T>, description: string, options?: KeyOptions) {
  return { ...key(name, parser, description, options), configMapOnly: true as const, configMapDefault: name };
}

/** A key that is known and does nothing. Any value passes, as none can do harm. */
export function inertKey(name: string, reason: string, alternative: string, options: KeyOptions = {}) {
  const parser: Parser<string> = { accepts: "anything", parse: (text) => text };
  return { ...key(name, parser, reason, options), noEffect: { reason, alternative } };
}

export function inertConfigMapKey(name: string, reason: string, alternative: string) {
  return inertKey(name, reason, alternative, { configMapOnly: true, configMapDefault: name });
}

/** Several inert keys for one reason, each under its own name. */
export function inertKeys(names: string[], reason: string, alternative: string, options?: KeyOptions) {
  return Object.fromEntries(names.map((name) => [name, inertKey(name, reason, alternative, options)]));
}

export type Keys = Record<string, Key<unknown>>;
export type Values<K extends Keys> = { [F in keyof K]?: K[F] extends Key<infer T> ? T : never };

/** A reference as written: the namespace is optional. */
export interface Reference {
  namespace?: string;
  name: string;
}

/** What a feature may ask and report while it translates one object. */
export interface TranslationContext<F extends string = string, On extends Kind = "Ingress"> {
  object: Objects[On];
  /** That of an Ingress's class. Other kinds have `standard`. */
  profile: Profile;
  settings: Settings;
  /** Whether the object itself carries the key, valid or not. */
  isWritten(field: F): boolean;
  /** The same, where an empty value counts too. */
  isPresent(field: F): boolean;
  /** Reads a key that another feature declares. Its faults are reported there. */
  peek<T>(other: Key<T>): T | undefined;
  /** The variables that the object's keys, or the controller ConfigMap's, define for all the others. */
  definedVariables(): ReadonlySet<string>;
  /** An error on the key. If the key is a guard, its routes close. */
  reject(field: F, cause: string, remedy?: string, line?: number): void;
  report(
    severity: Severity,
    code: FindingCode,
    field: F,
    details: Pick<FindingDetails, "cause" | "remedy" | "line">,
  ): void;
  /** Warns that the key, or a part of its value, does nothing. */
  noEffect(field: F, cause: string, remedy?: string, line?: number): void;
  /** Warns that those of the keys that are written do nothing, for lack of `needed`. */
  needs(fields: readonly F[], needed: string): void;
  /** Names the fields that the key's value does set, where they depend on that value. */
  sets(field: F, fields: readonly FieldPath[]): void;
  /** Rejects the key if the reference leaves the object's namespace without the admin's permission. */
  resolve(field: F, reference: Reference): NamespacedName | undefined;
}

export type ServiceContext<F extends string = string> = TranslationContext<F, "Service">;

/** Related keys, and what they come to. */
export interface Feature<K extends Keys = Keys, On extends Kind = Kind> {
  dialect: Dialect;
  /** The heading under which the reference page lists the keys. */
  title: string;
  /** The kinds of object that the keys go on. */
  on: readonly On[];
  keys: K;
  /** Runs for every such object, so that it can apply the profile's defaults. Invalid values arrive as absent. */
  translate?(values: Values<K>, context: TranslationContext<keyof K & string, On>): Policy;
  /** The variables that its keys define. */
  variables?(others: Pick<TranslationContext, "peek">): ReadonlySet<string>;
  /** What the controller ConfigMap's values ask of all traffic. */
  translateGlobal?(values: Values<K>, others: Pick<TranslationContext, "peek">): Partial<GlobalPolicy>;
}

type Paths = FieldPath | readonly FieldPath[];
/** The keys that are annotations and take effect. */
type Effective<K> = {
  [F in keyof K]: K[F] extends { noEffect: object } | { configMapOnly: true } ? never : F;
}[keyof K];
/** The fields for each key, or one for them all. An annotation that takes effect cannot be left out. */
type Sets<K> = [Effective<K>] extends [never]
  ? { sets?: FieldPath }
  : { sets: Paths | (Record<Effective<K>, Paths> & Partial<Record<Exclude<keyof K, Effective<K>>, Paths>>) };

/** A feature as its file declares it. The catalogue adds the dialect. */
export type FeatureDefinition<K extends Keys = Keys, On extends Kind = Kind> = Omit<Feature<K, On>, "dialect">;

/** Left out, `on` is Ingresses alone. */
export function defineFeature<K extends Keys, On extends Kind = "Ingress">(
  feature: Omit<FeatureDefinition<K, On>, "on"> & { on?: readonly On[] } & Sets<NoInfer<K>>,
): FeatureDefinition<K, On> {
  const { sets, on = ["Ingress" as On] } = feature;
  for (const [field, key] of Object.entries(feature.keys)) {
    if (key.noEffect) continue;
    key.sets = [typeof sets === "string" || Array.isArray(sets) ? sets : (Object(sets)[field] ?? [])].flat();
    const guard = key.sets.find((path) => FIELDS[fieldOf(path)].role === "guard");
    if (guard && !key.configMapOnly) key.guard ??= guard.startsWith("host.") ? "host" : "route";
  }
  return { ...feature, on };
}

/** The key's annotations: its declared name, then its older ones. */
export function annotationsOf({ dialect }: Feature, { prefix, name, aliases = [] }: Key<unknown>): string[] {
  return [name, ...aliases].map((one) => (prefix ?? dialect.prefix) + one);
}

export function configMapNamesOf({ configMapNames, configMapDefault }: Key<unknown>): readonly string[] {
  return configMapNames ?? (configMapDefault ? [configMapDefault] : []);
}
