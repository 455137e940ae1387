// Which changes may go ahead of a reload that has to wait.
import { isDeepStrictEqual } from "node:util";
import { filtered, finish, type Work } from "../../base/work.ts";
import { findItem, type Item, type ItemSet, isKind } from "../items.ts";
import { keepsShape } from "./backends.ts";
import { planChanges } from "./plan.ts";
import type { Running } from "./running.ts";

/** Comparing costs waiting items times new ones, so with more than this many of either, the new ones wait too. */
const MOST_COMPARED = 1000;

/** Whether the item is a host, a route or a crt-list line: HAProxy looks it up first, and no item refers to it. */
function isEntryPoint(running: Running, item: Item | undefined): boolean {
  const role = item?.kind === "entry" && findItem(running.items, "map", item.map)?.role;
  return item?.kind === "sni" || role === "routes" || role === "hosts";
}

/** The words by which another item could depend on this one. */
function namesOf(running: Running, item: Item | undefined): string[] {
  if (item?.kind === "backend") return [item.name];
  if (item?.kind === "file") return [item.path];
  if (item?.kind === "sni") return [item.host.replace("*", "")];
  if (item?.kind !== "entry") return [];
  const words = item.key.split(/[^\w.-]+/);
  // A route's key begins with its host. The routes of one host must change in order, so the host is its name.
  return isEntryPoint(running, item) ? words.slice(0, 1) : words.filter((word) => !/^\d*$/.test(word));
}

/**
 * `arrived` changed since the last call, and `waiting` before it. Changes that came together may belong together, so
 * they go ahead all or none: only if they need no reload, and neither touch nor name anything that waits.
 */
export function* changesDuringPendingReload(
  running: Running,
  desired: ItemSet,
  ids: Record<"arrived" | "waiting", Iterable<string>>,
  version: number,
): Work<Set<string>> {
  const itemOf = (id: string): Item | undefined => desired.get(id) ?? running.items.get(id);
  const needsReload = (id: string): boolean =>
    finish(planChanges(running, desired, [id], version)).reload !== undefined;
  // Profiles matter only through their backends.
  const differs = (id: string): boolean =>
    !id.startsWith("profile ") && !isDeepStrictEqual(running.items.get(id), desired.get(id));
  // Pods that come and go, and renewed certificates, depend on nothing else.
  const isIndependent = (id: string): boolean => {
    const [before, after] = [running.items.get(id), desired.get(id)];
    if (isKind(before, "backend") && isKind(after, "backend")) return keepsShape(running, before, after);
    return isKind(before, "file") && isKind(after, "file") && !needsReload(id);
  };
  // Any route may depend on a change to the configuration that all of them share.
  const isShared = (id: string): boolean => itemOf(id)?.kind !== "backend" && needsReload(id);
  function* canApplyFirst(first: string[], later: string[]): Work<boolean> {
    if (first.length === 0) return true;
    if (Math.max(first.length, later.length) > MOST_COMPARED || (yield* filtered(first, needsReload)).length > 0)
      return false;
    const text = JSON.stringify(first.map((id) => [running.items.get(id), desired.get(id)]));
    const isInTheWay = (id: string): boolean =>
      first.includes(id) || isShared(id) || namesOf(running, itemOf(id)).some((name) => text.includes(name));
    return (yield* filtered(later, isInTheWay)).length === 0;
  }

  const applicable = new Set<string>();
  const mustWait = (id: string): boolean => differs(id) && !(isIndependent(id) && applicable.add(id));
  const [arrived, waiting] = [yield* filtered(ids.arrived, mustWait), yield* filtered(ids.waiting, mustWait)];
  if (!(yield* canApplyFirst(arrived, waiting))) return applicable;
  for (const id of arrived) {
    const item = desired.get(id);
    // Other removals wait, since a route whose change is waiting may still use the item.
    if (item || isEntryPoint(running, running.items.get(id))) applicable.add(id);
    if (item?.kind === "backend") applicable.add(`profile ${item.profile}`);
  }
  return applicable;
}
