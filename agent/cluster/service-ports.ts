import { byText } from "../../shared/base/digest.ts";
import { type Finding, finding } from "../../shared/base/findings.ts";
import type { Table } from "../../shared/base/incremental/graph.ts";
import { keyOf, type ObjectRef, refOf, type Service, type ServicePort } from "../../shared/base/objects.ts";
import { hasStatus } from "../../shared/io/kube/client.ts";
import { headOf, type ManagedFields, pathOf, placeOf, type Stored } from "../../shared/io/kube/resources.ts";
import type { ExtraPort } from "../../shared/settings/publishing.ts";
import type { NoticeListener } from "../notices.ts";
import { Writer, type WriterContext } from "./writer.ts";

type WantedPort = ExtraPort & { owner?: ObjectRef };

/** A port as `managedFields` names it. */
function identityOf({ port, protocol = "TCP" }: ServicePort): string {
  return `k:${JSON.stringify({ port, protocol })}`;
}

function declares({ fieldsV1 }: ManagedFields, port: ServicePort): boolean {
  return Object(fieldsV1?.["f:spec"]?.["f:ports"])[identityOf(port)]?.["f:port"] !== undefined;
}

/** Adds ports to the user-facing Services, beside those of whoever owns them. */
export class ServicePorts extends Writer {
  readonly #fromItems = new Map<string, WantedPort>();

  constructor(
    context: WriterContext,
    readonly services: Table<Service[]>,
    /** Takes the present findings about one Service. */
    readonly report: (key: string, findings: Finding[]) => void,
  ) {
    super(context, "service-ports");
    services.subscribe(() => this.resync());
  }

  readonly notice: NoticeListener = (id, item, previous) => {
    if (item?.kind === "servicePort") {
      const { name, port, targetPort, protocol, owner } = item;
      this.#fromItems.set(id, { name, port, targetPort, protocol, owner });
    } else if (previous?.kind === "servicePort") this.#fromItems.delete(id);
    else return;
    this.resync();
  };

  protected keys(): string[] {
    return (this.services.get("") ?? []).map(({ metadata }) => keyOf(metadata));
  }

  protected async write(key: string): Promise<void> {
    const { client } = this.context.connection;
    const { fieldManager } = this.context.installation;
    const path = pathOf("Service", placeOf(key));
    const service = await client.find<Stored<Service>>(path);
    if (!service) return this.report(key, []);
    const { managedFields = [], name, namespace, uid, resourceVersion } = service.metadata;
    const isOnlyOurs = (port: ServicePort): boolean => {
      const owners = managedFields.filter((fields) => declares(fields, port));
      return owners.length === 1 && owners[0]?.manager === fieldManager;
    };
    const notAdded = (cause: string, object = refOf(service)) =>
      finding("warning", "ServicePortNotAdded", object, { cause });

    const taken = (service.spec?.ports ?? []).filter((port) => !isOnlyOurs(port));
    const [ports, findings]: [ExtraPort[], Finding[]] = [[], []];
    for (const { owner, ...port } of this.#wanted()) {
      const present = [...taken, ...ports];
      const same = present.find((other) => identityOf(other) === identityOf(port));
      if (same && owner && (same.targetPort ?? same.port) !== port.targetPort) {
        findings.push(notAdded(`Service ${key} already sends port ${port.port} to ${same.targetPort}`, owner));
      }
      if (same) continue;
      if (!present.some((other) => other.name === port.name)) ports.push(port);
      else findings.push(notAdded(`port ${port.port} is not added, as another port is named ${port.name}`));
    }
    try {
      // With a uid, the apply cannot create a Service that has just been deleted.
      const head = headOf("Service", { name, namespace, uid, resourceVersion });
      if (ports.length > 0) await client.apply(path, { ...head, spec: { ports } }, fieldManager, false);
      else if (managedFields.some(({ manager }) => manager === fieldManager)) {
        await client.apply(path, head, fieldManager, false);
      }
    } catch (error) {
      if (!hasStatus(error, 422)) throw error;
      findings.push(notAdded(`the API server refused the extra ports: ${error.message}`));
    }
    this.report(key, findings);
  }

  #wanted(): WantedPort[] {
    const { extraPorts, addsTcpServices } = this.context.cluster.configuration.get().settings.service;
    const fromItems = [...this.#fromItems.values()].filter(
      ({ owner }) => addsTcpServices || owner?.kind !== "ConfigMap",
    );
    return [...extraPorts, ...fromItems.sort((a, b) => byText(a.name, b.name))];
  }
}
