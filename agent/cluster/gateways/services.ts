import { type Finding, type FindingDetails, finding } from "../../../shared/base/findings.ts";
import type { Gateway } from "../../../shared/base/gateway-objects.ts";
import type { Table } from "../../../shared/base/incremental/graph.ts";
import { keyOf, type Service } from "../../../shared/base/objects.ts";
import { except, hasStatus } from "../../../shared/io/kube/client.ts";
import { pathOf, placeOf } from "../../../shared/io/kube/resources.ts";
import { GATEWAY_ANNOTATION, type GatewayService } from "../../../shared/routing/publishing.ts";
import type { NoticeListener } from "../../notices.ts";
import { Writer } from "../writer.ts";
import { podPortsOf } from "./pod-ports.ts";
import { offerPorts } from "./port-ledger.ts";
import { contestedAnnotation, RELEASE_LABEL, type ServicePlan, serviceManifest } from "./service-manifest.ts";
import type { GatewayContext } from "./status.ts";

/** Keeps a Service for each Gateway in the release's namespace, and gives its ports their pod ports. */
export class GatewayServices extends Writer {
  /** Both by the Service's name. */
  readonly #wanted = new Map<string, GatewayService>();
  readonly #present = new Set<string>();
  /** Those that wait for a free port. */
  readonly #starved = new Set<string>();
  readonly #release: string;

  constructor(
    override readonly context: GatewayContext,
    readonly mainServices: Table<Service[]>,
    /** Takes the present findings about one Service. */
    readonly report: (key: string, findings: Finding[]) => void,
  ) {
    super(context, "gateway-services");
    this.#release = context.installation.name.slice(0, 63).replace(/[.-]+$/, "");
    mainServices.subscribe(() => this.resync());
  }

  readonly notice: NoticeListener = (_id, item, previous) => {
    const known = item ?? previous;
    if (known?.kind !== "gatewayService") return;
    if (item) this.#wanted.set(known.name, known);
    else {
      this.#wanted.delete(known.name);
      this.#starved.delete(known.name);
      this.#report(known);
    }
    this.schedule(known.name);
  };

  observe(key: string, service: Service | undefined): void {
    const { namespace, name } = placeOf(key);
    if (namespace !== this.context.installation.namespace) return;
    if (this.#isOurs(service)) this.#present.add(name);
    else this.#present.delete(name);
    if (this.#present.has(name) || this.#wanted.has(name)) this.schedule(name);
    for (const waiting of this.#starved) this.schedule(waiting);
  }

  protected keys(): Iterable<string> {
    return new Set([...this.#wanted.keys(), ...this.#present]);
  }

  protected async write(name: string): Promise<void> {
    const wanted = this.#wanted.get(name);
    this.#starved.delete(name);
    if (!wanted) return this.#remove(name);
    try {
      this.#report(wanted, wanted.ports.length > 0 ? await this.#keep(wanted) : undefined);
    } catch (error) {
      if (!hasStatus(error, 400, 403, 422)) throw error;
      this.#report(wanted, { cause: `the API server refused its Service: ${error.message}` });
      // A quota may be raised and a right granted, and no watch would tell.
      if (error.status === 403) throw error;
    }
  }

  /** Returns what stands in the way. */
  async #keep(wanted: GatewayService): Promise<FindingDetails | undefined> {
    const { connection, installation, cluster } = this.context;
    const main = this.#mainService();
    if (!main) {
      const cause = `the release has no Service with a selector in namespace ${installation.namespace}, after which to make this Gateway's`;
      return { cause, remedy: "Ask the admin to enable haproxy.service." };
    }
    const stored = await connection.client.find<Service>(this.#pathOf(wanted.name));
    if (stored && !this.#isOurs(stored)) {
      const cause = `Service ${keyOf(stored.metadata)} is not this release's`;
      return { cause, remedy: "Ask the admin to delete it, or to give each release its own gateways.controllerName." };
    }
    const settings = cluster.configuration.get().settings.gateways.service;
    const plan = { wanted, main, stored, settings, release: this.#release };
    const contested = contestedAnnotation(plan);
    if (contested === undefined) return this.#apply(plan);
    return {
      field: ["spec", "infrastructure", "annotations"],
      cause: `${contested} has another value on the release's own Service, so the Gateway's is not written`,
      remedy: "Remove it, or ask the admin to set it to the empty string in gateways.service.annotations.",
    };
  }

  async #apply(plan: ServicePlan): Promise<FindingDetails | undefined> {
    const { connection, installation } = this.context;
    const { name, ports } = plan.wanted;
    const podPorts = podPortsOf(plan.stored);
    const apply = (dryRun?: "All") =>
      connection.client.apply(
        this.#pathOf(name),
        serviceManifest(plan, podPorts),
        installation.fieldManager,
        true,
        dryRun,
      );
    const lacking = ports.filter((port) => !podPorts.has(port));
    if (lacking.length > 0) {
      const offer = await offerPorts(this.context, lacking.length);
      if (!offer) {
        this.#starved.add(name);
        return {
          cause: "too few pod ports are free for its listeners",
          remedy: "Ask the admin to widen gateways.podPorts.",
        };
      }
      for (const [index, port] of lacking.entries()) podPorts.set(port, offer.ports[index] ?? 0);
      // A Service that is refused again and again must not work its way through the range.
      await apply("All");
      await offer.take();
    }
    if (this.context.isLeader()) await apply();
    return undefined;
  }

  async #remove(name: string): Promise<void> {
    const { connection, cluster, isAllKnown } = this.context;
    const { client } = connection;
    const service =
      this.#present.has(name) && isAllKnown() ? await client.find<Service>(this.#pathOf(name)) : undefined;
    if (!service || !this.#isOurs(service) || service.metadata.deletionTimestamp) return;
    // An address that is given up does not come back, so a watch that lags must not decide.
    const key = service.metadata.annotations?.[GATEWAY_ANNOTATION] ?? "";
    const gateway = await client.find<Gateway>(pathOf("Gateway", placeOf(key)));
    if (gateway && gateway.metadata.generation !== cluster.objects.Gateway.get(key)?.metadata.generation) {
      throw new Error(`Gateway ${key} has changed since it was last seen`);
    }
    if (this.#wanted.has(name) || !isAllKnown()) return;
    const body = { preconditions: { uid: service.metadata.uid } };
    await client.send("DELETE", this.#pathOf(name), { body }).catch(except(404));
  }

  #isOurs(service: Service | undefined): boolean {
    const { labels, annotations } = service?.metadata ?? {};
    return labels?.[RELEASE_LABEL] === this.#release && Boolean(annotations?.[GATEWAY_ANNOTATION]);
  }

  /** The chart's own has the release's name, which the names of its extra ones extend. */
  #mainService(): Service | undefined {
    const { namespace } = this.context.installation;
    return this.mainServices.get("")?.find(({ metadata, spec }) => metadata.namespace === namespace && spec?.selector);
  }

  #pathOf(name: string): string {
    return pathOf("Service", { namespace: this.context.installation.namespace, name });
  }

  #report({ name, gateway }: GatewayService, fault?: FindingDetails): void {
    const findings =
      fault && this.#wanted.has(name) ? [finding("warning", "GatewayServiceNotWritten", gateway, fault)] : [];
    this.report(keyOf({ namespace: this.context.installation.namespace, name }), findings);
  }
}
