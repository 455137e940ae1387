import { coversHost } from "../base/addresses.ts";
import { describeObject, type Finding } from "../base/findings.ts";
import type { Table } from "../base/incremental/graph.ts";
import { keyOf, splitKey } from "../base/objects.ts";
import { policiesFor } from "../governance/enforce.ts";
import { type Request, tokensOf } from "../haproxy/explain/request.ts";
import { type Describe, type Outcome, type Provenance, Trace, type TraceStep } from "../haproxy/explain/trace.ts";
import { blockedHeader } from "../haproxy/features/blocklists.ts";
import { CLUSTER_DEFAULT } from "../haproxy/features/default-backend.ts";
import { greetsAnyName } from "../haproxy/features/gateways/ports.ts";
import { streamBackend } from "../haproxy/features/gateways/streams.ts";
import { refusalOf } from "../haproxy/features/messages/render.ts";
import { malformation } from "../haproxy/features/parsing.ts";
import { findHost, findRule } from "../haproxy/features/routing/explain.ts";
import { explainSourceRanges } from "../haproxy/features/source-ranges.ts";
import { findItem } from "../haproxy/items.ts";
import { isClosedBackend } from "../haproxy/render-backend.ts";
import { buildHost } from "../haproxy/render-host.ts";
import {
  ANY_HOST,
  type Backend,
  type Listener,
  type Rule,
  type Stream,
  USUAL_PORTS,
  type VirtualHost,
} from "../routing/model.ts";
import { PROFILE_NAMES } from "../settings/profiles.ts";
import type { Host } from "../sources/ingress/hosts.ts";
import type { Cluster } from "./cluster.ts";
import { customSteps } from "./custom-annotations/reports.ts";
import type { Desired } from "./desired.ts";
import { type Arrival, arrivalsOf, nameAt, portOf } from "./explain-gateways.ts";

export interface BackendSummary {
  /** HAProxy's name for it, as the access log has it. */
  name: string;
  /** `namespace/name`. */
  service: string;
  port?: number | string;
  readyEndpoints: number;
  isClosed: boolean;
}

export interface Explanation extends Pick<Trace, "guards" | "rewrites" | "unevaluated"> {
  method: string;
  url: string;
  /** For a Gateway with ports of its own. `listener` is that one's host name. */
  gateway?: { name: string; port: number; listener?: string };
  /** The name that took the request, and the host whose rules serve it. */
  host?: { name: string; role: Host["role"]; ruleHost: string };
  /** `ingress` is the key of the object of that kind. */
  route?: { kind: string; ingress: string; path: string; match: Rule["match"] };
  outcome: Outcome;
  backend?: BackendSummary;
  alternatives: (BackendSummary & { when: string; sources: Provenance[] })[];
  /** The warnings and errors on the objects involved, and on those that lost a claim to this host. */
  findings: Finding[];
}

type Verdict = Pick<Explanation, "outcome"> & Partial<Explanation>;
type Hosts = ReadonlyMap<string, VirtualHost>;

function answer(status: number, reason: string, sources?: Provenance[]): Verdict {
  return { outcome: { action: "answer", status, reason, sources } };
}

function summaryOf({ items }: Desired, { name, target }: Pick<Backend, "name" | "target">): BackendSummary {
  const item = findItem(items, "backend", name);
  const readyEndpoints = item?.servers.filter(({ ready }) => ready).length ?? 0;
  return { name, service: keyOf(target), port: target.port, readyEndpoints, isClosed: !!item && isClosedBackend(item) };
}

/** The rule's first backend, or else the cluster's default one. */
function backendOf(desired: Desired, rule?: Rule): BackendSummary | undefined {
  const key = desired.cluster.configuration.get().settings.nginx.defaultBackendService;
  const fallback = key &&
    findItem(desired.items, "backend", CLUSTER_DEFAULT) && { name: CLUSTER_DEFAULT, target: splitKey(key) };
  const backend = rule?.backends[0] ?? fallback;
  return backend ? summaryOf(desired, backend) : undefined;
}

/** As the backend of features/own-pages.ts. */
function notFound(request: Request, reason: string): Verdict {
  const refusal = refusalOf(request);
  if (refusal) return answer(...refusal);
  const isGrpc = tokensOf(request, "content-type").some((type) => type.startsWith("application/grpc"));
  return isGrpc ? answer(200, `${reason}, so the gRPC status is 12`) : answer(404, reason);
}

