import { BASIC_CHECKS, readConfiguration } from "../shared/app/controller-map.ts";
import { type Finding, isError } from "../shared/base/findings.ts";
import { type ReadOptions, SETTINGS_KEY } from "../shared/settings/read.ts";
import type { Configuration } from "../shared/settings/schema.ts";

function read(
  text: string,
  options?: ReadOptions,
): { configuration?: Configuration; faults: string[]; warnings: string[] } {
  const object = { kind: "ConfigMap", namespace: "", name: "settings" };
  const { configuration, findings } = readConfiguration({ [SETTINGS_KEY]: text }, object, options);
  const textOf = ({ message }: Finding): string => message.replace(SETTINGS_KEY, "--settings");
  const warnings = findings.filter(({ severity }) => severity === "warning");
  return { configuration, faults: findings.filter(isError).map(textOf), warnings: warnings.map(textOf) };
}

/** What `--settings` gives. A bad file stops the command, since nothing better is known. */
export function configurationFromFile(text: string, options?: ReadOptions): Configuration {
  const { configuration, faults } = read(text, options);
  if (configuration) return configuration;
  throw new Error(faults.join("\n"));
}

/** Globs are judged later, beside the last good settings, so that a file which served before an upgrade still does. */
export function checkFileAtStart(text: string): void {
  configurationFromFile(text, { checks: BASIC_CHECKS });
}

export function warningsOnFile(text: string): string[] {
  return read(text).warnings;
}
