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
  /** Profiles stay loaded after their last backend has gone. */
  profiles: Set<string>;
  /** The name in HAProxy of each backend that was replaced while its own name was still in use. */
  standIns: Map<string, string>;
  /** By their names in HAProxy, which stay taken until they are deleted. */
  retired: Map<string, Retired>;
}

/** The state after a reload with these items. */
export function freshlyLoaded(items: ItemSet): Running {
  const profiles = [...items.values()].flatMap((item) => (item.kind === "profile" ? [item.name] : []));
  return { items: new Map(items), profiles: new Set(profiles), standIns: new Map(), retired: new Map() };
}

/** What a plan's commands do to the running state. An undefined value removes its key. */
export interface Effects {
  items: Map<string, Item | undefined>;
  /** Desired items that equal the running ones, and take their place so that memory holds each once. */
  unchanged: Map<string, Item | undefined>;
  standIns: Map<string, string | undefined>;
  retired: Map<string, Retired | undefined>;
}

function update<V>(target: Map<string, V>, changes: ReadonlyMap<string, V | undefined>): void {
  for (const [key, value] of changes) {
    if (value === undefined) target.delete(key);
    else target.set(key, value);
  }
}

export function recordEffects(running: Running, effects: Effects): void {
  update(running.items, effects.items);
  update(running.items, effects.unchanged);
  update(running.standIns, effects.standIns);
  update(running.retired, effects.retired);
}
