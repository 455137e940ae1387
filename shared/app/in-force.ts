// What the agent and the webhook make of the controller ConfigMap while it is bad or gone.
import { faultOf } from "../annotations/config-map.ts";
import { GUARD_KEYS } from "../annotations/config-map-guards.ts";
import { among, type Finding, isError } from "../base/findings.ts";
import type { ObjectRef } from "../base/objects.ts";
import { type ReadOptions, readSettings, SETTINGS_KEY } from "../settings/read.ts";
import { type Configuration, DEFAULT_SETTINGS } from "../settings/schema.ts";
import { readConfiguration } from "./controller-map.ts";

type Data = Readonly<Record<string, string>>;

/** The defaults would lack the admin's policies, so this serves nothing, and takes no object's status. */
export const UNCONFIGURED: Configuration = {
  settings: { ...DEFAULT_SETTINGS, classes: {}, statusPatches: { enabled: false } },
  configMap: {},
  isUnconfigured: true,
};

export interface InForce {
  /** The ConfigMap's data, mended from the last good. */
  data: Data;
  configuration: Configuration;
}

/** A guard's earlier value may let in someone whom the new one was to keep out, so a bad guard stays bad. */
function withLastGoodValues(stored: Data, lastGood: Data = {}): Data {
  const mended = Object.entries(stored).map(([name, value]) => {
    const isMendable = !GUARD_KEYS.has(name) && faultOf(name, value, stored) !== undefined;
    return [name, isMendable ? (lastGood[name] ?? value) : value];
  });
  return Object.fromEntries(mended);
}

/**
 * For settings that have served, perhaps under another release, which knew other keys and made fewer checks.
 * Undefined only if they cannot be read at all.
 */
export function asInForce(data: Data, object: ObjectRef, base?: string): InForce | undefined {
  const { [SETTINGS_KEY]: text = "", ...configMap } = data;
  const { settings } = readSettings(text, object, { base, tolerateUnknownKeys: true });
  return settings && { data, configuration: { settings, configMap } };
}

/** Admission lets such an update through, and going back to the last good settings would mend nothing. */
function hasOnlyOldFaults(findings: Finding[], findingsOnLastGood: Finding[]): boolean {
  const faults = findings.filter((one) => isError(one) && one.field?.[1] === SETTINGS_KEY);
  return faults.length > 0 && faults.every(among(findingsOnLastGood));
}

/** The last good settings with the stored keys. A key that has gone stays, as the bad settings may have replaced it. */
function underLastGoodSettings(stored: Data, lastGood: Data): Data {
  return { ...lastGood, ...stored, [SETTINGS_KEY]: lastGood[SETTINGS_KEY] ?? "" };
}

/** Nothing is in force if the settings are bad and there are no last good ones. */
export function readInForce(
  stored: Data,
  lastGood: Data | undefined,
  object: ObjectRef,
  options: Omit<ReadOptions, "checks">,
): { inForce?: InForce; areSettingsGood: boolean; findings: Finding[] } {
  const { configuration, findings } = readConfiguration(stored, object, options);
  const data = withLastGoodValues(stored, lastGood);
  if (configuration) {
    const { [SETTINGS_KEY]: _settings, ...configMap } = data;
    return { inForce: { data, configuration: { ...configuration, configMap } }, areSettingsGood: true, findings };
  }
  if (!lastGood) return { areSettingsGood: false, findings };
  const isNoWorse = hasOnlyOldFaults(findings, readConfiguration(lastGood, object, options).findings);
  const inForce = asInForce(isNoWorse ? data : underLastGoodSettings(data, lastGood), object, options.base);
  return { inForce, areSettingsGood: isNoWorse && inForce !== undefined, findings };
}
