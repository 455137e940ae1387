import { isSnippetKey, looksSecret } from "../base/confidential.ts";
import { type Finding, type FindingDetails, finding } from "../base/findings.ts";
import { nearest } from "../base/nearest.ts";
import type { ObjectRef } from "../base/objects.ts";
import { boolean, LONGEST_VALUE, tryParse } from "../base/parser.ts";
import { mergePolicies } from "../routing/fields.ts";
import { backendDefaultsOf } from "../routing/model.ts";
import type { GlobalPolicy } from "../routing/policy.ts";
import type { StandIn } from "../settings/read.ts";
import type { Configuration } from "../settings/schema.ts";
import { FEATURES, variablesDefinedBy } from "./catalog.ts";
import {
  CLIENT_ADDRESS_SWITCHES,
  GUARD_KEYS,
  guardMeantBy,
  guardsAllTraffic,
  guardsClientAddress,
  withPrefixes,
} from "./config-map-guards.ts";
import { configMapNamesOf, type Key, REMARKS, type TranslationContext } from "./declare.ts";
import { tlsSessions } from "./nginx/guards/tls-sessions.ts";
import { faultIn } from "./parsers.ts";

type Data = Readonly<Record<string, string>>;

/** The keys that the controller ConfigMap may hold. */
export const CONFIG_MAP_KEYS: ReadonlyMap<string, Key<unknown>> = new Map(
  FEATURES.flatMap(({ keys }) => Object.values(keys)).flatMap((key) =>
    configMapNamesOf(key).map((name) => [name, key] as const),
  ),
);

/** The name under which the ConfigMap sets the key. */
export function writtenName(key: Key<unknown>, data: Data): string | undefined {
  return configMapNamesOf(key).find((name) => (key.keepsEmpty ? data[name] !== undefined : data[name]?.trim()));
}

export function configMapValue<T>(key: Key<T>, data: Data): T | undefined {
  const name = key.configMapDefault && writtenName(key, data);
  return name ? tryParse(key.parser, data[name]?.trim() ?? "") : undefined;
}

function keysIn(data: Data): Pick<TranslationContext, "peek"> {
  return { peek: (other) => configMapValue(other, data) };
}

const knownGlobals = new WeakMap<Configuration, GlobalPolicy>();

export function globalPolicyOf(configuration: Configuration): GlobalPolicy {
  const known = knownGlobals.get(configuration);
  if (known) return known;
  const { settings, configMap, isUnconfigured } = configuration;
  const { classes, profiles } = settings;
  const policies = FEATURES.map((feature) => {
    const values = Object.entries(feature.keys).map(([field, key]) => [field, configMapValue(key, configMap)]);
    const policy = feature.translateGlobal?.(Object.fromEntries(values), keysIn(configMap)) ?? {};
    const names = Object.values(feature.keys).flatMap(
      (key) =>
        (configMapValue(key, configMap) && !holdsSecret(key.name) ? writtenName(key, configMap) : undefined) ?? [],
    );
    const setBy = Object.keys(policy).flatMap((field) =>
      names.map((key) => ({ field, key, value: configMap[key] ?? "" })),
    );
    return { ...policy, setBy };
  });
  const global: GlobalPolicy = {
    ...mergePolicies([
      ...policies,
      { limitStatuses: Object.values(profiles).map((one) => one.rateLimitStatus), setBy: [] },
    ]),
    closed: isUnconfigured || [...brokenGuards(configMap).keys()].some(guardsAllTraffic),
    // hawser's own class for that profile has no load balancer from before.
    answersHealthChecks: Object.entries(classes).some(
      ([name, one]) => one === "ingress-nginx" && name !== "hawser-nginx",
    ),
    ownBackends: backendDefaultsOf(profiles.standard),
    classBackends: [...new Set(Object.values(classes))].map((name) => backendDefaultsOf(profiles[name])),
  };
  knownGlobals.set(configuration, global);
  return global;
}

/** What is wrong with the value of a key that hawser reads. */
export function faultOf(name: string, value: string, data: Data): Pick<FindingDetails, "cause" | "remedy"> | undefined {
  const key = CONFIG_MAP_KEYS.get(name);
  if (!key || key.noEffect) return undefined;
  if (value.length > LONGEST_VALUE)
    return { cause: `is longer than ${LONGEST_VALUE} characters`, remedy: "Shorten it." };
  return value.trim() === ""
    ? undefined
    : faultIn(key.parser, value, (variable) => variablesDefinedBy(keysIn(data)).has(variable));
}

/** The guard that an entry asks for and does not get. */
function guardBrokenBy(name: string, value: string, data: Data): string | undefined {
  const isKnown = CONFIG_MAP_KEYS.has(name);
  // A snippet reaches as far as a blocklist.
  if (CONFIG_MAP_KEYS.get(name)?.remarks?.(keysIn(data)).hasBrokenGuard) return "block-cidrs";
  const guard = isKnown ? name : guardMeantBy(name);
  const key = CONFIG_MAP_KEYS.get(guard ?? "");
  if (!guard || !key || !GUARD_KEYS.has(guard) || value.trim() === "") return undefined;
  const isOn = (other: string): boolean => tryParse(boolean, data[other]?.trim() ?? "") === true;
  if (guardsClientAddress(guard) && !CLIENT_ADDRESS_SWITCHES.some(isOn)) return undefined;
  const isBroken = isKnown
    ? writtenName(key, data) === name && faultOf(name, value, data) !== undefined
    : writtenName(key, data) === undefined && tryParse(key.parser, value.trim()) !== false;
  return isBroken ? key.configMapDefault : undefined;
}

