import { DIFFERENCES } from "../../shared/app/differences/index.ts";
import { type ConfigMap, keyOf } from "../../shared/base/objects.ts";
import { PROFILE_NAMES, type ProfileName } from "../../shared/settings/profiles.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/schema.ts";
import { assembleCluster, baseSettings, configurationOf, controllerMapAmong } from "../assemble.ts";
import { visibleJson } from "../visible.ts";
import { assess } from "./assess.ts";
import { Classes } from "./classes.ts";
import { keeperOf } from "./entries.ts";
import { grantFindings, grantsIn, grantWhatIsShared } from "./grants.ts";
import { markdown } from "./markdown.ts";
import {
  type Conversion,
  chartValuesFor,
  controllerMapFor,
  convert,
  nginxMapsAmong,
  printConverted,
} from "./nginx-config-map.ts";
import { page } from "./page.ts";
import type { Report } from "./report.ts";
import { type MoveOptions, readSource, type Source } from "./source.ts";
import { terminal } from "./terminal.ts";

const FORMATS = {
  text: (report: Report) => terminal(report, process.stdout.isTTY && process.stdout.hasColors()),
  markdown,
  json: visibleJson,
  html: page,
};

export interface MigrateOptions extends MoveOptions {
  format: keyof typeof FORMATS;
  printSettings?: boolean;
  printValues?: boolean;
}

function chosenProfiles(options: MigrateOptions): Map<string, ProfileName> {
  return new Map(
    options.class?.map(([name, wanted]) => {
      const profile = PROFILE_NAMES.find((known) => known === wanted);
      if (!profile) throw new Error(`There is no profile ${wanted}, only: ${PROFILE_NAMES.join(", ")}.`);
      return [name, profile];
    }),
  );
}

function nginxMapOf({ objects, remarks }: Source, options: MigrateOptions): ConfigMap | undefined {
  const [key, isNeeded] = [options.nginxConfigmap, options.printSettings || options.printValues];
  const maps = objects.filter((object) => object.kind === "ConfigMap");
  const known = key ? maps.filter(({ metadata }) => keyOf(metadata) === key) : nginxMapsAmong(objects);
  const candidates = known.length === 0 && !key && isNeeded && maps.length === 1 ? maps : known;
  if (candidates.length === 1) return candidates[0];
  if (key) throw new Error(`ConfigMap ${key} is not among the objects.`);
  const names = candidates.map(({ metadata }) => keyOf(metadata)).join(", ");
  const doubt = `${names ? `Several ConfigMaps may be ingress-nginx's (${names})` : "No ConfigMap of ingress-nginx was found"}. Name it with --nginx-configmap`;
  if (isNeeded) throw new Error(`${doubt}.`);
  if (names) remarks.push(`${doubt}; until then its defaults are assumed.`);
  return undefined;
}

/** Where hawser has a ConfigMap already, a key counts only if it was copied there. */
function markUncopied({ entries, kept }: Conversion, own: ConfigMap): void {
  for (const entry of entries) {
    if (!Object.hasOwn(kept, entry.key) || own.data?.[entry.key] === kept[entry.key]) continue;
    const message = `is not set to this in hawser's ConfigMap ${keyOf(own.metadata)}. Copy it there.`;
    entry.notes.push({ verdict: "differs", code: "NotCopied", message });
    entry.verdict = "differs";
  }
}

function settingsText(conversion: Conversion, { plans, setting }: Classes, options: MigrateOptions): string {
  const classes = plans.size > 0 ? setting : { nginx: "ingress-nginx" };
  const statusPatches = { enabled: false };
  // The chart adds its own classes.
  const converted = options.printValues
    ? chartValuesFor(conversion, { classes, statusPatches })
    : controllerMapFor(
        conversion,
        { classes: { ...DEFAULT_SETTINGS.classes, ...classes }, statusPatches },
        options.configmap,
      );
  return printConverted(converted, conversion);
}

/** What a move to hawser would change. Without inputs it reads the cluster. */
export async function preview(inputs: string[], given: MigrateOptions): Promise<{ text: string; isBlocked: boolean }> {
  const chosen = chosenProfiles(given);
  const source = await readSource(inputs, given);
  const { objects, remarks } = source;
  const options = { ...given, ...source.options };
  const nginxMap = nginxMapOf(source, options);
  const conversion = nginxMap && convert(nginxMap);
  const own = controllerMapAmong(objects, options);
  const converted = conversion && controllerMapFor(conversion, {});
  const configuration = configurationOf(own ?? converted, options);
  const classes = new Classes(objects, configuration.settings.classes, chosen, configuration.settings.defaultClass);

  if (own && conversion) markUncopied(conversion, own);
  if (own) remarks.push(`The settings are those of ConfigMap ${keyOf(own.metadata)}.`);
  else if (nginxMap)
    remarks.push(`The settings are those that --print-settings gives for ConfigMap ${keyOf(nginxMap.metadata)}.`);
  const isMovedFrom = (original?: string): boolean =>
    [...classes.plans.values()].some(({ from, profile }) => !original || original === (from ?? profile));
  remarks.push(...DIFFERENCES.flatMap((one) => ("affectsAll" in one && isMovedFrom(one.original) ? one.summary : [])));
  const settings = { ...configuration.settings, classes: classes.setting, defaultClass: classes.assumedClass };
  for (const object of options.loadBalancers ? objects : []) {
    if (object.kind !== "Service" || !keeperOf(object, settings)) continue;
    object.spec = { ...object.spec, type: "LoadBalancer", loadBalancerClass: settings.loadBalancers.className };
  }
  const isPrinting = options.printSettings || options.printValues;
  // Printed settings stand alone, so they cannot count on the grants in hawser's ConfigMap.
  const { security } = isPrinting && converted ? configurationOf(converted, options).settings : settings;
  const planned = { ...configuration, settings: { ...settings, security } };
  const cluster = assembleCluster(objects, options, planned);
  const needs = grantWhatIsShared(cluster);
  if (isPrinting && conversion) {
    const grants = grantsIn(cluster.configuration.get().settings);
    if (needs.length > 0) conversion.settings.security = { ...conversion.settings.security, ...grants };
    return { text: settingsText(conversion, classes, options), isBlocked: false };
  }
  const areGrantsAssumed = !own && conversion !== undefined;
  if (!areGrantsAssumed && needs.length > 0) {
    cluster.configuration.set(planned);
    cluster.graph.settle();
  }
  const isWanted = ({ namespace }: { namespace?: string }): boolean =>
    !options.namespace || namespace === options.namespace;
  const report = assess({
    ...source,
    objects: objects.filter(({ metadata }) => isWanted(metadata)),
    faults: source.faults.filter(({ object }) => !object.kind || isWanted(object)),
    cluster,
    classes,
    conversion,
    own,
    grants: grantFindings(needs, areGrantsAssumed),
    base: baseSettings(options),
  });
  return { text: `${FORMATS[options.format](report)}\n`, isBlocked: report.summary.objects.blocking > 0 };
}

export async function migrate(inputs: string[], options: MigrateOptions): Promise<void> {
  const { text, isBlocked } = await preview(inputs, options);
  process.stdout.write(text);
  process.exitCode = isBlocked ? 1 : 0;
}
