import { errorText } from "../base/findings.ts";
import { escapeRegex } from "../base/paths.ts";
import { ANY_HOST, type Rule, type VirtualHost } from "../routing/model.ts";
import type { Fragment, RenderInputs } from "./builders/builder.ts";
import { HostBuilder } from "./builders/host.ts";
import { RouteBuilder } from "./builders/route.ts";
import { servedKeyType } from "./features/certificates/render.ts";
import { addHost } from "./features/gateways/scope.ts";
import { groupOf } from "./features/routing/groups.ts";
import { candidatesFor, PATH_MAPS, type PathMap, pathIndexOf } from "./features/routing/path-index.ts";
import { patternEntry } from "./features/routing/path-patterns.ts";
import {
  BACKEND_ROUTES_MAP,
  guardsForRedirectedBackends,
  mayBeRedirectedTo,
} from "./features/routing/redirected-backends.ts";
import { catchAllKey, ROUTING_MAPS, storeCandidates, UNDECIDED } from "./features/routing/render.ts";
import { patternKeys } from "./features/routing/simple-patterns.ts";
import { type Flag, maskOf } from "./flags.ts";
import { DEFAULT_CERTIFICATE } from "./runtime.ts";

/** The route's entry in the path maps: the documented `BACKEND:name`, then its flags, its key and what it carries. */
function renderRoute(host: HostBuilder, rule: Rule): string {
  const route = new RouteBuilder(host, rule).build();
  for (const feature of host.inputs.features) feature.anyRoute?.(route);
  const { items, backends, shared = [] } = route.fragment;
  for (const item of items) if (!route.isClosed || item.kind === "finding") host.add(item);
  if (!route.isClosed) for (const value of shared) host.share(value);
  // A closed route keeps its backend, so that it opens again at once and the backend's faults are still reported.
  host.fragment.backends.push(...backends);
  const record = (backend: string, flags: Iterable<Flag>) => `BACKEND:${backend}|${maskOf(flags)}|${route.key}`;
  for (const [backend, flags] of mayBeRedirectedTo(host) ? guardsForRedirectedBackends(route) : []) {
    host.entry(BACKEND_ROUTES_MAP, backend, record(backend, flags));
  }
  if (route.isClosed) return record(route.backend, ["route_closed"]);
  return [record(route.backend, route.flags), ...route.carried].join("|");
}

function renderPaths(builder: HostBuilder, group: string): void {
  const { name, owner, rules = [] } = builder.host;
  const records = new Map(rules.map((rule) => [rule, renderRoute(builder, rule)]));
  const index = pathIndexOf(builder.host);
  const entryOf = (rule: Rule) => ({
    ...(index.patterns.has(rule) && patternEntry(rule)),
    ...rule.conditions,
    record: records.get(rule),
  });
  const recordFor = (map: PathMap, path: string, [first]: Rule[]): string =>
    first && !first.conditions
      ? (records.get(first) ?? "")
      : storeCandidates(builder, candidatesFor(index, map, path, builder.settings).map(entryOf));
  for (const map of PATH_MAPS) {
    for (const [path, onPath] of index[map])
      builder.entry(ROUTING_MAPS[map], group + path, recordFor(map, path, onPath));
  }
  const unmatched = index.unmatched.get("");
  if (unmatched?.[0] && name === ANY_HOST) {
    const key = catchAllKey(unmatched[0].owner.namespace);
    builder.entry(ROUTING_MAPS.unmatched, key, recordFor("unmatched", "", unmatched));
  } else if (
    !builder.host.scope &&
    ![...(unmatched ?? []), ...(index.prefix.get("/") ?? [])].some((rule) => !rule.conditions)
  ) {
    builder.entry(ROUTING_MAPS.catchAll, group, catchAllKey(owner.namespace));
  }
  if (index.patterns.size === 0) return;
  builder.luaValue(`${group}|patterns`, [...index.patterns].map(entryOf));
  for (const [key, rule] of patternKeys([...index.patterns]))
    builder.entry(ROUTING_MAPS.patternPaths, group.toLowerCase() + key, (rule && records.get(rule)) ?? UNDECIDED);
  builder.entry(ROUTING_MAPS.patternHosts, group, 1);
}

function renderCertificateLine(builder: HostBuilder): void {
  const { host, certificate, tlsOptions: options } = builder;
  if ((!certificate && options.length === 0) || host.scope || host.name === ANY_HOST || host.name.startsWith("~"))
    return;
  const origin = options.length > 0 ? builder.admit([host.name, options]) : undefined;
  const isRefused = options.length > 0 && !origin;
  builder.isClosed ||= isRefused;
  builder.add({
    kind: "sni",
    host: host.name,
    certificate: certificate ?? DEFAULT_CERTIFICATE,
    options: isRefused ? [] : options,
    ...(host.tls?.wildcard && { keyType: servedKeyType(builder) }),
    ...(origin && { origin }),
  });
}

/** All of a host but its routes. */
export function buildHost(inputs: RenderInputs, host: VirtualHost, fragment?: Fragment): HostBuilder {
  const builder = new HostBuilder(inputs, host, fragment);
  try {
    for (const feature of inputs.features) feature.host?.(builder);
  } catch (error) {
    builder.isClosed = true;
    builder.report("error", "RenderFailed", { cause: `${errorText(error)}, so host ${host.name} answers 503` });
  }
  renderCertificateLine(builder);
  return builder;
}

/** A host with the challenge alone, so that no redirect, guard or fault of the real one stops a renewal. */
export function challengeHost({ name, created }: VirtualHost, rule: Rule): VirtualHost {
  return { name, canonicalName: name, owner: rule.owner, created, policy: {}, setBy: [], rules: [rule] };
}

export function renderHost(inputs: RenderInputs, host: VirtualHost, fragment: Fragment): void {
  const { name, created, isDeep } = host;
  for (const rule of host.challenges ?? []) {
    const builder = new HostBuilder(inputs, challengeHost(host, rule), fragment);
    builder.entry(ROUTING_MAPS.challenges, name + rule.path, renderRoute(builder, rule));
  }
  if (!host.tls && !host.rules) return;
  const builder = buildHost(inputs, host, fragment);
  if (!host.rules) return;
  const [isPattern, group] = [name.startsWith("~"), groupOf(host)];
  renderPaths(builder, group);
  if (host.scope) addHost(builder, host.scope, name, group);
  else if (!isPattern && name !== ANY_HOST) builder.entry(ROUTING_MAPS.host, group, group);
  const origin = isPattern || isDeep ? builder.admit(name) : undefined;
  if (!origin) return;
  const pattern = isPattern ? name.slice(1) : `${escapeRegex(group)}$`;
  const yields = !isPattern && host.canonicalName === name;
  fragment.aliasPatterns = [...(fragment.aliasPatterns ?? []), { pattern, group, created, origin, yields }];
}
