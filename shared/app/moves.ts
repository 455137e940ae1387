import { isDeepStrictEqual } from "node:util";
import { type AnyObject, type EndpointSlice, type Kind, keyOf } from "../base/objects.ts";
import { ownAddresses } from "../haproxy/features/remote/reach.ts";
import type { Item, Pods } from "../haproxy/items.ts";
import { serversOf } from "../haproxy/servers.ts";
import {
  type OwnedAddress,
  podAddressesOf,
  serviceAddressesOf,
  serviceKeyOf,
  usualAddresses,
} from "../routing/backends/address-owners.ts";
import { type Endpoint, endpointsOf } from "../routing/backends/endpoints.ts";
import { refusedEndpointsOf } from "../routing/backends/listed-endpoints.ts";
import type { Desired } from "./desired.ts";
import type { Inbox } from "./inbox.ts";

type Backend = Item<"backend">;

interface Move {
  /** The keys of the Service's slices that have changed. */
  slices: Set<string>;
  round: number;
}

/** The changes to pods that the desired items do not hold yet. They apply to a backend of any shape, old or new. */
export class Moves {
  /** By Service. */
  readonly #moves = new Map<string, Move>();
  /** By address: what has come to own it meanwhile, and so bars it from others' hand-written slices. */
  readonly #claims = new Map<string, { claims: OwnedAddress[]; round: number }>();
  readonly #ownAddresses: string[];
  #round = 0;
  /** By Service and port, so that backends share them. Any change may outdate them. */
  readonly #endpoints = new Map<string, Endpoint[]>();

  constructor(
    readonly desired: Desired,
    readonly inbox: Inbox,
  ) {
    const runtime = desired.runtime.get();
    this.#ownAddresses = [...ownAddresses(runtime), ...usualAddresses(runtime.bindAddresses)];
  }

  get services(): Iterable<string> {
    return this.#moves.keys();
  }

  /** Call it before the change goes into the inbox. Returns the Services whose endpoints it may change. */
  note(kind: Kind, key: string, object: AnyObject | undefined): string[] {
    const { cluster } = this.desired;
    this.#endpoints.clear();
    if (object?.kind === "Service") return this.#claim(serviceAddressesOf(cluster, object));
    if (kind !== "EndpointSlice") return [];
    const versions = [this.inbox.latest(kind, key), object?.kind === kind ? object : undefined];
    const [before, after] = versions.map((slice) => slice && serviceKeyOf(slice));
    const services = [...new Set([before, after])].filter((service) => service !== undefined);
    for (const service of services) this.#renew(service).slices.add(key);
    if (!after || object?.kind !== kind) return services;
    const owned = podAddressesOf(object, this.inbox.latest("Service", after));
    return [...services, ...this.#claim(owned.filter(([, , proof]) => proof === "pod"))];
  }

  /** Call it as the graph begins to settle, and the function that it returns once the items are complete. */
  begin(): () => void {
    const round = this.#round++;
    return () => {
      this.#endpoints.clear();
      for (const noted of [this.#moves, this.#claims]) {
        for (const [key, one] of noted) if (one.round <= round) noted.delete(key);
      }
    };
  }

  /** The backend with its Service's newest pods, or undefined where only a new rendering can tell. */
  follow(backend: Backend): Backend | undefined {
    const { pods } = backend;
    const endpoints = pods && this.#endpointsOf(pods);
    if (!pods || !endpoints) return undefined;
    // Whether the proxy's own address may be used depends on all the ports of the new state.
    const isVetted = ({ address, port }: Endpoint): boolean =>
      !this.#ownAddresses.includes(address) ||
      backend.servers.some((server) => server.address === address && server.port === port);
    const usable = endpoints.filter((one) => isVetted(one) && (one.ready || !pods.isReadyOnly));
    return usable.length === 0 && pods.needsServer ? undefined : { ...backend, servers: serversOf(pods, usable) };
  }

  /** A desired backend as it may go to HAProxy now: never with a pod that has left since it was rendered. */
  upToDate(backend: Backend): Backend {
    const { pods } = backend;
    if (!pods || !this.#moves.has(pods.service)) return backend;
    const followed = this.follow(backend);
    if (followed || pods.needsServer) return followed ?? backend;
    const listed = this.#slicesOf(pods.service).flatMap(({ endpoints }) => endpoints ?? []);
    const addresses = new Set(usualAddresses(listed.flatMap(({ addresses }) => addresses ?? [])));
    return { ...backend, servers: backend.servers.filter(({ address }) => addresses.has(address)) };
  }

  #endpointsOf({ service: key, port }: Pods): Endpoint[] | undefined {
    const service = this.inbox.latest("Service", key);
    // A Service that changes or goes may do so together with its routes and guards, so its pods do not overtake those.
    if (!service?.spec?.ports?.some((one) => isDeepStrictEqual(one, port))) return undefined;
    const known = this.#endpoints.get(`${key} ${port.port}`);
    if (known) return known;
    const slices = this.#slicesOf(key);
    if (slices.length === 0) return undefined;
    const arriving = (address: string) => this.#claims.get(address)?.claims;
    const refused = refusedEndpointsOf(this.desired.cluster, key, service, slices, arriving);
    const allowed = endpointsOf(service, port, slices).filter(({ address }) => !refused?.has(address));
    this.#endpoints.set(`${key} ${port.port}`, allowed);
    return allowed;
  }

  #slicesOf(service: string): EndpointSlice[] {
    const settled = this.desired.cluster.slicesOf(service).map(({ metadata }) => keyOf(metadata));
    return [...new Set([...settled, ...(this.#moves.get(service)?.slices ?? [])])]
      .sort()
      .flatMap((key) => this.inbox.latest("EndpointSlice", key) ?? [])
      .filter((slice) => serviceKeyOf(slice) === service);
  }

  #renew(service: string): Move {
    const slices = this.#moves.get(service)?.slices ?? new Set<string>();
    const move = { slices, round: this.#round };
    this.#moves.set(service, move);
    return move;
  }

  /** Returns the Services whose hand-written slices list one of the addresses. */
  #claim(owned: OwnedAddress[]): string[] {
    const listers = new Set<string>();
    for (const claim of owned) {
      const [address, service] = claim;
      const others = this.#claims.get(address)?.claims.filter(([, owner]) => owner !== service) ?? [];
      this.#claims.set(address, { claims: [...others, claim], round: this.#round });
      for (const [, lister] of this.desired.cluster.listedAddresses.get(address) ?? []) listers.add(lister);
    }
    for (const lister of listers) this.#renew(lister);
    return [...listers];
  }
}
