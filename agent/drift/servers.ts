import { parseAddress } from "../../shared/base/addresses.ts";
import { findItem, type Item, type Server } from "../../shared/haproxy/items.ts";
import { inheritedOptions, nameInHaproxy } from "../../shared/haproxy/plan/backends.ts";
import { addServer, type Command, command, moveServer, setServerReady } from "../../shared/haproxy/plan/commands.ts";
import { type Check, type Drift, type Scope, slicesOf } from "./check.ts";

const BACKENDS_PER_SLICE = 40;

const FORCED_MAINTENANCE = 0x01;
const FORCED_DRAIN = 0x08;

type Listed = ReturnType<typeof parse>;

/** A line of `show servers state`, in format 1. */
function parse(line: string) {
  const fields = line.split(" ");
  const [, , , name = "", address = "", , state, weight = "", firstWeight = ""] = fields;
  // An agent check sets the state and the weight.
  const hasAgent = fields[14] !== "0";
  return { name, address, port: Number(fields[18]), state: Number(state), weight, firstWeight, hasAgent };
}

function isInPlace({ address, port }: Server, listed: Listed): boolean {
  if (address === listed.address) return port === listed.port;
  const wanted = parseAddress(address)?.toString();
  // A server given by name may have any address, since HAProxy resolves it.
  return !wanted || (wanted === parseAddress(listed.address)?.toString() && port === listed.port);
}

function repairOf(backend: string, server: Server, listed: Listed): Command[] {
  const commands = isInPlace(server, listed) ? [] : [moveServer(backend, server)];
  if (listed.hasAgent) return commands;
  if (listed.weight !== listed.firstWeight)
    commands.push(command(["set", "server", `${backend}/${server.name}`, "weight", listed.firstWeight]));
  const isRight = server.ready
    ? (listed.state & (FORCED_MAINTENANCE | FORCED_DRAIN)) === 0
    : (listed.state & FORCED_MAINTENANCE) !== 0;
  return isRight ? commands : [...commands, setServerReady(backend, server)];
}

function driftOf({ api, running }: Scope, item: Item<"backend">, reply: string): Drift | undefined {
  const backend = nameInHaproxy(running, item.name);
  const found = (repair: Drift["repair"]): Drift => ({ kind: "server", subject: backend, repair });
  if (reply.startsWith("Can't find backend")) return found(() => Promise.reject(new Error(`${backend} is gone`)));
  const [format, , ...lines] = reply.split("\n");
  if (format !== "1") throw new Error("HAProxy did not list a backend's servers");
  const others = new Map(lines.map(parse).map((listed) => [listed.name, listed]));
  const commands = item.servers.flatMap((server) => {
    const listed = others.get(server.name);
    others.delete(server.name);
    return listed ? repairOf(backend, server, listed) : addServer(backend, server, inheritedOptions(item));
  });
  const hasOwnServers = others.size > 0 && item.body.some(({ code }) => /^server(-template)?\s/.test(code));
  const unknownServers = hasOwnServers
    ? []
    : [...others.values()].filter(({ name }) => !running.retired.has(`${backend}/${name}`));
  if (commands.length + unknownServers.length === 0) return undefined;
  return found(async () => {
    await api.run([...commands, ...unknownServers.map(({ name }) => setServerReady(backend, { name, ready: false }))]);
    for (const { name, address, port } of unknownServers) {
      const server = { name, address, port, ready: false, options: [] };
      running.retired.set(`${backend}/${name}`, { kind: "server", backend, server });
    }
  });
}

/** Each slice is read and compared at once, so that no change comes between. */
export async function* checkServers(scope: Scope, backends: readonly Item<"backend">[]): Check {
  const { api, running } = scope;
  for (const slice of slicesOf(backends, BACKENDS_PER_SLICE)) {
    const items = slice.flatMap(({ name }) => findItem(running.items, "backend", name) ?? []);
    const replies = await api.run(
      items.map(({ name }) => command(["show", "servers", "state", nameInHaproxy(running, name)], /^/)),
    );
    yield items.flatMap((item, position) => driftOf(scope, item, replies[position] ?? "") ?? []);
  }
}
