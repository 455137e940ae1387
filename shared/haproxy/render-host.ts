import { wildcardOver } from "../base/addresses.ts";
import { errorText } from "../base/findings.ts";
import type { ObjectRef } from "../base/objects.ts";
import { escapeRegex } from "../base/paths.ts";
import { challengeHost } from "../sources/ingress/challenges.ts";
import type { Host } from "../sources/ingress/hosts.ts";
import type { Route } from "../sources/ingress/routes.ts";
import { ANY_HOST } from "../sources/ingress/view.ts";
import type { Fragment, RenderInputs } from "./builders/builder.ts";
import { HostBuilder } from "./builders/host.ts";
import { RouteBuilder } from "./builders/route.ts";
import { servedKeyType } from "./features/certificates/render.ts";
import { FEATURES } from "./features/index.ts";
import { PATH_MAPS, pathIndexOf } from "./features/routing/path-index.ts";
import { patternEntry } from "./features/routing/path-patterns.ts";
import { LENT_ROUTES_MAP, lendsRoutes, lentFlags } from "./features/routing/redirected-backends.ts";
import { catchAllKey, hostGroup, ROUTING_MAPS } from "./features/routing/render.ts";
import { maskOf } from "./flags.ts";
import { DEFAULT_CERTIFICATE } from "./runtime.ts";

export function buildRoute(builder: RouteBuilder): void {
  try {
    if (!builder.isClosed) for (const feature of FEATURES) feature.route?.(builder);
  } catch (error) {
    builder.close("RenderFailed", { cause: errorText(error) });
  }
}

/** The route's entry in the path maps: the documented `BACKEND:name`, then its flags and its key. */
function renderRoute(host: HostBuilder, route: Route): string {
  const builder = new RouteBuilder(host, route);
  buildRoute(builder);
  const { items, backends } = builder.fragment;
  // One by one: a long address list has more entries than a call takes arguments.
  for (const item of items) if (!builder.isClosed || item.kind === "finding") host.add(item);
  // A closed route keeps its backend, so that it opens again at once and the backend's faults are still reported.
  host.fragment.backends.push(...backends);
  const record = (backend: string, flags: Iterable<string>) => `BACKEND:${backend}|${maskOf(flags)}|${builder.key}`;
  for (const [backend, flags] of lendsRoutes(host) ? lentFlags(builder) : []) {
    host.entry(LENT_ROUTES_MAP, backend, record(backend, flags));
  }
  return record(builder.backend, builder.isClosed ? ["route_closed"] : builder.flags);
}

function renderPaths(builder: HostBuilder, group: string): void {
  const records = new Map(builder.host.routes.map((route) => [route, renderRoute(builder, route)]));
  const index = pathIndexOf(builder.host);
  for (const map of PATH_MAPS) {
    for (const [path, route] of index[map]) builder.entry(ROUTING_MAPS[map], group + path, records.get(route) ?? "");
  }
  const { name, owners } = builder.host;
  const unmatched = index.unmatched.get("");
  if (unmatched && name === ANY_HOST) {
    builder.entry(ROUTING_MAPS.unmatched, catchAllKey(unmatched.ingress.ref.namespace), records.get(unmatched) ?? "");
  } else if (!unmatched && !index.prefix.has("/")) {
    builder.entry(ROUTING_MAPS.catchAll, group, catchAllKey(owners[0]?.ref.namespace ?? ""));
  }
  const patterns = index.patterns.map((route) => ({ ...patternEntry(route), record: records.get(route) }));
  if (patterns.length === 0) return;
  builder.luaValue(`${group}|patterns`, patterns);
  builder.entry(ROUTING_MAPS.patternHosts, group, 1);
}

function renderCertificateLine(builder: HostBuilder): void {
  const { host, certificate, tlsOptions: options } = builder;
  if ((!certificate && options.length === 0) || host.name === ANY_HOST || host.name.startsWith("~")) return;
  const origin = options.length > 0 ? builder.admit([host.name, options]) : undefined;
  const isRefused = options.length > 0 && !origin;
  builder.isClosed ||= isRefused;
  builder.add({
    kind: "sni",
    host: host.name,
    certificate: certificate ?? DEFAULT_CERTIFICATE,
    options: isRefused ? [] : options,
    ...(builder.cluster.hosts.get(wildcardOver(host.name)) && { keyType: servedKeyType(builder) }),
    ...(origin && { origin }),
  });
}

/** All of a host but its routes. `object` answers for it. */
export function buildHost(inputs: RenderInputs, host: Host, object: ObjectRef, fragment?: Fragment): HostBuilder {
  const builder = new HostBuilder(inputs, object, host, fragment);
  try {
    for (const feature of FEATURES) feature.host?.(builder);
  } catch (error) {
    builder.isClosed = true;
    builder.report("error", "RenderFailed", { cause: `${errorText(error)}, so host ${host.name} answers 503` });
  }
  renderCertificateLine(builder);
  return builder;
}

export function renderHost(inputs: RenderInputs, host: Host): Fragment {
  const fragment: Fragment = { items: host.findings.map((finding) => ({ kind: "finding", finding })), backends: [] };
  for (const route of host.challenges ?? []) {
    const builder = new HostBuilder(inputs, route.ingress.ref, challengeHost(host, route), fragment);
    builder.entry(ROUTING_MAPS.challenges, host.name + route.path, renderRoute(builder, route));
  }
  const [oldest] = host.owners;
  if (!oldest) return fragment;
  const builder = buildHost(inputs, host, oldest.ref, fragment);
  if (host.role === "certificate") return builder.fragment;

  const isPattern = host.name.startsWith("~");
  const group = hostGroup(host.name);
  renderPaths(builder, group);
  if (!isPattern && host.name !== ANY_HOST) builder.entry(ROUTING_MAPS.host, group, group);
  // A rule's wildcard stands for one label, an alias's for any number.
  const isDeep = host.role === "alias" && group.startsWith(".");
  const origin = isPattern || isDeep ? builder.admit(host.name) : undefined;
  const pattern = isPattern ? host.name.slice(1) : `${escapeRegex(group)}$`;
  if (origin) builder.fragment.aliasPattern = { pattern, group, created: oldest.created, origin };
  return builder.fragment;
}
