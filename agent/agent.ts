import { Cluster } from "../shared/app/cluster.ts";
import { Desired } from "../shared/app/desired.ts";
import { Inbox } from "../shared/app/inbox.ts";
import { Moves } from "../shared/app/moves.ts";
import { controllerRef } from "../shared/haproxy/render-config.ts";
import { type ProcessOptions, serveHealth } from "../shared/io/health.ts";
import { createLog } from "../shared/io/log.ts";
import { onShutdown } from "../shared/io/shutdown.ts";
import { compileQuickly } from "../shared/io/v8.ts";
import type { ClusterOptions } from "../shared/routing/cluster-reader.ts";
import { ConfigurationKeeper } from "./configuration.ts";
import { reportExpiries } from "./expiries.ts";
import { type Build, Master } from "./haproxy/master.ts";
import { RunningProxy } from "./haproxy/proxy.ts";
import { socketPathTo } from "./haproxy/short-path.ts";
import { StateFolder } from "./haproxy/state-folder.ts";
import { capOldWorkers } from "./haproxy/worker-cap.ts";
import { Incidents } from "./incidents.ts";
import { Lane } from "./lane.ts";
import { folderStore } from "./last-good.ts";
import { Loop } from "./loop.ts";
import { createMetrics } from "./metrics.ts";
import { countIsolated, logFindings } from "./notices.ts";
import { OwnersKeeper, ownersFile } from "./owners.ts";
import { Recollection } from "./recollection.ts";
import { Reconciler } from "./reconciler.ts";
import { RequestMetrics } from "./requests/request-metrics.ts";
import { describeRuntime, type ListenOptions, withQuicSecret } from "./runtime.ts";
import type { ClusterSourceOptions, ClusterSourceParts } from "./sources/cluster.ts";
import { FolderSource } from "./sources/folder.ts";
import type { Source } from "./sources/source.ts";
import { SpanExporter } from "./spans/span-export.ts";

export interface AgentOptions extends ProcessOptions, ClusterOptions, ListenOptions, ClusterSourceOptions {
  /** The text of the settings file. */
  settings: string;
  manifests?: string;
  haproxy?: string;
  healthPort: number;
}

async function openSource(options: AgentOptions, folder: StateFolder, parts: ClusterSourceParts): Promise<Source> {
  if (options.manifests) return new FolderSource(options.manifests, folder, parts.log);
  // Loaded late, so that an agent that watches a folder does not carry the Kubernetes client.
  return new (await import("./sources/cluster.ts")).ClusterSource(options, parts);
}

export async function runAgent(options: AgentOptions): Promise<void> {
  compileQuickly();
  const log = createLog("agent", options.logLevel);
  const metrics = createMetrics();
  const stateDir = socketPathTo(options.stateDir);
  const folder = new StateFolder(stateDir);
  const cluster = new Cluster({ ...options, isLive: !options.manifests });
  cluster.addresses.set(options.publishAddress ?? []);
  let loop: Loop | undefined;
  let requests: RequestMetrics | undefined;
  let spans: SpanExporter | undefined;
  const isInSync = () => loop?.hasSynced === true && loop.reconciler.isInSync;
  const settled = () => loop?.reconciler.settled();
  const recollection = new Recollection(folder);
  const parts = { cluster, log, registry: metrics.registry, recollection, isInSync, settled };
  const source = await openSource(options, folder, parts);
  onShutdown(log, async () => void (await Promise.all([loop?.stop(), source.stop(), spans?.stop()])));
  const isReady = () => loop?.hasSynced === true && !cluster.configuration.get().isUnconfigured;
  await serveHealth(options, metrics.registry, isReady, (client) => requests?.scrape(client));

  const listed = source.start((kind, key, object) => {
    if (loop?.hasSynced) recollection.forget();
    if (object?.kind === "Secret") recollection.mend(key, object);
    if (loop) loop.take(kind, key, object);
    else cluster.set(kind, key, object);
  });
  // A fault in it is awaited below, and must not count as unhandled until then.
  listed.catch(() => {});
  const runtime = withQuicSecret(await describeRuntime(options, stateDir, folder));
  const master = new Master(folder, options.haproxy, log);
  const proxy = new RunningProxy(master, folder, () => folder.writeBootstrap(runtime));
  let isListed = false;
  const attach = (): Promise<Build> => {
    proxy.restoreFiles();
    return master.attach(proxy.writeBootstrap, () => isListed);
  };
  const [build] = await Promise.all([attach(), listed.then(() => (isListed = true))]);

  const desired = new Desired(cluster, { ...runtime, ...build });
  const { version } = build;
  for (const [part, reason] of await proxy.adopt()) desired.setAside.set(part, reason);
  log.info({ haproxy: `${Math.floor(version / 100)}.${version % 100}`, adopted: !proxy.doubt }, "attached to HAProxy");
  const stores = [source.lastGood ?? [], folderStore(folder)].flat();
  const keeper = new ConfigurationKeeper(cluster, controllerRef(desired), options.settings, stores, metrics);
  keeper.load();
  keeper.update();
  const owners = new OwnersKeeper(cluster, source.owners ?? ownersFile(folder), log);
  cluster.graph.settle();
  await source.caughtUp?.();
  requests = new RequestMetrics(desired, proxy, () => loop?.hasSynced === true, log);
  spans = new SpanExporter(desired, metrics, log);
  const listeners = [
    logFindings(log, metrics),
    countIsolated(metrics),
    requests.ledger.listener,
    source.listener ?? [],
  ].flat();
  reportExpiries(proxy, metrics.registry);
  new Incidents(proxy.api, listeners, metrics).watch();
  void capOldWorkers(master, () => cluster.configuration.get().settings.reload.maxOldWorkers, metrics.registry);
  const inbox = new Inbox(cluster);
  const lane = new Lane(new Moves(desired, inbox), proxy, metrics);
  const reconciler = new Reconciler({ source, desired, inbox, lane, proxy, keeper, owners, listeners, metrics, log });
  loop = new Loop(reconciler, async () => desired.runtime.set({ ...runtime, ...(await attach()) }));
  await loop.run();
}
