// Which changes may go ahead of a reload that has to wait.
import { isDeepStrictEqual } from "node:util";
import { findItem, type Item, type ItemSet, isKind } from "../items.ts";
import { keepsShape } from "./backends.ts";
import { planChanges } from "./plan.ts";
import type { Running } from "./running.ts";

/** Comparing costs waiting items times new ones, so with more than this many of either, the new ones wait too. */
const MOST_COMPARED = 1000;

class Changes {
  constructor(
    readonly running: Running,
    readonly desired: ItemSet,
    readonly version: number,
  ) {}

  itemOf(id: string): Item | undefined {
    return this.desired.get(id) ?? this.running.items.get(id);
  }

  /** The ids whose items really differ, without profiles, which matter only through their backends. */
  differing(ids: Iterable<string>): string[] {
    const differs = (id: string): boolean => !isDeepStrictEqual(this.running.items.get(id), this.desired.get(id));
    return [...ids].filter((id) => !id.startsWith("profile ") && differs(id));
  }

  needsReload(ids: readonly string[]): boolean {
    return planChanges(this.running, this.desired, ids, this.version).reload !== undefined;
  }

  /** Pods that come and go, and renewed certificates, depend on nothing else. */
  isIndependent(id: string): boolean {
    const [before, after] = [this.running.items.get(id), this.desired.get(id)];
    if (isKind(before, "backend") && isKind(after, "backend")) return keepsShape(this.running, before, after);
    return isKind(before, "file") && isKind(after, "file") && !this.needsReload([id]);
  }

  /** Whether the item is a host, a route or a crt-list line: HAProxy looks it up first, and no item refers to it. */
  isEntryPoint(item: Item | undefined): boolean {
    const role = item?.kind === "entry" && findItem(this.running.items, "map", item.map)?.role;
    return item?.kind === "sni" || role === "routes" || role === "hosts";
  }

  /** The words by which another item could depend on this one. */
  namesOf(id: string): string[] {
    const item = this.itemOf(id);
    if (item?.kind === "backend") return [item.name];
    if (item?.kind === "file") return [item.path];
    if (item?.kind === "sni") return [item.host.replace("*", "")];
    if (item?.kind !== "entry") return [];
    const words = item.key.split(/[^\w.-]+/);
    // A route's key begins with its host. The routes of one host must change in order, so the host is its name.
    return this.isEntryPoint(item) ? words.slice(0, 1) : words.filter((word) => !/^\d*$/.test(word));
  }

  /** Whether the change is to configuration that all routes share, on which any of them may depend. */
  isShared(id: string): boolean {
    return this.itemOf(id)?.kind !== "backend" && this.needsReload([id]);
  }

  canApplyFirst(arrived: readonly string[], waiting: readonly string[]): boolean {
    if (Math.max(arrived.length, waiting.length) > MOST_COMPARED || this.needsReload(arrived)) return false;
    if (waiting.some((id) => arrived.includes(id) || this.isShared(id))) return false;
    const text = JSON.stringify(arrived.map((id) => [this.running.items.get(id), this.desired.get(id)]));
    return !waiting.some((id) => this.namesOf(id).some((name) => text.includes(name)));
  }
}

/**
 * `arrived` changed since the last call, and `waiting` before it. Changes that came together may belong together, so
 * they go ahead all or none: only if they need no reload, and neither touch nor name anything that waits.
 */
export function changesDuringPendingReload(
  running: Running,
  desired: ItemSet,
  ids: Record<"arrived" | "waiting", Iterable<string>>,
  version: number,
): Set<string> {
  const changes = new Changes(running, desired, version);
  const [arrived, waiting] = [changes.differing(ids.arrived), changes.differing(ids.waiting)];
  const applicable = new Set([...arrived, ...waiting].filter((id) => changes.isIndependent(id)));
  const isDependent = (id: string): boolean => !applicable.has(id);
  if (!changes.canApplyFirst(arrived.filter(isDependent), waiting.filter(isDependent))) return applicable;
  for (const id of arrived) {
    const item = desired.get(id);
    // Other removals wait, since a route whose change is waiting may still use the item.
    if (item || changes.isEntryPoint(running.items.get(id))) applicable.add(id);
    if (item?.kind === "backend") applicable.add(`profile ${item.profile}`);
  }
  return applicable;
}
