// Which installations there are, and which class goes with which.
import { CONFIG_MAP_KEYS } from "../../../shared/annotations/config-map.ts";
import { CLASS_ANNOTATION, type ConfigMap, type KubeObject, keyOf, refOf } from "../../../shared/base/objects.ts";
import type { Classes } from "../classes.ts";
import { namedInstallation, type Source } from "../source.ts";
import { controllersAmong } from "./controller.ts";
import { type Installation, keyPrefixOf, scopeOf } from "./installation.ts";
import { INGRESS_NGINX } from "./nginx.ts";
import type { Original, Running } from "./original.ts";
import { ORIGINALS } from "./originals.ts";

/** The Helm release that an object belongs to. */
export function instanceOf(object: Pick<KubeObject, "metadata"> | undefined): string | undefined {
  return object?.metadata.labels?.["app.kubernetes.io/instance"];
}

/** Whether `--installation` means it. Two may share a ConfigMap, and one may have none, so the workload counts too. */
export function isNamed({ configMapKey, ref }: Installation, key: string): boolean {
  return configMapKey === key || keyOf(ref) === key;
}

function acceptedBy({ original, controller }: Running, classes: Classes, isLive: boolean): string[] {
  const { declared } = classes;
  const name = original.ownClassOf(controller, classes);
  const accepted = [...declared].flatMap(([one, { spec }]) =>
    original.accepts(controller, one, spec?.controller) ? one : [],
  );
  // Its IngressClass may be among what was not given, or could not be read.
  const isUnseen = accepted.length === 0 && !declared.has(name) && (!isLive || declared.size === 0);
  return isUnseen ? [name] : accepted;
}

/**
 * Two releases of the chart with one `controllerValue` take each other's IngressClasses, which is rarely meant.
 * The class stays with the one that it was installed with, or that names it, unless they watch different namespaces.
 */
function keepersOf(name: string, installations: readonly Running[], classes: Classes): Running[] {
  const all = installations.filter(({ accepted }) => accepted.includes(name));
  const rivals = all.filter((one) => Object.keys(scopeOf(one)).length === 0);
  const instance = instanceOf(classes.declared.get(name));
  const choices = [
    rivals.filter(({ controller }) => instance && instanceOf(controller.workload) === instance),
    rivals.filter(({ original, controller }) => original.ownClassOf(controller, classes) === name),
  ];
  const [keeper] = choices.find(({ length }) => length === 1) ?? [];
  return all.filter((one) => !keeper || one === keeper || !rivals.includes(one));
}

function assignByFlags(installations: readonly Running[], classes: Classes, source: Source): void {
  for (const one of installations) one.accepted = acceptedBy(one, classes, source.origin.cluster !== undefined);
  const annotated = new Set(
    source.objects.map(({ kind, metadata }) => kind === "Ingress" && metadata.annotations?.[CLASS_ANNOTATION]),
  );
  for (const one of installations) {
    one.classes = one.accepted.filter((name) => keepersOf(name, installations, classes).includes(one));
    // hawser knows a class by its name alone, so an annotation that names another's IngressClass would bring all of it.
    const name = one.original.ownClassOf(one.controller, classes);
    const isMeant = one.classes.length === 0 && one.original.isMeantBy?.(classes.controllerOf(name));
    const isFree =
      (isMeant || !classes.declared.has(name)) && !installations.some(({ accepted }) => accepted.includes(name));
    if (isFree && (annotated.has(name) || one.classes.length === 0)) one.classes.push(name);
  }
}

/** Without flags, only what leaves no doubt is paired. */
function assignByGuess(
  installation: Installation,
  classes: Classes,
  taken: ReadonlySet<string>,
  isAlone: boolean,
): void {
  const instance = instanceOf(installation.configMap);
  const { profile, usualClass } = installation.original;
  const free = classes.of(profile).filter((name) => !taken.has(name));
  const groups = new Map(free.map((name) => [name, classes.controllerOf(name) ?? name]));
  const together = (name = ""): string[] => free.filter((one) => groups.get(one) === groups.get(name));
  const labelled = free.filter((name) => instance && instanceOf(classes.declared.get(name)) === instance);
  const isOneGroup = new Set(groups.values()).size === 1;
  const usual = isAlone ? together(free.find((name) => name === usualClass)) : [];
  const isOthers = (name: string): boolean =>
    !!instance && (instanceOf(classes.declared.get(name)) ?? instance) !== instance;
  installation.classes = labelled.length > 0 ? labelled : (isOneGroup ? free : usual).filter((name) => !isOthers(name));
}

/** The installations of which only the ConfigMap is to be seen. */
function withoutWorkload(source: Source, seen: readonly Installation[], classes: Classes): Installation[] {
  const [key, { needsInstallation }] = [namedInstallation(source.options), source.options];
  const maps = source.objects.filter((object) => object.kind === "ConfigMap");
  const unseen = ORIGINALS.filter((original) => !seen.some((one) => one.original === original));
  const isWanted = ({ metadata }: ConfigMap): boolean =>
    keyOf(metadata) === key && !seen.some((one) => isNamed(one, key));
  const isKnown = (map: ConfigMap): boolean =>
    unseen.some((original) => original.looksLikeItsMap(map)) && !seen.some(({ configMap }) => configMap === map);
  const known = maps.filter((map) => isKnown(map) || isWanted(map));
  const isLone = seen.length + known.length === 0 && needsInstallation && maps.length === 1;
  return (isLone ? maps : known).map((configMap) => ({
    original: originalOfMap(configMap, classes),
    ref: refOf(configMap),
    configMapKey: keyOf(configMap.metadata),
    configMap,
    accepted: [],
    classes: [],
  }));
}

/** By its name, or else by whose keys it has more of, or else by whose classes there are. */
function originalOfMap(map: ConfigMap, classes: Classes): Original {
  const keys = Object.keys(map.data ?? {});
  const weightOf = (original: Original): number =>
    keys.filter((key) => CONFIG_MAP_KEYS.has(keyPrefixOf(original) + key)).length +
    (classes.of(original.profile).length > 0 ? 0.5 : 0);
  const [likeliest = INGRESS_NGINX] = ORIGINALS.toSorted((a, b) => weightOf(b) - weightOf(a));
  return ORIGINALS.find((one) => one.looksLikeItsMap(map)) ?? likeliest;
}

export function findInstallations(source: Source, classes: Classes): Installation[] {
  const { objects, workloads, options } = source;
  const maps = objects.filter((object) => object.kind === "ConfigMap");
  const seen = controllersAmong(ORIGINALS, workloads, maps, options.namespace ?? "default").map(
    (controller): Running => {
      const { original, workload, flags } = controller;
      const configMapKey = flags.get("configmap") || undefined;
      const configMap = maps.find(({ metadata }) => keyOf(metadata) === configMapKey);
      return { original, ref: refOf(workload), controller, configMapKey, configMap, accepted: [], classes: [] };
    },
  );
  assignByFlags(seen, classes, source);
  const taken = new Set(seen.flatMap((one) => one.classes));
  const unseen = withoutWorkload(source, seen, classes);
  for (const one of unseen) {
    const isAlone = unseen.filter(({ original }) => original === one.original).length === 1;
    const isChosen = isAlone || one.configMapKey === namedInstallation(options);
    const isLabelled = classes.of(one.original.profile).some((name) => instanceOf(classes.declared.get(name)));
    if (isChosen || (isLabelled && instanceOf(one.configMap))) assignByGuess(one, classes, taken, isAlone);
  }
  return [...seen, ...unseen];
}
