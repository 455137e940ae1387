import { hostname } from "node:os";
import { KINDS } from "../../shared/api/kinds.ts";
import { digest } from "../../shared/base/digest.ts";
import type { Finding } from "../../shared/base/findings.ts";
import { type KubeObject, keyOf } from "../../shared/base/objects.ts";
import { pause } from "../../shared/io/kube/backoff.ts";
import { except } from "../../shared/io/kube/client.ts";
import { namespacesFor } from "../../shared/io/kube/reach.ts";
import { headOf, pathOf } from "../../shared/io/kube/resources.ts";
import { list } from "../../shared/io/kube/watch.ts";
import type { NoticeListener } from "../notices.ts";
import { Writer, type WriterContext } from "./writer.ts";

const COMPONENT = "hawser";
const LONGEST_MESSAGE = 1024;
/** The API server drops an Event after an hour, so a standing warning is repeated sooner. */
const REPEAT_MS = 45 * 60_000;
/** At most fifty Events a second. */
const SPACING_MS = 20;

interface Posted {
  count: number;
  at: number;
}

/** Turns findings into Events. An Event's name follows from its finding, so no restart or failover doubles it. */
export class Events extends Writer {
  readonly #findings = new Map<string, Finding>();
  /** The findings that arose while this replica was leader. They are posted even if their Event exists. */
  readonly #fresh = new Set<string>();
  /** By Event name. Undefined until the existing Events have been listed. */
  #posted: Map<string, Posted> | undefined;

  constructor(context: WriterContext) {
    super(context, "events");
  }

  readonly notice: NoticeListener = (id, item, previous) => {
    if (item?.kind === "finding") {
      this.#findings.set(id, item.finding);
      if (this.context.isLeader()) this.#fresh.add(id);
      this.schedule(id);
    } else if (previous?.kind === "finding") {
      this.#findings.delete(id);
      this.#fresh.delete(id);
    }
  };

  override resync(): void {
    this.#posted = undefined;
    super.resync();
  }

  protected keys(): Iterable<string> {
    return this.#findings.keys();
  }

  protected async write(id: string): Promise<void> {
    const finding = this.#findings.get(id);
    const kind = KINDS.find((known) => known === finding?.object.kind);
    const object = finding && kind && this.context.cluster.objects[kind].get(keyOf(finding.object));
    if (!finding || !object) return;
    const stem = object.metadata.name.slice(0, 200).replace(/[.-]+$/, "");
    const name = `${stem}.${digest([object.metadata.uid, finding.code, finding.message])}`;
    const posted = this.#posted ?? (await this.#listPosted());
    const earlier = posted.get(name);
    // An info is posted when it arises. A new leader posts it only for a recent object, so a restart repeats none.
    const age = Date.now() - Date.parse(object.metadata.creationTimestamp ?? "");
    const isDue =
      finding.severity === "info" ? !earlier && age < REPEAT_MS : !earlier || Date.now() - earlier.at > REPEAT_MS;
    if (!isDue && !this.#fresh.has(id)) return;
    const count = (earlier?.count ?? 0) + 1;
    await this.#post(name, finding, object, count);
    posted.set(name, { count, at: Date.now() });
    this.#fresh.delete(id);
    await pause(SPACING_MS, this.context.connection.signal);
  }

  async #listPosted(): Promise<Map<string, Posted>> {
    const posted = new Map<string, Posted>();
    const { connection, cluster } = this.context;
    for (const namespace of namespacesFor(connection, cluster.options, "Event")) {
      await list<KubeObject & { count?: number; lastTimestamp?: string }>(
        connection.client,
        { kind: "Event", namespace, fieldSelector: `source=${COMPONENT}` },
        ({ metadata, count = 1, lastTimestamp = "" }) =>
          posted.set(metadata.name, { count, at: Date.parse(lastTimestamp) }),
      );
    }
    this.#posted = posted;
    return posted;
  }

  async #post(name: string, finding: Finding, { apiVersion, metadata }: KubeObject, count: number): Promise<void> {
    const { client } = this.context.connection;
    const [namespace, now] = [metadata.namespace ?? "default", new Date().toISOString()];
    const again = { body: { count, lastTimestamp: now }, contentType: "application/merge-patch+json" };
    const path = pathOf("Event", { namespace, name });
    if (count > 1 && (await client.send("PATCH", path, again).catch(except(404)))) return;
    const body = {
      ...headOf("Event", { namespace, name }),
      involvedObject: { ...finding.object, apiVersion, uid: metadata.uid },
      type: finding.severity === "info" ? "Normal" : "Warning",
      reason: finding.code,
      message: finding.message.slice(0, LONGEST_MESSAGE),
      source: { component: COMPONENT },
      reportingComponent: COMPONENT,
      reportingInstance: process.env.POD_NAME ?? hostname(),
      firstTimestamp: now,
      lastTimestamp: now,
      count,
    };
    await client.send("POST", pathOf("Event", { namespace }), { body }).catch(except(404, 409));
  }
}
