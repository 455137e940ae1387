import { createSocket } from "node:dgram";
import { readFileSync } from "node:fs";
import { attempt } from "../../shared/base/attempt.ts";
import { findItem, type ItemSet } from "../../shared/haproxy/items.ts";
import type { Blame } from "../../shared/haproxy/plan/blame.ts";

function quicBindsOf(items: ItemSet) {
  return (findItem(items, "config")?.lines ?? []).flatMap(({ code, origin }) => {
    const addresses = code.startsWith("bind ")
      ? [...code.matchAll(/quic[46]@\[?([\d.a-f:]+?)\]?:(\d+)(?=[\s,])/g)]
      : [];
    return addresses.flatMap(([address, host, port]) =>
      origin && host ? [{ address, host, port: Number(port), origin }] : [],
    );
  });
}

/** The code of the error that binding gives. It shares the port as HAProxy does, so an old worker is no obstacle. */
function probe(host: string, port: number): Promise<string | undefined> {
  const isIpv6 = host.includes(":");
  const socket = createSocket({ type: isIpv6 ? "udp6" : "udp4", reuseAddr: true, ipv6Only: isIpv6 });
  return new Promise((resolve) => {
    socket.once("error", (error: NodeJS.ErrnoException) => socket.close(() => resolve(error.code)));
    socket.bind(port, host, () => socket.close(() => resolve(undefined)));
  });
}

/** For a port that only HAProxy may bind. It runs as the agent's user, so another user's socket is in its way. */
function isHeldByStranger(port: number): boolean {
  const sockets = ["udp", "udp6"].flatMap(
    (name) => attempt(() => readFileSync(`/proc/net/${name}`, "utf8"))?.split("\n") ?? [],
  );
  return sockets.some((line) => {
    const [, local = "", , , , , , user] = line.trim().split(/\s+/);
    return Number.parseInt(local.split(":")[1] ?? "", 16) === port && Number(user) !== process.getuid?.();
  });
}

async function faultOf(host: string, port: number): Promise<string | undefined> {
  const fault = await probe(host, port);
  return fault === "EACCES" && isHeldByStranger(port) ? "EADDRINUSE" : fault;
}

/**
 * HAProxy pauses its TCP listeners while it waits for a UDP port too. Unless the record of what runs `isSure`, the
 * ports in it are tried as well.
 */
export async function unbindableForQuic(running: ItemSet, desired: ItemSet, isSure: boolean): Promise<Blame[]> {
  const held = new Set(isSure ? quicBindsOf(running).map(({ address }) => address) : []);
  for (const { address, host, port, origin } of quicBindsOf(desired)) {
    // Other faults are HAProxy's to find: its container may have a capability that the agent's lacks.
    if (!held.has(address) && (await faultOf(host, port)) === "EADDRINUSE")
      return [{ origin, reason: `UDP port ${port} is in use on ${host}` }];
  }
  return [];
}

/** Whether a part was set aside for a UDP port that has since become free. */
export async function isFreedForQuic(reason: string): Promise<boolean> {
  const [, port, host] = /^UDP port (\d+) is in use on (\S+)$/.exec(reason) ?? [];
  return host !== undefined && (await faultOf(host, Number(port))) !== "EADDRINUSE";
}
