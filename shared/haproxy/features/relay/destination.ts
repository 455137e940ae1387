import { isHostname } from "../../../base/addresses.ts";
import { digest } from "../../../base/digest.ts";
import type { FindingDetails } from "../../../base/findings.ts";
import { keyOf } from "../../../base/objects.ts";
import type { Milliseconds } from "../../../base/quantities.ts";
import { servicePortOf } from "../../../routing/backends/endpoints.ts";
import { portProtocol } from "../../../routing/backends/port-protocol.ts";
import { follow, followExternalName, isOutside, type Target, type Use } from "../../../routing/backends/targets.ts";
import type { ServiceTarget } from "../../../routing/model.ts";
import type { TargetUrl, Upstream } from "../../../routing/policy.ts";
import { followsRequestHost, hostOn, isOwnHost } from "../../../routing/target-url.ts";
import type { RouteBuilder } from "../../builders/route.ts";
import { ownSocket } from "../../runtime.ts";
import { portName } from "../gateways/scope.ts";
import { type Remote, remoteOf } from "../remote/reach.ts";
import { groupOf } from "../routing/groups.ts";
import { ownBackend, remoteBackend, type Scheme } from "./render.ts";

/** How the relay reaches a server. lib/subrequest.lua reads it. */
interface Way extends Partial<Remote> {
  backend: string;
  /** For a short name that DNS has no address for. */
  otherwise?: Way;
  /** The server is not a Service's pod, so it may be this proxy again. */
  mayLoop?: boolean;
  /** For the request's own host: the entry of the host map that it must have matched. */
  hostGroup?: string;
  /** For the same: the Gateway's port on which it is served. */
  gateway?: string;
}

interface Destination {
  socket: string;
  timeout: Milliseconds;
  /** By the scheme of the client's request. */
  ways: Record<Scheme, Way>;
  /** As a Host header has it, without the port. Left out, the request's own. */
  host?: string;
  /** The proxy has set the ssl-client-* headers, so they can be passed on. */
  hasClientCertificates: boolean;
}

interface Server {
  scheme: Scheme;
  port: number;
  /** As the URL has it. */
  name?: string;
}

function portOf(route: RouteBuilder, target: ServiceTarget): number | undefined {
  const service = route.cluster.objects.Service.get(keyOf(target));
  return service && servicePortOf(service, target.port)?.port;
}

/** All Ingresses share one backend for a Service, as it carries none of their annotations. */
function serviceWay(route: RouteBuilder, { namespace, name }: ServiceTarget, server: Server): Way {
  const { scheme, port } = server;
  const backend = route.requestBackend({
    name: `hawser-${scheme}_${namespace}_${name}_${port}`,
    target: { namespace, name, port },
    owner: route.object,
    defaults: route.cluster.global.ownBackends,
    policy: { subrequestScheme: scheme },
  });
  return { backend, name: server.name };
}

/** A cluster name of a known Service needs no DNS. */
function wayTo(route: RouteBuilder, target: Target, server: Server): Way {
  const { inside, isService, otherwise } = target;
  const { scheme, port } = server;
  if (inside && isService && portOf(route, { ...inside, port })) return serviceWay(route, inside, server);
  return {
    ...remoteOf(route, target, port),
    backend: remoteBackend(scheme === "https" && !isOutside(target) ? "https-unverified" : scheme),
    mayLoop: true,
    otherwise: otherwise && !otherwise.refusal ? wayTo(route, otherwise, server) : undefined,
  };
}

function destination(route: RouteBuilder, timeout: Milliseconds, wayFor: (scheme: Scheme) => Way): Destination {
  return {
    socket: ownSocket(route.runtime, "relay"),
    timeout,
    hasClientCertificates: route.host.host.policy.clientCertificate !== undefined,
    ways: { http: wayFor("http"), https: wayFor("https") },
  };
}

/** Undefined if there is no such Service, or if it is an ExternalName that is refused. */
export function serviceDestination(route: RouteBuilder, service: ServiceTarget, timeout: Milliseconds) {
  const [port, alias] = [portOf(route, service), followExternalName(route.cluster, service)];
  if (!port || alias?.refusal) return undefined;
  const server = { scheme: "http", port } as const;
  const way = alias ? wayTo(route, alias, server) : serviceWay(route, service, server);
  return destination(route, timeout, () => way);
}

/** For a Service whose pods may speak TLS or HTTP/2. The backend is the route's owner's, as that policy is. */
export function upstreamDestination(
  route: RouteBuilder,
  target: ServiceTarget,
  asked: Upstream,
  timeout: Milliseconds,
) {
  const { cluster, object: owner } = route;
  const upstream = { ...asked, protocol: asked.protocol ?? portProtocol(cluster, target, true) };
  const backend = route.requestBackend({
    name: `hawser-own_${target.namespace}_${target.name}_${target.port}:${digest([owner, upstream]).slice(0, 12)}`,
    ...{ target, owner, defaults: cluster.global.ownBackends },
    policy: { ...upstream, subrequestScheme: "http" },
  });
  const mayLoop = cluster.objects.Service.get(keyOf(target))?.spec?.type === "ExternalName";
  return destination(route, timeout, () => ({ backend, mayLoop }));
}

/** Where a URL leads from this route, or why it may not be used. */
export function urlDestination(
  route: RouteBuilder,
  url: TargetUrl,
  { timeout, use }: { timeout: Milliseconds; use: Use },
): Destination | FindingDetails {
  const served = route.host.host.name;
  if (isOwnHost(url)) {
    const { scope } = route.host.host;
    const way = { hostGroup: groupOf(route.host.host), gateway: scope && portName(scope), mayLoop: true };
    return destination(route, timeout, (asked) => ({ backend: ownBackend(url.scheme ?? asked), ...way }));
  }
  if (followsRequestHost(url) && !isHostname(served)) {
    return { cause: `a client of ${served} could choose the server`, remedy: "Name the server, or use $host alone." };
  }
  const written = hostOn(route.bind(url.host), served);
  const host = written.replace(/\.$/, "");
  const targetFor = (asked: Scheme): Target => follow(route.cluster, written, { ...use, scheme: url.scheme ?? asked });
  const { refusal } = targetFor("http");
  if (refusal) return { cause: `it ${refusal.cause}`, remedy: refusal.remedy };
  const wayFor = (asked: Scheme): Way => {
    const scheme = url.scheme ?? asked;
    return wayTo(route, targetFor(asked), { scheme, name: host, port: url.port ?? (scheme === "https" ? 443 : 80) });
  };
  return { ...destination(route, timeout, wayFor), host: host.includes(":") ? `[${host}]` : host };
}
