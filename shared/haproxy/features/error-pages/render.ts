import { keyOf, type NamespacedName, splitKey } from "../../../base/objects.ts";
import { cfg } from "../../../base/printer.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { type Entries, sharedEntries, sharedId } from "../../builders/shared-values.ts";
import { ERROR_PAGE_MAP, routeValue, sendLargePage, type TrafficFeature } from "../../feature.ts";
import { htmlPage, type Page } from "../../page-text.ts";
import { type Condition, type ProxyRules, when } from "../../proxy-rules.ts";
import { mapFile } from "../../runtime.ts";
import { hasLargeBuffers } from "../large-bodies/render.ts";
import { pagedStatuses } from "../programs/render.ts";
import { serviceDestination, upstreamDestination } from "../relay/destination.ts";
import { detourIf } from "./detour.ts";

/** For each list of statuses, those of a backend's responses that are replaced. */
const INTERCEPT_MAP = "intercepted-errors.map";
/** The routes whose requests take the detour. */
const DETOUR_MAP = "detours.map";

const ROOM_FOR_HEADERS = 2048;

const hasPages = when("route_error_pages");
const prepares = when("route_prepares_pages");
const HAS_ENDPOINTS = cfg`{ var(txn.backend_name),nbsrv gt 0 }`;

function pageServiceOf({ policy, settings }: RouteBuilder): NamespacedName | undefined {
  const key = settings.nginx.defaultBackendService;
  return policy.fallbackService ?? (key ? splitKey(key) : undefined);
}

/** The request for a page carries the client's headers, so it takes the TLS that the fallback has. */
function pageDestination(route: RouteBuilder, service: NamespacedName) {
  const [{ fallback }, { timeout }] = [route.rule, route.settings.customErrorPages];
  const { protocol, backendTls } = fallback?.policy ?? {};
  return fallback && backendTls
    ? upstreamDestination(route, fallback.target, { protocol, backendTls }, timeout)
    : serviceDestination(route, service, timeout);
}

/** What a client gets where no page can be had. */
function plainPage(status: number, { settings }: RouteBuilder): Page {
  const written: Partial<Record<string, string>> = settings.errorPages;
  const admins = written[status];
  return admins === undefined ? htmlPage(`Error ${status}`) : [admins];
}

function chooseDetour(isDue: Condition): ProxyRules {
  return detourIf(isDue.and`{ ${routeValue(DETOUR_MAP)} -m found } !{ req.hdr(upgrade) -m found }`);
}

function statusEntries(statuses: readonly number[]): Entries {
  return statuses.map((status) => [String(status), 1]);
}

const isListed = cfg`{ ${sharedId("intercepted")},concat(|,res.error),map(${mapFile(INTERCEPT_MAP)}) -m found }`;
const isError = hasPages.and`{ var(res.error) -m found }`;
const isIntercepted = hasPages.and`{ var(res.is_intercepted) -m found }`.and`!{ var(txn.large_page) -m found }`;

export const errorPages: TrafficFeature = {
  shortcuts: [{ flag: "route_prepares_pages", rules: chooseDetour, isSettled: HAS_ENDPOINTS }],
  maps: { [ERROR_PAGE_MAP]: "values", [INTERCEPT_MAP]: "data", [DETOUR_MAP]: "values" },
  rules: () => ({
    errorPages: [
      prepares.and`!${HAS_ENDPOINTS}`.request`lua.unavailable_page`,
      sendLargePage(prepares),
      chooseDetour(prepares),
      hasPages.and`{ status ge 400 } !{ var(txn.fallback) -m found }`.response`set-var(res.error) status`,
      isError.and`${isListed}`.response`set-var(res.is_intercepted) bool(true)`,
      // HAProxy goes on after a script error.
      isIntercepted.response`
        lua.error_page
        deny`,
    ],
  }),
  route(route) {
    const { errorPages: pages } = route.policy;
    if (!pages) return;
    const service = pageServiceOf(route);
    const destination = service && pageDestination(route, service);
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
    route.flag("route_prepares_pages");
    if (pages.coversBackend) {
      route.sharedValue(`${route.key}|intercepted`, sharedEntries(INTERCEPT_MAP, pages.statuses, statusEntries));
      const listsFailures = pages.statuses.includes(502) || pages.statuses.includes(504);
      const needsHop = listsFailures || hasLargeBuffers(route.runtime);
      if (needsHop && route.settings.customErrorPages.coverFailedConnections) route.value(DETOUR_MAP, 1);
    }
    const target = route.rule.backends[0]?.target;
    route.data("error_pages", {
      destination,
      statuses: Object.fromEntries(pages.statuses.map((status) => [status, plainPage(status, route)])),
      largestAnswer: route.settings.tune.bufsize - ROOM_FOR_HEADERS,
      largest: hasLargeBuffers(route.runtime) ? route.settings.largeBodies.maxSize : 0,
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
