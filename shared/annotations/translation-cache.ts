import type { Kind } from "../base/objects.ts";
import { Recent } from "../base/recent.ts";
import type { TracedPolicy } from "../routing/setters.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Part } from "./conflicts.ts";
import type { Feature, Key } from "./declare.ts";
import type { FeatureReading, ReadingInput } from "./reading.ts";

const RECENT_POLICIES = 256;

/**
 * Results that do not depend on the object itself, for all objects of one kind and profile. An object uses few
 * features, and what the others make of it is the same as for any other object.
 */
export class TranslationCache {
  static readonly #known = new WeakMap<Profile, Partial<Record<Kind, TranslationCache>>>();
  /** Whole policies, by the annotations that alone led to them. Many objects have the same ones. */
  readonly policies = new Recent<TracedPolicy>(RECENT_POLICIES);
  /** What each feature gives where none of the keys that it reads is written. */
  readonly #unasked = new Map<Feature, { part: Part; keys: ReadonlySet<Key<unknown>> }>();

  private constructor(
    readonly settings: ReadingInput["settings"],
    readonly configMap: ReadingInput["configMap"],
  ) {}

  static for({ object: { kind }, profile, settings, configMap }: ReadingInput): TranslationCache {
    const byKind = TranslationCache.#known.get(profile);
    const known = byKind?.[kind];
    if (known?.settings === settings && known.configMap === configMap) return known;
    const fresh = new TranslationCache(settings, configMap);
    TranslationCache.#known.set(profile, { ...byKind, [kind]: fresh });
    return fresh;
  }

  recall(feature: Feature, written: readonly Key<unknown>[]): Part | undefined {
    const remembered = this.#unasked.get(feature);
    return remembered && !written.some((key) => remembered.keys.has(key)) ? remembered.part : undefined;
  }

  remember(part: Part, written: readonly Key<unknown>[], reading: FeatureReading): void {
    if (reading.dependsOnObject || reading.findings.length > 0 || this.#unasked.has(part.feature)) return;
    const keys = new Set([...Object.values(part.feature.keys), ...reading.peeked]);
    if (!written.some((key) => keys.has(key))) this.#unasked.set(part.feature, { part, keys });
  }
}
