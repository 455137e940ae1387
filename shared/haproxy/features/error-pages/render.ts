import { keyOf, type NamespacedName, splitKey } from "../../../base/objects.ts";
import { cfg } from "../../../base/printer.ts";
import { LONGEST_TIMEOUT } from "../../../base/quantities.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { type ConfigContext, ERROR_PAGE_MAP, sendLargePage, type TrafficFeature } from "../../feature.ts";
import { htmlPage, type Page } from "../../page-text.ts";
import { type ProxyRules, when } from "../../proxy-rules.ts";
import { mapFile } from "../../runtime.ts";
import { COUNTERS } from "../../stick-counters.ts";
import { hasLargeBuffers } from "../large-bodies/render.ts";
import { meterIf } from "../meter/render.ts";
import { pagedStatuses } from "../programs/render.ts";
import { serviceDestination, upstreamDestination } from "../relay/destination.ts";

/** Has `status|route` for each response of a backend that is replaced, and `any|route`. */
const INTERCEPT_MAP = "intercepted-errors.map";

/** For each Ingress: its rate of requests, and whether it has had a page that needs the meter. */
const USE_TABLE = "hawser-error-pages";
const BUSY_PER_SECOND = 200;

const ROOM_FOR_HEADERS = 2048;

const hasPages = when("route_error_pages");
const IS_NO_UPGRADE = cfg`!{ req.hdr(upgrade) -m found }`;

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

/**
 * Only the meter can put more than a buffer in the place of a pod's response, and a request must be sent there before
 * anyone knows its fate. The hop is costly, so a busy Ingress is spared it until one of its pages has needed it.
 */
function largePageRules({ runtime, settings }: ConfigContext): ProxyRules {
  if (!hasLargeBuffers(runtime) || !settings.customErrorPages.coverFailedConnections) return [];
  const intercepts = hasPages.and`{ str(any|),concat(,txn.route),map(${mapFile(INTERCEPT_MAP)}) -m found }`;
  const mayHop = hasPages.and`{ sc_tracked(${COUNTERS.errorPages}) }`;
  return [
    intercepts.and`${IS_NO_UPGRADE}`.request`track-sc${COUNTERS.errorPages} var(txn.resource_id) table ${USE_TABLE}`,
    meterIf(mayHop.and`{ sc_http_req_rate(${COUNTERS.errorPages}) le ${BUSY_PER_SECOND} }`),
    meterIf(mayHop.and`{ sc_get_gpt0(${COUNTERS.errorPages}) gt 0 }`),
  ];
}

export const errorPages: TrafficFeature = {
  maps: { [ERROR_PAGE_MAP]: "values", [INTERCEPT_MAP]: "values" },
  snippets: () => ({
    "backends-905-error-pages": cfg`
      backend ${USE_TABLE} from hawser
      stick-table type string len 320 size 100k expire ${LONGEST_TIMEOUT} store http_req_rate(1s),gpt0`,
  }),
  rules(context) {
    const isListed = cfg`{ status ge 400 } !{ var(txn.fallback) -m found } { status,concat(|,txn.route),map(${mapFile(INTERCEPT_MAP)}) -m found }`;
    const isIntercepted = hasPages.and`${isListed} !{ var(txn.large_page) -m found }`;
    return {
      errorPages: [
        hasPages.and`!{ var(txn.backend_name),nbsrv gt 0 }`.request`lua.unavailable_page`,
        sendLargePage(hasPages),
        largePageRules(context),
        meterIf(when("route_error_detour").and`${IS_NO_UPGRADE}`),
        isIntercepted.response`lua.error_page`,
        hasPages.and`{ var(txn.page_needs_hop) -m found }`.afterResponse`sc-set-gpt0(${COUNTERS.errorPages}) 1`,
        // HAProxy goes on after a script error.
        isIntercepted.response`deny`,
      ],
    };
  },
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
    for (const status of pages.coversBackend ? ["any", ...pages.statuses] : []) {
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
