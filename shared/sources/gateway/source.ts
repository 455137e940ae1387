import { describeObject, type Finding } from "../../base/findings.ts";
import {
  type Gateway,
  isRoute,
  isRouteKind,
  type ListenerSet,
  ROUTE_KINDS,
  type Route,
} from "../../base/gateway-objects.ts";
import type { Table } from "../../base/incremental/graph.ts";
import { type AnyObject, keyOf, type ObjectRef, refOf } from "../../base/objects.ts";
import type { GovernedCluster } from "../../governance/governed-cluster.ts";
import type { Guest, SharedHosts } from "../../routing/guests.ts";
import type { PortRefusal, Routing, Source } from "../../routing/model.ts";
import type { PortClaims } from "../../routing/ports.ts";
import { type Front, frontsOf, portClaimsOf } from "./addresses.ts";
import { missingParents } from "./attachments.ts";
import { BackendTlsPolicies } from "./backend-tls.ts";
import { compileTlsPolicies } from "./backend-tls-status.ts";
import { compileClass } from "./classes.ts";
import { closedListenersOf, compileGateway, faultsOf as faultsOfParent, resolveGateway } from "./compile-gateway.ts";
import type { Context } from "./context.ts";
import { type Fault, warningOf } from "./faults.ts";
import { statusesOf } from "./gateway-status.ts";
import { type GatewayView, gatewayKeyOf, listenersOf, type Parent, viewGateway } from "./gateways.ts";
import { claimsOf, compileHost, guestOf } from "./hosts.ts";
import { idOf, isAccepted } from "./listeners.ts";
import { References } from "./references.ts";
import { type RouteView, viewRoute } from "./route.ts";
import { faultsOf, outcomeOf } from "./route-status.ts";
import { type WideRedirect, wideRedirectsOf } from "./wide-redirects.ts";

/** Gateway API's objects. Those on a Gateway that joins the main address reach it as `guests` of the shared hosts. */
export class GatewaySource implements Source, Context {
  readonly references: References;
  readonly backendTls: BackendTlsPolicies;
  readonly gateways: Table<GatewayView>;
  /** For each kind, the routes that name a parent of hawser's. */
  readonly routes: Table<RouteView>[];
  readonly wideRedirects: Table<WideRedirect[]>;
  readonly guests: Table<Guest>[];
  readonly portClaims: Table<PortClaims>;
  readonly #sets: Table<ListenerSet[]>;
  readonly #parents: Table<Parent[]>;
  readonly #listeners: Table<string[]>;
  readonly #fronts: Table<Front>;

