import { isHostPattern } from "../../base/addresses.ts";
import { describeObject } from "../../base/findings.ts";
import {
  type AllowedNamespaces,
  GATEWAY_GROUP,
  type ListenerSpec,
  type Reference,
  type RouteKind,
} from "../../base/gateway-objects.ts";
import { append } from "../../base/multimap.ts";
import type { ObjectRef } from "../../base/objects.ts";
import { ANY_HOST, type ListenerMode, USUAL_PORTS } from "../../routing/model.ts";
import { type Fault, type Field, faultOn } from "./faults.ts";

/** A listener of a Gateway or a ListenerSet, as far as it can be told without its certificates. */
export interface Listener {
  owner: ObjectRef;
  name: string;
  field: Field;
  port: number;
  hostname: string;
  /** Left out for a protocol that hawser does not speak. */
  mode?: ListenerMode;
  kinds: RouteKind[];
  namespaces: AllowedNamespaces;
  certificateRefs: Reference[];
  /** What it says in place of naming a certificate. */
  certificateOption?: CertificateOption;
  faults: Fault[];
}

/**
 * The main address answers HTTPS for every name, so a listener there needs no certificate of its own. With `default`
 * its hosts count as having TLS, as under an Ingress's `tls` entry without a Secret. With `none` they do not.
 */
export const CERTIFICATE_OPTION = "hawser.dev/certificate";
const CERTIFICATE_OPTIONS = ["default", "none"] as const;
export type CertificateOption = (typeof CERTIFICATE_OPTIONS)[number];

const MODES: Record<ListenerMode, { kinds: RouteKind[]; beginsWith: "http" | "tls" | "tcp" }> = {
  http: { kinds: ["HTTPRoute", "GRPCRoute"], beginsWith: "http" },
  https: { kinds: ["HTTPRoute", "GRPCRoute"], beginsWith: "tls" },
  terminate: { kinds: ["TLSRoute"], beginsWith: "tls" },
  passthrough: { kinds: ["TLSRoute"], beginsWith: "tls" },
  tcp: { kinds: ["TCPRoute"], beginsWith: "tcp" },
};

export function idOf({ owner, name }: Pick<Listener, "owner" | "name">): string {
  return `${describeObject(owner)} ${name}`;
}

/** Routes attach to it, whatever becomes of its certificates. */
export function isAccepted(listener: Listener): listener is Listener & { mode: ListenerMode } {
  return listener.mode !== undefined && !faultOn("Accepted", listener.faults);
}

function modeOf({ protocol, tls }: ListenerSpec): ListenerMode | undefined {
  if (protocol === "TLS") return tls?.mode === "Passthrough" ? "passthrough" : "terminate";
  return (["http", "https", "tcp"] as const).find((mode) => mode.toUpperCase() === protocol);
}

function certificateOptionOf({ tls }: ListenerSpec, joins: boolean): CertificateOption | undefined {
  if (!joins || tls?.certificateRefs?.length) return undefined;
  return CERTIFICATE_OPTIONS.find((one) => one === tls?.options?.[CERTIFICATE_OPTION]);
}

function refusalOf(spec: ListenerSpec, field: Field, joins: boolean): Fault | undefined {
  const { protocol, port, hostname, tls } = spec;
  const mode = modeOf(spec);
  const refuse = (reason: string, place: string, cause: string, remedy?: string): Fault => {
    return { type: "Accepted", reason, field: [...field, place], cause, remedy };
  };
  if (!mode) {
    const cause = protocol === "UDP" ? "HAProxy does not relay UDP" : `hawser does not speak ${protocol}`;
    return refuse("UnsupportedProtocol", "protocol", cause, "Use HTTP, HTTPS, TLS or TCP.");
  }
  if (hostname && !isHostPattern(hostname)) return refuse("UnsupportedValue", "hostname", "is not a host name");
  if (mode === "https" && tls?.mode === "Passthrough")
    return refuse("UnsupportedValue", "tls", "HTTPS cannot be passed through", "Use the protocol TLS.");
  // One of them may be meant to keep clients out.
  if (Object.keys(tls?.options ?? {}).length > (certificateOptionOf(spec, joins) ? 1 : 0)) {
    const remedy = `Remove it. On the main address, ${CERTIFICATE_OPTION} may be default or none, in place of certificateRefs.`;
    return refuse("UnsupportedValue", "tls", "has an option that hawser cannot follow", remedy);
  }
  if (!joins || ((mode === "http" || mode === "https") && USUAL_PORTS[mode] === port)) return undefined;
  const cause = "the main address has only HTTP on port 80 and HTTPS on port 443";
  return refuse("PortUnavailable", "port", cause, "Put this listener into a Gateway with an address of its own.");
}

