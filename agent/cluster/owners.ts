import { OWNERS_KEY, recordTextIn } from "../../shared/app/owners-record.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { headOf, pathOf } from "../../shared/io/kube/resources.ts";
import type { OwnersStore } from "../owners.ts";
import { Writer, type WriterContext } from "./writer.ts";

/** The record of who holds which host, in a ConfigMap that every replica and the webhook follow. */
export class OwnersMap extends Writer implements OwnersStore {
  readonly notice = (): void => {};
  #print: (() => string | undefined) | undefined;

  constructor(context: WriterContext) {
    super(context, "owners");
  }

  load(): string | undefined {
    const { cluster, installation } = this.context;
    return recordTextIn(cluster.objects.ConfigMap.get(keyOf(installation.owners)));
  }

  save(print: () => string | undefined): void {
    this.#print = print;
    this.resync();
  }

  protected keys(): string[] {
    return [""];
  }

  protected async write(): Promise<void> {
    const text = this.#print?.();
    if (text === undefined || text === this.load()) return;
    const { owners: place, fieldManager } = this.context.installation;
    const body = { ...headOf("ConfigMap", place), data: { [OWNERS_KEY]: text } };
    await this.context.connection.client.apply(pathOf("ConfigMap", place), body, fieldManager, true);
  }
}
