import { isDeepStrictEqual } from "node:util";
import { NO_RULES, type RuleSet, restoreRules } from "../shared/annotations/custom/rule-set.ts";
import { parseKey } from "../shared/annotations/custom/scope.ts";
import type { Cluster } from "../shared/app/cluster.ts";
import { adoptRules } from "../shared/app/custom-annotations/rules.ts";
import { asInForce, type InForce, readInForce, UNCONFIGURED } from "../shared/app/in-force.ts";
import type { LastGood } from "../shared/app/last-good.ts";
import { type Finding, finding, isError } from "../shared/base/findings.ts";
import type { ConfigMap, ObjectRef } from "../shared/base/objects.ts";
import { isForNewerRelease } from "../shared/settings/release.ts";
import type { LastGoodStore } from "./last-good.ts";
import type { Metrics } from "./metrics.ts";

type Data = Readonly<LastGood["configMap"]>;

/** Marks the object that stands in the cluster's table for a deleted ConfigMap. */
export const STAND_IN_UID = "last-good";

function savedFormOf({ spec, guards }: RuleSet): LastGood["rules"] {
  return spec ? { spec, guards } : { guards };
}

function customAnnotationsOf({ metadata }: ConfigMap): Data {
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([name]) => parseKey(name)));
}

/** Decides which settings and rules are in force: the stored ones, or the last good ones while those are bad or gone. */
export class ConfigurationKeeper {
  #settingsFindings: Finding[] = [];
  #rulesFindings: Finding[] = [];
  /** What HAProxy last accepted. */
  #lastGood: Data | undefined;
  #lastGoodRules = NO_RULES;
  #lastGoodAnnotations: Data = {};
  #areSnippetsFailing = false;
  /** The ConfigMap's custom annotations, which are kept if it is deleted. */
  #annotations: Data = {};
  #seen: { data: Data | undefined; tolerateUnknownKeys: boolean } | undefined;
  #inForce: Data | undefined;
  /** Whether `#inForce` has the stored settings, and is still to be saved as the last good ones. */
  #isNew = false;
  /** Tells a deleted ConfigMap from one that has not been made yet. */
  #hasExisted = false;

  constructor(
    readonly cluster: Cluster,
    readonly object: ObjectRef,
    /** The text of `--settings`. */
    readonly base: string,
    /** The last good settings are loaded from the first store that has any. */
    readonly stores: readonly LastGoodStore[],
    readonly metrics: Metrics,
  ) {}

