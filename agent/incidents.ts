import type { Counter } from "prom-client";
import { finding } from "../shared/base/findings.ts";
import { splitKey } from "../shared/base/objects.ts";
import { INCIDENT_MAP } from "../shared/haproxy/features/relay/render.ts";
import { type Item, idOf } from "../shared/haproxy/items.ts";
import { command } from "../shared/haproxy/plan/commands.ts";
import { mapPath } from "../shared/haproxy/runtime.ts";
import { metricsIn } from "../shared/io/metrics.ts";
import type { RuntimeApi } from "./haproxy/runtime-api.ts";
import type { Metrics } from "./metrics.ts";
import type { NoticeListener } from "./notices.ts";

const READ_EVERY_MS = 1000;
/** A finding is withdrawn once its fault has not occurred for this long. */
const QUIET_MS = 300_000;

const PAGE_FAULTS: Record<string, string> = {
  unreachable: "the default backend did not answer",
  empty: "the default backend's page was empty",
  too_large: "the default backend's page was too large (see the setting largeBodies.maxSize)",
  overloaded: "too many large pages were being sent (see the setting largeBodies.maxHeld)",
};

/** Turns what the Lua scripts count in HAProxy into a metric, and failed error pages into findings. */
export class Incidents {
  readonly #failures: Counter<"feature" | "cause">;
  readonly #standing = new Map<string, NodeJS.Timeout>();
  #worker = "";
  #counts = new Map<string, number>();

  constructor(
    readonly api: RuntimeApi,
    readonly listeners: readonly NoticeListener[],
    { registry }: Metrics,
  ) {
    this.#failures = metricsIn(registry).counter(
      "hawser_subrequest_failures_total",
      "Authentication checks, mirrored copies, error pages and inspections that could not be done.",
      "feature",
      "cause",
    );
  }

  watch(): void {
    // HAProxy may be away or reloading. The counts are totals, so the next reading makes up for a missed one.
    const next = (): void => this.watch();
    setTimeout(() => this.#read().then(next, next), READ_EVERY_MS).unref();
  }

  async #read(): Promise<void> {
    const [info = "", listing = ""] = await this.api.run([
      command(["show", "info"], /^/),
      command(["show", "map", mapPath(INCIDENT_MAP)], /^/),
    ]);
    const worker = /^Pid: (\d+)/m.exec(info)?.[1] ?? "";
    if (worker !== this.#worker) [this.#worker, this.#counts] = [worker, new Map()];
    for (const [, key = "", total] of listing.matchAll(/^0x\w+ (\S+) (\d+)$/gm)) {
      const added = Number(total) - (this.#counts.get(key) ?? 0);
      this.#counts.set(key, Number(total));
      if (added <= 0) continue;
      const [feature = "", cause = "", resource = ""] = key.split("|");
      this.#failures.inc({ feature, cause }, added);
      if (feature === "error_page") this.#reportPage(resource, cause);
    }
  }

  #reportPage(resource: string, fault: string): void {
    const cause = `${PAGE_FAULTS[fault]}, so a client got a plain page`;
    const item: Item = {
      kind: "finding",
      finding: finding("warning", "CustomErrorPageUnavailable", { kind: "Ingress", ...splitKey(resource) }, { cause }),
    };
    const id = idOf(item);
    if (this.#standing.get(id)?.refresh()) return;
    for (const listener of this.listeners) listener(id, item, undefined);
    const withdraw = (): void => {
      this.#standing.delete(id);
      for (const listener of this.listeners) listener(id, undefined, item);
    };
    this.#standing.set(id, setTimeout(withdraw, QUIET_MS).unref());
  }
}
