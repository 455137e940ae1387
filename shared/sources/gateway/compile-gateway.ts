import { append } from "../../base/multimap.ts";
import { namesOver } from "../../routing/listener-names.ts";
import type { GatewayPort, PortRefusal, Routing } from "../../routing/model.ts";
import { type Front, serviceOf } from "./addresses.ts";
import { clientCertificateOf, type ListenerTls, tlsOf } from "./certificates.ts";
import type { Context } from "./context.ts";
import { distinct, type Fault, faultOn, isFault, warningOf } from "./faults.ts";
import { type GatewayView, listenersOf, type Parent } from "./gateways.ts";
import { idOf, isAccepted, type Listener } from "./listeners.ts";

/** A listener with its certificates. `obstacle` keeps it from being served, whatever the Gateway's address. */
export type Resolved = Listener & ListenerTls & { obstacle?: Fault };

/** A Gateway or a ListenerSet, with all that its status needs but the number of routes. */
export interface ResolvedParent extends Omit<Parent, "listeners"> {
  listeners: Resolved[];
  faults: Fault[];
}

export interface ResolvedGateway {
  view: GatewayView;
  front: Front;
  own: ResolvedParent;
  sets: ResolvedParent[];
  /** The ids of the listeners that end TLS for a name which another on their port covers too. */
  overlapping: string[];
  /** Known once its ports have been rendered. */
  refusals?: PortRefusal[];
}

function endsTls({ mode }: Listener): boolean {
  return mode === "https" || mode === "terminate";
}

function resolveListener(context: Context, view: GatewayView, listener: Listener): Resolved {
  const tls = tlsOf(context, view, listener);
  const faults = [...listener.faults, ...tls.faults];
  // The main address has a default certificate, as it does for an Ingress.
  const lack = tls.certificates.length === 0 && endsTls(listener) && !view.own.joins;
  const obstacle =
    faultOn("Accepted", faults) ?? (lack && tls.faults[0] ? { ...tls.faults[0], reason: "Invalid" } : undefined);
  return { ...listener, ...tls, faults, obstacle };
}

function overlappingIn(view: GatewayView): string[] {
  const secure = listenersOf(view).filter((one) => isAccepted(one) && endsTls(one));
  const byPlace = new Map(secure.map((one) => [`${one.port} ${one.hostname}`, one]));
  const pairs = secure.flatMap((one) => {
    const wider = namesOver(one.hostname).flatMap((name) => byPlace.get(`${one.port} ${name}`) ?? []);
    return new Set(wider).size > 1 ? wider : [];
  });
  return [...new Set(pairs.map(idOf))];
}

export function resolveGateway(context: Context, view: GatewayView, front: Front): ResolvedGateway {
  const resolve = (parent: Parent, faults: Fault[] = []): ResolvedParent => {
    // The Secrets of an object that is refused are not fetched.
    const listeners = parent.listeners.map((listener) =>
      parent.refusal
        ? { ...listener, certificates: [], obstacle: parent.refusal }
        : resolveListener(context, view, listener),
    );
    return { ...parent, listeners, faults };
  };
  const { clientCertificateRef: reference, ref, refusal } = view.own;
  const identity = reference && !refusal && clientCertificateOf(context, ref, reference);
  const own = resolve(view.own, identity && isFault(identity) ? [identity] : []);
  return { view, front, own, overlapping: overlappingIn(view), sets: view.sets.map((set) => resolve(set)) };
}

/** A refusal that is an error has a finding of its own, and no field. */
export function faultsOf({ refusal, faults, listeners }: ResolvedParent): Fault[] {
  const all = [...(refusal?.field.length ? [refusal] : []), ...faults, ...listeners.flatMap((one) => one.faults)];
  return distinct(all, ({ cause }) => cause);
}

function portsOf({ own, sets, front }: ResolvedGateway): GatewayPort[] {
  const byPort = new Map<number, Resolved[]>();
  for (const parent of [own, ...sets].filter(({ refusal }) => !refusal))
    for (const listener of parent.listeners) append(byPort, listener.port, listener);
  return [...byPort].flatMap(([port, all]) => {
    const [podPort, served] = [front.podPorts[port], all.filter(({ obstacle }) => !obstacle)];
    if (!podPort) return [];
    const listeners = all.flatMap(({ obstacle, hostname, certificates, mode, faults }) => {
      // One that only lacks a certificate keeps its name from the others.
      const holdsName =
        mode && !faults.some(({ type, reason }) => type === "Accepted" && reason !== "NoValidCACertificate");
      return holdsName ? { hostname, certificates, mode, isClosed: obstacle !== undefined } : [];
    });
    const { clientCertificates } = served.find(({ mode }) => mode === "https") ?? {};
    return { protocol: "gateway", gateway: own.gateway, port, podPort, listeners, clientCertificates };
  });
}

/** The listeners that routes attach to, and that serve none for want of a certificate. */
export function closedListenersOf({ own, sets }: ResolvedGateway): [string, true][] {
  return [own, ...sets].flatMap(({ listeners }) =>
    listeners.filter(({ obstacle }) => obstacle).map((one): [string, true] => [idOf(one), true]),
  );
}

export function compileGateway({ cluster }: Context, gateway: ResolvedGateway): Routing {
  const { view, own, sets } = gateway;
  const findings = [own, ...sets].flatMap((parent) => [
    ...parent.findings,
    ...faultsOf(parent).map((fault) => warningOf(parent.ref, fault)),
  ]);
  return { owner: own.ref, listeners: portsOf(gateway), findings, service: serviceOf(cluster, view) };
}