  /** What is wrong with the stored settings and rules. */
  get findings(): Finding[] {
    const cause = "there are no last good settings, so this pod serves nothing and is not ready";
    const details = { cause, remedy: "Correct the settings." };
    const unconfigured = this.#inForce ? [] : [finding("error", "NoUsableSettings", this.object, details)];
    return [...this.#settingsFindings, ...unconfigured, ...this.#rulesFindings];
  }

  load(): void {
    for (const store of this.stores) {
      const stored = store.load();
      if (!stored) continue;
      this.#lastGood = stored.configMap;
      this.#hasExisted = this.cluster.options.configMap !== undefined;
      this.#annotations = this.#lastGoodAnnotations = stored.annotations;
      const inherited = this.#read(this.#lastGood)?.configuration.settings;
      if (inherited) this.cluster.inheritedSettings.set(inherited);
      this.#lastGoodRules = restoreRules(stored.rules);
      this.cluster.customRules.set(this.#lastGoodRules);
      return;
    }
  }

  /** Reads the ConfigMap and the ValidationRules again if they have changed. */
  update(): void {
    this.#rulesFindings = adoptRules(this.cluster);
    this.metrics.configurationValid.set({ source: "rules" }, this.#rulesFindings.length > 0 ? 0 : 1);
    const stored = this.#stored();
    const seen = { data: stored && (stored.data ?? {}), tolerateUnknownKeys: isForNewerRelease(stored) };
    if (isDeepStrictEqual(seen, this.#seen)) return;
    this.#seen = seen;
    this.#hasExisted ||= stored !== undefined;
    if (!stored && this.#hasExisted) this.#keepAfterDeletion();
    else this.#useStored(seen.data ?? {}, seen.tolerateUnknownKeys);
  }

  /** Settings with a snippet that does not render serve, but do not replace the last good ones. */
  noteSnippets(areFailing: boolean): void {
    this.#areSnippetsFailing = areFailing;
    this.metrics.configurationValid.set({ source: "snippets" }, areFailing ? 0 : 1);
  }

  /** Call it once HAProxy runs with the settings and rules in force. Saves them as the last good ones. */
  confirm(): void {
    // Bad settings never lead to a save, which could overwrite what other replicas serve.
    const hasNewSettings = this.#isNew && !(this.#areSnippetsFailing && this.#lastGood);
    if (hasNewSettings) [this.#lastGood, this.#isNew] = [this.#inForce, false];
    const configMap = this.#lastGood;
    if (!configMap) return;
    const [rules, annotations] = [this.cluster.customRules.get(), this.#annotations];
    const hasNewRules =
      rules !== this.#lastGoodRules && !isDeepStrictEqual(savedFormOf(rules), savedFormOf(this.#lastGoodRules));
    const hasChanges = hasNewSettings || hasNewRules || !isDeepStrictEqual(annotations, this.#lastGoodAnnotations);
    [this.#lastGoodRules, this.#lastGoodAnnotations] = [rules, annotations];
    if (!hasChanges) return;
    for (const store of this.stores) store.save({ format: 1, configMap, annotations, rules: savedFormOf(rules) });
  }

  get hasLastGood(): boolean {
    return this.#lastGood !== undefined;
  }

  get isUntried(): boolean {
    return this.#inForce !== undefined && !isDeepStrictEqual(this.#inForce, this.#lastGood ?? {});
  }

  /** Undoes `reject`. */
  retry(): void {
    this.#seen = undefined;
    this.update();
  }

  /** Goes back to the last good settings. False if those are in force already. */
  reject(reason: string): boolean {
    if (!this.isUntried) return false;
    const inForce = this.#lastGood && this.#read(this.#lastGood);
    const details = {
      cause: `HAProxy refused these settings: ${reason}`,
      remedy: inForce && "The last good settings keep serving.",
    };
    this.#put(inForce, [...this.#settingsFindings, finding("error", "InvalidSettings", this.object, details)]);
    return true;
  }

  /** The ConfigMap, if it exists. Otherwise its custom annotations, which may be guards, stay in the table. */
  #stored(): ConfigMap | undefined {
    const key = this.cluster.options.configMap ?? "";
    const stored = this.cluster.objects.ConfigMap.get(key);
    if (stored?.metadata.uid === STAND_IN_UID) return undefined;
    if (stored) this.#annotations = customAnnotationsOf(stored);
    else if (key && Object.keys(this.#annotations).length > 0) {
      const { namespace, name } = this.object;
      const metadata = { namespace, name, uid: STAND_IN_UID, annotations: this.#annotations };
      this.cluster.set("ConfigMap", key, { apiVersion: "v1", kind: "ConfigMap", metadata });
    }
    return stored;
  }

  #useStored(data: Data, tolerateUnknownKeys: boolean): void {
    const read = readInForce(data, this.#lastGood, this.object, { base: this.base, tolerateUnknownKeys });
    this.#put(read.inForce, read.findings);
    this.#isNew = read.areSettingsGood;
  }

  #keepAfterDeletion(): void {
    const data = this.#inForce ?? this.#lastGood;
    const details = {
      cause: data ? "does not exist, so its last good settings keep serving" : "does not exist",
      remedy: "Apply it again. To return to the defaults, apply it empty.",
    };
    const wasEmpty = Object.keys({ ...data, ...this.#annotations }).length === 0;
    this.#put(data && this.#read(data), wasEmpty ? [] : [finding("error", "SettingsDeleted", this.object, details)]);
  }

  #read(data: Data): InForce | undefined {
    return asInForce(data, this.object, this.base);
  }

  #put(inForce: InForce | undefined, findings: Finding[]): void {
    [this.#inForce, this.#settingsFindings, this.#isNew] = [inForce?.data, findings, false];
    this.cluster.configuration.set(inForce?.configuration ?? UNCONFIGURED);
    this.metrics.configurationValid.set({ source: "settings" }, inForce && !findings.some(isError) ? 1 : 0);
  }
}
