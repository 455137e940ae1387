import { isDeepStrictEqual } from "node:util";
import { directivesOf } from "../../base/printer.ts";
import { findItem, type Item, type Server } from "../items.ts";
import { DYNAMIC_BACKENDS, STAND_IN_MAP } from "../runtime.ts";
import {
  addBackend,
  addServer,
  type Command,
  command,
  moveServer,
  putEntry,
  removeEntry,
  setServerReady,
} from "./commands.ts";
import type { Effects, Running } from "./running.ts";

type Backend = Item<"backend">;

/** The parts of a plan that backends add to. */
export interface BackendPlan {
  effects: Effects;
  /** Run before any route changes. */
  create: Command[];
  /** Run once the backend is complete. */
  switchOver: Command[];
  /** Run after the routes have gone. */
  cleanUp: Command[];
}

/** The value of `maxconn`, which alone can change on a running server. */
function isLimit(word: string, position: number, options: string[]): boolean {
  return options[position - 1] === "maxconn" && /^\d+$/.test(word);
}

function sameOptions(a: Server, b: Server): boolean {
  const fixed = ({ options }: Server): string[] => options.filter((...option) => !isLimit(...option));
  return isDeepStrictEqual(fixed(a), fixed(b));
}

export function nameInHaproxy(running: Running, name: string): string {
  return running.standIns.get(name) ?? name;
}

/** Whether the change is one of servers alone. A server's options cannot change while its name is in use. */
export function keepsShape(running: Running, before: Backend, after: Backend): boolean {
  if (before.profile !== after.profile || !isDeepStrictEqual(directivesOf(before.body), directivesOf(after.body))) {
    return false;
  }
  const present = new Map(before.servers.map((server) => [server.name, server]));
  return after.servers.every((server) => {
    const retired = running.retired.get(`${nameInHaproxy(running, after.name)}/${server.name}`);
    const existing = present.get(server.name) ?? (retired?.kind === "server" ? retired.server : undefined);
    return !existing || sameOptions(existing, server);
  });
}

export function inheritedOptions({ body }: Backend): string[] {
  return directivesOf(body).flatMap((line) => /^default-server\s+(.*)/.exec(line)?.[1]?.split(/\s+/) ?? []);
}

function changeServers(running: Running, before: Backend, after: Backend, effects: Effects): Command[] {
  const backend = nameInHaproxy(running, after.name);
  const inherited = inheritedOptions(after);
  const leaving = new Map(before.servers.map((server) => [server.name, server]));
  const [starting, stopping]: [Command[], Command[]] = [[], []];
  for (const server of after.servers) {
    const retired = running.retired.get(`${backend}/${server.name}`);
    const existing = retired?.kind === "server" ? { ...retired.server, ready: false } : leaving.get(server.name);
    leaving.delete(server.name);
    if (retired) effects.retired.set(`${backend}/${server.name}`, undefined);
    if (!existing) starting.push(...addServer(backend, server, inherited));
    else {
      if (existing.address !== server.address || existing.port !== server.port)
        starting.push(moveServer(backend, server));
      const limit = server.options.findLast(isLimit);
      if (limit && limit !== existing.options.findLast(isLimit))
        starting.push(command(["set", "maxconn", "server", `${backend}/${server.name}`, limit]));
      if (existing.ready !== server.ready) (server.ready ? starting : stopping).push(setServerReady(backend, server));
    }
  }
  for (const server of leaving.values()) {
    stopping.push(setServerReady(backend, { name: server.name, ready: false }));
    effects.retired.set(`${backend}/${server.name}`, { kind: "server", backend, server, timeout: after.drainTimeout });
  }
  return [...starting, ...stopping];
}

function isNamedByConfig(running: Running, name: string): boolean {
  const lines = directivesOf(findItem(running.items, "config")?.lines ?? []);
  return lines.some((line) => line.includes(name) && line.split(/[^\w.:-]+/).includes(name));
}

function obstacleTo(running: Running, after: Backend, version: number): string | undefined {
  if (version < DYNAMIC_BACKENDS) return `backend ${after.name} is new or changed, and this HAProxy cannot add one`;
  if (directivesOf(after.body).length > 0) return `backend ${after.name} has directives of its own`;
  if (!running.profiles.has(after.profile)) return `backend ${after.name} needs a new profile`;
  return undefined;
}

/**
 * Returns the reason if only a reload will do.
 * HAProxy cannot change a backend's `defaults` section, so a stand-in takes over while the old backend drains.
 */
export function planBackend(
  running: Running,
  before: Backend | undefined,
  after: Backend | undefined,
  version: number,
  { effects, create, switchOver, cleanUp }: BackendPlan,
): string | undefined {
  if (before && after && keepsShape(running, before, after)) {
    return void create.push(...changeServers(running, before, after, effects));
  }
  const name = (before ?? after)?.name ?? "";
  const [current, hadStandIn] = [nameInHaproxy(running, name), running.standIns.has(name)];
  const reload = after && obstacleTo(running, after, version);
  if (reload) return reload;
  const isTaken = (candidate: string): boolean => running.retired.has(candidate) || (!!before && candidate === current);
  if ((before || isTaken(name)) && isNamedByConfig(running, name))
    return `backend ${name} changed, and a snippet names it`;
  if (before)
    effects.retired.set(current, { kind: "backend", backend: current, servers: before.servers.map((s) => s.name) });

  let next = name;
  for (let turn = 1; after && isTaken(next); turn += 1) next = `${name}.${turn}`;
  if (after) create.push(...addBackend(next, after));
  if (next !== name) switchOver.push(putEntry(STAND_IN_MAP, name, next, hadStandIn));
  else if (hadStandIn) (after ? switchOver : cleanUp).push(removeEntry(STAND_IN_MAP, name));
  effects.standIns.set(name, next === name ? undefined : next);
  return undefined;
}
