import { type Finding, finding, quote } from "../base/findings.ts";
import { type AnyObject, refOf } from "../base/objects.ts";
import { mergeTraced, type Setter, type TracedPolicy } from "../routing/setters.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Configuration } from "../settings/schema.ts";
import { unreadAccessLists } from "./aws/unread-guards.ts";
import { DECLARATIONS, DIALECTS, FEATURES, profilesInUse } from "./catalog.ts";
import { type Conflict, conflictsAmong, type Part, withoutOutrankedDefaults } from "./conflicts.ts";
import { type Dialect, type Feature, isLeftToOriginal, type Key } from "./declare.ts";
import { withoutIgnoredValues } from "./nginx/ignored-values.ts";
import { FeatureReading, NO_CONFIG_MAP, type ReadingInput } from "./reading.ts";
import { spellingsOf } from "./spellings.ts";
import { TranslationCache } from "./translation-cache.ts";
import { unknownAnnotations, unknownAnnotationsOnService } from "./unknown-annotations.ts";
import { unreadGuards } from "./unread-guards.ts";

export interface Translation extends TracedPolicy {
  findings: Finding[];
}

/** The keys to leave out, and why. An admin's default is no request of the tenant's, so it gives way in silence. */
function resolveConflict({ earlier, later }: Conflict, { object, settings }: ReadingInput) {
  const isDefault = ({ key, value }: Setter): boolean =>
    settings.policies.some(({ defaults }) => defaults[key] === value);
  const keysOf = (setters: Setter[]) => setters.flatMap(({ key }) => DECLARATIONS.get(key)?.key ?? []);
  const yielding = [later, earlier].find((side) => side.every(isDefault));
  if (yielding) return { skipped: keysOf(yielding), findings: [], isGuard: false };
  const [first, ...others] = later;
  const list = (all: Setter[]): string => all.map(({ key, value = "" }) => `${key} = ${quote(value)}`).join(" and ");
  const company = others.length > 0 ? `together with ${list(others)}, ` : "";
  const cause = `${company}contradicts ${list(earlier)}, which sets the same behaviour`;
  const remedy = "Keep one dialect's, or make them agree.";
  const details = { annotation: first?.key, value: first?.value, cause, remedy };
  return {
    skipped: keysOf(later),
    findings: [finding("error", "ConflictingAnnotations", refOf(object), details)],
    isGuard: keysOf([...earlier, ...later]).some(({ guard }) => guard),
  };
}

const LONGEST_REMEMBERED = 2000;

function readFeatures(input: ReadingInput, dialects: readonly Dialect[]): Translation {
  const { object, settings } = input;
  const [cache, written] = [TranslationCache.for(input), [...input.spellings.keys()]];
  const variant =
    object.kind === "Service" && dialects.map((one) => one.name + isLeftToOriginal(one, object, settings));
  const cacheKey = JSON.stringify([variant, ...input.spellings.values()]);
  const cached = cache.policies.get(cacheKey);
  // Field by field: a spread gives each result a layout of its own in V8, which slows a large first build.
  if (cached) return { policy: cached.policy, setBy: cached.setBy, findings: [] };

  const features = FEATURES.filter(({ on, dialect }) => on.includes(object.kind) && dialects.includes(dialect));
  const findings: Finding[] = [];
  const peeked = new Map<Feature, Key<unknown>[]>();
  let dependsOnObject = false;
  const read = (feature: Feature): Part => {
    const known = cache.recall(feature, written);
    if (known) return known;
    const reading = new FeatureReading(input, feature);
    const part = reading.translate();
    cache.remember(part, written, reading);
    peeked.set(feature, reading.peeked);
    dependsOnObject ||= reading.dependsOnObject;
    findings.push(...reading.findings);
    return part;
  };
  const all = features.map(read);
  const parts = all.filter(({ policy }) => Object.values(policy).some((value) => value !== undefined));
  const outcomes = conflictsAmong(parts).map((conflict) => resolveConflict(conflict, input));
  if (outcomes.length === 0) {
    const merged = mergeTraced(withoutOutrankedDefaults(parts));
    const isReusable = !dependsOnObject && findings.length === 0 && cacheKey.length <= LONGEST_REMEMBERED;
    if (isReusable) cache.policies.keep(cacheKey, merged);
    return { policy: merged.policy, setBy: merged.setBy, findings };
  }
  const skipped = new Set(outcomes.flatMap((outcome) => outcome.skipped));
  const spellings = new Map([...input.spellings].filter(([key]) => !skipped.has(key)));
  const isAffected = (feature: Feature): boolean =>
    [...Object.values(feature.keys), ...(peeked.get(feature) ?? [])].some((key) => skipped.has(key));
  const again = all.map((part) =>
    isAffected(part.feature) ? new FeatureReading({ ...input, spellings }, part.feature).translate() : part,
  );
  const rest = mergeTraced(withoutOutrankedDefaults(again));
  if (outcomes.some(({ isGuard }) => isGuard) || parts.some(({ policy }) => policy.closed)) rest.policy.closed = true;
  return { ...rest, findings: [...findings, ...outcomes.flatMap((outcome) => outcome.findings)] };
}

/** What an object's annotations ask for. The controller ConfigMap fills in for those of an Ingress. */
export function translate(
  object: AnyObject,
  { settings, configMap }: Configuration,
  profile: Profile = settings.profiles.standard,
): Translation {
  const isService = object.kind === "Service";
  const dialects = isService ? DIALECTS.filter((one) => one.readsService?.(object, settings) ?? true) : DIALECTS;
  const defaults = object.kind === "Ingress" ? configMap : NO_CONFIG_MAP;
  const profiles = isService ? profilesInUse(settings) : [profile];
  const written = spellingsOf(object, profiles);
  const lenient = profile.conventions === "ingress-nginx" ? withoutIgnoredValues(written, object) : undefined;
  const input = { object, profile, settings, configMap: defaults, spellings: lenient?.spellings ?? written };
  const { policy, setBy, findings } = readFeatures(input, dialects);
  const unknown = isService
    ? unknownAnnotationsOnService(object, dialects, settings)
    : unknownAnnotations(object, profiles);
  const broken = isService ? unreadAccessLists(object, settings) : unreadGuards(object, settings, profile);
  const others = [...unknown, ...(lenient?.findings ?? []), ...findings].filter(
    (one) => !broken.some(({ annotation }) => annotation === one.annotation),
  );
  return { policy: broken.length > 0 ? { ...policy, closed: true } : policy, setBy, findings: [...broken, ...others] };
}
