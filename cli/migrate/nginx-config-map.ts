import {
  CONFIG_MAP_KEYS,
  checkConfigMapKeys,
  differenceOfKey,
  holdsSecret,
} from "../../shared/annotations/config-map.ts";
import { headerBuffers } from "../../shared/annotations/nginx/backends/header-sizes.ts";
import { differencesOnKey } from "../../shared/app/differences/index.ts";
import { hostAndPort } from "../../shared/base/addresses.ts";
import { NOT_SHOWN } from "../../shared/base/confidential.ts";
import { nearest } from "../../shared/base/nearest.ts";
import { type AnyObject, type ConfigMap, keyOf, refOf } from "../../shared/base/objects.ts";
import { boolean, tryParse } from "../../shared/base/parser.ts";
import { duration, formatSize, size } from "../../shared/base/quantities.ts";
import { printYaml } from "../../shared/base/yaml/scalars.ts";
import { SETTINGS_KEY } from "../../shared/settings/read.ts";
import { DEFAULT_SETTINGS, settingsSchema } from "../../shared/settings/schema.ts";
import { visible } from "../visible.ts";
import { entryOf, noteOf } from "./entries.ts";
import type { Entry, Note } from "./report.ts";

type Data = Readonly<Record<string, string>>;
type Setting = [group: string, name: string, value: string | boolean | object];

function seconds(text: string): string | undefined {
  const ms = tryParse(duration("s"), text);
  return ms ? `${ms / 1000}s` : undefined;
}

/** The keys take effect as they are, so they need a setting only where they pass the ceiling. */
function bufferFor(data: Data): Setting | undefined {
  const request = tryParse(headerBuffers, data["large-client-header-buffers"]?.trim() ?? "") ?? 0;
  const needed = Math.max(request, tryParse(size, data["proxy-buffer-size"]?.trim() ?? "") ?? 0);
  return needed > DEFAULT_SETTINGS.tune.maxHeaderSize ? ["tune", "maxHeaderSize", formatSize(needed)] : undefined;
}

function setting(group: string, name: string, value: Setting[2] | undefined): Setting | undefined {
  return value === undefined ? undefined : [group, name, value];
}

/** nginx logs to the server in place of its files, under this facility. */
function syslogTarget(data: Data): Setting | undefined {
  const host = data["syslog-host"]?.trim();
  if (!host || !tryParse(boolean, data["enable-syslog"]?.trim() ?? "")) return undefined;
  const address = hostAndPort(host.replace(/^\[|\]$/g, ""), Number(data["syslog-port"]) || 514);
  return ["accessLog", "targets", [{ address, format: "rfc3164", facility: "local7" }]];
}

/** The keys whose meaning is a setting here. */
const SETTINGS: Record<string, (text: string, data: Data) => Setting | undefined> = {
  "allow-cross-namespace-resources": (text) =>
    setting("security", "allowCrossNamespaceReferences", tryParse(boolean, text)),
  "allow-snippet-annotations": (text) => setting("nginx", "snippets", tryParse(boolean, text) ? "translate" : "off"),
  "client-header-timeout": (text) => setting("timeouts", "httpRequest", seconds(text)),
  "large-client-header-buffers": (_, data) => bufferFor(data),
  "proxy-buffer-size": (_, data) => bufferFor(data),
  "enable-syslog": (_, data) => syslogTarget(data),
  "syslog-host": (_, data) => syslogTarget(data),
  "syslog-port": (_, data) => syslogTarget(data),
  "worker-shutdown-timeout": (text) => setting("reload", "hardStopAfter", seconds(text)),
};

function settingFor(key: string, data: Data): Setting | undefined {
  const found = Object.hasOwn(SETTINGS, key) ? SETTINGS[key]?.(data[key]?.trim() ?? "", data) : undefined;
  return found && settingsSchema.safeParse({ [found[0]]: { [found[1]]: found[2] } }).success ? found : undefined;
}

/** Notes on a key that hawser does not read at all. */
function unknownKeyNote(key: string, value: string): Note {
  if (key.endsWith("-snippet") && value.trim() !== "") {
    const message =
      "is nginx configuration for all traffic, and may hold a guard. Rewrite it under templateSnippets, or remove it.";
    return { verdict: "blocking", code: "UntranslatedSnippet", message };
  }
  const meant = nearest(key, [...CONFIG_MAP_KEYS.keys()]);
  const remedy = meant ? `Did you mean ${meant}?` : "If an older release read it, see that release's changelog.";
  return {
    verdict: "dropped",
    code: "NoEffect",
    message: `is no key of ingress-nginx v1.15, nor of hawser. ${remedy}`,
  };
}

