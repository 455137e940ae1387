import { type Carrier, FRONTENDS, type Section } from "../../annotations/custom/scope.ts";
import { unreadGuardsOf } from "../../annotations/custom/unread-guards.ts";
import { type Code, cfg, comment } from "../../base/printer.ts";
import type { BackendBuilder } from "../../haproxy/builders/backend.ts";
import { Builder } from "../../haproxy/builders/builder.ts";
import { deny, type TrafficFeature } from "../../haproxy/feature.ts";
import { blockOf, type Entry, entriesFor, hasBrokenGuard } from "./block.ts";
import { carrierOf } from "./rules.ts";
import { controllerCarrier, directiveLines, directivesKey, sharedLines, slotsOf } from "./shared-lines.ts";

function frontendEntries(builder: Builder, name: string): Entry[] {
  const target = { section: "frontend" as const, names: [name], label: name, variables: { FRONTEND: name } };
  return entriesFor(builder, controllerCarrier(builder), target);
}

function hasUnreadGuard({ cluster }: Builder, carriers: readonly Carrier[], section: Section): boolean {
  // A backend without annotations must not come to depend on the rules.
  const annotated = carriers.filter(({ annotations }) => Object.keys(annotations).length > 0);
  return annotated
    .flatMap((one) => unreadGuardsOf(one, cluster.customRules.get(), cluster.options.enableCustomAnnotationsOnIngress))
    .some((guard) => guard.section === section);
}

function frontendBlock(builder: Builder, name: string): Code[] {
  const entries = frontendEntries(builder, name);
  const isBroken = hasBrokenGuard(entries) || hasUnreadGuard(builder, controllerCarrier(builder), "frontend");
  // The probes stay open: failing them would restart the pod, which mends nothing.
  const closed = deny(503, "route_closed", name === "stats" ? cfg`!{ path /healthz /ready /readyz }` : cfg`TRUE`);
  return [...(isBroken ? [closed] : []), ...blockOf(entries)];
}

/** The narrowest first. */
function carriersOf(backend: BackendBuilder): Carrier[] {
  const { service, request } = backend;
  return [
    ...(service ? [carrierOf(service)] : []),
    ...(request.ingress ? [carrierOf(request.ingress), ...controllerCarrier(backend)] : []),
  ];
}

function backendEntries(backend: BackendBuilder, all: readonly Carrier[]): Entry[] {
  const { request, servicePort, cluster } = backend;
  const { ingress, target } = request;
  const carriers = all.filter(({ ref }) => ref.kind !== "Ingress" || cluster.options.enableCustomAnnotationsOnIngress);
  const alias = `${target.namespace}_svc_${target.name}_${servicePort?.name || servicePort?.port || target.port}`;
  return entriesFor(backend, carriers, {
    section: "backend",
    names: [target.name, alias, request.name],
    namespace: target.namespace,
    ingress: ingress?.ref.name,
    label: alias,
    variables: { BACKEND: alias, NAMESPACE: target.namespace, INGRESS: ingress?.ref.name, SERVICE: target.name },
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
function closeIfPastFrontend(backend: BackendBuilder): void {
  const { ingress, name } = backend.request;
  if (!ingress) return;
  const guard = frontendEntries(new Builder(backend.inputs, backend.object), "https").find(({ isGuard }) => isGuard);
  if (!guard && !hasUnreadGuard(backend, controllerCarrier(backend), "frontend")) return;
  backend.isClosed = true;
  const cause = `backend ${name} would pass TLS through, past a guard of the admin's on the https frontend, so it is closed`;
  const remedy = "Use backend-protocol: HTTPS in place of passthrough.";
  backend.report("error", "GuardBypassed", { cause, remedy }, ingress.ref);
}

export const customAnnotations: TrafficFeature = {
  snippets: ({ builder }) =>
    Object.fromEntries(FRONTENDS.map((name) => [`custom-annotations-${name}:`, () => frontendBlock(builder, name)])),

  backend(backend) {
    const carriers = carriersOf(backend);
    const isTcp = backend.request.mode === "tcp";
    if (isTcp) closeIfPastFrontend(backend);
    backend.isClosed ||= hasUnreadGuard(backend, carriers, "backend");
    const entries = backendEntries(backend, carriers);
    if (entries.length === 0) return;
    if (isTcp) closeIfUnguardable(backend, entries);
    backend.isClosed ||= hasBrokenGuard(entries);

    // All or nothing: rules in `defaults` run before the section's own, which would upset `order_priority`.
    const directives = directiveLines(entries);
    const isAdmins = entries.every(({ carrier }) => carrier.ref.kind === "ConfigMap");
    const shared = isAdmins && !isTcp ? sharedLines(backend, backend.request.target.namespace) : [];
    if (shared.length === 0 || directivesKey(shared) !== directivesKey(directives)) {
      backend.body.push(...blockOf(entries));
      return;
    }
    for (const [slot, line] of Object.entries(slotsOf(shared))) backend.profile.set(slot, line);
    const noted = (line: Code): Code => (line.code.startsWith("#") ? line : comment(`in defaults: ${line.code}`));
    backend.body.push(...blockOf(entries.map(({ id, lines }) => ({ id, lines: lines.map(noted) }))));
  },
};
