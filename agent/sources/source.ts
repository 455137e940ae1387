import type { Kind, Objects } from "../../shared/base/objects.ts";
import type { LastGoodStore } from "../last-good.ts";
import type { NoticeListener } from "../notices.ts";
import type { OwnersStore } from "../owners.ts";

export type ObjectSink = <K extends Kind>(kind: K, key: string, object: Objects[K] | undefined) => void;

/** Where the objects come from, and where their status and Events go. */
export interface Source {
  /** Resolves once the sink has been given everything that exists. */
  start(sink: ObjectSink): Promise<void>;
  stop(): Promise<void>;
  /** Resolves once the sink also has the further objects, such as Nodes, that those so far need. */
  caughtUp?(): Promise<unknown>;
  /** Whether an object that has been asked for is still on its way, so that it must not count as missing. */
  readonly isFetching?: boolean;
  /** For status, Events and whatever else is written back. */
  listener?: NoticeListener;
  /** Called whenever `listener` has heard of the items of all objects so far. */
  told?(): void;
  /** A copy of the last good configuration that all replicas share. */
  lastGood?: LastGoodStore;
  /** The record of who holds which host, where replicas share one. */
  owners?: OwnersStore;
}
