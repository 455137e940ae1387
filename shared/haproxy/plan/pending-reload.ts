// Which changes may go ahead of a reload that has to wait.
import { isDeepStrictEqual } from "node:util";
import { findItem, type Item, type ItemSet, isKind } from "../items.ts";
import { keepsShape } from "./backends.ts";
import { planChanges } from "./plan.ts";
import type { Running } from "./running.ts";

/** Each waiting item is looked for in each new one, so beyond this many of either, new ones wait too. */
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

  /** Leaves out profiles, which matter only through their backends. */
  real(ids: Iterable<string>): string[] {
    const differs = (id: string): boolean => !isDeepStrictEqual(this.running.items.get(id), this.desired.get(id));
    return [...ids].filter((id) => !id.startsWith("profile ") && differs(id));
  }

  needsReload(ids: readonly string[]): boolean {
    return planChanges(this.running, this.desired, ids, this.version).reload !== undefined;
  }

  /** Pods that come and go, and renewed certificates, depend on nothing else. */
  standsAlone(id: string): boolean {
    const [before, after] = [this.running.items.get(id), this.desired.get(id)];
    if (isKind(before, "backend") && isKind(after, "backend")) return keepsShape(this.running, before, after);
    return isKind(before, "file") && isKind(after, "file") && !this.needsReload([id]);
  }

  /** Whether requests start from the item, so that no other item names it. */
  isEntrance(item: Item | undefined): boolean {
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
    // A route's key begins with its host, and no route may overtake another of its host.
    return this.isEntrance(item) ? words.slice(0, 1) : words.filter((word) => !/^\d*$/.test(word));
  }

  /** Any route may rely on the shared configuration, without naming anything in it. */
  isShared(id: string): boolean {
    return this.itemOf(id)?.kind !== "backend" && this.needsReload([id]);
  }

  canOvertake(arrived: readonly string[], waiting: readonly string[]): boolean {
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
  const [arrived, waiting] = [changes.real(ids.arrived), changes.real(ids.waiting)];
  const ahead = new Set([...arrived, ...waiting].filter((id) => changes.standsAlone(id)));
  const isLeft = (id: string): boolean => !ahead.has(id);
  if (!changes.canOvertake(arrived.filter(isLeft), waiting.filter(isLeft))) return ahead;
  for (const id of arrived) {
    const item = desired.get(id);
    // A route that waits may still use what has gone.
    if (item || changes.isEntrance(running.items.get(id))) ahead.add(id);
    if (item?.kind === "backend") ahead.add(`profile ${item.profile}`);
  }
  return ahead;
}
