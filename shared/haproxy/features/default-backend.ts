import { keyOf, splitKey } from "../../base/objects.ts";
import { cfg } from "../../base/printer.ts";
import type { Builder } from "../builders/builder.ts";
import { NOT_FOUND_BACKEND, type RouteBuilder } from "../builders/route.ts";
import { countEndpoints, routeValue, type TrafficFeature } from "../feature.ts";
import { LAST_RESORT, ROUTING_MAPS } from "./routing/render.ts";

/** A route's key to `backend|service|port`. */
const FALLBACK_MAP = "fallback-backends.map";
export const CLUSTER_DEFAULT = "cluster-default-backend";

function exists(builder: Builder, key: string): boolean {
  return builder.cluster.objects.Service.get(key) !== undefined;
}

function unmatchedBackend(builder: Builder): string {
  const key = builder.settings.nginx.defaultBackendService;
  return key && exists(builder, key) ? CLUSTER_DEFAULT : NOT_FOUND_BACKEND;
}

function addFallback(route: RouteBuilder): void {
  const { fallbackService: service } = route.policy;
  const { target } = route.route;
  if (!service || !target) return;
  if (!exists(route, keyOf(service))) {
    route.report("warning", "ServiceNotFound", { cause: `the default backend ${keyOf(service)} does not exist` });
    if (target !== route.policy.unmatchedPathsService) return;
    route.fragment.backends = route.fragment.backends.filter(({ name }) => name !== route.backend);
    route.backend = NOT_FOUND_BACKEND;
  } else if (target !== route.policy.unmatchedPathsService) {
    route.flag("route_fallback");
    route.value(FALLBACK_MAP, [route.requestDefaultBackend(service), target.name, target.port ?? ""].join("|"));
  }
}

const isNeeded = cfg`route_fallback { var(txn.fallback) -m found }`;

export const defaultBackend: TrafficFeature = {
  flags: ["route_fallback"],
  maps: { [FALLBACK_MAP]: "values" },
  snippets: () => ({
    "frontend-filters-285-no-endpoints": cfg`
      ${countEndpoints(cfg`route_fallback`)}
      http-request set-var(txn.fallback) ${routeValue(FALLBACK_MAP)} if route_fallback { var(req.endpoints) -m int eq 0 }
      http-request set-header X-Original-URI %[pathq] if ${isNeeded}`,
    // The switch waits until the route's guards have run.
    "frontend-filters-710-no-endpoints": cfg`
      http-request set-var(txn.backend_name) var(txn.fallback),field(1,|) if ${isNeeded}
      http-request set-header X-Code 503 if ${isNeeded}
      http-request set-header X-Format %[req.fhdr(accept)] if ${isNeeded}
      http-request set-header X-Namespace %[var(txn.route),field(1,_)] if ${isNeeded}
      http-request set-header X-Ingress-Name %[var(txn.route),field(2,_)] if ${isNeeded}
      http-request set-header X-Service-Name %[var(txn.fallback),field(2,|)] if ${isNeeded}
      http-request set-header X-Service-Port %[var(txn.fallback),field(3,|)] if ${isNeeded}
      http-request set-header X-Request-ID %[var(txn.request_id)] if ${isNeeded}`,
  }),
  global(builder) {
    const { nginx, profiles } = builder.settings;
    const key = nginx.defaultBackendService;
    if (!key) return;
    if (unmatchedBackend(builder) !== CLUSTER_DEFAULT) {
      const cause = `nginx.defaultBackendService: Service ${key} does not exist, so hawser answers 404`;
      return builder.report("warning", "ServiceNotFound", { cause });
    }
    builder.requestBackend({
      name: CLUSTER_DEFAULT,
      target: splitKey(key),
      profile: profiles.standard,
      policy: {},
    });
    builder.entry(ROUTING_MAPS.unmatched, LAST_RESORT, `BACKEND:${CLUSTER_DEFAULT}`);
  },
  route(route) {
    addFallback(route);
    if (route.backend === NOT_FOUND_BACKEND) route.backend = unmatchedBackend(route);
  },
};