function arrival(backend: BackendSummary | undefined, request: Request, uri = request.uri): Verdict {
  if (!backend) return notFound(request, "no rule takes this path");
  return {
    backend,
    ...(backend.isClosed ? answer(503, "the backend is closed") : { outcome: { action: "forward", uri } }),
  };
}

function describeIn(cluster: Cluster): Describe {
  const { profiles } = cluster.configuration.get().settings;
  return (owner, setters) => {
    const ingress = cluster.ingressFor(owner);
    const [profile = "standard"] = PROFILE_NAMES.filter(
      (name) => ingress && profiles[name] === cluster.profileOf(ingress),
    );
    if (setters.length === 0) return [{ type: "profile", from: `profile ${profile}` }];
    return setters.map(({ from, key, value }) => {
      if (from === "config-map") return { type: from, from: `ConfigMap ${cluster.options.configMap}`, key, value };
      const policy = ingress && policiesFor(cluster, ingress).find(({ defaults }) => defaults[key] === value);
      return {
        type: policy ? "policy-default" : from,
        from: policy ? `policy ${policy.name}` : describeObject(owner),
        key,
        value,
      };
    });
  };
}

function routeOf({ owner, path, match }: Rule): Explanation["route"] {
  return { kind: owner.kind, ingress: keyOf(owner), path, match };
}

function follow(
  desired: Desired,
  host: VirtualHost,
  rule: Rule,
  request: Request,
  isRelayed = false,
): Verdict | undefined {
  const trace = new Trace(buildHost(desired, host), rule, request, describeIn(desired.cluster)).build();
  const route = routeOf(rule);
  if (isRelayed) {
    const relay = trace.fragment.backends.find(({ mode }) => mode === "tcp");
    if (trace.isClosed || !relay) return undefined;
    explainSourceRanges(trace);
    return { route, guards: trace.guards, outcome: { action: "pass-through" }, backend: summaryOf(desired, relay) };
  }
  const { outcome, guards, rewrites, unevaluated, alternatives, uri, isClosed, chosen } = trace.run();
  const backend = !outcome || isClosed ? (chosen ? summaryOf(desired, chosen) : backendOf(desired, rule)) : undefined;
  const common = {
    route,
    guards,
    unevaluated: [...unevaluated, ...customSteps(desired.cluster, rule.owner, backend?.service)],
  };
  if (outcome) return { ...common, outcome, backend };
  const others = alternatives.map(({ backend: other, ...rest }) => ({ ...summaryOf(desired, other), ...rest }));
  return { ...common, ...arrival(backend, request, uri), rewrites, alternatives: others };
}

