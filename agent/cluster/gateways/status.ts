import { isDeepStrictEqual } from "node:util";
import { type KubeObject, keyOf } from "../../../shared/base/objects.ts";
import { except } from "../../../shared/io/kube/client.ts";
import type { GatewayKind } from "../../../shared/io/kube/gateway-versions.ts";
import { NewestFirstQueue } from "../../../shared/io/kube/newest-first-queue.ts";
import { pathOf, placeOf, resourceOf, type Stored } from "../../../shared/io/kube/resources.ts";
import type { NoticeListener } from "../../notices.ts";
import { Writer, type WriterContext } from "../writer.ts";
import { generationOf, mergeStatus, type Status } from "./merge-status.ts";

export interface GatewayContext extends WriterContext {
  /** Whether the items so far were computed from all of Gateway API's objects, so that a missing one is not wanted. */
  isAllKnown(): boolean;
}

interface Seen {
  apiVersion: string | undefined;
  resourceVersion: string | undefined;
  generation: number | undefined;
  /** As JSON, which takes a third of the memory. */
  status: string;
  /** Whether it has conditions that name no controller, and that another has written or none. */
  isOthers: boolean;
  /** A newer version exists, which the watch has yet to bring. A write over this one would only conflict. */
  isOutdated?: boolean;
}

function hasAcceptedBy(fieldManager: string, { metadata }: Stored): boolean {
  return (metadata.managedFields ?? []).some(
    ({ manager, fieldsV1 }) =>
      manager === fieldManager &&
      Object(fieldsV1?.["f:status"]?.["f:conditions"])['k:{"type":"Accepted"}']?.["f:observedGeneration"],
  );
}

/** Writes hawser's part of the status of one kind. Each kind has a queue, so no Gateway waits behind routes. */
export class GatewayStatus extends Writer {
  readonly #wanted = new Map<string, Status>();
  readonly #seen = new Map<string, Seen>();

  constructor(
    override readonly context: GatewayContext,
    readonly kind: GatewayKind,
  ) {
    super(context, "gateway-status", NewestFirstQueue);
  }

  readonly notice: NoticeListener = (_id, item, previous) => {
    const known = item ?? previous;
    if (known?.kind !== "status" || known.object.kind !== this.kind) return;
    const key = keyOf(known.object);
    if (item) this.#wanted.set(key, known.status);
    else this.#wanted.delete(key);
    this.schedule(key);
  };

  observe(key: string, object: Stored<KubeObject & { status?: Status }> | undefined): void {
    if (!object) return void this.#seen.delete(key);
    const { apiVersion, metadata, status = {} } = object;
    const { resourceVersion, generation } = metadata;
    const isOthers = "conditions" in status && !hasAcceptedBy(this.context.installation.fieldManager, object);
    this.#seen.set(key, { apiVersion, resourceVersion, generation, status: JSON.stringify(status), isOthers });
    this.schedule(key);
  }

  /** Only what differs joins the queue, where the echo of a write would otherwise pass for a fresh change. */
  protected override schedule(key: string): void {
    if (this.context.isLeader() && this.#patchFor(key)) super.schedule(key);
  }

  protected keys(): Iterable<string> {
    return this.#seen.keys();
  }

  protected async write(key: string): Promise<void> {
    const [seen, status] = [this.#seen.get(key), this.#patchFor(key)];
    if (!seen || !status) return;
    const { connection, installation } = this.context;
    const call = {
      body: { metadata: { resourceVersion: seen.resourceVersion }, status },
      contentType: "application/merge-patch+json",
      query: { fieldManager: installation.fieldManager },
    };
    const path = `${pathOf(resourceOf(this.kind, seen.apiVersion), placeOf(key))}/status`;
    // After a 404 the watch brings a deletion, or the object at the version that is now served.
    const written = await connection.client.send<KubeObject>("PATCH", path, call).catch(except(404, 409));
    seen.isOutdated = written?.metadata.resourceVersion !== seen.resourceVersion;
  }

  /** The fields that must change, if any. */
  #patchFor(key: string): object | undefined {
    const [seen, wanted] = [this.#seen.get(key), this.#wanted.get(key)];
    if (!seen || seen.isOutdated || !this.isStatusEnabled) return undefined;
    // An item for the present generation is on its way, or else the object that this item is for.
    if (wanted ? (generationOf(wanted) ?? seen.generation) !== seen.generation : !this.#mayClear(key, seen)) {
      return undefined;
    }
    const { controllerName } = this.context.cluster.configuration.get().settings.gateways;
    const stored = JSON.parse(seen.status);
    const merged = mergeStatus(stored, wanted ?? {}, controllerName, new Date().toISOString().replace(/\.\d+/, ""));
    const changes = Object.entries(merged)
      .map(([field, value]) => [field, JSON.parse(JSON.stringify(value ?? null))])
      .filter(([field, value]) => !isDeepStrictEqual(value, stored[field] ?? null));
    // Older CRDs drop this field, and every echo of a write would lead to another.
    const isNoNews = ([field, value]: unknown[]) => field === "attachedListenerSets" && value === 0 && !stored[field];
    return changes.every(isNoNews) ? undefined : Object.fromEntries(changes);
  }

  /** Another shard may have the same controllerName. */
  #mayClear(key: string, { isOthers }: Seen): boolean {
    const { namespace } = placeOf(key);
    return !isOthers && this.context.isAllKnown() && (!namespace || this.context.cluster.covers(namespace));
  }
}
