import { cfg, directivesOf } from "../../../base/printer.ts";
import type { HostBuilder } from "../../builders/host.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import type { ConfigContext } from "../../feature.ts";
import { BACKEND_BOUND_FLAGS, type Flag, maskOf } from "../../flags.ts";
import { always, type ProxyRule } from "../../proxy-rules.ts";
import { mapFile } from "../../runtime.ts";
import { POINTS } from "../../snippets/points.ts";

/*
 * Guards belong to routes. A request that the admin's map entry or matcher sends to an Ingress's backend has no route
 * of that Ingress, so it is given one.
 */

/** A backend's name to a route's record, in the form of the path maps. */
export const BACKEND_ROUTES_MAP = "lent-routes.map";

/** In the name of every backend of an Ingress. */
export const INGRESS_BACKEND_MARK = "_svc_";

const MATCHERS = "frontend-matchers-advanced-";
const DIRECTING_POINTS = [
  MATCHERS,
  ...POINTS.filter((point) => "format" in point && /^(paths|weights)$/.test(point.format)).map(({ prefix }) => prefix),
];

/** The flags with which the route's backends can be reached from elsewhere, by backend. */
export function guardsForRedirectedBackends(route: RouteBuilder): [backend: string, flags: Flag[]][] {
  // Such a route skips authentication for its own path alone, and a closed one leaves its backends closed.
  if (route.isClosed || route.flags.has("route_without_authentication")) return [];
  const flags = [...route.flags];
  const portable = flags.filter((flag) => !BACKEND_BOUND_FLAGS.includes(flag));
  return route.servingBackends.map(({ name }) => [name, name === route.backend ? flags : portable]);
}

export function mayBeRedirectedTo({ host, settings }: HostBuilder): boolean {
  const names = Object.keys(settings.templateSnippets);
  return (
    host.name === host.canonicalName && names.some((name) => DIRECTING_POINTS.some((prefix) => name.startsWith(prefix)))
  );
}

/** Makes `txn.match` the record that goes with `txn.backend_name`. An Ingress's backend without one is closed. */
export function followBackend({ point }: ConfigContext): ProxyRule[] {
  const isMoved = cfg`{ var(txn.match) -m sub | } { var(txn.match),field(1,|),strcmp(txn.path_match) -m bool }`;
  // On its way to a backend of the admin's own, a request keeps the guards of the route that it matched.
  const afterMatchers = cfg`
    set-var(req.directed) var(txn.backend_name) if ${isMoved}
    set-var-fmt(txn.match) %[var(txn.path_match)]|%[var(txn.match),field(2,|),and(${String(~BigInt(maskOf(BACKEND_BOUND_FLAGS)))})]|%[var(txn.match),field(3,|)] if ${isMoved}`;
  return always.request`
    set-var(req.directed) var(txn.backend_name) unless { var(txn.match) -m sub | }
    ${directivesOf(point(MATCHERS)).length > 0 && afterMatchers}
    set-var(txn.match) str(closed|${maskOf(["route_closed"])}) if { var(req.directed) -m sub ${INGRESS_BACKEND_MARK} }
    set-var(txn.match) var(req.directed),map(${mapFile(BACKEND_ROUTES_MAP)})`;
}
