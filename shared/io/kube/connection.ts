import { setMaxListeners } from "node:events";
import type { Gauge, Registry } from "prom-client";
import type { Log } from "../log.ts";
import { metricsIn } from "../metrics.ts";
import { KubeClient } from "./client.ts";

export interface ConnectionOptions {
  kubeconfig?: string;
  /** How long the API server keeps one watch open, in milliseconds. */
  watchTimeout: number;
}

/** The client, log, metrics and stop signal that all users of one API server share. */
export type Connection = ReturnType<typeof connect>;

/** A kind may have several watches, one for each namespace, and is up only while all of them are. */
function watchHealth(gauge: Gauge<"kind">) {
  const down = new Set<{ kind: string }>();
  return {
    set(selection: { kind: string }, isUp: boolean): void {
      const { kind } = selection;
      if (isUp) down.delete(selection);
      else down.add(selection);
      gauge.set({ kind }, [...down].some((other) => other.kind === kind) ? 0 : 1);
    },
    /** For a kind that is no longer watched. */
    remove({ kind }: { kind: string }): void {
      for (const selection of down) if (selection.kind === kind) down.delete(selection);
      gauge.remove({ kind });
    },
  };
}

export function connect({ kubeconfig, watchTimeout }: ConnectionOptions, log: Log, registry: Registry) {
  const watchSeconds = Math.ceil(watchTimeout / 1000);
  const { counter, gauge } = metricsIn(registry);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  return {
    // The API server ends each watch on time, so one that stays silent for longer is dead.
    client: new KubeClient(kubeconfig, watchSeconds * 1200 + 2000),
    watchSeconds,
    log,
    signal: stopping.signal,
    close: () => stopping.abort(),
    metrics: {
      watchUp: watchHealth(
        gauge("hawser_watch_up", "0 while the objects of a kind cannot be listed or watched.", "kind"),
      ),
      lists: counter(
        "hawser_watch_lists_total",
        "Full lists of a kind: one at the start, and one for each watch that could not be resumed.",
        "kind",
      ),
      writeFailures: counter(
        "hawser_write_failures_total",
        "Writes to the API server that failed, by what was written.",
        "writer",
      ),
    },
  };
}
