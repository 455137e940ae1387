// Which installations of ingress-nginx there are, and which class goes with which.
import { CLASS_ANNOTATION, type ConfigMap, type KubeObject, keyOf, refOf } from "../../../shared/base/objects.ts";
import type { Classes } from "../classes.ts";
import type { Source } from "../source.ts";
import { controllersAmong, isOn } from "./controller.ts";
import {
  annotationClassOf,
  DEFAULT_CLASS,
  DEFAULT_CONTROLLER,
  type Installation,
  installationOf,
  scopeOf,
} from "./installation.ts";

/** The Helm release that an object belongs to. */
export function instanceOf(object: Pick<KubeObject, "metadata"> | undefined): string | undefined {
  return object?.metadata.labels?.["app.kubernetes.io/instance"];
}

/** By the names and labels that its chart and its manifests give it. */
function looksLikeNginxMap({ metadata: { name, labels } }: ConfigMap): boolean {
  const isLabelled = labels?.["app.kubernetes.io/name"] === "ingress-nginx" && name.endsWith("controller");
  return isLabelled || /(ingress-nginx-controller|nginx-ingress-controller|^nginx-configuration)$/.test(name);
}

/** Whether `--nginx-configmap` means it. Two may share a ConfigMap, and one may have none, so the workload counts too. */
export function isNamed({ configMapKey, ref }: Installation, key: string): boolean {
  return configMapKey === key || keyOf(ref) === key;
}

function acceptedBy(installation: Installation, { declared }: Classes, isLive: boolean): string[] {
  const { controller } = installation;
  const [own, name] = [
    controller?.flags.get("controller-class") || DEFAULT_CONTROLLER,
    annotationClassOf(installation),
  ];
  const isByName = controller !== undefined && isOn(controller, "ingress-class-by-name");
  const accepted = [...declared].flatMap(([one, { spec }]) =>
    spec?.controller === own || (isByName && one === name) ? one : [],
  );
  // Its IngressClass may be among what was not given, or could not be read.
  const isUnseen = accepted.length === 0 && !declared.has(name) && (!isLive || declared.size === 0);
  return isUnseen ? [name] : accepted;
}

/**
 * Two releases of the chart with one `controllerValue` take each other's IngressClasses, which is rarely meant.
 * The class stays with the one that it was installed with, or that names it, unless they watch different namespaces.
 */
function keepersOf(name: string, installations: readonly Installation[], { declared }: Classes): Installation[] {
  const all = installations.filter(({ accepted }) => accepted.includes(name));
  const rivals = all.filter((one) => Object.keys(scopeOf(one)).length === 0);
  const instance = instanceOf(declared.get(name));
  const choices = [
    rivals.filter(({ controller }) => instance && instanceOf(controller?.workload) === instance),
    rivals.filter((one) => annotationClassOf(one) === name),
  ];
  const [keeper] = choices.find(({ length }) => length === 1) ?? [];
  return all.filter((one) => !keeper || one === keeper || !rivals.includes(one));
}

function assignByFlags(installations: readonly Installation[], classes: Classes, source: Source): void {
  for (const one of installations) one.accepted = acceptedBy(one, classes, source.origin.cluster !== undefined);
  const annotated = new Set(
    source.objects.map(({ kind, metadata }) => kind === "Ingress" && metadata.annotations?.[CLASS_ANNOTATION]),
  );
  for (const one of installations) {
    one.classes = one.accepted.filter((name) => keepersOf(name, installations, classes).includes(one));
    // hawser knows a class by its name alone, so an annotation that names another's IngressClass would bring all of it.
    const name = annotationClassOf(one);
    const isFree = !classes.declared.has(name) && !installations.some(({ accepted }) => accepted.includes(name));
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
  const free = classes.ofNginx.filter((name) => !taken.has(name));
  const groups = new Map(free.map((name) => [name, classes.controllerOf(name) ?? name]));
  const together = (name = ""): string[] => free.filter((one) => groups.get(one) === groups.get(name));
  const labelled = free.filter((name) => instance && instanceOf(classes.declared.get(name)) === instance);
  const isOneGroup = new Set(groups.values()).size === 1;
  const usual = isAlone ? together(free.find((name) => name === DEFAULT_CLASS)) : [];
  const isOthers = (name: string): boolean =>
    !!instance && (instanceOf(classes.declared.get(name)) ?? instance) !== instance;
  installation.classes = labelled.length > 0 ? labelled : (isOneGroup ? free : usual).filter((name) => !isOthers(name));
}

function mapsWithoutWorkload(source: Source, seen: readonly Installation[]): ConfigMap[] {
  const { nginxConfigmap: key, needsInstallation } = source.options;
  const maps = source.objects.filter((object) => object.kind === "ConfigMap");
  const isWanted = ({ metadata }: ConfigMap): boolean => keyOf(metadata) === key;
  if (seen.length > 0) return key && !seen.some((one) => isNamed(one, key)) ? maps.filter(isWanted) : [];
  const known = maps.filter((map) => looksLikeNginxMap(map) || isWanted(map));
  return known.length === 0 && needsInstallation && maps.length === 1 ? maps : known;
}

export function findInstallations(source: Source, classes: Classes): Installation[] {
  const { objects, workloads, options } = source;
  const maps = objects.filter((object) => object.kind === "ConfigMap");
  const seen = controllersAmong(workloads, maps, options.namespace ?? "default").map((controller) =>
    installationOf(
      controller,
      maps.find(({ metadata }) => keyOf(metadata) === controller.flags.get("configmap")),
    ),
  );
  assignByFlags(seen, classes, source);
  const taken = new Set(seen.flatMap((one) => one.classes));
  const unseen = mapsWithoutWorkload(source, seen).map(
    (configMap): Installation => ({
      ref: refOf(configMap),
      configMapKey: keyOf(configMap.metadata),
      configMap,
      accepted: [],
      classes: [],
    }),
  );
  for (const one of unseen) {
    const isAlone = unseen.length === 1;
    const isChosen = isAlone || one.configMapKey === options.nginxConfigmap;
    const isLabelled = classes.ofNginx.some((name) => instanceOf(classes.declared.get(name)));
    if (isChosen || (isLabelled && instanceOf(one.configMap))) assignByGuess(one, classes, taken, isAlone);
  }
  return [...seen, ...unseen];
}
