import { checkConfigMapKeys } from "../dialects/config-map.ts";
import { isSlipOf } from "../dialects/config-map-guards.ts";
import { type Finding, finding } from "../model/findings.ts";
import type { ObjectRef } from "../model/objects.ts";
import { checkDefaults } from "../policies/annotations.ts";
import { checkPolicyEntries } from "../policies/idle-entries.ts";
import { checkExtraContext, checkSnippets } from "../snippets/check.ts";
import { type ReadOptions, readSettings, SETTINGS_KEY } from "./read.ts";
import type { Settings } from "./schema.ts";

/** What the data of the controller ConfigMap comes to, once it has passed its checks. */
export interface Configuration {
  settings: Settings;
  /** The ingress-nginx keys, as written. */
  configMap: Readonly<Record<string, string>>;
  /** There are no usable settings, so nothing is served. */
  isUnconfigured?: true;
}

export const BASIC_CHECKS = [checkSnippets, checkExtraContext, checkDefaults];

/** The configuration, or none if the settings are bad. A bad ingress-nginx key costs only itself. */
export function readConfiguration(
  data: Readonly<Record<string, string>>,
  object: ObjectRef,
  options: ReadOptions = {},
): { configuration?: Configuration; findings: Finding[] } {
  const { [SETTINGS_KEY]: text = "", ...configMap } = data;
  const { settings, findings: settingsFindings } = readSettings(text, object, {
    checks: [...BASIC_CHECKS, checkPolicyEntries],
    ...options,
  });
  // Under a misspelt key, the settings and their policies would be passed over.
  const stray = text ? undefined : Object.keys(configMap).find((name) => isSlipOf(name, SETTINGS_KEY));
  if (stray) {
    const details = {
      field: ["data", stray],
      cause: "hawser does not read this key",
      remedy: `Name it ${SETTINGS_KEY}.`,
    };
    return { findings: [finding("error", "InvalidSettings", object, details)] };
  }
  const findings = [...settingsFindings, ...checkConfigMapKeys(configMap, object)];
  return settings ? { configuration: { settings, configMap }, findings } : { findings };
}
