import { coversHost } from "../base/addresses.ts";
import { describeObject, type Finding } from "../base/findings.ts";
import type { Table } from "../base/incremental/graph.ts";
import { keyOf, splitKey } from "../base/objects.ts";
import { policiesFor } from "../governance/enforce.ts";
import { type Request, tokensOf } from "../haproxy/explain/request.ts";
import { type Describe, type Outcome, type Provenance, Trace, type TraceStep } from "../haproxy/explain/trace.ts";
import { blockedHeader } from "../haproxy/features/blocklists.ts";
import { CLUSTER_DEFAULT } from "../haproxy/features/default-backend.ts";
import { refusalOf } from "../haproxy/features/messages/render.ts";
import { malformation } from "../haproxy/features/parsing.ts";
import { findHost, findRule } from "../haproxy/features/routing/explain.ts";
import { explainSourceRanges } from "../haproxy/features/source-ranges.ts";
import { findItem } from "../haproxy/items.ts";
import { isClosedBackend } from "../haproxy/render-backend.ts";
import { buildHost } from "../haproxy/render-host.ts";
import { ANY_HOST, type Backend, type Rule, type VirtualHost } from "../routing/model.ts";
import { PROFILE_NAMES } from "../settings/profiles.ts";
import type { Host } from "../sources/ingress/hosts.ts";
import type { Cluster } from "./cluster.ts";
import { customSteps } from "./custom-annotations/reports.ts";
import type { Desired } from "./desired.ts";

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
  /** The name that took the request, and the host whose rules serve it. */
  host?: { name: string; role: Host["role"]; ruleHost: string };
  route?: { ingress: string; path: string; match: Rule["match"] };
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
    const ingress = owner.kind === "Ingress" ? cluster.objects.Ingress.get(keyOf(owner)) : undefined;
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

function follow(
  desired: Desired,
  host: VirtualHost,
  rule: Rule,
  request: Request,
  isRelayed = false,
): Verdict | undefined {
  const trace = new Trace(buildHost(desired, host), rule, request, describeIn(desired.cluster)).build();
  const route = { ingress: keyOf(rule.owner), path: rule.path, match: rule.match };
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

function verdictOn(desired: Desired, hosts: Hosts, host: VirtualHost | undefined, request: Request): Verdict {
  // The TLS of such a host is not opened, so its path plays no part. A wildcard then stands for one label.
  const mayRelay = host && request.scheme === "https" && coversHost(host.name, request.host);
  const relaying = mayRelay && host.rules?.find(({ relaysTls }) => relaysTls);
  const relayed = relaying && follow(desired, host, relaying, request, true);
  if (relayed) return relayed;
  if (request.path === undefined)
    return answer(400, "the path climbs above the root, or has a bad escape, %00, ..; or \\..");
  const { global, configuration } = desired.cluster;
  const fault = malformation(request, configuration.get().settings);
  if (fault) return answer(400, fault);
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
  const subjects = [`Ingress ${route?.ingress}`, `Service ${backend?.service}`];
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

const hostTables = new WeakMap<Cluster, Table<VirtualHost[]>>();

/** The virtual hosts of all sources, which nothing else keeps. */
function hostsIn(cluster: Cluster): Hosts {
  const table =
    hostTables.get(cluster) ??
    cluster.graph.group(
      cluster.sources.flatMap((source) => source.compile(({ listeners }) => listeners)),
      (listeners) =>
        listeners.flatMap((one) =>
          one.protocol === "http" ? one.hosts.map((host) => [host.name, host] as const) : [],
        ),
    );
  hostTables.set(cluster, table);
  cluster.graph.settle();
  return new Map(table.entries().flatMap(([name, [host]]) => (host ? [[name, host] as const] : [])));
}

/** What HAProxy, given the settled state, would do with a request. */
export function explain(desired: Desired, request: Request): Explanation {
  const hosts = hostsIn(desired.cluster);
  const host = findHost(desired.items, hosts, request.host);
  const verdict = verdictOn(desired, hosts, host, request);
  const { route, guards = [], rewrites = [], unevaluated = [], outcome, backend, alternatives = [] } = verdict;
  const role = desired.cluster.ingresses.hosts.get(host?.name ?? "")?.role ?? "rule";
  return {
    method: request.method,
    url: `${request.scheme}://${request.authority}${request.uri}`,
    host: host && { name: host.name, role, ruleHost: host.canonicalName },
    route,
    guards,
    rewrites,
    unevaluated: [...adminSnippets(desired), ...unevaluated],
    outcome,
    backend,
    alternatives,
    findings: findingsFor(desired, request, verdict),
  };
}
