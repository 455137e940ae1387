import type { Item } from "../../shared/haproxy/items.ts";
import { except } from "../../shared/io/kube/client.ts";
import { groupPath, pathOf } from "../../shared/io/kube/resources.ts";
import type { NoticeListener } from "../notices.ts";
import { Writer, type WriterContext } from "./writer.ts";

interface Discovery {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

/** Applies the status that templates ask for, to objects of any kind, and takes it back when they stop asking. */
export class StatusPatches extends Writer {
  readonly #patches = new Map<string, { patch: Item<"statusPatch">; isWanted: boolean }>();
  readonly #resources = new Map<string, Discovery["resources"][number]>();

  constructor(context: WriterContext) {
    super(context, "status-patch");
  }

  readonly notice: NoticeListener = (id, item, previous) => {
    const patch = item ?? previous;
    if (patch?.kind !== "statusPatch") return;
    if (item || this.context.isLeader()) this.#patches.set(id, { patch, isWanted: item !== undefined });
    else this.#patches.delete(id);
    this.schedule(id);
  };

  protected keys(): Iterable<string> {
    return this.#patches.keys();
  }

  protected async write(id: string): Promise<void> {
    const entry = this.#patches.get(id);
    if (entry && this.isStatusEnabled) await this.#apply(entry.patch, entry.isWanted);
    if (!entry?.isWanted && this.#patches.get(id) === entry) this.#patches.delete(id);
  }

  async #apply(patch: Item<"statusPatch">, isWanted: boolean): Promise<void> {
    const { connection, installation } = this.context;
    const { apiVersion, resourceKind: kind, namespace, name, status } = patch;
    const resource = await this.#resourceOf(apiVersion, kind);
    if (!resource && isWanted) throw new Error(`the cluster serves no ${kind} in ${apiVersion}`);
    if (!resource) return;
    const metadata = { name, ...(resource.namespaced && { namespace }) };
    const path = `${pathOf({ apiVersion, kind, plural: resource.name }, metadata)}/status`;
    const body = { apiVersion, kind, metadata, ...(isWanted && { status }) };
    await connection.client.apply(path, body, `${installation.fieldManager}:patches`, true).catch(except(404));
  }

  async #resourceOf(apiVersion: string, kind: string) {
    if (!this.#resources.has(`${apiVersion} ${kind}`)) {
      const discovery = await this.context.connection.client.find<Discovery>(groupPath(apiVersion));
      for (const resource of discovery?.resources ?? []) {
        if (!resource.name.includes("/")) this.#resources.set(`${apiVersion} ${resource.kind}`, resource);
      }
    }
    return this.#resources.get(`${apiVersion} ${kind}`);
  }
}
