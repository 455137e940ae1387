// What becomes of each key of the controller's ConfigMap. The dialect reads them all, some in place of a setting.
import { CONFIG_MAP_KEYS } from "../../../../shared/annotations/config-map.ts";
import { mayGuard } from "../../../../shared/annotations/haproxytech/snippets/guards.ts";
import { readConfiguration } from "../../../../shared/app/controller-map.ts";
import { type ConfigMap, refOf } from "../../../../shared/base/objects.ts";
import { SETTINGS_KEY } from "../../../../shared/settings/read.ts";
import { noteOf } from "../../entries.ts";
import { type Installation, keyPrefixOf } from "../../installations/installation.ts";
import type { Note } from "../../report.ts";
import type { Handover } from "../handover.ts";
import { handOverKeys, takeKey, withPrefix } from "../keys.ts";

export const SNIPPETS_OFF = "does not run today, because of --disable-config-snippets, and stays off.";

/** The stats page is a frontend. */
export function isSnippetOff({ controller }: Installation, name: string | undefined): boolean {
  const [, section] = /^(global|frontend|stats|backend)-config-snippet$/.exec(name ?? "") ?? [];
  const off = controller?.flags.get("disable-config-snippets")?.split(",") ?? [];
  return section !== undefined && (off.includes("all") || off.includes(section === "stats" ? "frontend" : section));
}

/** A key that stands for a setting must pass the settings' checks too, or hawser would take none of them. */
function settingNotes(key: string, source: ConfigMap, handover: Handover): Note[] {
  const value = handover.keys[key];
  if (value === undefined || !CONFIG_MAP_KEYS.get(key)?.setting) return [];
  const data = { [key]: value, [SETTINGS_KEY]: JSON.stringify({ haproxytech: handover.settings.haproxytech }) };
  const { configuration, findings } = readConfiguration(data, refOf(source));
  if (!configuration && mayGuard(value)) handover.refusedKeys.add(key);
  else if (!configuration) delete handover.keys[key];
  return findings.filter(({ field }) => field?.[1] === key).map(noteOf);
}

/** A bare name is in the namespace of the old pods, which may not be hawser's. */
function withCertificate(source: ConfigMap, { installation }: Handover): ConfigMap {
  const name = source.data?.["ssl-certificate"]?.trim();
  if (!name) return source;
  const key = name.includes("/") ? name : `${installation.ref.namespace}/${name}`;
  return { ...source, data: { ...source.data, "ssl-certificate": key } };
}

export function handOverConfigMap(handover: Handover, source: ConfigMap): void {
  const { installation } = handover;
  const prefixed = withPrefix(withCertificate(source, handover), handover);
  handOverKeys(handover, source, (key) =>
    isSnippetOff(installation, key.slice(keyPrefixOf(installation.original).length))
      ? [{ verdict: "dropped", code: "Dormant", message: SNIPPETS_OFF }]
      : [...takeKey(key, prefixed, handover), ...settingNotes(key, source, handover)],
  );
}
