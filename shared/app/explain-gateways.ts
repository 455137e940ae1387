import { byText } from "../base/digest.ts";
import type { Request } from "../haproxy/explain/request.ts";
import { namesOver } from "../routing/listener-names.ts";
import { type GatewayPort, type Listener, type Stream, USUAL_PORTS, type VirtualHost } from "../routing/model.ts";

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
export function nameAt({ hosts, stream, listener }: Arrival): string | undefined {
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
