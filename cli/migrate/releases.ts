// A release as it would run after the move.
import type { Cluster } from "../../shared/app/cluster.ts";
import type { ClassPlan } from "../../shared/app/differences/difference.ts";
import { type AnyObject, type ConfigMap, keyOf, NAMESPACE_NAME_LABEL } from "../../shared/base/objects.ts";
import { AGENT_PORTS } from "../../shared/base/ports.ts";
import { formatSize } from "../../shared/base/quantities.ts";
import { without } from "../../shared/base/without.ts";
import { printYaml } from "../../shared/base/yaml/scalars.ts";
import type { ProfileName } from "../../shared/settings/profiles.ts";
import { SETTINGS_KEY } from "../../shared/settings/read.ts";
import { settingsSchema } from "../../shared/settings/schema.ts";
import { assembleCluster, configurationOf } from "../assemble.ts";
import { resourcesInUse } from "./custom-resources/uses.ts";
import { keeperOf } from "./entries.ts";
import { grantsIn, grantWhatIsShared, type Need, type References } from "./grants.ts";
import { type Handover, mergeInto, type Part, type Values } from "./handover/handover.ts";
import { handOver } from "./handover/index.ts";
import { containerPortsOf } from "./handover/pods.ts";
import { scopeOf } from "./installations/installation.ts";
import { INGRESS_NGINX } from "./installations/nginx.ts";
import type { Scope } from "./installations/original.ts";
import { ORIGINALS } from "./installations/originals.ts";
import { footingOf } from "./installed/footing.ts";
import type { Plan, ReleasePlan } from "./plan.ts";
import type { Source } from "./source.ts";

export interface Release extends ReleasePlan {
  handover?: Handover;
  cluster: Cluster;
  /** The grants that its Ingresses need. */
  needs: Need[];
  /** The custom resources that are in effect today, and that it would not serve. */
  unserved: Part[];
  /** Whether it runs on the printed settings, which hold those grants. */
  isAssumed: boolean;
}

export function classesOf({ classes }: ReleasePlan): Record<string, ProfileName> {
  return Object.fromEntries([...classes].map(([name, { profile }]) => [name, profile]));
}

/** hawser's controller ConfigMap, with the meaning of the installation's. */
export function controllerMapOf(
  { keys, custom }: Pick<Handover, "keys" | "custom">,
  settings: Values,
  place: ConfigMap["metadata"],
): ConfigMap {
  const metadata = { ...place, ...(custom.annotations && { annotations: custom.annotations }) };
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data: { ...keys, [SETTINGS_KEY]: printYaml(settings) } };
}

/** The same once its refused keys are mended, so that the rest can be judged. */
export function assumedMapOf(
  { keys, refusedKeys, custom, settings }: Handover,
  place: ConfigMap["metadata"],
): ConfigMap {
  return controllerMapOf({ keys: without(keys, [...refusedKeys]), custom }, settings, place);
}

/**
 * What each original follows into another namespace. All releases check every Service, so each needs those grants
 * wherever one of them takes over from that controller.
 */
function referencesFor(plan: ReleasePlan, { releases }: Plan): References {
  const of = (plans: readonly ReleasePlan[]): string[] =>
    ORIGINALS.flatMap((original) => {
      const isFrom = ({ from, profile }: ClassPlan): boolean => [from, profile].includes(original.profile);
      const isOwn = plan.installation?.original === original;
      const applies = original === INGRESS_NGINX || plans.some(({ classes }) => [...classes.values()].some(isFrom));
      return applies ? original.referencesOf(isOwn ? plan.installation : undefined) : [];
    });
  return { Ingress: of([plan]), Service: of(releases) };
}

/** Raises the ceiling to what the Ingresses ask for today, as far as the setting goes. */
function makeRoomForHeaders(cluster: Cluster, handover: Handover): void {
  const configuration = cluster.configuration.get();
  const { tune } = configuration.settings;
  const policies = [cluster.global, ...cluster.ingresses.views.entries().map(([, { policy }]) => policy)];
  const rooms = new Set(
    policies.flatMap((one) => [one.requestHeaderRoom, "responseHeaderRoom" in one && one.responseHeaderRoom]),
  );
  const sizes = [...rooms].map((room) => Math.ceil((room || 0) / 1024) * 1024);
  const maxHeaderSize = Math.max(
    ...sizes.filter((size) => settingsSchema.safeParse({ tune: { maxHeaderSize: size } }).success),
  );
  if (maxHeaderSize <= tune.maxHeaderSize) return;
  mergeInto(handover.settings, { tune: { maxHeaderSize: formatSize(maxHeaderSize) } });
  cluster.configuration.set({
    ...configuration,
    settings: { ...configuration.settings, tune: { ...tune, maxHeaderSize } },
  });
  cluster.graph.settle();
}

/** Files often lack their Namespaces, and a selector that asks only for the name needs no more of them. */
function namespacesFor({ watchNamespaceSelector: selector }: Scope = {}, objects: readonly AnyObject[]): AnyObject[] {
  const keys = [
    ...Object.keys(selector?.matchLabels ?? {}),
    ...(selector?.matchExpressions ?? []).map(({ key }) => key),
  ];
  if (keys.length === 0 || keys.some((key) => key !== NAMESPACE_NAME_LABEL)) return [];
  const names = new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []));
  return [...names].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
}

export function buildRelease(source: Source, whole: Plan, plan: ReleasePlan): Release {
  const { classes } = whole;
  const { objects } = source;
  const { installation, own, name, namespace } = plan;
  const handover = installation && handOver(installation, objects);
  const options = source.optionsFor(own && keyOf(own.metadata));
  const map = own ?? (handover && assumedMapOf(handover, { name, namespace }));
  const read = configurationOf(map, options);
  // Where the flags are known, they say what becomes of an Ingress without a class.
  const defaultClass = read.settings.defaultClass ?? (installation?.controller ? "" : classes.assumedClass);
  const configuration = { ...read, settings: { ...read.settings, classes: classesOf(plan), defaultClass } };
  for (const object of source.options.loadBalancers ? objects : []) {
    if (object.kind !== "Service" || !keeperOf(object, read.settings)) continue;
    object.spec = { ...object.spec, type: "LoadBalancer", loadBalancerClass: read.settings.loadBalancers.className };
  }
  const ports = handover && [...Object.values(containerPortsOf(handover, installation.controller)), AGENT_PORTS.health];
  const footing = own && footingOf(own, source);
  const scope = footing?.scope ?? (installation && scopeOf(installation));
  const named = source.options.customValidationRules;
  const running = {
    ...options,
    ...(own ? footing?.readsIngresses && { enableCustomAnnotationsOnIngress: true } : handover?.custom.options),
    ...(named && { customValidationRules: named }),
    ...scope,
    agentPorts: ports,
    configmap: `${namespace}/${name}`,
  };
  const cluster = assembleCluster([...namespacesFor(scope, objects), ...objects], running, configuration);

  const isAssumed = !own && handover !== undefined;
  const needs = grantWhatIsShared(cluster, referencesFor(plan, whole));
  if (isAssumed) {
    mergeInto(handover.settings, { security: grantsIn(cluster.configuration.get().settings) });
    makeRoomForHeaders(cluster, handover);
  } else if (needs.length > 0) {
    cluster.configuration.set(configuration);
    cluster.graph.settle();
  }
  const unserved = resourcesInUse(source, { ...plan, handover }, cluster, classes.defaultClass);
  return { ...plan, handover, cluster, needs, unserved, isAssumed };
}
