import type { Cluster } from "../../shared/app/cluster.ts";
import type { Connection } from "../../shared/io/kube/connection.ts";
import type { Installation } from "../../shared/io/kube/installation.ts";
import { WriteQueue } from "../../shared/io/kube/write-queue.ts";
import type { NoticeListener } from "../notices.ts";

export interface WriterContext {
  connection: Connection;
  installation: Installation;
  cluster: Cluster;
  isLeader(): boolean;
  /** Resolves when HAProxy has what the agent has seen, or after a short while. */
  served(): Promise<void>;
  /** Resolves at a moment when the graph and the notices show one state. */
  settled(): Promise<void> | undefined;
}

/** Every replica knows what should be written, so that any can take over. Only the leader writes. */
export abstract class Writer {
  readonly #queue: WriteQueue;

  constructor(
    readonly context: WriterContext,
    writer: string,
    Queue = WriteQueue,
  ) {
    const write = async (key: string) => {
      await context.settled();
      return context.isLeader() && this.write(key);
    };
    this.#queue = new Queue(context.connection, { writer, write, beforeBatch: context.served });
  }

  abstract readonly notice: NoticeListener;

  /** Schedules a write for every key. */
  resync(): void {
    for (const key of this.keys()) this.schedule(key);
  }

  protected schedule(key: string): void {
    if (this.context.isLeader()) this.#queue.add(key);
  }

  protected get isStatusEnabled(): boolean {
    return this.context.cluster.configuration.get().settings.statusPatches.enabled;
  }

  protected abstract keys(): Iterable<string>;

  protected abstract write(key: string): Promise<unknown>;
}
