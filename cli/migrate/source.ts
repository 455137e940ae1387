import { isUnserved, UNSERVED_RESOURCES, WORKLOAD_RESOURCES } from "../../shared/api/kinds.ts";
import { describeObject } from "../../shared/base/findings.ts";
import { type AnyObject, type ConfigMap, type Kind, keyOf, refOf } from "../../shared/base/objects.ts";
import type { ResourceKind } from "../../shared/io/kube/resources.ts";
import { SETTINGS_KEY } from "../../shared/settings/read.ts";
import { controllerMapAmong } from "../assemble.ts";
import { type LocatedFinding, readInputs } from "../inputs.ts";
import type { JudgingOptions, LiveOptions } from "../options.ts";
import { type CustomResource, customResourcesAmong } from "./custom-resources/resource.ts";
import { controllersAmong } from "./installations/controller.ts";
import { ORIGINALS } from "./installations/originals.ts";

/** What `migrate` and `compare` must agree on. */
export interface MoveOptions extends JudgingOptions, LiveOptions {
  class?: [name: string, profile: string][];
  installation?: string;
  /** The older name of `installation`. */
  nginxConfigmap?: string;
  loadBalancers?: boolean;
  /** Globs on classes, and on the namespace/name of Ingresses, that stay where they are. */
  exclude?: string[];
  /** The command is about one installation, so a ConfigMap that stands alone is taken for its own. */
  needsInstallation?: boolean;
}

/** What a report is about, and when it was read. */
export interface Origin {
  cluster?: { context?: string; server: string };
  inputs?: string[];
  /** In ISO 8601, and UTC. */
  date: string;
}

/** The cluster as it is today. */
export interface Source {
  origin: Origin;
  objects: AnyObject[];
  /** Deployments, DaemonSets and their autoscalers. */
  workloads: object[];
  /** The custom resources that hawser does not serve. */
  unserved: CustomResource[];
  placeOf(object: AnyObject): { file?: string; line?: number };
  /** What could not be read as an object. */
  faults: LocatedFinding[];
  remarks: string[];
  options: MoveOptions;
  /** The controller ConfigMaps of the releases of hawser that exist already. */
  ownMaps: ConfigMap[];
  /** The options under which a release with this ConfigMap runs. */
  optionsFor(configmap: string | undefined): JudgingOptions;
}

/** The installation that the command is about, if the user has named one. */
export function namedInstallation({ installation, nginxConfigmap }: MoveOptions): string | undefined {
  return installation ?? nginxConfigmap;
}

function now(): string {
  return new Date().toISOString().replace(/\.\d+/, "");
}

async function fromFiles(inputs: string[], options: MoveOptions): Promise<Source> {
  const { manifests, workloads, unserved, faults } = await readInputs(inputs, options.namespace);
  const latest = new Map(manifests.map((manifest) => [describeObject(refOf(manifest.object)), manifest]));
  const placeOf = (object: AnyObject) => {
    const manifest = latest.get(describeObject(refOf(object)));
    return { file: manifest?.file, line: manifest?.locate(["metadata", "name"]).line };
  };
  const repeats = manifests.length - latest.size;
  const remarks = repeats > 0 ? [`Objects that are given more than once count in their last form (${repeats}).`] : [];
  const objects = [...latest.values()].map(({ object }) => object);
  // Without `--settings`, which would be parsed again for each object, and which `readSource` sees to.
  const ownMaps = objects.flatMap((object) => controllerMapAmong([object], { configmap: options.configmap }) ?? []);
  const optionsFor = (configmap?: string): JudgingOptions => ({ ...options, configmap });
  return {
    origin: { inputs, date: now() },
    objects,
    workloads,
    unserved: customResourcesAmong(unserved, options.namespace ?? "default"),
    placeOf,
    faults,
    remarks,
    options,
    ownMaps,
    optionsFor,
  };
}

async function fromCluster(options: MoveOptions, moreKinds: readonly Kind[]): Promise<Source> {
  const { ownObjects, readLive, USUAL_KINDS } = await import("../live.ts");
  const extraKinds = Object.keys({ ...WORKLOAD_RESOURCES, ...UNSERVED_RESOURCES }) as ResourceKind[];
  const { objects: all, gaps, cluster } = await readLive(options, [...USUAL_KINDS, ...extraKinds, ...moreKinds]);
  const objects = all.filter(({ kind }) => !extraKinds.includes(kind));
  const workloads = all.filter(({ kind }) => Object.hasOwn(WORKLOAD_RESOURCES, kind));
  const maps = objects.filter((object) => object.kind === "ConfigMap");
  const controllers = controllersAmong(ORIGINALS, workloads, maps, "");
  if (!moreKinds.includes("Gateway") && controllers.some(({ flags }) => flags.has("gateway-controller-name"))) {
    const more = await readLive(options, ["GatewayClass", "Gateway"]);
    objects.push(...more.objects);
    gaps.push(...more.gaps);
  }
  // Any tenant can write such a ConfigMap, so it counts only in a namespace that has, or is named for, a controller.
  const admins = new Set([
    ...controllers.map(({ workload }) => workload.metadata.namespace),
    ...objects.map(
      ({ kind, metadata }) => kind === "IngressClass" && metadata.annotations?.["meta.helm.sh/release-namespace"],
    ),
  ]);
  const isOwn = ({ metadata: { name, namespace }, data }: ConfigMap): boolean =>
    /^hawser(-|$)/.test(name) && (namespace === name || (admins.has(namespace) && data?.[SETTINGS_KEY] !== undefined));
  const named = options.configmap && ownObjects(objects, options).configmap;
  return {
    ownMaps: maps.filter((map) => (named ? keyOf(map.metadata) === named : isOwn(map))),
    optionsFor: (configmap) => ({ ...options, ...ownObjects(objects, { ...options, configmap }) }),
    origin: { cluster, date: now() },
    objects,
    workloads,
    unserved: customResourcesAmong(
      all.filter(isUnserved).map((record) => ({ record })),
      "",
    ),
    placeOf: () => ({}),
    faults: [],
    remarks: gaps,
    options,
  };
}

/** Without inputs it reads the cluster. The chart's values in `--settings` count as a release that is installed. */
export async function readSource(inputs: string[], options: MoveOptions, moreKinds: Kind[] = []): Promise<Source> {
  const source = await (inputs.length > 0 ? fromFiles(inputs, options) : fromCluster(options, moreKinds));
  const ofValues = controllerMapAmong([], options);
  if (ofValues) return { ...source, ownMaps: [ofValues], optionsFor: () => options };
  // The agent's copy of the last good settings is no release of its own.
  return { ...source, ownMaps: source.ownMaps.filter(({ metadata }) => !metadata.name.endsWith("-last-good")) };
}
