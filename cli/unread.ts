// What a command could not read of the admin's configuration. An answer without it would be a guess.
import type { Cluster } from "../shared/app/cluster.ts";
import { readConfiguration } from "../shared/app/controller-map.ts";
import { adoptRules } from "../shared/app/custom-annotations/rules.ts";
import { isError } from "../shared/base/findings.ts";
import { refOf } from "../shared/base/objects.ts";
import type { ResourceKind } from "../shared/io/kube/resources.ts";
import { baseSettings } from "./assemble.ts";
import type { LocatedFinding } from "./inputs.ts";
import type { Offline } from "./offline.ts";
import type { JudgingOptions } from "./options.ts";
import { textLine } from "./reports.ts";

/** A kind that the user may not list, or only in one namespace. */
export interface Unlisted {
  kind: ResourceKind;
  except?: string;
}

/** A cluster, and how much of it was seen. */
export interface Sight {
  cluster: Cluster;
  /** As the user gave them. */
  options: JudgingOptions;
  isLive: boolean;
  unlisted: Unlisted[];
  /** Those of hawser's own objects that the user may not read, as `Kind namespace/name`. */
  forbidden: string[];
  /** The parts of files that could not be read. */
  faults: LocatedFinding[];
}

export function sightOfFiles({ cluster, findings }: Offline, options: JudgingOptions): Sight {
  const faults = findings.filter((one) => one.code === "InvalidManifest" && isError(one) && !one.annotation);
  return { cluster, options, isLive: false, unlisted: [], forbidden: [], faults };
}

function absence(isLive: boolean): string {
  return isLive ? "does not exist" : "is not among the inputs";
}

export function unreadSettings({ cluster, options, isLive, forbidden }: Sight): string[] {
  const key = cluster.options.configMap ?? "";
  const say = (reason: string): string[] => [`The settings cannot be read: ${reason}`];
  if (forbidden.includes(`ConfigMap ${key}`))
    return say(`you may not read ConfigMap ${key}. Ask the admin, or work from files that include the settings.`);
  const map = cluster.objects.ConfigMap.get(key);
  if (!map) {
    const isExpected = options.configmap || (isLive && options.settings === undefined);
    return isExpected
      ? say(
          `ConfigMap ${key} ${absence(isLive)}. Name the right one with --configmap, or give --settings in its place.`,
        )
      : [];
  }
  const { configuration, findings } = readConfiguration(map.data ?? {}, refOf(map), { base: baseSettings(options) });
  if (configuration) return [];
  return say(
    `those of ConfigMap ${key} are invalid, so hawser keeps its last good ones. ${findings.find(isError)?.message}`,
  );
}

export function unreadRules({ cluster, options, isLive, forbidden }: Sight): string[] {
  const key = cluster.options.customValidationRules ?? "";
  const say = (reason: string): string[] => [`The rules of custom annotations cannot be read: ${reason}`];
  if (forbidden.includes(`ValidationRules ${key}`)) return say(`you may not read ValidationRules ${key}.`);
  if (options.customValidationRules && !cluster.objects.ValidationRules.get(key))
    return say(`ValidationRules ${key} ${absence(isLive)}.`);
  const fault = adoptRules(cluster).find(isError);
  return fault ? say(`ValidationRules ${key} is invalid, so hawser keeps its last good rules. ${fault.message}`) : [];
}

export function unreadInputs({ faults }: Sight): string[] {
  return faults.map((fault) => `A part of the inputs cannot be read: ${textLine(fault)}`);
}

/** No object of a cluster tells how hawser was started. */
export function unreadIngressFlag({ cluster, isLive }: Sight): string[] {
  if (!isLive || cluster.options.enableCustomAnnotationsOnIngress !== undefined) return [];
  return [
    "Whether custom annotations are read from Ingresses is not known. If they are, give --enable-custom-annotations-on-ingress, or else the chart's values with --settings.",
  ];
}

/** Files are taken for the whole cluster, which is worth saying where they hold nothing of the admin's. */
export function assumedSettings({ cluster, options, isLive }: Sight): string[] {
  if (isLive || options.settings !== undefined || cluster.options.configMap) return [];
  return ["the inputs hold no settings, so this assumes the defaults and no policy. Add the ConfigMap, or --settings."];
}