function unreadable({ cluster }: Desired, request: Request): Verdict | undefined {
  if (request.path === undefined)
    return answer(400, "the path climbs above the root, or has a bad escape, %00, ..; or \\..");
  const fault = malformation(request, cluster.configuration.get().settings);
  return fault ? answer(400, fault) : undefined;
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

function verdictAt(desired: Desired, { port, listener, hosts, stream }: Arrival, request: Request): Verdict {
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

function verdictOn(desired: Desired, hosts: Hosts, host: VirtualHost | undefined, request: Request): Verdict {
  // The TLS of such a host is not opened, so its path plays no part. A wildcard then stands for one label.
  const mayRelay = host && request.scheme === "https" && coversHost(host.name, request.host);
  const relaying = mayRelay && host.rules?.find(({ relaysTls }) => relaysTls);
  const passed = relaying && follow(desired, host, relaying, request, true);
  if (passed) return passed;
  const refusal = unreadable(desired, request);
  if (refusal) return refusal;
  const { global, configuration } = desired.cluster;
  if (global.answersHealthChecks && request.path === "/healthz" && (host?.name ?? ANY_HOST) === ANY_HOST) {
    return answer(200, "this is ingress-nginx's health check", [
      { type: "setting", from: "settings", key: "classes.nginx" },
    ]);
  }
  const found = findRule(hosts, host, request, configuration.get().settings);
  const verdict = found && follow(desired, found.host, found.rule, request);
  if (verdict) return verdict;
  const [blocked, backend] = [blockedHeader(global, request), backendOf(desired)];
  if (blocked) return answer(403, blocked);
  return host || backend ? arrival(backend, request) : notFound(request, "no Ingress serves this host");
}

function adminSnippets({ cluster }: Desired): TraceStep[] {
  const sources = Object.keys(cluster.configuration.get().settings.templateSnippets)
    .filter((name) => /^(frontend-(?!log)|map-|features-|backend-directives-)/.test(name))
    .map((name): Provenance => ({ type: "setting", from: "settings", key: `templateSnippets.${name}` }));
  return sources.length > 0 ? [{ name: "template-snippets", detail: "may route, refuse or answer", sources }] : [];
}

function findingsFor({ items, cluster }: Desired, request: Request, { route, backend }: Verdict): Finding[] {
  const subjects = [`${route?.kind} ${route?.ingress}`, `Service ${backend?.service}`];
  const { owners = [], findings = [] } = cluster.ingresses.hosts.get(request.host) ?? {};
  // A host-wide guard that is broken in one Ingress closes the routes of the others.
  const isInvolved = ({ object, severity }: Finding): boolean =>
    subjects.includes(describeObject(object)) ||
    (severity === "error" && owners.some(({ ref }) => describeObject(ref) === describeObject(object)));
  const all = [...items.values()].flatMap((item) => (item.kind === "finding" ? [item.finding] : []));
  const distinct = new Map(
    [...all.filter(isInvolved), ...findings].map((one) => [`${describeObject(one.object)} ${one.message}`, one]),
  );
  return [...distinct.values()].filter(({ severity }) => severity !== "info");
}

const listenerTables = new WeakMap<Cluster, Table<Listener[]>[]>();

/** The listeners of all sources, which nothing else keeps. */
function listenersIn(cluster: Cluster): Listener[] {
  const tables =
    listenerTables.get(cluster) ?? cluster.sources.flatMap((source) => source.compile(({ listeners }) => listeners));
  listenerTables.set(cluster, tables);
  cluster.graph.settle();
  return tables.flatMap((table) => table.entries().flatMap(([, listeners]) => listeners));
}

/** Without a Gateway's name: the one that has a route for the host, unless the main address has that host. */
function chosenAmong(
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

/** What HAProxy, given the settled state, would do with a request. `gateway` is the key of the one that it is sent to. */
export function explain(desired: Desired, request: Request, gateway?: string): Explanation {
  const { cluster, items } = desired;
  const listeners = listenersIn(cluster);
  const onMain = listeners.flatMap((one) => (one.protocol === "http" ? one.hosts.filter(({ scope }) => !scope) : []));
  const hosts = new Map(onMain.toReversed().map((one) => [one.name, one]));
  const [usual, arrivals] = [findHost(items, hosts, request.host), arrivalsOf(listeners, request)];
  const chosen = chosenAmong(arrivals, usual, request, gateway);
  if (gateway && !chosen && !cluster.gateways.gateways.get(gateway)?.own.joins)
    throw new Error(`hawser serves no Gateway ${gateway} on port ${portOf(request)}.`);
  const verdict = chosen ? verdictAt(desired, chosen, request) : verdictOn(desired, hosts, usual, request);
  const { route, guards = [], rewrites = [], unevaluated = [], outcome, backend, alternatives = [] } = verdict;
  const host = chosen ? undefined : usual;
  const role = cluster.ingresses.hosts.get(host?.name ?? "")?.role ?? "rule";
  const others = gateway ? [] : arrivals.filter((one) => one !== chosen && (one.stream ?? one.hosts[0]));
  const detail = `${others.map(({ port }) => port.gateway).join(", ")} would take this host too. Choose with --gateway`;
  return {
    method: request.method,
    url: `${request.scheme}://${request.authority}${request.uri}`,
    gateway: chosen && { name: chosen.port.gateway, port: chosen.port.port, listener: chosen.listener?.hostname },
    host: host && { name: host.name, role, ruleHost: host.canonicalName },
    route,
    guards,
    rewrites,
    unevaluated: [
      ...adminSnippets(desired),
      ...unevaluated,
      ...(others.length > 0 ? [{ name: "other-gateways", detail, sources: [] }] : []),
    ],
    outcome,
    backend,
    alternatives,
    findings: findingsFor(desired, request, verdict),
  };
}
