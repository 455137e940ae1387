import { type Code, cfg } from "../base/printer.ts";
import { mapFile } from "./runtime.ts";

/**
 * A route's flags turn on the rules of its features. Most are bits of one integer in its map entry, in this order,
 * which must not change: an admin's own routing may hold the numbers. There are 63 bits, and any number of `mapped`
 * flags, which share one bit and cost a lookup. Rules for a `backend-bit` work only with the route's own backend.
 */
const FLAGS = {
  route_scripted: "bit",
  route_retries_any_method: "bit",
  route_closed: "bit",
  route_chooses: "backend-bit",
  route_follows_scheme: "backend-bit",
  route_timeouts: "bit",
  route_tls_name: "bit",
  route_fastcgi: "bit",
  route_header_limit: "bit",
  route_rewrites_responses: "bit",
  route_fallback: "backend-bit",
  route_service_limits: "bit",
  route_replaces_forwarded: "bit",
  route_client_certificate: "bit",
  route_tls_1_3: "bit",
  route_body_limit: "bit",
  route_limits: "bit",
  route_limit_connections: "bit",
  route_limit_per_second: "bit",
  route_limit_per_minute: "bit",
  route_reads_source: "bit",
  route_allowlist: "bit",
  route_denylist: "bit",
  route_without_authentication: "bit",
  route_password: "bit",
  route_satisfy_any: "bit",
  route_bandwidth: "bit",
  route_https_redirect: "bit",
  route_https_only: "bit",
  route_early_redirect: "bit",
  route_redirect: "bit",
  route_fixed_path: "backend-bit",
  route_rewrite: "bit",
  route_set_host: "backend-bit",
  route_set_prefix: "backend-bit",
  route_set_connection: "backend-bit",
  route_request_headers: "bit",
  route_response_headers: "bit",
  route_hides_server: "bit",
  route_hsts: "bit",
  route_cors: "bit",
  route_unlogged: "bit",
  route_traced: "bit",
  route_program: "bit",
  route_no_websocket: "bit",
  route_auth: "bit",
  route_auth_recall: "bit",
  route_mirror: "bit",
  route_mirror_body: "bit",
  route_error_pages: "bit",
  route_prepares_pages: "bit",
  route_waf: "bit",
  route_waf_body: "bit",
  route_waf_blocks: "bit",
  route_never_resends: "bit",
  route_canary_limits: "backend-bit",
  route_has_mapped_flags: "bit",
  route_challenge: "mapped",
  route_normalises: "bit",
  route_forwarded_address: "mapped",
  route_alternates: "mapped",
  route_program_pages: "mapped",
  route_program_detour: "mapped",
  route_substitutes: "mapped",
  route_replaces_path: "backend-bit",
  route_standard_cors: "bit",
  route_service_mirrors: "mapped",
  route_captures: "mapped",
  route_fixed_request_headers: "bit",
  route_fixed_response_headers: "bit",
} as const satisfies Record<`route_${string}`, "bit" | "backend-bit" | "mapped">;

export type Flag = keyof typeof FLAGS;

export const ALL_FLAGS = Object.keys(FLAGS) as Flag[];
export const MAPPED_FLAGS = ALL_FLAGS.filter((flag) => FLAGS[flag] === "mapped");
export const BACKEND_BOUND_FLAGS = ALL_FLAGS.filter((flag) => FLAGS[flag] === "backend-bit");
/** Has `<route>|<flag>` for each mapped flag of a route. */
export const FLAG_MAP = "route-flags.map";

const WITH_BITS = ALL_FLAGS.filter((flag) => FLAGS[flag] !== "mapped");
if (WITH_BITS.length > 63) throw new Error("HAProxy's integers have no bit left, so make the new flag a mapped one");
const BITS = new Map(WITH_BITS.map((flag, position) => [flag, 1n << BigInt(position)]));

/** The value of `txn.flags` that has these flags. */
export function maskOf(flags: Iterable<Flag>): string {
  let mask = 0n;
  for (const flag of flags) mask |= BITS.get(flag) ?? BITS.get("route_has_mapped_flags") ?? 0n;
  return String(mask);
}

/** Holds if the route has any of these bits. It needs no ACL. */
export function hasAny(flags: Iterable<Flag>): Code {
  return cfg`{ var(txn.flags),and(${maskOf(flags)}) -m bool }`;
}

/** Gives a flag its name in a proxy's conditions. */
export function flagAcl(flag: Flag): Code {
  return BITS.has(flag)
    ? cfg`acl ${flag} var(txn.flags),and(${maskOf([flag])}) -m bool`
    : cfg`acl ${flag} var(txn.route),concat(|${flag}),map(${mapFile(FLAG_MAP)}) -m found`;
}
