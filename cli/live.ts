import { CLUSTER_SCOPED, KINDS } from "../shared/api/kinds.ts";
import type { Cluster } from "../shared/app/cluster.ts";
import { errorText } from "../shared/base/findings.ts";
import { type AnyObject, type Kind, keyOf } from "../shared/base/objects.ts";
import { hasStatus, KubeClient } from "../shared/io/kube/client.ts";
import { placeOf, type ResourceKind, resourceOf, type Stored, stripBookkeeping } from "../shared/io/kube/resources.ts";
import { list, type Selection } from "../shared/io/kube/watch.ts";
import { assembleCluster } from "./assemble.ts";
import type { JudgingOptions, LiveOptions } from "./options.ts";
import { releaseIn } from "./settings-file.ts";

/** Secrets and Nodes are read only by a command that names their kind. */
export const USUAL_KINDS = KINDS.filter((kind) => kind !== "Secret" && kind !== "Node");

export interface LiveObjects {
  objects: AnyObject[];
  /** One sentence for each kind that could not be read in full. */
  gaps: string[];
}

async function listAll(client: KubeClient, selection: Selection): Promise<AnyObject[]> {
  const { apiVersion, kind } = resourceOf(selection.kind);
  const objects: AnyObject[] = [];
  await list<Stored<AnyObject>>(client, selection, (item) =>
    objects.push(stripBookkeeping(Object.assign(item, { apiVersion, kind }))),
  );
  return objects;
}

/** Namespaces share hosts, so all are read where that is allowed. A tenant falls back on their own. */
async function readKind(client: KubeClient, kind: ResourceKind, namespace: string): Promise<LiveObjects> {
  const fieldSelector = kind === "Secret" ? "type!=helm.sh/release.v1" : undefined;
  const { plural } = resourceOf(kind);
  for (const scope of CLUSTER_SCOPED.some((one) => one === kind) ? [undefined] : [undefined, namespace]) {
    try {
      const objects = await listAll(client, { kind, namespace: scope, fieldSelector });
      return { objects, gaps: scope ? [`You may list ${plural} only in namespace ${scope}.`] : [] };
    } catch (error) {
      // A custom resource whose definition is not installed.
      if (hasStatus(error, 404) && kind !== "Ingress") return { objects: [], gaps: [] };
      if (!hasStatus(error, 403) || (kind === "Ingress" && scope)) throw error;
    }
  }
  return { objects: [], gaps: [`You may not list ${plural}, so none are taken into account.`] };
}

/** The objects of a running cluster. It sends only GET requests. */
export async function readLive(
  options: LiveOptions,
  kinds: readonly ResourceKind[] = USUAL_KINDS,
): Promise<LiveObjects & { cluster: { context?: string; server: string } }> {
  const client = new KubeClient(options.kubeconfig, undefined, options.context);
  const namespace = options.namespace ?? (client.credentials.namespace || "default");
  try {
    const read = await Promise.all(kinds.map((kind) => readKind(client, kind, namespace)));
    return {
      objects: read.flatMap(({ objects }) => objects),
      gaps: read.flatMap(({ gaps }) => gaps),
      cluster: { context: client.credentials.contextName, server: client.credentials.server },
    };
  } catch (error) {
    throw new Error(`The cluster at ${client.credentials.server} cannot be read: ${errorText(error)}`);
  }
}

/** The controller's ConfigMap and rules. Any tenant can write such objects, so they are known by their place alone. */
export function ownObjects(objects: readonly AnyObject[], options: JudgingOptions): JudgingOptions {
  const ofValues = releaseIn(options)?.options;
  const { configmap = ofValues?.configMap ?? "hawser/hawser" } = options;
  if (
    options.configmap &&
    !ofValues &&
    !objects.some(({ kind, metadata }) => kind === "ConfigMap" && keyOf(metadata) === configmap)
  ) {
    throw new Error(`ConfigMap ${configmap} does not exist, or you may not list it.`);
  }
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

/** A running cluster as hawser would see it. What could not be read is said on standard error. */
export async function loadLive(options: LiveOptions & JudgingOptions, kinds?: readonly Kind[]): Promise<Cluster> {
  const { objects, gaps } = await readLive(options, kinds);
  for (const gap of gaps) console.error(`hawser: ${gap}`);
  return assembleCluster(objects, { ...options, ...ownObjects(objects, options) });
}
