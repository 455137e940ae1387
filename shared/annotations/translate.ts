import { type Finding, finding, quote } from "../base/findings.ts";
import { type Ingress, refOf, type Service } from "../base/objects.ts";
import { mergePolicies, type Policy, type ServicePolicy } from "../routing/policy.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Settings } from "../settings/schema.ts";
import { closedByUnreadGuards } from "./aws/unread-guards.ts";
import { DIALECTS, INGRESS_FEATURES, SERVICE_FEATURES } from "./catalog.ts";
import { type Conflict, conflictsAmong, type Part, type Setters } from "./conflicts.ts";
import { type AnyFeature, isLeftToOriginal, type Keys, type Values } from "./declare.ts";
import { type FeatureReading, IngressReading, type ReadingInput, ServiceReading } from "./reading.ts";
import { type Spellings, spellingsOf, type Written } from "./spellings.ts";
import { TranslationCache } from "./translation-cache.ts";
import { unknownAnnotations, unknownAnnotationsOnService } from "./unknown-annotations.ts";
import { unreadGuards } from "./unread-guards.ts";

export interface TranslationInput {
  ingress: Ingress;
  profile: Profile;
  settings: Settings;
  configMap: Readonly<Record<string, string>>;
}

export interface Translation<P = Policy> {
  policy: P;
  findings: Finding[];
}

function writtenFor({ keys }: Setters, spellings: Spellings): Written[] {
  return keys.flatMap((key) => spellings.get(key)?.[0] ?? []);
}

/** The keys to leave out, and why. An admin's default is no request of the tenant's, so it gives way in silence. */
function settle({ earlier, later }: Conflict, { object, settings, spellings }: ReadingInput) {
  const isDefault = ({ annotation, value }: Written): boolean =>
    settings.policies.some(({ defaults }) => defaults[annotation] === value);
  const yielding = [later, earlier].find((side) => writtenFor(side, spellings).every(isDefault));
  if (yielding) return { skipped: yielding.keys, findings: [], isGuard: false };
  const [first, ...others] = writtenFor(later, spellings);
  const list = (all: Written[]): string =>
    all.map(({ annotation, value }) => `${annotation} = ${quote(value)}`).join(" and ");
  const company = others.length > 0 ? `together with ${list(others)}, ` : "";
  const cause = `${company}contradicts ${list(writtenFor(earlier, spellings))}, which sets the same behaviour`;
  const details = { ...first, cause, remedy: "Keep one dialect's, or make them agree." };
  return {
    skipped: later.keys,
    findings: [finding("error", "ConflictingAnnotations", refOf(object), details)],
    isGuard: [...earlier.keys, ...later.keys].some(({ guard }) => guard),
  };
}

/** How one kind of object is read. */
interface Reader<F, R, P> {
  features(): readonly F[];
  /** Objects with the same scope, settings and ConfigMap differ only in themselves. */
  scope: object;
  /** What else of the object, but for its annotations, decides how they are read. */
  variant?: string;
  open(input: ReadingInput, feature: F): R;
  toPolicy(feature: F, values: Values<Keys>, reading: R): P | undefined;
}

const NO_CONFIG_MAP = {};
const LONGEST_REMEMBERED = 2000;

function translateAll<F extends AnyFeature, R extends FeatureReading, P extends { closed?: true }>(
  { object, settings, configMap }: Omit<ReadingInput, "spellings">,
  { features, scope, variant, open, toPolicy }: Reader<F, R, P>,
): Translation<P> {
  const input = { object, settings, configMap, spellings: spellingsOf(object) };
  const [cache, written] = [TranslationCache.within(scope, input), [...input.spellings.keys()]];
  const wording = JSON.stringify([variant, ...input.spellings.values()]);
  const usual = cache.policies.get(wording) as P | undefined;
  if (usual) return { policy: usual, findings: [] };
  let isParticular = false;
  const read = (feature: F, from: ReadingInput) => {
    const reading = open(from, feature);
    const policy = reading.translate((values) => toPolicy(feature, values, reading));
    isParticular ||= reading.isParticular;
    return { reading, policy };
  };
  const [policies, parts, findings]: [P[], Part[], Finding[]] = [[], [], []];
  for (const feature of features()) {
    const known = cache.recall(feature, written) as P | undefined;
    if (known) {
      policies.push(known);
      continue;
    }
    const { reading, policy } = read(feature, input);
    cache.remember(feature, written, reading, policy);
    const policyFor = (spellings: Spellings) => read(feature, { ...input, spellings, configMap: NO_CONFIG_MAP }).policy;
    policies.push(policy);
    parts.push({ feature, policy, policyFor });
    findings.push(...reading.findings);
  }
  const outcomes = conflictsAmong(parts, input.spellings).map((conflict) => settle(conflict, input));
  if (outcomes.length === 0) {
    const policy = mergePolicies(policies);
    const isUsual = !isParticular && findings.length === 0 && wording.length <= LONGEST_REMEMBERED;
    if (isUsual) cache.policies.keep(wording, policy);
    return { policy, findings };
  }

  const skipped = new Set(outcomes.flatMap((outcome) => outcome.skipped));
  const spellings = new Map([...input.spellings].filter(([key]) => !skipped.has(key)));
  const policy = mergePolicies(features().map((feature) => read(feature, { ...input, spellings }).policy));
  const isClosed = outcomes.some(({ isGuard }) => isGuard) || policies.some(({ closed }) => closed);
  return {
    policy: isClosed ? { ...policy, closed: true } : policy,
    findings: [...findings, ...outcomes.flatMap((outcome) => outcome.findings)],
  };
}

export function translateAnnotations({ ingress, profile, settings, configMap }: TranslationInput): Translation {
  const { policy, findings } = translateAll(
    { object: ingress, settings, configMap },
    {
      features: () => INGRESS_FEATURES,
      scope: profile,
      open: (input, feature) => new IngressReading(input, feature, ingress, profile),
      toPolicy: (feature, values, reading) => feature.translate?.(values, reading),
    },
  );
  const broken = unreadGuards(ingress, settings);
  const unknown = unknownAnnotations(ingress).filter(
    (one) => !broken.some(({ annotation }) => annotation === one.annotation),
  );
  return {
    policy: broken.length > 0 ? { ...policy, closed: true } : policy,
    findings: [...broken, ...unknown, ...findings],
  };
}

export function translateService(service: Service, settings: Settings): Translation<ServicePolicy> {
  const dialects = DIALECTS.filter((dialect) => dialect.readsService?.(service, settings) ?? true);
  const { policy, findings } = translateAll(
    { object: service, settings, configMap: NO_CONFIG_MAP },
    {
      features: () => SERVICE_FEATURES.filter(({ dialect }) => dialects.includes(dialect)),
      scope: settings,
      variant: dialects.map((dialect) => dialect.name + isLeftToOriginal(dialect, service, settings)).join(),
      open: (input, feature) => new ServiceReading(input, feature, service),
      toPolicy: (feature, values, reading) => feature.translate?.(values, reading),
    },
  );
  return closedByUnreadGuards(service, settings, policy, [
    ...unknownAnnotationsOnService(service, dialects, settings),
    ...findings,
  ]);
}
