import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "../shared/app/cluster.ts";
import { type ProcessOptions, serveHealth } from "../shared/io/health.ts";
import { type ConnectionOptions, connect } from "../shared/io/kube/connection.ts";
import { installationOf } from "../shared/io/kube/installation.ts";
import { createLog } from "../shared/io/log.ts";
import { hasIpv6 } from "../shared/io/network.ts";
import { onShutdown } from "../shared/io/shutdown.ts";
import { tightenHeap } from "../shared/io/v8.ts";
import type { ClusterOptions } from "../shared/routing/cluster-reader.ts";
import { followFolder } from "./cert-folder.ts";
import { keepInSecret } from "./cert-secret.ts";
import { ClusterCache } from "./cluster-cache.ts";
import { type Credential, expiryOf } from "./credential.ts";
import { createMetrics } from "./metrics.ts";
import { Registration, type RegistrationOptions } from "./registration.ts";
import { hooksFor } from "./scope.ts";
import { createServer } from "./server.ts";

/** How long a new authority gets to reach the API servers before its certificate is served. */
const TRUST_SPREAD_MS = 1500;
/** How long API servers may go on calling a pod that has left its Service. */
const ENDPOINT_LAG_MS = 5000;

export interface WebhookOptions extends ProcessOptions, ClusterOptions, ConnectionOptions, RegistrationOptions {
  /** The text of the settings file. */
  settings: string;
  port: number;
  /** The name of the webhook configurations, where it differs from `name`. */
  registration?: string;
  namespace?: string;
  certDir?: string;
  certificateLifetime: number;
}

export async function runWebhook(options: WebhookOptions): Promise<void> {
  const { name, url, certDir, port, bindAddress } = options;
  const log = createLog("webhook", options.logLevel);
  const metrics = createMetrics();
  const connection = connect(options, log, metrics.registry);
  const cluster = new Cluster({ ...options, isLive: true });
  const installation = installationOf(options, connection.client);
  const namespace = options.namespace ?? installation.namespace;
  const cache = new ClusterCache(connection, cluster, installation, options.settings);
  const hooks = cluster.graph.single(() => hooksFor(cluster, namespace));
  const registration = new Registration(connection, { name: options.registration ?? name, url }, hooks);
  const server = createServer(cache, metrics, log);

  let isStopping = false;
  let isRegisteredByOthers = false;
  onShutdown(log, async () => {
    isStopping = true;
    if (!url) await sleep(ENDPOINT_LAG_MS);
    connection.close();
    await server.close();
  });
  const isReady = () => (registration.isDone || isRegisteredByOthers) && !isStopping;
  await serveHealth(options, metrics.registry, isReady);

  const serve = (credential: Credential): void => {
    try {
      server.server.setSecureContext({ cert: credential.certificate, key: credential.key });
      metrics.certificateExpiry.set(expiryOf(credential) / 1000);
    } catch (error) {
      log.error({ err: error }, "cannot serve the new certificate");
    }
  };
  const hasCertificate = new Promise<void>((resolve) => {
    let last: Credential | undefined;
    const adopt = (credential: Credential): void => {
      // The Secret's bundle keeps the previous CA. A folder's does not, so that CA is kept trusted here.
      registration.trust({ required: credential.authorities, retiring: (certDir && last?.authorities) || [] });
      if (last) setTimeout(serve, TRUST_SPREAD_MS, credential);
      else serve(credential);
      last = credential;
      resolve();
    };
    if (certDir) return followFolder(certDir, url !== undefined, log, adopt);
    const names = [`${name}-webhook.${namespace}.svc`, ...(url ? [new URL(url).hostname.replace(/[[\]]/g, "")] : [])];
    const secret = { namespace, name: `${name}-webhook-tls` };
    void keepInSecret(connection, { secret, names, lifetimeMs: options.certificateLifetime }, adopt);
  });

  // Nothing listens before the lists are complete, so no verdict rests on half a cluster.
  await Promise.all([cache.start(), hasCertificate]);
  tightenHeap();
  await server.listen({ port, host: bindAddress ?? (hasIpv6() ? "::" : "0.0.0.0") });
  isRegisteredByOthers = options.watchNamespace !== undefined && !url && (await registration.isOutOfReach());
  if (isRegisteredByOthers)
    log.warn("may not read its webhook configurations, so their caBundle and scope are left to you");
  // It still tries, in case access comes later.
  await registration.start();
  log.info({ port }, "answering reviews");
}