/** What the webhook would say. Configuration that is not translated may hold a guard, so someone must look at it. */
function declaredKeyNotes(key: string, source: ConfigMap): Note[] {
  const notes = checkConfigMapKeys(source.data ?? {}, refOf(source), [key]).map(noteOf);
  const { noEffect, differs, remarks } = CONFIG_MAP_KEYS.get(key) ?? {};
  // The other lines of a snippet take effect.
  const ofLine = (note: Note): Note =>
    note.verdict === "blocking" ? { ...note, code: "UntranslatedSnippet" } : { ...note, verdict: "differs" };
  if (remarks) return notes.map(ofLine);
  if (!noEffect || !differs) return notes;
  return notes.map((note) =>
    key.endsWith("-snippet")
      ? { ...note, verdict: "blocking", code: "UntranslatedSnippet" }
      : { ...note, code: "BehaviourDiffers" },
  );
}

const SECRET_NOT_COPIED: Note = {
  verdict: "differs",
  code: "NotCopied",
  message: "is a secret, and so is not printed. Copy it to hawser's ConfigMap yourself, or to the chart's nginxConfig.",
};

export interface Conversion {
  source: ConfigMap;
  entries: Entry[];
  /** The keys that hawser reads as they are. */
  kept: Record<string, string>;
  settings: Record<string, Record<string, unknown>>;
}

/** What becomes of each key of ingress-nginx's ConfigMap. */
export function convert(source: ConfigMap): Conversion {
  const data = source.data ?? {};
  const conversion: Conversion = { source, entries: [], kept: {}, settings: {} };
  for (const [key, value] of Object.entries(data)) {
    const [declared, moved] = [CONFIG_MAP_KEYS.get(key), settingFor(key, data)];
    const notes: Note[] = [];
    if (moved) {
      const [group, name, to] = moved;
      conversion.settings[group] = { ...conversion.settings[group], [name]: to };
      notes.push({
        verdict: "unchanged",
        code: "BecomesSetting",
        message: `becomes the setting ${group}.${name}: ${typeof to === "object" ? JSON.stringify(to) : to}.`,
      });
    }
    if (declared && !(moved && declared.noEffect)) notes.push(...declaredKeyNotes(key, source));
    else if (!moved) notes.push(unknownKeyNote(key, value));
    const isSecret = !moved && holdsSecret(key);
    const isUsable =
      declared && !declared.noEffect && (declared.remarks || notes.every(({ verdict }) => verdict !== "blocking"));
    if (isUsable && isSecret && value.trim() !== "") notes.push(SECRET_NOT_COPIED);
    else if (isUsable) {
      conversion.kept[key] = value;
      const lenient = (usual: string): void => {
        const message = `takes effect here, though ingress-nginx ignores or refuses this spelling. Write "${usual}" to get the same from both.`;
        notes.push({ verdict: "differs", code: "NonstandardValue", message });
      };
      if (value.trim() !== "") declared.parser.parse(value.trim(), { lenient, defines: () => true });
      const message = !moved && differenceOfKey(key, data);
      if (message) notes.push({ verdict: "differs", code: "BehaviourDiffers", message });
    }
    for (const told of differencesOnKey(key, data, false)) notes.push({ verdict: "differs", ...told });
    conversion.entries.push(entryOf(key, isSecret ? NOT_SHOWN : value, notes, `data.${key}`));
  }
  return conversion;
}

/** By the names and labels that its chart and its manifests give it. */
export function nginxMapsAmong(objects: readonly AnyObject[]): ConfigMap[] {
  return objects
    .filter((object) => object.kind === "ConfigMap")
    .filter(({ metadata: { name, labels } }) => {
      const isLabelled = labels?.["app.kubernetes.io/name"] === "ingress-nginx" && name.endsWith("controller");
      return isLabelled || /(ingress-nginx-controller|nginx-ingress-controller|^nginx-configuration)$/.test(name);
    });
}

/** hawser's controller ConfigMap, with the same meaning. */
export function controllerMapFor({ kept, settings }: Conversion, more: object, key = "hawser/hawser"): ConfigMap {
  const [namespace, name = ""] = key.split("/");
  const data = { ...kept, [SETTINGS_KEY]: printYaml({ ...more, ...settings }) };
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data };
}

/** The same as the chart's values. */
export function chartValuesFor({ kept, settings }: Conversion, more: object): object {
  return { nginxConfig: kept, settings: { ...more, ...settings } };
}

/** As YAML, under comments that name what it lacks. */
export function printConverted(converted: object, { source, entries, settings }: Conversion): string {
  const lines = entries.flatMap(({ key, notes }) =>
    notes
      .filter(({ verdict }) => verdict !== "unchanged")
      .map(({ verdict, message }) => `${verdict}: ${key}: ${message}`),
  );
  const comments = [
    `hawser's settings for ingress-nginx's ConfigMap ${keyOf(source.metadata)}.`,
    "statusPatches is off, so that no DNS record moves. Remove that line when you cut over.",
    "ingress-nginx's flags are not in its ConfigMap: see tls.defaultSecret, nginx.defaultBackendService",
    "and nginx.tcpServicesConfigMap.",
    ...(settings.security?.sharedHosts || settings.security?.referenceGrants
      ? ["The grants under security keep what namespaces share today. Check that each is wanted."]
      : []),
    ...lines,
  ];
  return `${comments.map((line) => `# ${visible(line)}\n`).join("")}\n${printYaml(converted)}`;
}
