import { describeObject, type Finding } from "../../base/findings.ts";
import { keyOf, splitKey } from "../../base/objects.ts";
import { policiesFor } from "../../governance/enforce.ts";
import { type Request, tokensOf } from "../../haproxy/explain/request.ts";
import { type Describe, type Outcome, type Provenance, Trace } from "../../haproxy/explain/trace.ts";
import { CLUSTER_DEFAULT } from "../../haproxy/features/default-backend.ts";
import { refusalOf } from "../../haproxy/features/messages/render.ts";
import { malformation } from "../../haproxy/features/parsing.ts";
import { explainSourceRanges } from "../../haproxy/features/source-ranges.ts";
import { findItem } from "../../haproxy/items.ts";
import { isClosedBackend } from "../../haproxy/render-backend.ts";
import { buildHost } from "../../haproxy/render-host.ts";
import type { Backend, Rule, VirtualHost } from "../../routing/model.ts";
import { PROFILE_NAMES } from "../../settings/profiles.ts";
import type { Host } from "../../sources/ingress/hosts.ts";
import type { Cluster } from "../cluster.ts";
import { customSteps } from "../custom-annotations/reports.ts";
import type { Desired } from "../desired.ts";

/* What comes of a request once its rule is known. */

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

export type Verdict = Pick<Explanation, "outcome"> & Partial<Explanation>;

export function answer(status: number, reason: string, sources?: Provenance[]): Verdict {
  return { outcome: { action: "answer", status, reason, sources } };
}

export function summaryOf({ items }: Desired, { name, target }: Pick<Backend, "name" | "target">): BackendSummary {
  const item = findItem(items, "backend", name);
  const readyEndpoints = item?.servers.filter(({ ready }) => ready).length ?? 0;
  return { name, service: keyOf(target), port: target.port, readyEndpoints, isClosed: !!item && isClosedBackend(item) };
}

/** The rule's first backend, or else the cluster's default one. */
export function backendOf(desired: Desired, rule?: Rule): BackendSummary | undefined {
  const key = desired.cluster.configuration.get().settings.nginx.defaultBackendService;
  const fallback = key &&
    findItem(desired.items, "backend", CLUSTER_DEFAULT) && { name: CLUSTER_DEFAULT, target: splitKey(key) };
  const backend = rule?.backends[0] ?? fallback;
  return backend ? summaryOf(desired, backend) : undefined;
}

/** As the backend of features/own-pages.ts. */
export function notFound(request: Request, reason: string): Verdict {
  const refusal = refusalOf(request);
  if (refusal) return answer(...refusal);
  const isGrpc = tokensOf(request, "content-type").some((type) => type.startsWith("application/grpc"));
  return isGrpc ? answer(200, `${reason}, so the gRPC status is 12`) : answer(404, reason);
}

export function arrival(backend: BackendSummary | undefined, request: Request, uri = request.uri): Verdict {
  if (!backend) return notFound(request, "no rule takes this path");
  return {
    backend,
    ...(backend.isClosed ? answer(503, "the backend is closed") : { outcome: { action: "forward", uri } }),
  };
}

export function describeIn(cluster: Cluster): Describe {
  const { profiles } = cluster.configuration.get().settings;
  return (owner, setters) => {
    const ingress = cluster.ingressFor(owner);
    const [profile = "standard"] = PROFILE_NAMES.filter(
      (name) => ingress && profiles[name] === cluster.profileOf(ingress),
    );
    if (setters.length === 0) return [{ type: "profile", from: `profile ${profile}` }];
    return setters.map(({ from, key, value, service }) => {
      if (from === "config-map") return { type: from, from: `ConfigMap ${cluster.options.configMap}`, key, value };
      if (service) return { type: from, from: `Service ${service}`, key, value };
      const policy =
        value !== undefined && ingress && policiesFor(cluster, ingress).find(({ defaults }) => defaults[key] === value);
      return {
        type: policy ? "policy-default" : from,
        from: policy ? `policy ${policy.name}` : describeObject(owner),
        key,
        value,
      };
    });
  };
}

export function routeOf({ owner, path, match }: Rule): Explanation["route"] {
  return { kind: owner.kind, ingress: keyOf(owner), path, match };
}

export function follow(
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

export function unreadable({ cluster }: Desired, request: Request): Verdict | undefined {
  if (request.path === undefined)
    return answer(400, "the path climbs above the root, or has a bad escape, %00, ..; or \\..");
  const fault = malformation(request, cluster.configuration.get().settings);
  return fault ? answer(400, fault) : undefined;
}
