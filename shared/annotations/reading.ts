import type { FindingCode } from "../base/finding-codes.ts";
import { errorText, type Finding, type FindingDetails, finding, quote, type Severity } from "../base/findings.ts";
import { type AnyObject, type Kind, type NamespacedName, refOf } from "../base/objects.ts";
import { InvalidValue, LONGEST_VALUE, tryParse } from "../base/parser.ts";
import { type FieldPath, mergePolicies, valueAt } from "../routing/fields.ts";
import type { Policy } from "../routing/policy.ts";
import type { Setter } from "../routing/setters.ts";
import { grantedTargets, mayRefer } from "../settings/grants.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Settings } from "../settings/schema.ts";
import { profilesInUse, variablesDefinedBy } from "./catalog.ts";
import { brokenGuards, configMapValue, writtenName } from "./config-map.ts";
import { GUARD_KEYS } from "./config-map-guards.ts";
import type { Part } from "./conflicts.ts";
import {
  annotationsOf,
  type Feature,
  isLeftToOriginal,
  type Key,
  type Keys,
  type Reference,
  type TranslationContext,
  type Values,
} from "./declare.ts";
import type { Spellings, Written } from "./spellings.ts";

export interface ReadingInput {
  object: AnyObject;
  profile: Profile;
  settings: Settings;
  configMap: Readonly<Record<string, string>>;
  spellings: Spellings;
}

export const NO_CONFIG_MAP = {};

/** Of one severity, on one annotation. A list could have one for each of 100,000 entries. */
const MOST_FINDINGS = 100;

/** One feature's reading of one object. */
export class FeatureReading implements TranslationContext<string, Kind> {
  readonly profile: Profile;
  readonly settings: Settings;
  readonly findings: Finding[] = [];
  /** The keys of other features that it has read. */
  readonly peeked: Key<unknown>[] = [];
  /** Whether it has read more of the object than its annotations' values. */
  dependsOnObject = false;
  readonly #input: ReadingInput;
  readonly #feature: Feature;
  readonly #isLeftToOriginal: boolean;
  readonly #configMap: ReadingInput["configMap"];
  readonly #counts = new Map<string, number>();
  /** Where each key's value came from, and the fields that it set where they are not the declared ones. */
  readonly #origins = new Map<Key<unknown>, Omit<Setter, "field">>();
  readonly #fields = new Map<Key<unknown> | undefined, readonly FieldPath[]>();
  #closed: Policy | undefined;
  /** Errors are given as warnings. */
  #isLenient = false;
  #variables: ReadonlySet<string> | undefined;

  constructor(input: ReadingInput, feature: Feature) {
    this.profile = input.profile;
    this.settings = input.settings;
    this.#input = input;
    this.#feature = feature;
    this.#isLeftToOriginal = isLeftToOriginal(feature.dialect, input.object, input.settings);
    this.#configMap = feature.dialect.isAtHome?.(input.profile) === false ? NO_CONFIG_MAP : input.configMap;
  }

  get object(): AnyObject {
    this.dependsOnObject = true;
    return this.#input.object;
  }

