import { cfg } from "../../base/printer.ts";
import type { Policy } from "../../routing/policy.ts";
import { servingBackends } from "../builders/serving.ts";
import { routeNumber, type TrafficFeature } from "../feature.ts";
import { DYNAMIC_BACKENDS, mapFile, type Runtime } from "../runtime.ts";

const TIMEOUT_MAP = "backend-timeouts.map";
const CLIENT_TIMEOUT_MAP = "client-timeouts.map";

function settable({ version }: Runtime) {
  return version >= DYNAMIC_BACKENDS ? (["connect", "server", "tunnel"] as const) : (["server", "tunnel"] as const);
}

/** While a gRPC stream idles its request is still open, so the client's timeout would end it before the server's. */
function clientTimeoutOf({ protocol, timeouts: { client = 0, server = 0 } = {} }: Policy): number {
  return Math.max(client, protocol === "h2" || protocol === "h2c" ? server : 0);
}

export const timeouts: TrafficFeature = {
  flags: ["route_timeouts"],
  maps: { [TIMEOUT_MAP]: "values", [CLIENT_TIMEOUT_MAP]: "values" },
  snippets: ({ runtime }) => ({
    "frontend-filters-085-client-timeout": cfg`
      http-request set-timeout client ${routeNumber(CLIENT_TIMEOUT_MAP)} if route_timeouts { ${routeNumber(CLIENT_TIMEOUT_MAP)} -m found }`,
    "backend-defaults-200-timeouts": cfg`${settable(runtime).map((name) => {
      const value = cfg`var(txn.backend_name),concat(|${name}),map_str_int(${mapFile(TIMEOUT_MAP)})`;
      return cfg`http-request set-timeout ${name} ${value} if route_timeouts { ${value} -m found }`;
    })}`,
  }),
  route(route) {
    const policies = servingBackends(route).map(({ policy }) => policy);
    if (policies.some((policy) => policy.timeouts || policy.retries?.attemptTimeout)) route.flag("route_timeouts");
    const patience = Math.max(...policies.map(clientTimeoutOf));
    if (patience > route.settings.timeouts.client) route.value(CLIENT_TIMEOUT_MAP, patience);
  },
  backend(backend) {
    const { timeouts: asked, retries } = backend.policy;
    const wanted = { ...asked, server: retries?.attemptTimeout ?? asked?.server };
    for (const name of settable(backend.runtime)) {
      if (wanted[name]) backend.entry(TIMEOUT_MAP, `${backend.request.name}|${name}`, wanted[name]);
    }
    if (wanted.connect && backend.runtime.version < DYNAMIC_BACKENDS) {
      backend.profile.set("timeout connect", cfg`timeout connect ${wanted.connect}`);
    }
  },
};
