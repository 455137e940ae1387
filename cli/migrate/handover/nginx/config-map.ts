import { headerBuffers } from "../../../../shared/annotations/nginx/backends/header-sizes.ts";
import { hostAndPort, withoutBrackets } from "../../../../shared/base/addresses.ts";
import type { ConfigMap } from "../../../../shared/base/objects.ts";
import { boolean, tryParse } from "../../../../shared/base/parser.ts";
import { duration, formatSize, size } from "../../../../shared/base/quantities.ts";
import { HEADER_VALUES } from "../../../../shared/settings/chart-values.ts";
import { DEFAULT_SETTINGS, settingsSchema } from "../../../../shared/settings/schema.ts";
import type { Note } from "../../report.ts";
import { becomes, type Handover, mergeInto } from "../handover.ts";
import { handOverKeys, takeKey } from "../keys.ts";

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

/** What becomes of each key of ingress-nginx's ConfigMap. */
export function handOverConfigMap(handover: Handover, source: ConfigMap): void {
  const data = source.data ?? {};
  handOverKeys(handover, source, (key, value) => {
    const [whole, moved] = [wholeNote(key, handover), settingFor(key, data)];
    if (whole) return [whole];
    const notes: Note[] = [];
    if (moved) {
      const [group, name, to] = moved;
      handover.settings[group] = { ...Object(handover.settings[group]), [name]: to };
      notes.push(becomes(`the setting ${group}.${name}: ${typeof to === "object" ? JSON.stringify(to) : to}`));
    }
    notes.push(...takeKey(key, source, handover, { isMoved: moved !== undefined }));
    return Object.hasOwn(handover.keys, key) ? [...notes, ...headerNotes(key, value, source, handover)] : notes;
  });
}
