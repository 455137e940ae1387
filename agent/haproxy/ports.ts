import { createServer } from "node:net";
import type { Origin } from "../../shared/base/printer.ts";
import { findItem, type ItemSet } from "../../shared/haproxy/items.ts";
import type { Blame } from "../../shared/haproxy/plan/blame.ts";
import { isFreedForQuic, unbindableForQuic } from "./udp-ports.ts";

const FIRST_UNPRIVILEGED_PORT = 1024;

interface Bind {
  host: string;
  port: number;
  origin?: Origin;
  frontend?: string;
}

function bindsOf(items: ItemSet): Bind[] {
  let frontend: string | undefined;
  return (findItem(items, "config")?.lines ?? []).flatMap(({ code, origin }) => {
    frontend = /^(?:frontend|listen)\s+(\S+)/.exec(code)?.[1] ?? frontend;
    const [, host, port] = /^bind\s+\[?([\d.a-f:*]*?)\]?:(\d+)(?:\s|$)/.exec(code) ?? [];
    return port ? [{ host: host && host !== "*" ? host : "0.0.0.0", port: Number(port), origin, frontend }] : [];
  });
}

function socketOf({ host, port }: Bind): string {
  return `${host.includes(":") ? "ipv6" : "ipv4"} ${port}`;
}

/** The code of the error that listening gives, if any. */
function probe({ host, port }: Bind): Promise<string | undefined> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once("error", (error: NodeJS.ErrnoException) => resolve(error.code));
    server.listen({ host, port, ipv6Only: true }, () => server.close(() => resolve(undefined)));
  });
}

/**
 * HAProxy pauses all its listeners for two seconds while it waits for a port, so new ones are tried first.
 * The ports of its running `frontends` are not tried, even if `running` is out of date and lacks them.
 */
export async function unbindable(running: ItemSet, desired: ItemSet, frontends: readonly string[]): Promise<Blame[]> {
  const wanted = bindsOf(desired);
  const held = new Set(
    [...bindsOf(running), ...wanted.filter(({ frontend = "" }) => frontends.includes(frontend))].map(socketOf),
  );
  // HAProxy's container may have a capability that the agent's lacks.
  const isPrivileged = wanted.some(({ origin, port }) => !origin && port < FIRST_UNPRIVILEGED_PORT);
  // HAProxy lets two frontends share a port, so a tenant's Service could take half of an admin's connections.
  const adminPorts = new Set(wanted.flatMap(({ origin, port }) => (origin?.object.kind === "Service" ? [] : [port])));
  const blamed = await unbindableForQuic(running, desired, frontends.length === 0);
  for (const bind of wanted) {
    const { origin, host, port } = bind;
    if (!origin) continue;
    const fault = held.has(socketOf(bind)) ? undefined : await probe(bind);
    if (fault === "EADDRINUSE" || (origin.object.kind === "Service" && adminPorts.has(port))) {
      blamed.push({ origin, reason: `port ${port} is in use on ${host}` });
    } else if (fault === "EACCES" && !isPrivileged) {
      blamed.push({
        origin,
        reason: `port ${port} needs the pod's sysctl net.ipv4.ip_unprivileged_port_start lowered`,
      });
    }
  }
  return blamed;
}

/** The parts that were set aside for a port that has since become free. */
export async function freedParts(
  setAside: readonly [part: string, reason: string][],
  running: ItemSet,
): Promise<string[]> {
  const freed: string[] = [];
  for (const [part, reason] of setAside) {
    if (await isFreedForQuic(reason)) freed.push(part);
    const [, port, host] = /^port (\d+) is in use on (\S+)$/.exec(reason) ?? [];
    if (!host || (await probe({ host, port: Number(port) }))) continue;
    if (!bindsOf(running).some((bind) => bind.port === Number(port))) freed.push(part);
  }
  return freed;
}
