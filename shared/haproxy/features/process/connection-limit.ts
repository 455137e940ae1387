import { type Code, cfg } from "../../../base/printer.ts";
import type { Settings } from "../../../settings/schema.ts";
import { mapFile, WORKER_MAP } from "../../runtime.ts";

/*
 * HAProxy's own limit counts probes and inner hops along with clients, and stops them all alike. So clients have
 * limits below it: one for each port, at which they wait, and one for all ports, at which they are turned away.
 */

/** Two files for each connection: of two full ports, and of one inner hop for each of those. */
const FILES_FOR_A_CLIENT = 8;
/** For listeners, health checks and the many streams of HTTP/2 clients. */
const SPARE_FILES = 20_000;
const MOST_FILES = 2 ** 30;

/** For `global`. Unlike `maxconn`, it cannot ask for more files than the container allows. */
export function fileLimit({ tune: { maxConnections } }: Settings): Code | undefined {
  if (maxConnections === undefined) return undefined;
  return cfg`fd-hard-limit ${Math.min(maxConnections * FILES_FOR_A_CLIENT + SPARE_FILES, MOST_FILES)}`;
}

/** For a bind that clients reach, or a frontend that has no other kind. */
export function portLimit({ tune: { maxConnections } }: Settings): Code | undefined {
  return maxConnections === undefined ? undefined : cfg`maxconn ${maxConnections}`;
}

/** For every frontend that clients reach. Only the worker knows its limit, so worker.lua sets the share. */
export const KEEP_RESERVE: Code = cfg`
  tcp-request connection set-var(sess.connections) act_conn
  tcp-request connection reject if { str(client_share),map_str_int(${mapFile(WORKER_MAP)}),sub(sess.connections) lt 0 }`;