  constructor(
    readonly cluster: GovernedCluster,
    readonly sharedHosts: SharedHosts,
  ) {
    const { graph, objects } = cluster;
    this.references = new References(cluster);
    this.backendTls = new BackendTlsPolicies(this);
    this.#sets = graph.group([objects.ListenerSet], (set) => [[gatewayKeyOf(set) ?? "", set]]);
    this.gateways = graph.derive(objects.Gateway, (one, key) => viewGateway(cluster, one, this.#sets.get(key) ?? []));
    this.#parents = graph.group([this.gateways], ({ own, sets }) =>
      [own, ...sets].map((parent) => [describeObject(parent.ref), parent]),
    );
    this.#listeners = graph.group([this.gateways], (view) =>
      listenersOf(view)
        .filter(isAccepted)
        .map(({ port, hostname, owner }) => [`${view.own.gateway} ${port} ${hostname}`, owner.namespace]),
    );
    this.#fronts = frontsOf(cluster, this.gateways);
    this.portClaims = graph.derive(this.gateways, (view, key) => portClaimsOf(view, this.#frontOf(key)));
    this.routes = ROUTE_KINDS.map((kind) =>
      graph.derive(objects[kind] as Table<Route>, (route) => viewRoute(this, route)),
    );
    this.wideRedirects = graph.group(this.routes, wideRedirectsOf);
    this.guests = this.routes.map((routes) => graph.derive(routes, (view) => guestOf(this, view)));
  }

  parent(id: string): Parent | undefined {
    return this.#parents.get(id)?.[0];
  }

  listeningTo(gateway: string, port: number, hostname: string): readonly string[] {
    return this.#listeners.get(`${gateway} ${port} ${hostname}`) ?? [];
  }

  routeView(ref: ObjectRef): RouteView | undefined {
    return isRouteKind(ref.kind) ? this.routes[ROUTE_KINDS.indexOf(ref.kind)]?.get(keyOf(ref)) : undefined;
  }

  /** A route that is not stored, in place of its stored version. Among files, a parent that is not there may be hawser's. */
  view(route: Route): RouteView | undefined {
    if (!this.cluster.configuration.get().settings.gateways.enabled) return undefined;
    return viewRoute(this, route, !this.cluster.options.isLive && missingParents(this, route).length > 0);
  }

  guestOf(route: Route): Guest | undefined {
    const view = this.view(route);
    return view && guestOf(this, view);
  }

  compile<R>(
    use: (routing: Routing) => R | undefined,
    refusalsIn?: (made: R) => PortRefusal[] | undefined,
  ): Table<R>[] {
    const { graph, objects } = this.cluster;
    const useAny = (routing: Routing | undefined): R | undefined => routing && use(routing);
    const resolved = graph.derive(this.gateways, (view, key) => resolveGateway(this, view, this.#frontOf(key)));
    const closed = graph.group([resolved], closedListenersOf);
    const outcomes = this.routes.map((routes) => graph.derive(routes, (view) => outcomeOf(this, view)));
    const attached = graph.count(outcomes, ({ listeners }) => listeners);
    const ports = graph.derive(resolved, (gateway) => use(compileGateway(this, gateway)));
    const refusals = graph.derive(ports, (made) => refusalsIn?.(made));
    const routesOn = (listener: string): number => attached.get(listener) ?? 0;
    const statuses = graph.group(
      [graph.derive(resolved, (gateway, key) => statusesOf({ ...gateway, refusals: refusals.get(key) }, routesOn))],
      (all) => all.map((status) => [describeObject(status.object), status]),
    );
    return [
      graph.derive(objects.GatewayClass, (stored) => useAny(compileClass(this.cluster, stored))),
      ports,
      graph.derive(statuses, ([status]) => use({ listeners: [], findings: [], status })),
      ...outcomes.map((table) =>
        graph.derive(table, ({ object, status }) => {
          const view = this.routeView(object);
          const findings = view ? [...view.findings, ...faultsOf(view).map((fault) => warningOf(object, fault))] : [];
          return use({ owner: object, listeners: [], findings, status: { object, status } });
        }),
      ),
      compileTlsPolicies(this, this.routes, use),
      graph.derive(graph.group(this.routes, claimsOf), (claims) => {
        const open = claims.filter(({ listener }) => !closed.get(idOf(listener)));
        return useAny(compileHost(this, open, this.#fronts.get(open[0]?.gateway ?? "")));
      }),
    ];
  }

  judge(object: AnyObject): Finding[] {
    if (isRoute(object)) return this.#judgeRoute(object);
    if (object.kind === "BackendTLSPolicy")
      return this.backendTls.judge(object, (faults) => this.#warnings(object, faults));
    if (object.kind === "GatewayClass") return compileClass(this.cluster, object)?.findings ?? [];
    return object.kind === "Gateway" || object.kind === "ListenerSet" ? this.#judgeParent(object) : [];
  }

  #frontOf(gateway: string): Front {
    return this.#fronts.get(gateway) ?? { podPorts: {} };
  }

  /** Admission reads no Secret, and files need not hold all that they refer to. */
  #warnings(object: AnyObject, faults: readonly Fault[]): Finding[] {
    const isKnown = ({ reads }: Fault): boolean =>
      !reads || (this.cluster.options.isLive === true && reads !== "Secret" && reads !== "ConfigMap");
    return faults.filter(isKnown).map((fault) => warningOf(refOf(object), fault));
  }

  #judgeRoute(route: Route): Finding[] {
    const view = this.view(route);
    const warnings = this.#warnings(route, [...missingParents(this, route), ...(view ? faultsOf(view) : [])]);
    const guest = view && guestOf(this, view);
    return [...(view?.findings ?? []), ...(guest ? this.sharedHosts.judge(guest) : []), ...warnings];
  }

  #judgeParent(object: Gateway | ListenerSet): Finding[] {
    const own = keyOf(object.metadata);
    const isGateway = object.kind === "Gateway";
    const key = isGateway ? own : (gatewayKeyOf(object) ?? "");
    const gateway = isGateway ? object : this.cluster.objects.Gateway.get(key);
    const stored = this.#sets.get(key) ?? [];
    const sets = isGateway ? stored : [...stored.filter(({ metadata }) => keyOf(metadata) !== own), object];
    const view = gateway && viewGateway(this.cluster, gateway, sets);
    if (!view) return [];
    const resolved = resolveGateway(this, view, this.#frontOf(key));
    const parent = isGateway ? resolved.own : resolved.sets.find(({ ref }) => keyOf(ref) === own);
    return parent ? [...parent.findings, ...this.#warnings(object, faultsOfParent(parent))] : [];
  }
}
