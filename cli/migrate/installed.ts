// Where a release is installed already, only what was copied into it counts.
import { isDeepStrictEqual } from "node:util";
import { GUARD_KEYS } from "../../shared/annotations/config-map-guards.ts";
import type { Cluster } from "../../shared/app/cluster.ts";
import { isSnippetKey } from "../../shared/base/confidential.ts";
import { describeObject } from "../../shared/base/findings.ts";
import { type ConfigMap, keyOf, refOf } from "../../shared/base/objects.ts";
import { HEADER_VALUES } from "../../shared/settings/chart-values.ts";
import type { Handover } from "./handover/handover.ts";
import { type Plan, settingsOf } from "./plan.ts";
import { controllerMapOf, type Release } from "./releases.ts";
import { gravest } from "./report.ts";
import type { MoveOptions } from "./source.ts";

function isCopied(key: string, own: ConfigMap, handover: Handover, cluster: Cluster): boolean {
  const [wanted, present] = [handover.keys[key], own.data?.[key]];
  const entries = HEADER_VALUES.has(key) && cluster.objects.ConfigMap.get(present ?? "")?.data;
  return wanted === present || (!!entries && isDeepStrictEqual(entries, handover.configMap(wanted)?.data));
}

/** The settings that the flags and the version decide. */
const FROM_FLAGS = [
  ["tls", "defaultSecret"],
  ["nginx", "defaultBackendService"],
  ["nginx", "snippets"],
  ["nginx", "sslPassthrough"],
] as const;

function markUncopied(handover: Handover, own: ConfigMap, cluster: Cluster, options: MoveOptions): void {
  const { configMap, controller, ref } = handover.installation;
  const place = `hawser's ConfigMap ${keyOf(own.metadata)}`;
  for (const entry of configMap ? handover.partOf(refOf(configMap)).annotations : []) {
    if (!Object.hasOwn(handover.keys, entry.key) || isCopied(entry.key, own, handover, cluster)) continue;
    const mayGuard = GUARD_KEYS.has(entry.key) || isSnippetKey(entry.key);
    const verdict = mayGuard && !own.data?.[entry.key] && handover.keys[entry.key]?.trim() ? "blocking" : "differs";
    entry.notes.push({ verdict, code: "NotCopied", message: `is not set to this in ${place}. Copy it there.` });
    entry.verdict = gravest(entry.notes);
  }
  const both = [controllerMapOf(handover, handover.settings, own.metadata), own].map((map) => settingsOf(map, options));
  for (const [group, name] of controller ? FROM_FLAGS : []) {
    const [wanted, present] = both.map((settings) => Object(settings[group])[name]);
    if (wanted === undefined || wanted === present) continue;
    const message = `To behave as it does, ${place} needs the setting ${group}.${name}: ${wanted}.`;
    handover.partOf(ref).notes.push({ verdict: "differs", code: "NotCopied", message });
  }
}

export function checkInstalled(release: Release, { releases }: Plan, options: MoveOptions): void {
  const { own, handover } = release;
  if (!own || !handover) return;
  markUncopied(handover, own, release.cluster, options);
  const served = Object.keys(settingsOf(own, options).classes).filter((name) => !release.classes.has(name));
  for (const { installation, classes } of releases) {
    const name = served.find((one) => classes.has(one));
    if (!installation || !name) continue;
    const message = `Its release also serves the class ${name} of ${describeObject(installation.ref)}, at its own address and without that installation's guards. Remove ${name} from the classes in ${keyOf(own.metadata)}.`;
    handover.partOf(handover.installation.ref).notes.push({ verdict: "blocking", code: "Merged", message });
  }
}
