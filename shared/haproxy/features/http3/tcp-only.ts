import { type Code, cfg } from "../../../base/printer.ts";
import type { VirtualHost } from "../../../routing/model.ts";
import { mapFile } from "../../runtime.ts";
import { isPassedThrough } from "../passthrough.ts";

/** Has the groups of the hosts whose handshake must be made over TCP. */
export const TCP_ONLY_MAP = "tcp-only-hosts.map";

/** Why a host is not served over HTTP/3, if it is not. */
export function tcpOnlyReason({ policy, rules = [] }: VirtualHost): string | undefined {
  if (policy.clientCertificate) return "asks for a client certificate";
  if (policy.passthrough || rules.some(({ relaysTls }) => relaysTls)) return "has its TLS passed through";
  return policy.tlsVersions && policy.tlsVersions.max !== "TLSv1.3" ? "does not allow TLS 1.3" : undefined;
}

const isListed = (name: string): Code => cfg`var(${name}),map(${mapFile(TCP_ONLY_MAP)}) -m found`;

/** A host with only a certificate has no group. */
export const IS_FOR_TCP_ONLY_HOST = [isListed("txn.host_match"), isListed("txn.host")];

/** Over TCP this handshake would have reached a pod, whatever the request's host. */
export const IS_FOR_RELAYED_NAME = isPassedThrough(cfg`ssl_fc_sni,lower,rtrim(.)`);
