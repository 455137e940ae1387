import { keyOf, splitKey } from "../../base/objects.ts";
import { cfg } from "../../base/printer.ts";
import type { Backend } from "../../routing/model.ts";
import type { Builder } from "../builders/builder.ts";
import { NO_ROUTE, NOT_FOUND_BACKEND, type RouteBuilder } from "../builders/route.ts";
import { backendValue, routeValue, type TrafficFeature } from "../feature.ts";
import { maskOf } from "../flags.ts";
import { type Condition, type ProxyRule, when } from "../proxy-rules.ts";
import { STAND_IN_MAP } from "../runtime.ts";
import { headersForNoRoute } from "./headers/render.ts";
import { tracingForNoRoute } from "./observability/render.ts";
import { programForNoRoute } from "./programs/render.ts";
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

function addFallback(route: RouteBuilder, fallback: Backend): void {
  const target = route.rule.backends[0]?.target;
  if (!exists(route, keyOf(fallback.target))) {
    route.report("warning", "ServiceNotFound", {
      cause: `the default backend ${keyOf(fallback.target)} does not exist`,
    });
  } else if (target) {
    route.flag("route_fallback");
    route.value(FALLBACK_MAP, [route.use(fallback), target.name, target.port ?? ""].join("|"));
  }
}

const hasFallback = when("route_fallback");
const isNeeded = hasFallback.and`{ var(txn.fallback) -m found }`;

function countEndpoints(isDue: Condition): ProxyRule[] {
  return isDue.request`
    set-var(req.endpoints) var(txn.backend_name),nbsrv
    set-var(req.endpoints) ${backendValue(STAND_IN_MAP)},nbsrv`;
}

export const defaultBackend: TrafficFeature = {
  shortcuts: [{ flag: "route_fallback", rules: countEndpoints, isSettled: cfg`{ var(req.endpoints) -m int gt 0 }` }],
  maps: { [FALLBACK_MAP]: "values" },
  rules: () => ({
    countEndpoints: [
      countEndpoints(hasFallback),
      hasFallback.and`{ var(req.endpoints) -m int eq 0 }`.request`set-var(txn.fallback) ${routeValue(FALLBACK_MAP)}`,
      isNeeded.request`set-header X-Original-URI %[pathq]`,
    ],
    fallback: isNeeded.request`
      set-var(txn.backend_name) var(txn.fallback),field(1,|)
      set-header X-Code 503
      set-header X-Format %[req.fhdr(accept)]
      set-header X-Namespace %[var(txn.route),field(1,_)]
      set-header X-Ingress-Name %[var(txn.route),field(2,_)]
      set-header X-Service-Name %[var(txn.fallback),field(2,|)]
      set-header X-Service-Port %[var(txn.fallback),field(3,|)]
      set-header X-Request-ID %[var(txn.request_id)]`,
  }),
  global(builder) {
    const key = builder.settings.nginx.defaultBackendService;
    const backend = unmatchedBackend(builder);
    const flags = [...programForNoRoute(builder), ...headersForNoRoute(builder), ...tracingForNoRoute(builder)];
    const scripts = flags.length > 0 ? `|${maskOf(["route_scripted", ...flags])}|${NO_ROUTE}` : "";
    if (scripts || backend === CLUSTER_DEFAULT)
      builder.entry(ROUTING_MAPS.unmatched, LAST_RESORT, `BACKEND:${backend}${scripts}`);
    if (!key) return;
    if (backend !== CLUSTER_DEFAULT) {
      const cause = `nginx.defaultBackendService: Service ${key} does not exist, so hawser answers 404`;
      return builder.report("warning", "ServiceNotFound", { cause });
    }
    builder.requestBackend({
      name: CLUSTER_DEFAULT,
      target: splitKey(key),
      owner: builder.object,
      defaults: builder.cluster.global.ownBackends,
      policy: {},
    });
  },
  route(route) {
    if (route.rule.fallback) addFallback(route, route.rule.fallback);
    if (route.backend === NOT_FOUND_BACKEND && !route.policy.fixedStatus) route.backend = unmatchedBackend(route);
  },
  explain: {
    fallback(trace) {
      const backend = trace.flags.has("route_fallback") && trace.rule.fallback;
      const when = "while the Service has no ready endpoints";
      if (backend) trace.alternatives.push({ backend, when, sources: trace.sources("fallbackService") });
    },
  },
};
