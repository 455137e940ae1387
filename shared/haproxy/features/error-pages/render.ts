import { keyOf, type NamespacedName, splitKey } from "../../../base/objects.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { ERROR_PAGE_MAP, type TrafficFeature } from "../../feature.ts";
import { when } from "../../proxy-rules.ts";
import { mapFile } from "../../runtime.ts";
import { meterIf } from "../meter/render.ts";
import { pagedStatuses } from "../programs/render.ts";
import { serviceDestination } from "../relay/destination.ts";

/** Has `status|route` for each response of a backend that is replaced. */
const INTERCEPT_MAP = "intercepted-errors.map";

const ROOM_FOR_HEADERS = 2048;

function pageServiceOf({ policy, settings }: RouteBuilder): NamespacedName | undefined {
  const key = settings.nginx.defaultBackendService;
  return policy.fallbackService ?? (key ? splitKey(key) : undefined);
}

export const errorPages: TrafficFeature = {
  maps: { [ERROR_PAGE_MAP]: "values", [INTERCEPT_MAP]: "values" },
  rules: () => ({
    errorPages: [
      when("route_error_pages").and`!{ var(txn.backend_name),nbsrv gt 0 }`.request`lua.unavailable_page`,
      meterIf(when("route_error_detour").and`!{ req.hdr(upgrade) -m found }`),
      when("route_error_pages")
        .and`{ status ge 400 } !{ var(txn.fallback) -m found } { status,concat(|,txn.route),map(${mapFile(INTERCEPT_MAP)}) -m found }`
        .response`lua.error_page`,
    ],
  }),
  route(route) {
    const { errorPages: pages } = route.policy;
    if (!pages) return;
    const service = pageServiceOf(route);
    const destination = service && serviceDestination(route, service, route.settings.customErrorPages.timeout);
    if (!destination) {
      const fault = service ? `Service ${keyOf(service)} does not exist or has no port` : "there is no default backend";
      route.report("warning", "CustomHTTPErrorsNoDefaultBackend", {
        cause: `custom-http-errors replaces nothing: ${fault}`,
        remedy: "Name a Service in default-backend, or ask the admin for nginx.defaultBackendService.",
      });
      return;
    }
    route.flag("route_error_pages");
    route.value(ERROR_PAGE_MAP, [...pages.statuses, ...pagedStatuses(route)].join());
    for (const status of pages.coversBackend ? pages.statuses : []) {
      route.entry(INTERCEPT_MAP, `${status}|${route.key}`, 1);
    }
    const target = route.rule.backends[0]?.target;
    // HAProxy cannot wait for a page once its own connection has failed. Behind a second hop, that is a response too.
    const listsFailures = pages.statuses.includes(502) || pages.statuses.includes(504);
    if (listsFailures && pages.coversBackend && route.settings.customErrorPages.coverFailedConnections) {
      route.flag("route_error_detour");
    }
    route.data("error_pages", {
      destination,
      statuses: Object.fromEntries(pages.statuses.map((status) => [status, true])),
      largest: route.settings.tune.bufsize - ROOM_FOR_HEADERS,
      isProxied: pages.isProxied,
      headers: {
        "x-namespace": route.object.namespace,
        "x-ingress-name": route.object.name,
        "x-service-name": target?.name ?? "",
        "x-service-port": String(target?.port ?? ""),
      },
    });
  },
};
