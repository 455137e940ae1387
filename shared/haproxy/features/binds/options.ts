import { type Code, cfg, words } from "../../../base/printer.ts";
import type { GlobalPolicy } from "../../../routing/policy.ts";
import type { ConfigContext } from "../../feature.ts";
import { CERTIFICATE_LIST } from "../../runtime.ts";
import { TICKET_KEY_FILE } from "./sessions.ts";

/**
 * The `http` and `https` frontends also listen on an inner socket each, for requests that HAProxy sends to itself.
 * Those start with a PROXY header, take none of the clients' places, and fail this test.
 */
export const IS_FROM_NETWORK: Code = cfg`{ fc_src -m found }`;

/** For every bind that clients reach: HTTP, HTTPS and the passthrough frontend. */
export function publicBindOptions({ global }: Pick<ConfigContext, "global">): Code {
  return words(global.clientAddress?.proxyProtocol === true && "accept-proxy");
}

export const ADMITS_ANY_CERTIFICATE = cfg`ca-ignore-err all crt-ignore-err all`;

export function httpProtocols({ http2, applicationProtocols }: GlobalPolicy): Code {
  if (applicationProtocols) return cfg`alpn ${applicationProtocols.join()}`;
  return cfg`alpn ${http2 === false ? "http/1.1" : "h2,http/1.1"}`;
}

/** What the admin asks of every handshake. */
export function tlsTerms({ tlsVersions: versions, ciphers, curves }: GlobalPolicy): Code {
  return words(
    versions && cfg`ssl-min-ver ${versions.min} ssl-max-ver ${versions.max}`,
    ciphers !== undefined && cfg`ciphers ${ciphers}`,
    curves !== undefined && cfg`curves ${curves}`,
  );
}

/** For the bind that ends TLS, which is an inner one while a host uses passthrough. */
export function tlsBindOptions({ global }: ConfigContext, protocols = httpProtocols(global)): Code {
  const { tlsSessions, rejectsUnknownServerNames } = global;
  return words(
    cfg`ssl crt-list ${CERTIFICATE_LIST} ${protocols}`,
    // A bad client certificate gets an HTTP answer: client-certificates.lua judges it, and the handshake does not.
    ADMITS_ANY_CERTIFICATE,
    tlsTerms(global),
    tlsSessions?.ticketKey !== undefined && cfg`tls-ticket-keys ${TICKET_KEY_FILE}`,
    rejectsUnknownServerNames === true && "strict-sni",
  );
}