export function listenerOf(owner: ObjectRef, spec: ListenerSpec, position: number, joins: boolean): Listener {
  const [field, mode] = [["spec", "listeners", position], modeOf(spec)];
  const possible = mode ? MODES[mode].kinds : [];
  const asked = spec.allowedRoutes?.kinds ?? [];
  const named = asked.map(({ group = GATEWAY_GROUP, kind }) => (group === GATEWAY_GROUP ? kind : `${group}/${kind}`));
  const impossible = named.filter((kind) => !possible.some((one) => one === kind));
  const faults = [refusalOf(spec, field, joins) ?? []].flat();
  if (mode && impossible.length > 0) {
    const cause = `${spec.protocol} takes ${possible.join(" and ")}, and not ${impossible.join(" or ")}`;
    faults.push({ type: "ResolvedRefs", reason: "InvalidRouteKinds", field: [...field, "allowedRoutes"], cause });
  }
  return {
    owner,
    name: spec.name,
    field,
    port: spec.port,
    hostname: (mode !== "tcp" && spec.hostname) || ANY_HOST,
    mode,
    kinds: named.length > 0 ? possible.filter((kind) => named.includes(kind)) : possible,
    namespaces: { from: "Same", ...spec.allowedRoutes?.namespaces },
    certificateRefs: spec.tls?.certificateRefs ?? [],
    certificateOption: certificateOptionOf(spec, joins),
    faults,
  };
}

function conflictOf(own: Listener, rival: Listener): Fault | undefined {
  if (own === rival || !own.mode || !rival.mode) return undefined;
  const isSameKind = MODES[own.mode].beginsWith === MODES[rival.mode].beginsWith;
  if (isSameKind && own.hostname !== rival.hostname) return undefined;
  return {
    type: "Accepted",
    reason: own.mode === rival.mode ? "HostnameConflict" : "ProtocolConflict",
    field: own.field,
    cause: `cannot be told from listener ${rival.name} of ${describeObject(rival.owner)} on port ${own.port}`,
  };
}

/**
 * Marks the listeners that conflict. `owners` are in order: the earlier keeps its own, and within one none does.
 * On the main address, ownership decides between the ListenerSets of two namespaces, and their age does not.
 */
export function markConflicts(owners: readonly (readonly Listener[])[], joins: boolean): void {
  const [first, named] = [new Map<number, Listener>(), new Map<string, Listener[]>()];
  const placeOf = ({ port, hostname }: Listener): string => `${port} ${hostname}`;
  const heldAgainst = (own: Listener): Listener[] =>
    [first.get(own.port) ?? [], named.get(placeOf(own)) ?? []]
      .flat()
      .filter(({ owner }) => !joins || owner.kind === "Gateway" || owner.namespace === own.owner.namespace);
  const mark = (asking: readonly Listener[], rivalsOf: (own: Listener) => readonly Listener[]): Listener[] => {
    for (const own of asking)
      own.faults.push(
        ...rivalsOf(own)
          .flatMap((rival) => conflictOf(own, rival) ?? [])
          .slice(0, 1),
      );
    return asking.filter(isAccepted);
  };
  for (const listeners of owners) {
    // One that has lost to an earlier owner's is no rival for its own neighbours.
    const left = mark(listeners.filter(isAccepted), heldAgainst);
    for (const one of mark(left, ({ port }) => left.filter((other) => other.port === port))) {
      if (!first.has(one.port)) first.set(one.port, one);
      append(named, placeOf(one), one);
    }
  }
}
