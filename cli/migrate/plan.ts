// Which releases of hawser there would be, and which classes each would serve.
import type { ClassPlan } from "../../shared/app/differences/difference.ts";
import { describeObject } from "../../shared/base/findings.ts";
import { matchesAny } from "../../shared/base/globs.ts";
import { append } from "../../shared/base/multimap.ts";
import { type ConfigMap, keyOf } from "../../shared/base/objects.ts";
import { PROFILE_NAMES, type ProfileName } from "../../shared/settings/profiles.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../shared/settings/schema.ts";
import { configurationOf } from "../assemble.ts";
import { Classes } from "./classes.ts";
import { findInstallations, isNamed } from "./installations/find.ts";
import { type Installation, scopeOf } from "./installations/installation.ts";
import { INGRESS_NGINX } from "./installations/nginx.ts";
import { originalFor } from "./installations/originals.ts";
import { type MoveOptions, namedInstallation, type Source } from "./source.ts";

/** The release of this name keeps the chart's own classes, which only one in a cluster can have. */
export const MAIN_RELEASE = "hawser";

export interface ReleasePlan {
  name: string;
  namespace: string;
  installation?: Installation;
  /** The value of `--installation` that means its installation alone. */
  selector?: string;
  /** Its controller ConfigMap, if it is installed already. */
  own?: ConfigMap;
  classes: Map<string, ClassPlan>;
}

export interface Plan {
  classes: Classes;
  /** Also those that `--exclude` keeps from moving. */
  installations: Installation[];
  releases: ReleasePlan[];
  /** Those that `--installation` or `--configmap` leaves. */
  selected: ReleasePlan[];
}

function chosenProfiles(options: MoveOptions): Map<string, ProfileName> {
  return new Map(
    options.class?.map(([name, wanted]) => {
      const profile = PROFILE_NAMES.find((known) => known === wanted);
      if (!profile) throw new Error(`There is no profile ${wanted}, only: ${PROFILE_NAMES.join(", ")}.`);
      return [name, profile];
    }),
  );
}

/** Without the classes that the offline commands assume. */
export function settingsOf(map: ConfigMap | undefined, options: MoveOptions): Settings {
  return configurationOf(map, { ...options, settings: options.settings ?? "" }).settings;
}

/** It depends on the installation alone, so that values that were printed apart do not collide. */
function nameFor(installation: Installation): string {
  const [first = installation.original.usualClass] = installation.classes;
  const isScoped = Object.keys(scopeOf(installation)).length > 0;
  const isUsual = [first, ...installation.classes].includes(INGRESS_NGINX.usualClass);
  if (isUsual && !isScoped) return MAIN_RELEASE;
  return `${MAIN_RELEASE}-${isUsual ? installation.ref.namespace : first}`
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 40)
    .replace(/-$/, "");
}

function unique(name: string, releases: readonly ReleasePlan[], count = 1): string {
  const candidate = count > 1 ? `${name}-${count}` : name;
  return releases.some((one) => one.name === candidate) ? unique(name, releases, count + 1) : candidate;
}

function releasesOf(
  installations: readonly Installation[],
  classes: Classes,
  served: Settings["classes"],
): ReleasePlan[] {
  const releases: ReleasePlan[] = [];
  for (const installation of installations) {
    const { configMapKey, ref } = installation;
    const from = installation.original.profile;
    const name = unique(nameFor(installation), releases);
    const plans = installation.classes.map((one): [string, ClassPlan] => {
      const profile = classes.chosen.get(one) ?? (Object.hasOwn(served, one) ? served[one] : undefined);
      return [one, { name: one, from, profile: profile ?? from }];
    });
    const isShared = installations.filter((one) => one.configMapKey === configMapKey).length > 1;
    // Under `watch.namespaces`, hawser finds the default certificate and the like only there and in its own namespace.
    const namespace = scopeOf(installation).watchNamespace ? ref.namespace : name;
    const selector = (!isShared && configMapKey) || keyOf(ref);
    releases.push({ name, namespace, installation, selector, classes: new Map(plans) });
  }
  return releases;
}

/** An installed release goes on with the installation whose classes it serves, or whose name it has. */
function pairInstalled(
  releases: ReleasePlan[],
  { ownMaps, options, origin }: Source,
  named: readonly ReleasePlan[],
): void {
  for (const own of ownMaps) {
    const { name, namespace = "" } = own.metadata;
    const served = Object.keys(settingsOf(own, options).classes);
    // In a cluster, a ConfigMap that stands beside one installation says nothing about another.
    const isAdmins = !origin.cluster || options.configmap !== undefined || namespace === name;
    const free = releases.filter(
      (one) => one.installation && !one.own && (isAdmins || one.installation.ref.namespace === namespace),
    );
    const serving = free.filter((one) => served.some((className) => one.classes.has(className)));
    const isTold = options.configmap !== undefined && named.length === 1;
    const release =
      serving.find((one) => one.name === name) ??
      serving[0] ??
      (isTold ? named[0] : free.find((one) => one.name === name));
    if (release) Object.assign(release, { name, namespace, own });
    else releases.push({ name, namespace, own, classes: new Map() });
  }
}

