import { type Code, cfg } from "../../base/printer.ts";
import type { Milliseconds } from "../../base/quantities.ts";
import type { Policy } from "../../routing/policy.ts";
import { routeNumber, type TrafficFeature } from "../feature.ts";
import { type ProxyRule, when } from "../proxy-rules.ts";
import { DYNAMIC_BACKENDS, mapFile, type Runtime } from "../runtime.ts";
import { speaksHttp2 } from "./protocols.ts";

const TIMEOUT_MAP = "backend-timeouts.map";
const CLIENT_TIMEOUT_MAP = "client-timeouts.map";

function settable({ version }: Runtime) {
  return version >= DYNAMIC_BACKENDS ? (["connect", "server", "tunnel"] as const) : (["server", "tunnel"] as const);
}

/** While a gRPC stream idles its request is still open, so the client's timeout would end it before the server's. */
function clientTimeoutOf(policy: Policy): number {
  const { client = 0, server = 0 } = policy.timeouts ?? {};
  return Math.max(client, speaksHttp2(policy) ? server : 0);
}

/** What the policy gives each attempt. */
export function attemptTimeoutOf({ timeouts, retries }: Policy): Milliseconds | undefined {
  return timeouts?.isDeadline ? timeouts.server : (retries?.attemptTimeout ?? timeouts?.server);
}

function setTimeoutTo(name: string, value: Code): ProxyRule[] {
  return when("route_timeouts").and`{ ${value} -m found }`.request`set-timeout ${name} ${value}`;
}

export const timeouts: TrafficFeature = {
  maps: { [TIMEOUT_MAP]: "values", [CLIENT_TIMEOUT_MAP]: "values" },
  rules: ({ runtime }) => ({
    clientTimeout: setTimeoutTo("client", routeNumber(CLIENT_TIMEOUT_MAP)),
    timeouts: settable(runtime).map((name) =>
      setTimeoutTo(name, cfg`var(txn.backend_name),concat(|${name}),map_str_int(${mapFile(TIMEOUT_MAP)})`),
    ),
  }),
  route(route) {
    const policies = route.servingBackends.map(({ policy }) => policy);
    if (policies.some((policy) => policy.timeouts || policy.retries?.attemptTimeout)) route.flag("route_timeouts");
    const longest = Math.max(...policies.map(clientTimeoutOf));
    if (longest > route.settings.timeouts.client) route.value(CLIENT_TIMEOUT_MAP, longest);
  },
  backend(backend) {
    const { timeouts: asked } = backend.policy;
    if (asked?.queue) backend.shared.set("timeout queue", cfg`timeout queue ${asked.queue}`);
    if (backend.request.mode === "tcp" && asked?.tunnel) {
      backend.shared.set("timeout tunnel", cfg`timeout tunnel ${asked.tunnel}`);
      return;
    }
    const wanted = { ...asked, server: attemptTimeoutOf(backend.policy) };
    for (const name of settable(backend.runtime)) {
      if (wanted[name]) backend.entry(TIMEOUT_MAP, `${backend.request.name}|${name}`, wanted[name]);
    }
    if (wanted.connect && backend.runtime.version < DYNAMIC_BACKENDS) {
      backend.shared.set("timeout connect", cfg`timeout connect ${wanted.connect}`);
    }
  },
};
