import { errorText } from "../../base/findings.ts";
import type { AnyObject } from "../../base/objects.ts";
import type { ClusterOptions } from "../../routing/cluster-reader.ts";
import { pause } from "./backoff.ts";
import { hasStatus } from "./client.ts";
import type { Connection } from "./connection.ts";
import { installationOf } from "./installation.ts";
import { pathOf, type Stored } from "./resources.ts";
import { type Selection, type WatchSink, watch } from "./watch.ts";

const RETRY_MS = 2000;
const NEED_CLUSTER_ROLE = new Set(["IngressClass", "Node"]);
/** No Gateway is served without these, so they are watched although that takes a ClusterRole. */
const INDISPENSABLE = new Set(["GatewayClass", "CustomResourceDefinition"]);

/** The namespaces in which to list a kind; undefined stands for all. hawser's own holds its settings and Service. */
export function namespacesFor(connection: Connection, options: ClusterOptions, kind: string): (string | undefined)[] {
  const { watchNamespace } = options;
  if (!watchNamespace) return [undefined];
  const own = kind === "Ingress" ? [] : [installationOf(options, connection.client).namespace];
  return [...new Set([...watchNamespace, ...own])];
}

/** A Role can grant `get` on its own Namespace, but no watch. Without that, policies see only the Namespace's name. */
function pollNamespace(connection: Connection, name: string, sink: WatchSink<AnyObject>): Promise<void> {
  const { client, log, signal, watchSeconds } = connection;
  const poll = async (resolve: () => void): Promise<void> => {
    let [version, wasRefused]: [string | undefined, boolean] = [undefined, false];
    while (!signal.aborted) {
      let restMs = watchSeconds * 1000;
      try {
        const namespace = await client.find<Stored<AnyObject>>(pathOf("Namespace", { name }));
        if (namespace?.metadata.resourceVersion !== version) sink(name, namespace);
        version = namespace?.metadata.resourceVersion;
        resolve();
      } catch (error) {
        if (hasStatus(error, 403)) resolve();
        else restMs = RETRY_MS;
        if (!wasRefused) log.warn({ namespace: name, reason: errorText(error) }, "cannot read the Namespace's labels");
        wasRefused = true;
      }
      await pause(restMs, signal);
    }
  };
  return new Promise((resolve) => void poll(resolve));
}

/** Like `watch`, but under `--watch-namespace` it does without what a Role cannot grant. */
export async function watchWithin(
  connection: Connection,
  options: ClusterOptions,
  selection: Selection,
  sink: WatchSink<AnyObject>,
): Promise<void> {
  const { kind } = selection;
  if (!options.watchNamespace || selection.namespace || INDISPENSABLE.has(kind))
    return watch(connection, selection, sink);
  if (NEED_CLUSTER_ROLE.has(kind)) return;
  await Promise.all(
    kind === "Namespace"
      ? options.watchNamespace.map((name) => pollNamespace(connection, name, sink))
      : namespacesFor(connection, options, kind).map((namespace) =>
          watch(connection, { ...selection, namespace }, sink),
        ),
  );
}