/** Gives the classes that no installation has to the release that serves them, or to one for their controller. */
function placeClasses(
  names: readonly string[],
  releases: ReleasePlan[],
  {
    classes,
    named,
    options,
    installations,
  }: Pick<Plan, "classes" | "installations"> & { named: readonly ReleasePlan[]; options: MoveOptions },
): void {
  const installed = releases
    .filter(({ own }) => own)
    .map((one) => [one, settingsOf(one.own, options).classes] as const);
  const strangers = new Map<string, ClassPlan[]>();
  for (const name of names) {
    const profile = classes.chosen.get(name) ?? "standard";
    const plan = classes.plans.get(name) ?? { name, profile };
    const servers = installed.filter(([, served]) => Object.hasOwn(served, name)).map(([one]) => one);
    const main = releases.find((one) => one.name === MAIN_RELEASE);
    if (servers.length === 0 && classes.chosen.has(name) && named.length === 1) servers.push(...named);
    if (servers.length === 0 && main && Object.hasOwn(DEFAULT_SETTINGS.classes, name)) servers.push(main);
    for (const server of servers) server.classes.set(name, plan);
    // A class of an installation that was not found has guards that nobody has seen.
    const isOrphan =
      installations.some(({ original }) => classes.of(original.profile).includes(name)) && !classes.chosen.has(name);
    if (servers.length === 0 && !isOrphan) append(strangers, classes.controllerOf(name) ?? "", plan);
  }
  const host = releases.find(({ installation }) => !installation);
  for (const plans of strangers.values()) {
    const name = unique(releases.length > 0 ? `${MAIN_RELEASE}-${plans[0]?.name}` : MAIN_RELEASE, releases);
    const release = host ?? { name, namespace: name, classes: new Map() };
    for (const plan of plans) release.classes.set(plan.name, plan);
    if (!host) releases.push(release);
  }
}

/** An Ingress without a class is taken for ingress-nginx's, unless another controller takes it or stands alone. */
function classOfClassless(installations: readonly Installation[], classes: Classes): string | undefined {
  if (installations.length === 0) return originalFor(classes.likeliestOfClassless)?.usualClass;
  const others = installations.filter(({ original }) => original !== INGRESS_NGINX);
  const taker = others.find(({ original, controller }) => controller && original.takesClassless(controller));
  return (taker ?? (others.length === installations.length ? others[0] : undefined))?.classes[0];
}

export function planMove(source: Source): Plan {
  const { objects, options, ownMaps } = source;
  const settings = [undefined, ...ownMaps].map((map) => settingsOf(map, options));
  const served = Object.assign({}, ...settings.map((one) => one.classes));
  const classesWith = (assumed?: string): Classes =>
    new Classes(objects, served, chosenProfiles(options), settings.at(-1)?.defaultClass || assumed);
  const guessed = classesWith();
  const installations = findInstallations(source, guessed);
  const assumed = classOfClassless(installations, guessed);
  const classes = assumed ? classesWith(assumed) : guessed;
  const isExcluded = (name: string): boolean => matchesAny(options.exclude ?? [], name);
  const moving = installations.filter((one) => one.classes.length === 0 || !one.classes.every(isExcluded));
  const releases = releasesOf(moving, classes, served);
  const key = namedInstallation(options);
  const named = releases.filter(({ installation }) => !key || (installation && isNamed(installation, key)));
  if (key && named.length === 0)
    throw new Error(`ConfigMap ${key} is not among the objects, nor does an installation that moves name it.`);
  pairInstalled(releases, source, named);
  const others = [...new Set([...classes.plans.keys(), ...classes.chosen.keys()])].filter(
    (name) => !isExcluded(name) && !releases.some((one) => one.classes.has(name)),
  );
  placeClasses(others, releases, { classes, named, options, installations });
  if (releases.length === 0) releases.push({ name: MAIN_RELEASE, namespace: MAIN_RELEASE, classes: new Map() });
  for (const { classes: own } of releases) for (const name of own.keys()) if (isExcluded(name)) own.delete(name);
  return { classes, installations, releases, selected: key ? named : releases };
}

/**
 * For a command that is about one release. Two installations are never merged, and neither is guessed.
 * A single ingress-nginx needs no naming beside other controllers, since scripts count on that.
 */
export function onlyRelease({ selected }: Plan): ReleasePlan {
  const replacing = selected.filter(({ installation }) => installation);
  const ofNginx = replacing.filter(({ installation }) => installation?.original === INGRESS_NGINX);
  const [first, second] = [ofNginx, replacing, selected].find(({ length }) => length > 0) ?? [];
  if (first && !second) return first;
  if (replacing.length === 0) throw new Error("The classes have several controllers. Leave one with --exclude.");
  const lines = replacing.map(({ selector, installation, classes }) => {
    const what = installation && describeObject(installation.ref);
    return `\n  ${installation?.original.selectorFlag} ${selector}    ${what}, with the classes: ${[...classes.keys()].join(", ") || "unknown"}`;
  });
  throw new Error(
    `There are ${replacing.length} installations, and each becomes a release of its own. Name one:${lines.join("")}`,
  );
}
