import type { Carrier, Section } from "../../annotations/custom/scope.ts";
import { unreadGuardsOf } from "../../annotations/custom/unread-guards.ts";
import { isIngressOrRoute } from "../../base/objects.ts";
import { type Code, comment } from "../../base/printer.ts";
import { readRule } from "../../haproxy/admin-rules.ts";
import { BackendBuilder, shareLines } from "../../haproxy/builders/backend.ts";
import { Builder } from "../../haproxy/builders/builder.ts";
import { deny, type TrafficFeature } from "../../haproxy/feature.ts";
import { always, type ProxyRule } from "../../haproxy/proxy-rules.ts";
import type { Cluster } from "../cluster.ts";
import { blockOf, type Entry, entriesFor, hasBrokenGuard } from "./block.ts";
import { carrierOf } from "./rules.ts";
import { controllerCarrier, directiveLines, directivesKey, sharedLines, sharedSlots, slotsOf } from "./shared-lines.ts";

function frontendEntries(cluster: Cluster, builder: Builder, name: string): Entry[] {
  const target = { section: "frontend" as const, names: [name], label: name, variables: { FRONTEND: name } };
  return entriesFor(cluster, builder, controllerCarrier(builder), target);
}

function hasUnreadGuard(cluster: Cluster, carriers: readonly Carrier[], section: Section): boolean {
  // A backend without annotations must not come to depend on the rules.
  const annotated = carriers.filter(({ annotations }) => Object.keys(annotations).length > 0);
  return annotated
    .flatMap((one) => unreadGuardsOf(one, cluster.customRules.get(), cluster.options.enableCustomAnnotationsOnIngress))
    .some((guard) => guard.section === section);
}

function frontendBlock(cluster: Cluster, builder: Builder, name: string): ProxyRule[] {
  const entries = frontendEntries(cluster, builder, name);
  const isBroken = hasBrokenGuard(entries) || hasUnreadGuard(cluster, controllerCarrier(builder), "frontend");
  // The probes stay open: failing them would restart the pod, which mends nothing.
  const closed = deny(
    503,
    "route_closed",
    name === "stats" ? always.and`!{ path /healthz /ready /readyz }` : always.and`TRUE`,
  );
  return [...(isBroken ? closed : []), ...blockOf(entries).map(readRule)];
}

/** The narrowest first. */
function carriersOf(backend: BackendBuilder): Carrier[] {
  const { service, request, cluster } = backend;
  const { routeOwner: owner, policy } = request;
  // An Ingress's custom annotations do not apply to its ACME challenges.
  const ingress = owner && !policy.answersChallenge && cluster.ingressFor(owner);
  return [
    ...(service ? [carrierOf(service)] : []),
    ...(ingress ? [carrierOf(ingress)] : []),
    ...(owner ? controllerCarrier(backend) : []),
  ];
}

function backendEntries(cluster: Cluster, backend: BackendBuilder, all: readonly Carrier[]): Entry[] {
  const { request, servicePort } = backend;
  const { routeOwner, target } = request;
  const carriers = all.filter(({ ref }) => !isIngressOrRoute(ref) || cluster.options.enableCustomAnnotationsOnIngress);
  const alias = `${target.namespace}_svc_${target.name}_${servicePort?.name || servicePort?.port || target.port}`;
  return entriesFor(cluster, backend, carriers, {
    section: "backend",
    names: [target.name, alias, request.name],
    namespace: target.namespace,
    ingress: routeOwner?.name,
    label: alias,
    variables: { BACKEND: alias, NAMESPACE: target.namespace, INGRESS: routeOwner?.name, SERVICE: target.name },
  });
}

/** HAProxy skips HTTP rules in a TCP backend with no more than a warning. */
function closeIfUnguardable(backend: BackendBuilder, entries: readonly Entry[]): void {
  for (const entry of entries.filter(({ isGuard }) => isGuard)) {
    if (!directiveLines([entry]).some(({ code }) => code.startsWith("http-"))) continue;
    backend.isClosed = true;
    const cause = `needs HTTP, and backend ${backend.request.name} passes TLS through, so it is closed`;
    backend.report("error", "InvalidAnnotation", { annotation: `backend.${entry.id}`, cause }, entry.carrier.ref);
  }
}

/** TLS that is passed through never reaches the `https` frontend. */
function closeIfPastFrontend(cluster: Cluster, backend: BackendBuilder): void {
  const { routeOwner, name } = backend.request;
  if (!routeOwner) return;
  const guard = frontendEntries(cluster, new Builder(backend.inputs, backend.object), "https").find(
    ({ isGuard }) => isGuard,
  );
  if (!guard && !hasUnreadGuard(cluster, controllerCarrier(backend), "frontend")) return;
  backend.isClosed = true;
  const cause = `backend ${name} would pass TLS through, past a guard of the admin's on the https frontend, so it is closed`;
  const remedy = "Use backend-protocol: HTTPS in place of passthrough.";
  backend.report("error", "GuardBypassed", { cause, remedy }, routeOwner);
}

/** The admin's custom annotations, as lines in frontends and backends. */
export const customAnnotations = (cluster: Cluster): TrafficFeature => ({
  rules: ({ builder }) => ({
    customHttp: () => frontendBlock(cluster, builder, "http"),
    customHttps: () => frontendBlock(cluster, builder, "https"),
    customStats: () => frontendBlock(cluster, builder, "stats"),
  }),
  preloadedWith: (builder) => sharedSlots(cluster, builder),
  guardsBackend(inputs, request) {
    if (Object.keys(cluster.customRules.get().guards).length === 0) return false;
    const backend = new BackendBuilder(inputs, request);
    const carriers = carriersOf(backend);
    const entries = backendEntries(cluster, backend, carriers);
    return entries.some(({ isGuard }) => isGuard) || hasUnreadGuard(cluster, carriers, "backend");
  },
  backend(backend) {
    const carriers = carriersOf(backend);
    const isTcp = backend.request.mode === "tcp";
    if (isTcp) closeIfPastFrontend(cluster, backend);
    backend.isClosed ||= hasUnreadGuard(cluster, carriers, "backend");
    const entries = backendEntries(cluster, backend, carriers);
    if (entries.length === 0) return;
    if (isTcp) closeIfUnguardable(backend, entries);
    backend.isClosed ||= hasBrokenGuard(entries);

    // All or nothing: rules in `defaults` run before the section's own, which would upset `order_priority`.
    const directives = directiveLines(entries);
    const isAdmins = entries.every(({ carrier }) => carrier.ref.kind === "ConfigMap");
    const shared = isAdmins && !isTcp ? sharedLines(cluster, backend, backend.request.target.namespace) : [];
    if (shared.length === 0 || directivesKey(shared) !== directivesKey(directives)) {
      backend.body.push(...blockOf(entries));
      return;
    }
    shareLines(backend, slotsOf(shared));
    const noted = (line: Code): Code => (line.code.startsWith("#") ? line : comment(`in defaults: ${line.code}`));
    backend.body.push(...blockOf(entries.map(({ id, lines }) => ({ id, lines: lines.map(noted) }))));
  },
});
