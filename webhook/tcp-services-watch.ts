import { once } from "node:events";
import type { AnyObject } from "../shared/base/objects.ts";
import type { Connection } from "../shared/io/kube/connection.ts";
import { isForbidden, named, type WatchSink, watch } from "../shared/io/kube/watch.ts";

/** Follows the ConfigMap of TCP services, whose ports no load balancer can have. The settings may name another. */
export class TcpServicesWatch {
  /** Resolves once the ConfigMap is listed or refused, or none is named. */
  listed: Promise<void> = Promise.resolve();
  #key: string | undefined;
  #stop: AbortController | undefined;

  constructor(
    readonly connection: Connection,
    readonly sink: WatchSink<AnyObject>,
  ) {}

  follow(key: string | undefined): void {
    if (key === this.#key) return;
    this.#stop?.abort();
    if (this.#key) this.sink(this.#key, undefined);
    this.#key = key;
    this.#stop = new AbortController();
    if (key) this.listed = this.#watch(key, AbortSignal.any([this.connection.signal, this.#stop.signal]));
  }

  async #watch(key: string, signal: AbortSignal): Promise<void> {
    const { connection } = this;
    const selection = named("ConfigMap", key);
    if (await isForbidden(connection.client, selection)) {
      connection.log.warn({ configMap: key }, "may not list the TCP services, so only the agent guards their ports");
      return;
    }
    if (signal.aborted) return;
    const stopped = once(signal, "abort").then(() => connection.metrics.watchUp.set(selection, true));
    const listed = watch<AnyObject>({ ...connection, signal }, selection, (name, map) => {
      if (!signal.aborted) this.sink(name, map);
    });
    await Promise.race([listed, stopped]);
  }
}
