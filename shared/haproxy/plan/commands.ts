import { hostAndPort } from "../../base/addresses.ts";
import { runtimeWord } from "../../base/printer.ts";
import { sniLine } from "../files.ts";
import type { Item, Server } from "../items.ts";
import { CERTIFICATE_LIST, mapPath, WORKER_MAP } from "../runtime.ts";

/** HAProxy reports errors in prose, so each command says what its success looks like. */
export interface Command {
  line: string;
  payload?: string;
  expect: RegExp;
}

const SILENCE = /^$/;
const ANYTHING = /^/;

export function command(words: readonly string[], expect = SILENCE, payload?: string): Command {
  return { line: words.map(runtimeWord).join(" "), expect, ...(payload && { payload }) };
}

/**
 * Returns once no thread is in the middle of a request's rules, where it may hold the result of an earlier lookup.
 * The answer is of no use: HAProxy gathers its threads to describe a file, and has no command that only does that.
 */
export const AWAIT_THREADS = command(["show", "fd", "0"], ANYTHING);

/** Lets a new worker's clients go on. See features/process/catch-up.ts. */
export const END_CATCH_UP = putEntry(WORKER_MAP, "caught_up", "1", false);

export function putEntry(map: string, key: string, value: string, exists: boolean): Command {
  return command([exists ? "set" : "add", "map", mapPath(map), key, value]);
}

export function removeEntry(map: string, key: string): Command {
  return command(["del", "map", mapPath(map), key]);
}

export function setServerReady(backend: string, { name, ready }: Pick<Server, "name" | "ready">): Command {
  return command(["set", "server", `${backend}/${name}`, "state", ready ? "ready" : "maint"]);
}

export function moveServer(backend: string, { name, address, port }: Server): Command {
  return command(
    ["set", "server", `${backend}/${name}`, "addr", address, "port", String(port)],
    /changed|no need|nothing/i,
  );
}

/** `inherited` are the words of the backend's `default-server`, which HAProxy does not give to added servers. */
export function addServer(backend: string, server: Server, inherited: readonly string[]): Command[] {
  const id = `${backend}/${server.name}`;
  const options = [...inherited, ...server.options];
  return [
    command(["add", "server", id, hostAndPort(server.address, server.port), ...options], /New server registered/),
    ...(options.includes("check") ? [command(["enable", "health", id])] : []),
    ...(options.includes("agent-check") ? [command(["enable", "agent", id])] : []),
    ...(server.ready ? [setServerReady(backend, server)] : []),
  ];
}

export function addBackend(name: string, { profile, servers }: Item<"backend">): Command[] {
  return [
    command(["add", "backend", name, "from", profile], /New backend registered/),
    ...servers.flatMap((server) => addServer(name, server, [])),
    command(["publish", "backend", name], /^(Backend published\.)?$/),
  ];
}

export const STORES = { certificate: "cert", ca: "ca-file", crl: "crl-file" } as const;
export type StoredFile = Item<"file"> & { type: keyof typeof STORES };

export function isStored(file: Item<"file"> | undefined): file is StoredFile {
  return file !== undefined && file.type !== "plain";
}

/** The reply begins with `Filename:` if HAProxy holds the file. */
export function showFile({ type, path }: StoredFile): Command {
  return command(["show", "ssl", STORES[type], path], ANYTHING);
}

export function putFile({ type, path, content }: StoredFile): Command[] {
  const store = ["ssl", STORES[type], path];
  return [
    command(["new", ...store], ANYTHING),
    command(["set", ...store], /transaction (created|updated)/i, content),
    command(["commit", ...store], /Success!/),
    // A failed commit would otherwise block every later certificate.
    command(["abort", ...store], ANYTHING),
  ];
}

/** HAProxy refuses while a draining server still uses the file. The drift check tries again. */
export function removeFile({ type, path }: Pick<StoredFile, "type" | "path">): Command {
  return command(["del", "ssl", STORES[type], path], ANYTHING);
}

export function addSni(sni: Item<"sni">): Command {
  return command(["add", "ssl", "crt-list", CERTIFICATE_LIST], /Success!/, sniLine(sni));
}
