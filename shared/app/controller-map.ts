import { checkConfigMapKeys, settingsFromKeys } from "../annotations/config-map.ts";
import { isSlipOf } from "../annotations/config-map-guards.ts";
import { type Finding, finding } from "../base/findings.ts";
import type { ObjectRef } from "../base/objects.ts";
import { checkDefaults } from "../governance/annotations.ts";
import { checkGlobs } from "../governance/glob-checks.ts";
import { checkIdleEntries } from "../governance/idle-entries.ts";
import { checkForHaproxy } from "../haproxy/check-settings.ts";
import { checkExtraContext, checkSnippets } from "../haproxy/snippets/check.ts";
import { type ReadOptions, readSettings, SETTINGS_KEY } from "../settings/read.ts";
import type { Configuration } from "../settings/schema.ts";

export const BASIC_CHECKS = [checkSnippets, checkExtraContext, checkDefaults];

/** The configuration, or none if the settings are bad. A key with a bad value costs only itself. */
export function readConfiguration(
  data: Readonly<Record<string, string>>,
  object: ObjectRef,
  options: ReadOptions = {},
): { configuration?: Configuration; findings: Finding[] } {
  const { [SETTINGS_KEY]: text = "", ...configMap } = data;
  const { settings, findings: settingsFindings } = readSettings(text, object, {
    checks: [...BASIC_CHECKS, checkGlobs, checkIdleEntries, checkForHaproxy],
    standIns: settingsFromKeys(configMap, object.namespace),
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
