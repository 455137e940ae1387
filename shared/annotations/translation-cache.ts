import { Recent } from "../base/recent.ts";
import type { AnyFeature, Key } from "./declare.ts";
import type { FeatureReading, ReadingInput } from "./reading.ts";

const RECENT_POLICIES = 256;

interface Remembered {
  policy: object;
  /** The keys that the feature would have read. */
  keys: ReadonlySet<Key<unknown>>;
}

/**
 * What features make of an object that has none of their keys. An object uses few features, and for the rest
 * the answer is the same as for its neighbours, unless the feature looked at the object itself.
 */
export class TranslationCache {
  static readonly #known = new WeakMap<object, TranslationCache>();
  /** Whole policies, by the annotations that alone led to them. Many objects have the same ones. */
  readonly policies = new Recent<object>(RECENT_POLICIES);
  readonly #results = new Map<AnyFeature, Remembered>();

  private constructor(
    readonly settings: ReadingInput["settings"],
    readonly configMap: ReadingInput["configMap"],
  ) {}

  /** `scope` stands for all else that features may read, such as the profile. */
  static within(scope: object, { settings, configMap }: ReadingInput): TranslationCache {
    const known = TranslationCache.#known.get(scope);
    if (known?.settings === settings && known.configMap === configMap) return known;
    const fresh = new TranslationCache(settings, configMap);
    TranslationCache.#known.set(scope, fresh);
    return fresh;
  }

  recall(feature: AnyFeature, written: readonly Key<unknown>[]): object | undefined {
    const remembered = this.#results.get(feature);
    return remembered && !written.some((key) => remembered.keys.has(key)) ? remembered.policy : undefined;
  }

  remember(feature: AnyFeature, written: readonly Key<unknown>[], reading: FeatureReading, policy: object): void {
    if (reading.isParticular || reading.findings.length > 0 || this.#results.has(feature)) return;
    const keys = new Set([...Object.values(feature.keys), ...reading.peeked]);
    if (!written.some((key) => keys.has(key))) this.#results.set(feature, { policy, keys });
  }
}
