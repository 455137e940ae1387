import { byText } from "../../base/digest.ts";
import type { Request } from "../../haproxy/explain/request.ts";
import { Trace } from "../../haproxy/explain/trace.ts";
import { blockedHeader } from "../../haproxy/features/blocklists.ts";
import { greetsAnyName } from "../../haproxy/features/gateways/ports.ts";
import { streamBackend } from "../../haproxy/features/gateways/streams.ts";
import { findRule } from "../../haproxy/features/routing/explain.ts";
import { explainSourceRanges } from "../../haproxy/features/source-ranges.ts";
import { buildHost } from "../../haproxy/render-host.ts";
import { namesOver } from "../../routing/listener-names.ts";
import {
  ANY_HOST,
  type GatewayPort,
  type Listener,
  type Stream,
  USUAL_PORTS,
  type VirtualHost,
} from "../../routing/model.ts";
import type { Desired } from "../desired.ts";
import { answer, describeIn, follow, notFound, routeOf, summaryOf, unreadable, type Verdict } from "./verdicts.ts";

/* Which port and listener of a Gateway take a request, as shared/haproxy/features/gateways finds them. */

export interface Arrival {
  port: GatewayPort;
  /** Left out where none covers the request's host. */
  listener?: GatewayPort["listeners"][number];
  /** In the order in which they are tried. */
  hosts: VirtualHost[];
  stream?: Stream;
}

function arrivalAt(all: readonly Listener[], port: GatewayPort, host: string): Arrival {
  const names = namesOver(host);
  const listener = names.flatMap((name) => port.listeners.filter(({ hostname }) => hostname === name))[0];
  const own = <T extends Pick<VirtualHost, "name" | "scope">>(some: T[]): T[] =>
    names.flatMap((name) =>
      some.filter(
        (one) => one.name === name && one.scope?.podPort === port.podPort && one.scope.listener === listener?.hostname,
      ),
    );
  const hosts = own(all.flatMap((one) => (one.protocol === "http" ? one.hosts : [])));
  return { port, listener, hosts, stream: own(all.filter((one) => one.protocol === "stream"))[0] };
}

export function portOf({ authority, scheme }: Request): number {
  return Number(/:(\d+)$/.exec(authority)?.[1] ?? USUAL_PORTS[scheme]);
}

/** The name under which a route takes the request, or a listener without a certificate keeps it from any. */
function nameAt({ hosts, stream, listener }: Arrival): string | undefined {
  return listener?.isClosed ? listener.hostname : (stream ?? hosts[0])?.name;
}

/** One for each Gateway that has the request's port. Those with a route for the very name come first. */
export function arrivalsOf(all: readonly Listener[], request: Request): Arrival[] {
  const ports = all.filter((one) => one.protocol === "gateway").filter(({ port }) => port === portOf(request));
  const closeness = (arrival: Arrival): number => nameAt(arrival)?.length ?? 0;
  return ports
    .map((port) => arrivalAt(all, port, request.host))
    .sort((a, b) => closeness(b) - closeness(a) || byText(a.port.gateway, b.port.gateway));
}

/** Without a Gateway's name: the one that has a route for the host, unless the main address has that host. */
export function chosenAmong(
  arrivals: readonly Arrival[],
  onMain: VirtualHost | undefined,
  request: Request,
  gateway?: string,
) {
  if (gateway) return arrivals.find(({ port }) => port.gateway === gateway);
  const [closest] = arrivals;
  const name = closest && nameAt(closest);
  const isMainPort = portOf(request) === USUAL_PORTS[request.scheme];
  return !name || (isMainPort && onMain && (onMain.name !== ANY_HOST || name === ANY_HOST)) ? undefined : closest;
}

function refusedConnection(reason: string): Verdict {
  return { outcome: { action: "refuse", reason } };
}

/** For a TLSRoute or a TCPRoute. */
function relayed(desired: Desired, stream: Stream, request: Request): Verdict {
  const [rule] = stream.rules;
  if (!rule) return refusedConnection("the route has no rule");
  const { owner, policy, backends } = rule;
  const host = { name: stream.name, canonicalName: stream.name, owner, created: "", policy: {}, setBy: [] };
  const trace = new Trace(buildHost(desired, host), rule, request, describeIn(desired.cluster));
  explainSourceRanges(trace);
  const [first, ...others] = backends.map((one) => summaryOf(desired, { ...one, name: streamBackend(stream, one) }));
  const known = { route: routeOf(rule), guards: trace.guards, backend: first };
  if (policy.closed || !first || first.isClosed)
    return { ...known, ...refusedConnection(first ? "the route is closed" : "the route has no usable backend") };
  const alternatives = others.map((other) => ({ ...other, when: "by weight", sources: [] }));
  return { ...known, alternatives, outcome: { action: "pass-through" } };
}

export function verdictAt(desired: Desired, { port, listener, hosts, stream }: Arrival, request: Request): Verdict {
  const [mode, { settings }] = [listener?.mode ?? port.listeners[0]?.mode, desired.cluster.configuration.get()];
  if (mode !== "tcp" && (mode === "http") !== (request.scheme === "http"))
    return refusedConnection(`port ${port.port} ${mode === "http" ? "does not speak" : "speaks only"} TLS`);
  const unserved = (reason: string): Verdict =>
    greetsAnyName(port) ? (unreadable(desired, request) ?? notFound(request, reason)) : refusedConnection(reason);
  if (listener?.isClosed) return unserved("the listener has no usable certificate");
  if (stream) return relayed(desired, stream, request);
  if (mode !== "http" && (mode !== "https" || !listener)) return unserved("no route takes this name");
  const found = hosts.flatMap((host) => findRule(new Map(), host, request, settings) ?? [])[0];
  const blocked = blockedHeader(desired.cluster.global, request);
  return (
    unreadable(desired, request) ??
    (found && follow(desired, found.host, found.rule, request)) ??
    (blocked ? answer(403, blocked) : notFound(request, "no route takes this request"))
  );
}
