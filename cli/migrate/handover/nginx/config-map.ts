import {
  CONFIG_MAP_KEYS,
  checkConfigMapKeys,
  differenceOfKey,
  holdsSecret,
} from "../../../../shared/annotations/config-map.ts";
import { GUARD_KEYS } from "../../../../shared/annotations/config-map-guards.ts";
import { headerBuffers } from "../../../../shared/annotations/nginx/backends/header-sizes.ts";
import { differencesOnKey } from "../../../../shared/app/differences/index.ts";
import { hostAndPort, withoutBrackets } from "../../../../shared/base/addresses.ts";
import { NOT_SHOWN } from "../../../../shared/base/confidential.ts";
import { nearest } from "../../../../shared/base/nearest.ts";
import { type ConfigMap, refOf } from "../../../../shared/base/objects.ts";
import { boolean, tryParse } from "../../../../shared/base/parser.ts";
import { duration, formatSize, size } from "../../../../shared/base/quantities.ts";
import { HEADER_VALUES } from "../../../../shared/settings/chart-values.ts";
import { DEFAULT_SETTINGS, settingsSchema } from "../../../../shared/settings/schema.ts";
import { entryOf, noteOf } from "../../entries.ts";
import type { Note } from "../../report.ts";
import { becomes, type Handover, mergeInto } from "../handover.ts";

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
  const address = hostAndPort(withoutBrackets(host), Number(data["syslog-port"]) || 514);
  return ["accessLog", "targets", [{ address, format: "rfc3164", facility: "local7" }]];
}

/** The keys whose meaning is a setting here. */
const SETTINGS: Record<string, (text: string, data: Data) => Setting | undefined> = {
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

/** A ConfigMap beside ingress-nginx's own would leave with it, so its entries are copied. Any other stays named. */
function headerNotes(key: string, value: string, source: ConfigMap, handover: Handover): Note[] {
  const [name, map] = [HEADER_VALUES.get(key), handover.configMap(value.trim())];
  if (!name || !map?.data || map.metadata.namespace !== source.metadata.namespace) return [];
  mergeInto(handover.values, { [name]: map.data });
  return [becomes(`the chart's ${name}`)];
}

/** These depend on ingress-nginx's version, its pods and each other, so the installation as a whole decides them. */
function wholeNote(key: string, { settings, values }: Handover): Note | undefined {
  if (key === "bind-address" && Object(Object(values.haproxy).hostPorts).address)
    return becomes("the chart's haproxy.hostPorts.address, in place of the host's network");
  if (key === "allow-snippet-annotations")
    return becomes(`the setting nginx.snippets: ${Object(settings.nginx).snippets}`);
  if (key !== "allow-cross-namespace-resources") return undefined;
  return becomes("an entry in security.referenceGrants for each reference that works today");
}

function notesOn(key: string, value: string, source: ConfigMap, handover: Handover): Note[] {
  const data = source.data ?? {};
  const [declared, moved] = [CONFIG_MAP_KEYS.get(key), settingFor(key, data)];
  const notes: Note[] = [];
  if (moved) {
    const [group, name, to] = moved;
    handover.settings[group] = { ...Object(handover.settings[group]), [name]: to };
    notes.push(becomes(`the setting ${group}.${name}: ${typeof to === "object" ? JSON.stringify(to) : to}`));
  }
  if (declared && !(moved && declared.noEffect)) notes.push(...declaredKeyNotes(key, source));
  else if (!moved) notes.push(unknownKeyNote(key, value));
  const isSound = declared?.remarks || notes.every(({ verdict }) => verdict !== "blocking");
  const isUsable = declared && !declared.noEffect && isSound;
  // Left out, a broken guard would open what it guards. Kept, it closes that.
  if (GUARD_KEYS.has(key) && !isSound) handover.keys[key] = value;
  if (isUsable && holdsSecret(key) && value.trim() !== "") notes.push(SECRET_NOT_COPIED);
  else if (isUsable) {
    handover.keys[key] = value;
    const lenient = (usual: string): void => {
      const message = `takes effect here, though ingress-nginx ignores or refuses this spelling. Write "${usual}" to get the same from both.`;
      notes.push({ verdict: "differs", code: "NonstandardValue", message });
    };
    if (value.trim() !== "") declared.parser.parse(value.trim(), { lenient, defines: () => true });
    const message = !moved && differenceOfKey(key, data);
    if (message) notes.push({ verdict: "differs", code: "BehaviourDiffers", message });
    notes.push(...headerNotes(key, value, source, handover));
  }
  return [...notes, ...differencesOnKey(key, data, false).map((told): Note => ({ verdict: "differs", ...told }))];
}

/** What becomes of each key of ingress-nginx's ConfigMap. */
export function handOverConfigMap(handover: Handover, source: ConfigMap): void {
  const part = handover.partOf(refOf(source));
  for (const [key, value] of Object.entries(source.data ?? {})) {
    const whole = wholeNote(key, handover);
    const notes = whole ? [whole] : notesOn(key, value, source, handover);
    part.annotations.push(entryOf(key, holdsSecret(key) ? NOT_SHOWN : value, notes, `data.${key}`));
  }
}
