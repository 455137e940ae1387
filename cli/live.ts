import { CLUSTER_SCOPED, isGatewayKind, KINDS, UNSERVED_GROUPS, UNSERVED_RESOURCES } from "../shared/api/kinds.ts";
import { OWNERS_SUFFIX } from "../shared/app/owners-record.ts";
import { errorText } from "../shared/base/findings.ts";
import { type AnyObject, type Kind, keyOf } from "../shared/base/objects.ts";
import { hasStatus, KubeClient } from "../shared/io/kube/client.ts";
import { discoverKinds, discoverVersions } from "../shared/io/kube/gateway-versions.ts";
import {
  pathOf,
  placeOf,
  type ResourceKind,
  resourceOf,
  type Stored,
  stripBookkeeping,
} from "../shared/io/kube/resources.ts";
import { list, type Selection } from "../shared/io/kube/watch.ts";
import { assembleCluster, configurationOf, controllerMapAmong } from "./assemble.ts";
import type { JudgingOptions, LiveOptions } from "./options.ts";
import { releaseIn } from "./settings-file.ts";
import type { Sight, Unlisted } from "./unread.ts";

/** Secrets, Nodes and the objects of Gateway API are read only by a command that names their kind. */
export const USUAL_KINDS = KINDS.filter((kind) => kind !== "Secret" && kind !== "Node" && !isGatewayKind(kind));

export interface LiveObjects {
  objects: AnyObject[];
  unlisted: Unlisted[];
}

async function listAll(client: KubeClient, selection: Selection): Promise<AnyObject[]> {
  const { apiVersion, kind } = resourceOf(selection.kind, selection.apiVersion);
  const objects: AnyObject[] = [];
  await list<Stored<AnyObject>>(client, selection, (item) =>
    objects.push(stripBookkeeping(Object.assign(item, { apiVersion, kind }))),
  );
  return objects;
}

/** Namespaces share hosts, so all are read where that is allowed. A tenant falls back on their own. */
async function readKind(client: KubeClient, { kind, apiVersion }: Selection, namespace: string): Promise<LiveObjects> {
  const fieldSelector = kind === "Secret" ? "type!=helm.sh/release.v1" : undefined;
  for (const scope of CLUSTER_SCOPED.some((one) => one === kind) ? [undefined] : [undefined, namespace]) {
    try {
      const objects = await listAll(client, { kind, apiVersion, namespace: scope, fieldSelector });
      return { objects, unlisted: scope ? [{ kind, except: scope }] : [] };
    } catch (error) {
      // A custom resource whose definition is not installed.
      if (hasStatus(error, 404) && kind !== "Ingress") return { objects: [], unlisted: [] };
      if (!hasStatus(error, 403) || (kind === "Ingress" && scope)) throw error;
    }
  }
  return { objects: [], unlisted: [{ kind }] };
}

/** The kinds that have several versions or groups, at those that are served, and without those whose CRD is absent. */
async function selectionsOf(client: KubeClient, kinds: readonly ResourceKind[]): Promise<Selection[]> {
  const versionOf = kinds.some(isGatewayKind) ? await discoverVersions(client) : undefined;
  const isUnserved = (kind: string): boolean => Object.hasOwn(UNSERVED_RESOURCES, kind);
  const groups = await Promise.all(
    (kinds.some(isUnserved) ? UNSERVED_GROUPS : []).map(async (group) => ({
      group,
      versions: await discoverKinds(client, group),
    })),
  );
  return kinds.flatMap((kind): Selection[] => {
    if (isUnserved(kind))
      return groups.flatMap(({ group, versions }) => {
        const served = versions.find((one) => one.kinds.includes(kind));
        return served ? { kind, apiVersion: `${group}/${served.version}` } : [];
      });
    if (!isGatewayKind(kind)) return [{ kind }];
    const apiVersion = versionOf?.(kind);
    return apiVersion ? [{ kind, apiVersion }] : [];
  });
}

function gapOf({ kind, except }: Unlisted): string {
  const { plural } = resourceOf(kind);
  return except
    ? `You may list ${plural} only in namespace ${except}.`
    : `You may not list ${plural}, so none are taken into account.`;
}

