import { cfg } from "../../base/printer.ts";
import { servingBackends } from "../builders/serving.ts";
import { backendValue, type TrafficFeature } from "../feature.ts";

/** A backend's name to that of its twin that speaks TLS. */
const TLS_TWIN_MAP = "backend-tls-twins.map";

export const protocols: TrafficFeature = {
  flags: ["route_follows_scheme"],
  maps: { [TLS_TWIN_MAP]: "values" },
  snippets: () => ({
    "frontend-filters-705-scheme": cfg`
      http-request set-var(txn.backend_name) ${backendValue(TLS_TWIN_MAP)} if route_follows_scheme { ssl_fc }`,
  }),
  route(route) {
    for (const plain of servingBackends(route).filter(({ policy }) => policy.protocol === "as-client")) {
      const name = `${plain.name}:tls`;
      route.fragment.backends.push({ ...plain, name, policy: { ...plain.policy, protocol: "https" } });
      route.entry(TLS_TWIN_MAP, plain.name, name);
      route.flag("route_follows_scheme");
    }
  },
  backend({ policy: { protocol, sendsProxyProtocol, closesConnections }, serverOptions, profile }) {
    if (protocol === "h2") serverOptions.push("alpn", "h2");
    if (protocol === "h2" || protocol === "h2c") serverOptions.push("proto", "h2");
    else if (closesConnections) profile.set("keep-alive", cfg`option http-server-close`);
    if (sendsProxyProtocol) serverOptions.push(`send-proxy${sendsProxyProtocol === "v1" ? "" : "-v2"}`);
  },
};
