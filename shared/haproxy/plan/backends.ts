import { isDeepStrictEqual } from "node:util";
import { directivesOf } from "../../base/printer.ts";
import { findItem, type Item, type Server } from "../items.ts";
import { DYNAMIC_BACKENDS, STAND_IN_MAP } from "../runtime.ts";
import {
  addBackend,
  addServer,
  type Command,
  command,
  isStored,
  moveServer,
  putEntry,
  removeEntry,
  setServerReady,
} from "./commands.ts";
import type { Plan } from "./plan.ts";
import { type Effects, noEffects, type Running } from "./running.ts";

type Backend = Item<"backend">;

/** A backend's id, and what it is to be. */
export type BackendChange = readonly [id: string, after: Backend | undefined];

/** One turn's changes stay near these numbers, so that no Service holds up another for long. */
const COMMANDS_PER_TURN = 64;
const SERVERS_PER_TURN = 400;
/** What looking at a backend costs, in servers. */
const BACKEND_WEIGHT = 10;

/** The value of `maxconn`, which alone can change on a running server. */
function isLimit(word: string, position: number, options: string[]): boolean {
  return options[position - 1] === "maxconn" && /^\d+$/.test(word);
}

function sameWords({ options: a }: Server, { options: b }: Server): boolean {
  return a === b || (a.length === b.length && a.every((word, position) => word === b[position]));
}

/** Written out, as a general comparison is slow for a Service with many pods and backends. */
export function sameServers(a: readonly Server[], b: readonly Server[]): boolean {
  const isSame = (one: Server, other: Server | undefined): boolean =>
    one.name === other?.name &&
    one.address === other.address &&
    one.port === other.port &&
    one.ready === other.ready &&
    sameWords(one, other);
  return a.length === b.length && a.every((one, position) => isSame(one, b[position]));
}

function isSameBackend(a: Backend | undefined, b: Backend | undefined): boolean {
  if (!a || !b || a === b) return a === b;
  return sameServers(a.servers, b.servers) && isDeepStrictEqual({ ...a, servers: [] }, { ...b, servers: [] });
}

function sameOptions(a: Server, b: Server): boolean {
  if (sameWords(a, b)) return true;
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
      const limit = sameWords(existing, server) ? undefined : server.options.findLast(isLimit);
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

const wordsOfConfig = new WeakMap<Item, Set<string>>();

function isNamedByConfig(running: Running, name: string): boolean {
  const config = findItem(running.items, "config");
  if (!config) return false;
  const words =
    wordsOfConfig.get(config) ??
    new Set(
      directivesOf(config.lines)
        .join(" ")
        .split(/[^\w.:-]+/),
    );
  wordsOfConfig.set(config, words);
  return words.has(name);
}

function obstacleTo(running: Running, after: Backend, version: number): string | undefined {
  if (version < DYNAMIC_BACKENDS) return `backend ${after.name} is new or changed, and this HAProxy cannot add one`;
  if (directivesOf(after.body).length > 0) return `backend ${after.name} has directives of its own`;
  if (!running.profiles.has(after.profile)) return `backend ${after.name} needs a new profile`;
  return undefined;
}

function obstacleToReplacing(
  running: Running,
  before: Backend | undefined,
  after: Backend | undefined,
  version: number,
): string | undefined {
  const name = (before ?? after)?.name ?? "";
  const reload = after && obstacleTo(running, after, version);
  if (reload || !(before || running.retired.has(name)) || !isNamedByConfig(running, name)) return reload;
  return `backend ${name} changed, and a snippet names it`;
}

/** Why only a reload can make the change, if so. */
export function reloadForBackend(
  running: Running,
  before: Backend | undefined,
  after: Backend | undefined,
  version: number,
): string | undefined {
  if (before && after && keepsShape(running, before, after)) return undefined;
  return obstacleToReplacing(running, before, after, version);
}

/**
 * HAProxy cannot change a backend's `defaults` section, so a stand-in takes over while the old backend drains.
 * Returns the commands that create it, and those that switch over once it is complete.
 */
function replace(
  running: Running,
  before: Backend | undefined,
  after: Backend | undefined,
  effects: Effects,
): [Command[], Command[]] {
  const name = (before ?? after)?.name ?? "";
  const [current, hadStandIn] = [nameInHaproxy(running, name), running.standIns.has(name)];
  const isTaken = (candidate: string): boolean => running.retired.has(candidate) || (!!before && candidate === current);
  if (before)
    effects.retired.set(current, { kind: "backend", backend: current, servers: before.servers.map((s) => s.name) });

  let next = name;
  for (let turn = 1; after && isTaken(next); turn += 1) next = `${name}.${turn}`;
  effects.standIns.set(name, next === name ? undefined : next);
  const create = after ? addBackend(next, after) : [];
  if (next !== name) return [create, [putEntry(STAND_IN_MAP, name, next, hadStandIn)]];
  return [create, hadStandIn ? [removeEntry(STAND_IN_MAP, name)] : []];
}

/** HAProxy loads only the certificates that some server names, so a new server may need its files loaded first. */
function filesNamedBy(backend: Backend | undefined): Set<string> {
  const lists = new Set(backend?.servers.map(({ options }) => options));
  return new Set([...lists].flatMap((options) => options.filter((word) => word.startsWith("certificates/"))));
}

/**
 * Plans one turn's worth of the changes, and leaves the rest in the iterator.
 * Pods move at any time, so the plan holds only if it is carried out before another is made.
 */
export function planBackends(
  running: Running,
  changes: Iterator<BackendChange>,
  version: number,
): Plan & { isLast: boolean } {
  const [effects, files] = [noEffects(), new Set<string>()];
  let [create, switchOver]: [Command[], Command[]] = [[], []];
  let isLast = false;
  for (let seen = 0; seen < SERVERS_PER_TURN && create.length < COMMANDS_PER_TURN; ) {
    const next = changes.next();
    isLast = next.done === true;
    if (next.done) break;
    const [id, after] = next.value;
    const before = running.items.get(id) as Backend | undefined;
    seen += BACKEND_WEIGHT + (after?.servers.length ?? 0);
    if (isSameBackend(before, after)) {
      effects.unchanged.set(id, after);
      continue;
    }
    effects.items.set(id, after);
    const held = filesNamedBy(before);
    for (const path of filesNamedBy(after)) if (!held.has(path)) files.add(path);
    if (before && after && keepsShape(running, before, after)) {
      create = create.concat(changeServers(running, before, after, effects));
      continue;
    }
    const reload = obstacleToReplacing(running, before, after, version);
    if (reload) return { reload, steps: [], effects, isLast };
    const [own, last] = replace(running, before, after, effects);
    [create, switchOver] = [create.concat(own), switchOver.concat(last)];
  }
  const loadFiles = [...files].map((path) => findItem(running.items, "file", path)).filter(isStored);
  const batches = [create, switchOver].flatMap((commands) => (commands.length > 0 ? [{ commands }] : []));
  return { steps: [...(loadFiles.length > 0 ? [{ loadFiles }] : []), ...batches], effects, isLast };
}