  translate(): Part {
    const feature = this.#feature;
    try {
      const values: Values<Keys> = {};
      for (const [field, key] of Object.entries(feature.keys)) values[field] = this.#read(field, key);
      this.#isLenient = this.#mayBeOriginals();
      const policy = feature.translate?.(values, this) ?? {};
      this.#closeForBrokenDefaults(policy);
      const setBy = [...this.#origins].flatMap(([key, origin]) =>
        (this.#fields.get(key) ?? key.sets ?? []).flatMap((field) =>
          valueAt(policy, field) === undefined ? [] : { field, ...origin },
        ),
      );
      return { feature, policy: this.#closed ? mergePolicies([policy, this.#closed]) : policy, setBy };
    } catch (error) {
      // Even a fault of hawser's own stays with the one object.
      const cause = `hawser could not read the annotations for "${this.#feature.title}": ${errorText(error)}`;
      this.#add("error", "RenderFailed", { cause, remedy: "Simplify their values, and report this." });
      return { feature, policy: { closed: true }, setBy: [] };
    }
  }

  isWritten(field: string): boolean {
    return this.#written(this.#feature.keys[field]) !== undefined;
  }

  isPresent(field: string): boolean {
    const key = this.#feature.keys[field];
    return key !== undefined && this.#input.spellings.has(key);
  }

  peek<T>(other: Key<T>): T | undefined {
    this.peeked.push(other);
    const written = this.#written(other);
    return written ? this.#own(other, written, tryParse(other.parser, written.value.trim())) : this.#inherited(other);
  }

  definedVariables(): ReadonlySet<string> {
    this.#variables ??= variablesDefinedBy(this);
    return this.#variables;
  }

  sets(field: string, fields: readonly FieldPath[]): void {
    this.#fields.set(this.#feature.keys[field], fields);
  }

  reject(field: string, cause: string, remedy?: string, line?: number): void {
    this.report("error", "InvalidAnnotation", field, { cause, remedy, line });
  }

  report(severity: Severity, code: FindingCode, field: string, details: Omit<FindingDetails, "annotation">): void {
    const key = this.#feature.keys[field];
    const subject = this.#written(key) ?? { annotation: key && annotationsOf(this.#feature, key)[0] };
    const inherited = severity === "error" && this.#inheritedFrom(key);
    if (inherited) this.#blameAdmin(inherited, details.cause, !!key?.guard);
    else this.#add(this.#isLenient && severity === "error" ? "warning" : severity, code, { ...subject, ...details });
    if (severity !== "error" || !key?.guard) return;
    this.#closed = { ...this.#closed, ...(key.guard === "host" ? { host: { closed: true } } : { closed: true }) };
  }

  noEffect(field: string, cause: string, remedy?: string, line?: number): void {
    this.report("warning", "NoEffect", field, { cause, remedy, line });
  }

  needs(fields: readonly string[], needed: string): void {
    for (const field of fields.filter((candidate) => this.isWritten(candidate))) {
      this.noEffect(field, `has no effect without ${needed}`, "Add that, or remove this annotation.");
    }
  }

  resolve(field: string, reference: Reference): NamespacedName | undefined {
    const own = this.object.metadata.namespace ?? "";
    const namespace = reference.namespace ?? own;
    const target = { namespace, name: reference.name };
    const key = this.#feature.keys[field];
    const [annotation = ""] = key ? annotationsOf(this.#feature, key) : [];
    if (this.#inheritedFrom(key) || mayRefer(this.settings, own, target, annotation)) return target;
    this.report("error", "CrossNamespaceReference", field, {
      cause: `refers to namespace ${namespace}, outside the ${this.#input.object.kind}'s own`,
      remedy: `Copy the object to ${own}, or ask the admin for an entry in security.referenceGrants.${grantedTargets(this.settings, own, annotation)}`,
    });
    return undefined;
  }

  /** While no class follows the original, that may be what serves the Service, and take well-formed values that hawser does not. */
  #mayBeOriginals(): boolean {
    const { isAtHome } = this.#feature.dialect;
    return this.#input.object.kind === "Service" && !!isAtHome && !profilesInUse(this.settings).some(isAtHome);
  }

  /** The ConfigMap's key that gave the value, if one did. */
  #inheritedFrom(key: Key<unknown> | undefined): string | undefined {
    const origin = key && !this.#written(key) ? this.#origins.get(key) : undefined;
    return origin?.key;
  }

  /** The object only gets a warning, and admission lets it pass. */
  #blameAdmin(name: string, fault: string, isGuard: boolean): void {
    const subject = `${name} in the controller ConfigMap ${fault}`;
    const cause = isGuard ? `its routes answer 503, as the guard ${subject}` : subject;
    this.#add("warning", isGuard ? "GlobalGuardBroken" : "NoEffect", { cause, remedy: "Ask the admin to correct it." });
  }

