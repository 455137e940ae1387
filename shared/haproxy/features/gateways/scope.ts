import { type Code, cfg } from "../../../base/printer.ts";
import type { GatewayPort } from "../../../routing/model.ts";
import type { Settings } from "../../../settings/schema.ts";
import type { Builder } from "../../builders/builder.ts";
import { mapFile } from "../../runtime.ts";
import { IS_FROM_NETWORK } from "../binds/options.ts";

/*
 * A Gateway's HTTP ports are binds of the `http` and `https` frontends, so its routes have every feature. `sess.gateway`
 * holds the name of the bind. Its hosts have a map of their own, so that no Host header leads from one address to another.
 */

/** `port|name` to the host's group: `port,listener,name`. A port's own name is there while it has a wildcard. */
export const GATEWAY_HOST_MAP = "gateway-hosts.map";

/** A type of the PROXY protocol's fields that is free for applications. */
const PORT_FIELD = "0xE5";

export function portName({ podPort, port }: Pick<GatewayPort, "podPort" | "port">): string {
  return `gateway:${podPort}:${port}`;
}

export const IS_FOR_GATEWAY = cfg`{ var(sess.gateway) -m found }`;

/** For a server through which HAProxy sends a request to itself. */
export function namingPort({ gateways }: Settings, sample = cfg`var(sess.gateway)`): Code | false {
  return gateways.enabled && cfg`set-proxy-v2-tlv-fmt(${PORT_FIELD}) %[${sample}]`;
}

/**
 * A client's own PROXY header must not choose the port. Afterwards `dst_port` is the one that the client knows.
 * `fc_pp_tlv` must not stand in a condition: where that fails, HAProxy 3.0 tests it again for ever.
 */
export const NAME_PORT = cfg`
  tcp-request session set-var(sess.gateway,ifnotempty) fc_pp_tlv(${PORT_FIELD}) unless ${IS_FROM_NETWORK}
  tcp-request session set-var(sess.gateway) so_name if { so_name -m beg gateway: }
  tcp-request session set-dst-port var(sess.gateway),field(3,:) if ${IS_FOR_GATEWAY}`;

const hosts = cfg`map(${mapFile(GATEWAY_HOST_MAP)})`;
const isUnmatched = cfg`!{ var(txn.host_match) -m found }`;

/** Only wildcards, and a request for another name than its connection's, need the script. Left alone, no host matches. */
export const GATEWAY_HOSTS = cfg`
  set-var(txn.host_match) var(sess.gateway),concat(|,txn.host),${hosts}
  set-var(txn.host_match) var(sess.gateway),concat(|*),${hosts} if ${IS_FOR_GATEWAY} ${isUnmatched} !{ var(sess.gateway),${hosts} -m found }
  lua.match_gateway_host if ${IS_FOR_GATEWAY} ${isUnmatched} || ${IS_FOR_GATEWAY} { ssl_fc } !{ ssl_fc_sni,lower,strcmp(txn.host) eq 0 }
  set-var(txn.host_match) str(gateway:none) if ${IS_FOR_GATEWAY} ${isUnmatched}`;

export function addHost(
  builder: Builder,
  port: Pick<GatewayPort, "podPort" | "port">,
  name: string,
  group: string,
): void {
  builder.entry(GATEWAY_HOST_MAP, `${portName(port)}|${name}`, group);
  if (name.startsWith("*.")) builder.entry(GATEWAY_HOST_MAP, portName(port), "wildcards");
}