const knownBreaks = new WeakMap<Data, ReadonlyMap<string, string>>();

/** Each broken guard's `configMapDefault`, to the entry that is at fault. */
export function brokenGuards(data: Data): ReadonlyMap<string, string> {
  const known = knownBreaks.get(data);
  if (known) return known;
  const broken = new Map<string, string>();
  for (const [name, value] of Object.entries(data)) {
    const guard = guardBrokenBy(name, value, data);
    if (guard) broken.set(guard, name);
  }
  knownBreaks.set(data, broken);
  return broken;
}

const CLOSES = "so what it would guard answers 503";

/** A ConfigMap copied from ingress-nginx holds many keys that only tune nginx, so most unknown ones are warnings. */
function unknownKeyFinding(name: string, value: string, data: Data, object: ObjectRef): Finding {
  // The value is no part of the fault, and may be a secret.
  const field = ["data", name];
  const prefixed = withPrefixes(name).find((one) => CONFIG_MAP_KEYS.has(one));
  const meant = prefixed ?? guardMeantBy(name) ?? nearest(name, [...CONFIG_MAP_KEYS.keys(), "settings.yaml"]);
  const remedy = meant ? `Did you mean ${meant}?` : "Remove it.";
  if (!guardBrokenBy(name, value, data)) {
    return finding("warning", "NoEffect", object, { field, cause: "hawser does not read this key", remedy });
  }
  return finding("error", "InvalidSettings", object, { field, cause: `is a misspelt guard, ${CLOSES}`, remedy });
}

function remarkFindings(name: string, key: Key<unknown>, data: Data, object: ObjectRef): Finding[] {
  const { remarks = [], hasBrokenGuard } = key.remarks?.(keysIn(data)) ?? {};
  return remarks.map(({ kind, cause, remedy, line }) => {
    const details = { field: ["data", name], cause, remedy, line };
    if (kind !== "error") return finding(REMARKS[kind][0], REMARKS[kind][1], object, details);
    return finding(
      "error",
      "InvalidSettings",
      object,
      hasBrokenGuard ? { ...details, cause: `${cause}, ${CLOSES}` } : details,
    );
  });
}

/** Whether no message or report may repeat the key's value. */
export function holdsSecret(name: string): boolean {
  if (CONFIG_MAP_KEYS.get(name)?.setting && isSnippetKey(name)) return true;
  return CONFIG_MAP_KEYS.has(name) ? name === tlsSessions.keys.ticketKey.name : looksSecret(name);
}

/** `names` limits the findings to some keys, which are still read beside all the others. */
export function checkConfigMapKeys(data: Data, object: ObjectRef, names = Object.keys(data)): Finding[] {
  return names.flatMap((name) => {
    const value = data[name] ?? "";
    const key = CONFIG_MAP_KEYS.get(name);
    if (!key) return [unknownKeyFinding(name, value, data, object)];
    const place = { field: ["data", name], value: holdsSecret(name) ? undefined : value };
    const warn = (cause: string, remedy: string) => [
      finding("warning", "NoEffect", object, { ...place, cause, remedy }),
    ];
    if (key.noEffect) {
      const { reason, alternative } = key.noEffect;
      const cause = key.differs
        ? `has no effect, and that shows. ${reason} ${key.differs}`
        : `has no effect. ${reason}`;
      return ["", key.alreadySo].includes(value.trim().toLowerCase()) ? [] : warn(cause, alternative);
    }
    const fault = faultOf(name, value, data);
    if (fault) {
      const cause = guardBrokenBy(name, value, data) ? `${fault.cause}, ${CLOSES}` : fault.cause;
      return [finding("error", "InvalidSettings", object, { ...place, ...fault, cause })];
    }
    if (key.remarks) return remarkFindings(name, key, data, object);
    const winner = writtenName(key, data) ?? name;
    return value.trim() && data[winner] !== value ? warn(`is overridden by ${winner}`, "Remove it.") : [];
  });
}

/** The settings for which keys stand in. */
export function settingsFromKeys(data: Data, ownNamespace: string): StandIn[] {
  return [...new Set(CONFIG_MAP_KEYS.values())].flatMap((key) => {
    const [name, own] = key.setting ? [writtenName(key, data), configMapValue(key, data)] : [];
    if (!key.setting || !name || own === undefined) return [];
    return { key: name, path: key.setting.path, value: key.setting.value?.(own, ownNamespace) ?? own };
  });
}

/** How a key of the controller ConfigMap differs from the original's, with the value that it has there. */
export function differenceOfKey(name: string, data: Data): string | undefined {
  const [key, text] = [CONFIG_MAP_KEYS.get(name), data[name]?.trim()];
  const value = key && text ? tryParse(key.parser, text) : undefined;
  return value === undefined || key?.isSame?.(value, keysIn(data)) ? undefined : key?.differs;
}
