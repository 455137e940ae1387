import { append } from "../../base/multimap.ts";
import { STRIDE, type Work } from "../../base/work.ts";
import type { Item, ItemSet, Server } from "../items.ts";

/** A backend, or one server, that left the desired state and is finishing its requests, in `timeout` if it has its own. */
export type Retired =
  | { kind: "backend"; backend: string; servers: string[] }
  | { kind: "server"; backend: string; server: Server; timeout?: number };

export function retiredId(retired: Retired): string {
  return retired.kind === "server" ? `${retired.backend}/${retired.server.name}` : retired.backend;
}

/** What HAProxy holds now. */
export interface Running {
  items: Map<string, Item>;
  /** By Service, the ids of the backends that follow its pods. */
  followers: Map<string, string[]>;
  /** Profiles stay loaded after their last backend has gone. */
  profiles: Set<string>;
  /** The name in HAProxy of each backend that was replaced while its own name was still in use. */
  standIns: Map<string, string>;
  /** By their names in HAProxy, which stay taken until they are deleted. */
  retired: Map<string, Retired>;
}

export function nothingRunning(): Running {
  return { items: new Map(), followers: new Map(), profiles: new Set(), standIns: new Map(), retired: new Map() };
}

function followedBy(item: Item | undefined): string | undefined {
  return item?.kind === "backend" ? item.pods?.service : undefined;
}

export function recordItem({ items, followers }: Running, id: string, item: Item | undefined): void {
  const [before, after] = [id.startsWith("backend ") ? followedBy(items.get(id)) : undefined, followedBy(item)];
  if (item) items.set(id, item);
  else items.delete(id);
  if (before === after) return;
  if (after) append(followers, after, id);
  if (!before) return;
  const ids = followers.get(before) ?? [];
  ids.splice(ids.indexOf(id), 1);
  if (ids.length === 0) followers.delete(before);
}

/** The state after a reload with these items, of which each backend first passes through `upToDate`. */
export function* freshlyLoaded(items: ItemSet, upToDate = (backend: Item<"backend">) => backend): Work<Running> {
  const running = nothingRunning();
  for (const [id, item] of items) {
    recordItem(running, id, item.kind === "backend" ? upToDate(item) : item);
    if (item.kind === "profile") running.profiles.add(item.name);
    if (item.kind === "backend" || running.items.size % STRIDE === 0) yield;
  }
  return running;
}

/** What a plan's commands do to the running state. An undefined value removes its key. */
export interface Effects {
  items: Map<string, Item | undefined>;
  /** Desired items that equal the running ones, and take their place so that memory holds each once. */
  unchanged: Map<string, Item | undefined>;
  standIns: Map<string, string | undefined>;
  retired: Map<string, Retired | undefined>;
}

export function noEffects(): Effects {
  return { items: new Map(), unchanged: new Map(), standIns: new Map(), retired: new Map() };
}

function update<V>(target: Map<string, V>, changes: ReadonlyMap<string, V | undefined>): void {
  for (const [key, value] of changes) {
    if (value === undefined) target.delete(key);
    else target.set(key, value);
  }
}

export function* recordEffects(running: Running, effects: Effects): Work {
  for (const items of [effects.items, effects.unchanged]) {
    for (const [id, item] of items) yield void recordItem(running, id, item);
  }
  update(running.standIns, effects.standIns);
  update(running.retired, effects.retired);
}
