import { type Code, cfg, words } from "../../base/printer.ts";
import { servicePortOf } from "../../routing/backends/endpoints.ts";
import type { HealthCheck } from "../../routing/policy.ts";
import type { BackendBuilder } from "../builders/backend.ts";
import type { TrafficFeature } from "../feature.ts";

/** The number of a named port on each server, by the server's name. Undefined stands for the one that takes the traffic. */
function portsOf(backend: BackendBuilder, port: string): (server: string) => number | undefined {
  if (backend.policy.viaNodes) return () => backend.service && servicePortOf(backend.service, port)?.nodePort;
  const endpoints = backend.cluster.endpoints({ ...backend.request.target, port });
  const ports = new Map(endpoints.map((one) => [one.name, one.port]));
  return (server) => ports.get(server);
}

/** An explicit `connect` takes neither TLS nor PROXY protocol from the server, whichever port it is on. */
function checkLines({ http, timeout, followsTraffic }: HealthCheck, sendsProxyProtocol: boolean): Code[] {
  const connect = !followsTraffic && words("connect", sendsProxyProtocol && "send-proxy", http?.isTls && "ssl");
  const lines = [timeout !== undefined && cfg`timeout check ${timeout}`];
  if (http) {
    const { method = "GET", path, version = "HTTP/1.1", host = "%[bc_dst]:%[bc_dst_port]", statuses } = http;
    lines.unshift(cfg`
      option httpchk
      ${connect && cfg`http-check ${connect}`}
      http-check send meth ${method} uri ${path} ver ${version} hdr host ${host}
      http-check expect status ${statuses.join()}`);
  } else if (connect) lines.unshift(cfg`option tcp-check`, cfg`tcp-check ${connect}`);
  return lines.filter((line) => line !== false);
}

export const healthChecks: TrafficFeature = {
  // A reload forgets which servers are down, so their first checks must not be spread over a whole interval.
  snippets: () => ({ "global-settings-260-health-checks": cfg`max-spread-checks 500ms` }),
  backend(backend) {
    const { healthCheck: check, sendsProxyProtocol, protocol } = backend.policy;
    // An ExternalName's server may stand for whatever address a request has looked up.
    if (!check || (check.followsTraffic && backend.service?.spec?.type === "ExternalName")) return;
    const lines = checkLines(check, sendsProxyProtocol !== undefined);
    if (lines.length > 0) backend.shared.set("health-check", cfg`${lines}`);
    backend.serverOptions.push("check", "inter", `${check.interval}`, "rise", `${check.rise}`, "fall", `${check.fall}`);
    // A new target then takes no traffic before it has passed a check, unless no other has either.
    if (check.failsOpen && backend.runtime.version >= 301) backend.serverOptions.push("init-state", "down");
    if (check.http?.isTls && protocol !== "https") backend.serverOptions.push("check-ssl", "verify", "none");
    if (typeof check.port !== "string") return void (check.port && backend.podOptions.push("port", `${check.port}`));
    backend.followsPods = false;
    const portOf = portsOf(backend, check.port);
    for (const server of backend.servers) {
      const port = portOf(server.name);
      if (port) server.options.push("port", String(port));
    }
  },
};
