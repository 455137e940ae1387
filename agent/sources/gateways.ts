import { GATEWAY_KINDS } from "../../shared/api/kinds.ts";
import type { Finding } from "../../shared/base/findings.ts";
import type { Table } from "../../shared/base/incremental/graph.ts";
import type { Kind, Service } from "../../shared/base/objects.ts";
import { GatewayWatch } from "../../shared/io/kube/gateway-watch.ts";
import type { Stored } from "../../shared/io/kube/resources.ts";
import { GatewayServices } from "../cluster/gateways/services.ts";
import { GatewayStatus } from "../cluster/gateways/status.ts";
import type { Writer, WriterContext } from "../cluster/writer.ts";
import type { ObjectSink } from "./source.ts";

/** Joins the watch on Gateway API's objects to the writers of their status and Services. */
export class Gateways {
  readonly services: GatewayServices;
  readonly writers: Writer[];
  readonly #statuses: Map<string, GatewayStatus>;
  #watch: GatewayWatch | undefined;
  /** Whether a pass has told the writers its items since the lists were last completed. */
  #isTold = false;
  #hasPassed = false;

  constructor(
    readonly context: WriterContext,
    mainServices: Table<Service[]>,
    report: (key: string, findings: Finding[]) => void,
  ) {
    const own = { ...context, isAllKnown: () => this.#isTold && this.#watch?.isComplete === true };
    const kinds = GATEWAY_KINDS.filter((kind) => kind !== "ReferenceGrant");
    this.#statuses = new Map(kinds.map((kind) => [kind, new GatewayStatus(own, kind)]));
    this.services = new GatewayServices(own, mainServices, report);
    this.writers = [this.services, ...this.#statuses.values()];
  }

  /** Only the first pass waits for the lists. Later, the watch holds back its own objects and nothing else. */
  get isFetching(): boolean {
    return this.#watch?.isListing === true && !this.#hasPassed;
  }

  start(sink: ObjectSink): void {
    const { connection, cluster } = this.context;
    const watch = new GatewayWatch(connection, cluster.options, {
      take: sink<Kind>,
      observe: (kind, key, stored) => this.#statuses.get(kind)?.observe(key, stored as Stored | undefined),
      onListed: () => {
        this.#isTold = false;
        // No object has this key. The call wakes the agent even if the lists were empty.
        sink("Gateway", "", undefined);
      },
    });
    this.#watch = watch;
    cluster.graph
      .single(() => cluster.configuration.get().settings.gateways.enabled)
      .subscribe((_, isEnabled = false) => watch.enable(isEnabled));
  }

  /** Call it when the writers have the items of all objects so far. */
  told(): void {
    this.#hasPassed = true;
    if (this.#isTold) return;
    this.#isTold = true;
    for (const writer of this.writers) writer.resync();
  }
}
