import type { BackendBuilder } from "../../builders/backend.ts";
import type { Condition, ProxyRule } from "../../proxy-rules.ts";
import { reuseOptions } from "./keep-alive.ts";

/*
 * A request is lost if its pod is just closing the idle connection that it takes, and it cannot be sent again.
 * HAProxy has no age limit for connections, but it has named pools. So such a request takes one from the pool of the
 * present second, and no pod gives up on a connection that soon.
 */

/** NTLM signs in a connection, in several requests. */
export function choosePool(cannotBeResent: Condition): ProxyRule[] {
  return cannotBeResent.and`!{ req.fhdr(authorization) -i -m beg ntlm negotiate }`.request`set-var(txn.pool) date`;
}

/** With all of these, HAProxy lets a client's first request reuse a connection too. */
const SAFE_RETRIES = ["conn-failure", "empty-response", "response-timeout"];

/**
 * For a server with several pools, by name or by address. HAProxy keeps only as many connections as the server needs at
 * once, so without room the idle ones of one pool would have it close each new one of another.
 */
export const ROOM_FOR_POOLS = ["pool-low-conn", "1000"];

/** Where first requests reuse no connection, theirs would fill any room. */
function roomForPools({ shared, settings }: BackendBuilder): string[] {
  const conditions = shared.get("retry-on")?.code ?? settings.retryOn;
  const isSafe = conditions.includes("all-retryable-errors") || SAFE_RETRIES.every((one) => conditions.includes(one));
  return isSafe ? ROOM_FOR_POOLS : ["pool-low-conn", "32"];
}

/** Words for the backend's servers, once the features have added theirs. */
export function poolOptions(backend: BackendBuilder): string[] {
  const { cluster, policy, request, serverOptions, body } = backend;
  const { global } = cluster;
  if (request.mode === "tcp" || policy.subrequestScheme) return [];
  // The name replaces the SNI as what keeps connections apart, so it must hold that, and the admin's is unknown.
  if (body.some(({ code }) => /\bdefault-server\b/.test(code))) return [];
  const { longestUse, mostRequests } = global.podConnections ?? {};
  // HTTP/2 announces a close, and counts its own requests.
  const isHttp1 = !serverOptions.includes("proto");
  const variables = [isHttp1 && "txn.pool", isHttp1 && mostRequests && "txn.batch", longestUse && "txn.period"].filter(
    Boolean,
  );
  if (variables.length === 0) return reuseOptions(global);
  const sni = serverOptions.includes("sni") ? serverOptions[serverOptions.indexOf("sni") + 1] : undefined;
  const joined = [sni ?? "str(pool)", ...variables.map((variable) => `concat(|,${variable})`)].join();
  const name = !sni && variables.length === 1 ? `var(${variables[0]})` : joined;
  // Half of the unused connections go in each such period, which clears the past seconds' pools.
  return ["pool-conn-name", name, "pool-purge-delay", "1s", ...roomForPools(backend), ...reuseOptions(global)];
}
