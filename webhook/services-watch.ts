import { once } from "node:events";
import { passesToRoutes } from "../shared/annotations/catalog.ts";
import type { AnyObject, Service } from "../shared/base/objects.ts";
import type { Connection } from "../shared/io/kube/connection.ts";
import { watchWithin } from "../shared/io/kube/reach.ts";
import type { WatchSink } from "../shared/io/kube/watch.ts";
import type { ClusterOptions } from "../shared/routing/cluster-reader.ts";
import { GATEWAY_ANNOTATION } from "../shared/routing/publishing.ts";

/** All that tells whether a route's backend exists. */
function outlineOf({ kind, metadata: { namespace, name }, spec }: Service): Service {
  return {
    kind,
    metadata: { namespace, name },
    spec: { type: spec?.type, externalName: spec?.externalName, ports: spec?.ports },
  };
}

/** Follows the Services that can hold a port or have annotations for their routes, and on request the outlines of all others. */
export class ServicesWatch {
  /** Resolves once the latest list is complete. */
  listed: Promise<void> = Promise.resolve();
  readonly #given = new Set<string>();
  #hasOutlines: boolean | undefined;
  #stop: AbortController | undefined;

  constructor(
    readonly connection: Connection,
    readonly options: ClusterOptions,
    readonly sink: WatchSink<AnyObject>,
  ) {}

  /** A change lists them again, since those that were not wanted were not kept. */
  follow(hasOutlines: boolean): void {
    if (hasOutlines === this.#hasOutlines) return;
    this.#hasOutlines = hasOutlines;
    this.#stop?.abort();
    this.#stop = new AbortController();
    this.listed = this.#watch(AbortSignal.any([this.connection.signal, this.#stop.signal]));
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const unseen = new Set(this.#given);
    // The metric would otherwise go on counting a watch that was stopped while it failed.
    this.connection.metrics.watchUp.remove({ kind: "Service" });
    const listed = watchWithin({ ...this.connection, signal }, this.options, { kind: "Service" }, (key, object) => {
      unseen.delete(key);
      if (!signal.aborted) this.#take(key, object?.kind === "Service" ? object : undefined);
    });
    await Promise.race([listed, once(signal, "abort")]);
    if (!signal.aborted) for (const key of unseen) this.#take(key, undefined);
  }

  #take(key: string, service: Service | undefined): void {
    const holdsPorts = service?.spec?.loadBalancerClass || service?.metadata.annotations?.[GATEWAY_ANNOTATION];
    const isWanted = holdsPorts || Object.keys(service?.metadata.annotations ?? {}).some(passesToRoutes);
    if (service && (isWanted || this.#hasOutlines)) {
      this.#given.add(key);
      this.sink(key, isWanted ? service : outlineOf(service));
    } else if (this.#given.delete(key)) this.sink(key, undefined);
  }
}
