import { cfg } from "../../base/printer.ts";
import type { Upstream } from "../../routing/policy.ts";
import { backendValue, type TrafficFeature } from "../feature.ts";
import { when } from "../proxy-rules.ts";

/** A backend's name to that of its twin that speaks TLS. */
const TLS_TWIN_MAP = "backend-tls-twins.map";

export function speaksTls({ protocol }: Upstream): boolean {
  return protocol === "https" || protocol === "h2";
}

export function speaksHttp2({ protocol }: Upstream): boolean {
  return protocol === "h2" || protocol === "h2c";
}

/** A server's words for what comes before the first request. */
export function handshakeOptions({ protocol, sendsProxyProtocol }: Upstream): string[] {
  return [
    ...(protocol === "h2" ? ["alpn", "h2"] : []),
    ...(sendsProxyProtocol ? [`send-proxy${sendsProxyProtocol === "v1" ? "" : `-${sendsProxyProtocol}`}`] : []),
  ];
}

export const protocols: TrafficFeature = {
  maps: { [TLS_TWIN_MAP]: "values" },
  rules: () => ({
    tlsTwin: when("route_follows_scheme").and`{ ssl_fc }`
      .request`set-var(txn.backend_name) ${backendValue(TLS_TWIN_MAP)}`,
  }),
  route(route) {
    for (const plain of route.servingBackends.filter(({ policy }) => policy.protocol === "as-client")) {
      const name = `${plain.name}:tls`;
      route.requestBackend({ ...plain, name, policy: { ...plain.policy, protocol: "https" } });
      route.entry(TLS_TWIN_MAP, plain.name, name);
      route.flag("route_follows_scheme");
    }
  },
  backend({ policy, serverOptions, shared }) {
    serverOptions.push(...handshakeOptions(policy));
    if (speaksHttp2(policy)) serverOptions.push("proto", "h2");
    else if (policy.closesConnections) shared.set("keep-alive", cfg`option http-server-close`);
  },
};
