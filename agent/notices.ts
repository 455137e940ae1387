import { isDeepStrictEqual } from "node:util";
import { describeObject } from "../shared/base/findings.ts";
import type { Work } from "../shared/base/work.ts";
import type { Item } from "../shared/haproxy/items.ts";
import type { Log } from "../shared/io/log.ts";
import type { Metrics } from "./metrics.ts";

/** Called when an item that HAProxy does not hold, such as a finding, comes, changes or goes. It must not block. */
export type NoticeListener = (id: string, item: Item | undefined, previous: Item | undefined) => void;

/** Batches changes to such items, so that listeners never hear of one that is undone before `tell`. */
export class Notices {
  readonly #told = new Map<string, Item>();
  readonly #untold = new Map<string, Item | undefined>();

  get hasNews(): boolean {
    return this.#untold.size > 0;
  }

  set(id: string, item: Item | undefined): void {
    this.#untold.set(id, item);
  }

  *tell(listeners: readonly NoticeListener[]): Work {
    for (const [id, item] of this.#untold) {
      yield;
      const previous = this.#told.get(id);
      if (isDeepStrictEqual(previous, item)) continue;
      if (item) this.#told.set(id, item);
      else this.#told.delete(id);
      for (const listener of listeners) listener(id, item, previous);
    }
    this.#untold.clear();
  }
}

/** Logs each finding once, when it appears, and counts those that stand. */
export function logFindings(log: Log, metrics: Metrics): NoticeListener {
  return (_id, item, previous) => {
    if (previous?.kind === "finding")
      metrics.findings.dec({ severity: previous.finding.severity, code: previous.finding.code });
    if (item?.kind === "logLine") log[item.level](item.message);
    if (item?.kind !== "finding") return;
    const { severity, code, object, message } = item.finding;
    metrics.findings.inc({ severity, code });
    log[({ error: "error", warning: "warn", info: "debug" } as const)[severity]](
      { code, object: describeObject(object) },
      message,
    );
  };
}

export function countIsolated(metrics: Metrics): NoticeListener {
  const errors = new Map<string, number>();
  const count = (item: Item | undefined, step: 1 | -1): void => {
    if (item?.kind !== "finding" || item.finding.severity !== "error") return;
    const { object } = item.finding;
    const key = describeObject(object);
    const before = errors.get(key) ?? 0;
    if (before + step > 0) errors.set(key, before + step);
    else errors.delete(key);
    if (before === 0 || before + step === 0) metrics.isolatedObjects.inc({ kind: object.kind }, step);
  };
  metrics.isolatedObjects.set({ kind: "Ingress" }, 0);
  return (_id, item, previous) => {
    count(item, 1);
    count(previous, -1);
  };
}
