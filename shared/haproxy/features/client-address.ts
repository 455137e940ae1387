import { admitsEveryone, type Cidr, formatCidr } from "../../base/addresses.ts";
import { type Code, cfg } from "../../base/printer.ts";
import type { ClientAddressPolicy, GlobalPolicy } from "../../routing/policy.ts";
import { tokensOf } from "../explain/request.ts";
import type { TrafficFeature } from "../feature.ts";
import { acl, always, type ProxyRule, type ProxyRules } from "../proxy-rules.ts";
import { mapFile } from "../runtime.ts";

const TRUSTED_MAP = "trusted-proxies.map";
const PEERS_MAP = "proxy-protocol-peers.map";

/** HAProxy counts no further back through a header's values. */
const LONGEST_CHAIN = 10;

function isTrusted(address: string): Code {
  return cfg`{ ${address},map_ip(${mapFile(TRUSTED_MAP)}) -m found }`;
}

/** 0.0.0.0/0 must not shut out a load balancer that connects over IPv6. */
function trustsEveryPeer(trusted: readonly Cidr[] | undefined): boolean {
  return !trusted || admitsEveryone(trusted);
}

/** For each frontend that has `publicBindOptions`: only a trusted peer's PROXY header counts. */
export function publicSessionRules(policy: ClientAddressPolicy | undefined): ProxyRule[] {
  if (!policy?.proxyProtocol || trustsEveryPeer(policy.trusted)) return [];
  const isStranger = always.and`{ fc_src -m found } !${isTrusted("fc_src")}`;
  return [cfg`set-src fc_src`, cfg`set-dst-port fc_dst_port`].flatMap((one) =>
    isStranger.rules("tcp-request session", one),
  );
}

/** For the HTTP and HTTPS ports, where only some peers begin with a PROXY header. */
export function expectProxyHeader({ proxyProtocolPeers: peers, clientAddress }: GlobalPolicy): ProxyRule[] {
  if (!peers || clientAddress?.proxyProtocol) return [];
  const isListed = admitsEveryone(peers)
    ? cfg`{ fc_src -m found }`
    : cfg`{ fc_src,map_ip(${mapFile(PEERS_MAP)}) -m found }`;
  return always.and`${isListed}`.rules("tcp-request connection", cfg`expect-proxy layer4`);
}

/** Walks back through the header for as long as the address in hand is a trusted proxy's. */
function addressRules(header: string, hops: number): Code[] {
  return Array.from({ length: hops }, (_, hop) => {
    const mayGoOn = hop === 0 ? cfg`from_trusted_peer` : cfg`{ var(req.hop${hop}) -m found } ${isTrusted("src")}`;
    return cfg`set-src req.hdr_ip(${header},-${hop + 1}),set-var(req.hop${hop + 1}) if ${mayGoOn}`;
  });
}

/** These values enter redirects and headers, so only well-formed ones are taken. */
const forwardedRules = cfg`
  set-var(txn.scheme) str(https) if from_trusted_peer { req.hdr(x-forwarded-proto,1) -i -m str https wss }
  set-var(txn.scheme) str(http) if from_trusted_peer { req.hdr(x-forwarded-proto,1) -i -m str http ws }
  set-var(txn.forwarded_host) req.hdr(x-forwarded-host,1) if from_trusted_peer { req.hdr(x-forwarded-host,1) -m reg ${"^[][\\w.:-]{1,260}$"} }
  set-var(txn.forwarded_port) req.hdr(x-forwarded-port,1) if from_trusted_peer { req.hdr(x-forwarded-port,1) -m reg ${"^\\d{1,5}$"} }`;

function proxyRules({ trusted, proxyProtocol, header, trustsForwardedHeaders }: ClientAddressPolicy): ProxyRules {
  const peer = trustsEveryPeer(trusted)
    ? cfg`always_true`
    : cfg`var(txn.peer),map_ip(${mapFile(TRUSTED_MAP)}) -m found`;
  const rules = always.request`
    set-var(txn.peer) src
    ${proxyProtocol && cfg`set-var(txn.scheme) str(https) if { dst_port 443 }`}
    ${header !== undefined && addressRules(header, trusted ? LONGEST_CHAIN : 1)}
    ${trustsForwardedHeaders && forwardedRules}`;
  return [acl`from_trusted_peer ${peer}`, rules];
}

export const clientAddress: TrafficFeature = {
  maps: { [TRUSTED_MAP]: "values", [PEERS_MAP]: "values" },
  rules(context) {
    const { clientAddress: policy } = context.global;
    for (const range of policy?.trusted ?? []) context.builder.entry(TRUSTED_MAP, formatCidr(range), 1);
    for (const range of context.global.proxyProtocolPeers ?? []) context.builder.entry(PEERS_MAP, formatCidr(range), 1);
    return {
      proxyProtocol: [expectProxyHeader(context.global), publicSessionRules(policy)],
      scheme: always.request`set-var(txn.scheme) ssl_fc,iif(https,http)`,
      clientAddress: policy && proxyRules(policy),
    };
  },
  explain: {
    clientAddress(trace) {
      const { trusted, trustsForwardedHeaders } = trace.cluster.global.clientAddress ?? {};
      if (!trustsForwardedHeaders) return;
      const isBelieved = trustsEveryPeer(trusted);
      const [claimed = ""] = tokensOf(trace.request, "x-forwarded-proto");
      if (isBelieved && /^(http|ws)s?$/.test(claimed)) trace.scheme = /^(https|wss)$/.test(claimed) ? "https" : "http";
      const open = ["x-forwarded-host", "x-forwarded-port", ...(isBelieved ? [] : ["x-forwarded-proto"])];
      const sent = open.filter((name) => tokensOf(trace.request, name).length > 0);
      const detail = `from a trusted proxy, ${sent.join(" and ")} may change a redirect`;
      if (sent.length > 0) trace.unevaluated.push({ name: "forwarded-headers", detail, sources: [] });
    },
  },
};