  #closeForBrokenDefaults(policy: Policy): void {
    const broken = brokenGuards(this.#configMap);
    if (broken.size === 0) return;
    for (const key of new Set([...Object.values(this.#feature.keys), ...this.peeked])) {
      const name = key.configMapDefault ?? "";
      if (!broken.has(name) || this.#written(key) || this.#isCleared(key)) continue;
      if (!GUARD_KEYS.get(name)?.(policy, this.peeked.includes(key))) continue;
      this.#closed = { ...this.#closed, closed: true };
      this.#blameAdmin(broken.get(name) ?? name, "is broken", true);
    }
  }

  #written(key: Key<unknown> | undefined): Written | undefined {
    return key && this.#input.spellings.get(key)?.find(({ value }) => key.keepsEmpty || value.trim() !== "");
  }

  /** Records the annotation as the origin of the parsed value. */
  #own<T>(key: Key<unknown>, { annotation, value }: Written, parsed: T): T {
    if (parsed !== undefined) this.#origins.set(key, { from: "annotation", key: annotation, value });
    return parsed;
  }

  #isCleared(key: Key<unknown>): boolean {
    return this.#feature.dialect.clearsWhenEmpty === true && this.#input.spellings.has(key) && !this.#written(key);
  }

  #inherited<T>(key: Key<T>): T | undefined {
    if (this.#isCleared(key)) return undefined;
    const parsed = configMapValue(key, this.#configMap);
    const name = parsed !== undefined && writtenName(key, this.#configMap);
    if (name) this.#origins.set(key, { from: "config-map", key: name, value: this.#configMap[name] ?? "" });
    return parsed;
  }

  #add(severity: Severity, code: FindingCode, details: FindingDetails): void {
    const kind = `${severity} ${details.annotation}`;
    const count = (this.#counts.get(kind) ?? 0) + 1;
    this.#counts.set(kind, count);
    if (count > MOST_FINDINGS + 1) return;
    const rest = {
      annotation: details.annotation,
      cause: `has more than ${MOST_FINDINGS} findings; the rest are left out`,
    };
    this.findings.push(finding(severity, code, refOf(this.#input.object), count > MOST_FINDINGS ? rest : details));
  }

  #read(field: string, key: Key<unknown>): unknown {
    const written = this.#written(key);
    if (this.#isLeftToOriginal && key.isLiteral && !this.#isTakenLiterally(field, key)) return undefined;
    for (const other of this.#input.spellings.get(key) ?? []) {
      if (other.value === written?.value) continue;
      // An empty guard is most often a template variable that nobody filled in.
      if (written || key.guard) {
        const cause = written ? `is overridden by ${written.annotation}` : "is empty, so it guards nothing";
        this.#add("warning", "NoEffect", { ...other, cause, remedy: "Remove it." });
      }
    }
    if (!written) return this.#inherited(key);
    if (key.noEffect) {
      if (written.value.trim().toLowerCase() === key.alreadySo) return undefined;
      const { reason, alternative } = key.noEffect;
      const details = { cause: `has no effect. ${reason}`, remedy: alternative };
      if (!this.#isLeftToOriginal) this.report("warning", "NoEffect", field, details);
      if (!key.noEffect.isChecked) return undefined;
    }
    try {
      if (written.value.length > LONGEST_VALUE)
        throw new InvalidValue(`is longer than ${LONGEST_VALUE} characters`, "Shorten it.");
      const value = key.parser.parse(key.parser.countsLines ? written.value : written.value.trim(), {
        lenient: (usual) => this.#warnLenient(field, usual),
        defines: (name) => this.definedVariables().has(name),
      });
      if (key.differs && !this.#isLeftToOriginal && !key.isSame?.(value, this))
        this.report("info", "BehaviourDiffers", field, { cause: key.differs });
      return this.#own(key, written, value);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      this.reject(field, error.message, error.remedy ?? `Use ${key.parser.accepts}.`, error.line);
      return this.#inherited(key);
    }
  }

  #isTakenLiterally(field: string, key: Key<unknown>): boolean {
    const [own] = this.#input.spellings.get(key) ?? [];
    const text = own?.value.trim();
    if (!own || (text && text === own.value) || key.isPassedOver?.(this)) return true;
    const cause = `${this.#feature.dialect.original} refuses ${text ? "white space around this" : "an empty"} value`;
    const remedy = text ? `Write ${quote(text)}.` : "Give it a value, or remove it.";
    this.report("error", "InvalidAnnotation", field, { ...own, cause, remedy });
    return false;
  }

  #warnLenient(field: string, usual: string): void {
    const cause = `${this.#feature.dialect.original} ignores or refuses this spelling`;
    const remedy = `Write ${quote(usual)}`;
    if (!this.#isLeftToOriginal) {
      const details = { cause: `takes effect here, though ${cause}`, remedy: `${remedy} to get the same from both.` };
      this.report("warning", "NonstandardValue", field, details);
    } else if (this.#feature.keys[field]?.isPassedOver?.(this)) {
      this.report("warning", "NonstandardValue", field, { cause, remedy: `${remedy}.` });
    } else this.reject(field, cause, `${remedy}.`);
  }
}