export function clientFor({ kubeconfig, context }: LiveOptions): KubeClient {
  return new KubeClient(kubeconfig, undefined, context);
}

export function namespaceFor(options: LiveOptions, client: KubeClient): string {
  return options.namespace ?? (client.credentials.namespace || "default");
}

export function unreachable(client: KubeClient, error: unknown): Error {
  return new Error(`The cluster at ${client.credentials.server} cannot be read: ${errorText(error)}`);
}

/** The objects of a running cluster, and a sentence for each kind that could not be read in full. It sends only GET requests. */
export async function readLive(
  options: LiveOptions,
  kinds: readonly ResourceKind[] = USUAL_KINDS,
  client = clientFor(options),
): Promise<LiveObjects & { gaps: string[]; cluster: { context?: string; server: string } }> {
  const namespace = namespaceFor(options, client);
  try {
    const selections = await selectionsOf(client, kinds);
    const read = await Promise.all(selections.map((one) => readKind(client, one, namespace)));
    const unlisted = read.flatMap((one) => one.unlisted);
    return {
      objects: read.flatMap(({ objects }) => objects),
      unlisted,
      gaps: [...new Set(unlisted.map(gapOf))],
      cluster: { context: client.credentials.contextName, server: client.credentials.server },
    };
  } catch (error) {
    throw unreachable(client, error);
  }
}

/** The controller's ConfigMap and rules. Any tenant can write such objects, so they are known by their place alone. */
function ownNames(objects: readonly AnyObject[], options: JudgingOptions) {
  const ofValues = releaseIn(options)?.options;
  const { configmap = ofValues?.configMap ?? "hawser/hawser" } = options;
  const { namespace } = placeOf(configmap);
  const rules = objects.find(({ kind, metadata }) => kind === "ValidationRules" && metadata.namespace === namespace);
  return {
    configmap,
    customValidationRules:
      options.customValidationRules ??
      ofValues?.customValidationRules ??
      keyOf(rules?.metadata ?? { namespace, name: "rules" }),
  };
}

function holds(objects: readonly AnyObject[], kind: Kind, key: string): boolean {
  return objects.some((one) => one.kind === kind && keyOf(one.metadata) === key);
}

export function ownObjects(objects: readonly AnyObject[], options: JudgingOptions): JudgingOptions {
  const names = ownNames(objects, options);
  if (options.configmap && !releaseIn(options) && !holds(objects, "ConfigMap", names.configmap))
    throw new Error(`ConfigMap ${names.configmap} does not exist, or you may not list it.`);
  return names;
}

/** A running cluster as hawser would see it, with what could not be read. */
export async function loadLive(
  options: LiveOptions & JudgingOptions,
  kinds: readonly Kind[],
  client = clientFor(options),
): Promise<Sight> {
  const { objects, unlisted } = await readLive(
    options,
    kinds.filter((kind) => !isGatewayKind(kind)),
    client,
  );
  const names = ownNames(objects, options);
  const own = [
    ["ConfigMap", names.configmap],
    ["ConfigMap", names.configmap + OWNERS_SUFFIX],
    ["ValidationRules", names.customValidationRules],
    ["Namespace", namespaceFor(options, client)],
  ] as const;
  const forbidden: string[] = [];
  // A role may grant these by name, which allows no list.
  for (const [kind, key] of own) {
    const wasListed = kinds.includes(kind) && !unlisted.some((one) => one.kind === kind);
    if (wasListed || holds(objects, kind, key)) continue;
    try {
      const object = await client.find<Stored<AnyObject>>(pathOf(kind, placeOf(key)));
      if (object) objects.push(stripBookkeeping(object));
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      forbidden.push(`${kind} ${key}`);
    }
  }
  // Without a file, the classes that `check` assumes would count as served.
  const judging = { settings: "", ...options, ...names, isLive: true };
  const { gateways } = configurationOf(controllerMapAmong(objects, judging), judging).settings;
  const more = await readLive(options, gateways.enabled ? kinds.filter(isGatewayKind) : [], client);
  const cluster = assembleCluster([...objects, ...more.objects], judging);
  return { cluster, options, isLive: true, unlisted: [...unlisted, ...more.unlisted], forbidden, faults: [] };
}
