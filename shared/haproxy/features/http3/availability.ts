import type { FindingDetails } from "../../../base/findings.ts";
import type { Builder } from "../../builders/builder.ts";

/** The name under which the QUIC listener is set aside, if it cannot be bound or HAProxy refuses it. */
export const LISTENER_PART = "http3";

/** Why HTTP/3 cannot be served, if it cannot. */
export function obstacleTo({ cluster: { global }, runtime, inputs, settings }: Builder): FindingDetails | undefined {
  if (runtime.lacksQuic)
    return { cause: "this HAProxy was built without QUIC", remedy: "Use a build with USE_QUIC, such as haproxy:3.4." };
  const expectsProxy = Object.values(settings.templateSnippets).some(({ template }) =>
    template.includes("expect-proxy"),
  );
  // A datagram may bear a load balancer's address, which would take any client past an address list.
  if (global.clientAddress?.proxyProtocol || global.proxyProtocolPeers || expectsProxy) {
    const cause = "clients' addresses come by the PROXY protocol, which QUIC does not have";
    return { cause, remedy: "Use a load balancer that keeps clients' addresses, and turn the PROXY protocol off." };
  }
  if (global.tlsVersions && global.tlsVersions.max !== "TLSv1.3")
    return { cause: "QUIC needs TLS 1.3, which is turned off", remedy: "Allow TLSv1.3." };
  const refusal = inputs.setAside.get(LISTENER_PART);
  return refusal === undefined ? undefined : { cause: refusal };
}

export function servesHttp3(builder: Builder): boolean {
  return builder.settings.http3.enabled && !obstacleTo(builder);
}
