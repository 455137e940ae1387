import { parseAddress } from "../../base/addresses.ts";
import { GATEWAY_GROUP } from "../../base/gateway-objects.ts";
import type { Condition, ObjectStatus } from "../../routing/publishing.ts";
import { addressFault } from "./addresses.ts";
import type { Resolved, ResolvedGateway, ResolvedParent } from "./compile-gateway.ts";
import { alarmsOf, conditionOf, type Fault, faultOn } from "./faults.ts";
import { idOf, isAccepted, type Listener } from "./listeners.ts";

function pendingFault(
  { front, view, refusals }: ResolvedGateway,
  { port, hostname, field }: Listener,
): Fault | undefined {
  const refusal = refusals?.find((one) => one.port === port && one.hostname === hostname);
  if (refusal) return { type: "Programmed", reason: "Pending", field, cause: refusal.cause };
  if (view.own.joins || front.podPorts[port]) return undefined;
  return { type: "Programmed", reason: "Pending", field, cause: `the Gateway's Service has no port ${port} yet` };
}

function overlapFault({ overlapping }: ResolvedGateway, listener: Listener): Fault | undefined {
  if (!overlapping.includes(idOf(listener))) return undefined;
  const cause = `shares names with another listener on port ${listener.port}, and the more specific one serves them`;
  return { type: "Accepted", reason: "OverlappingHostnames", field: listener.field, cause };
}

function listenerStatus(gateway: ResolvedGateway, parent: ResolvedParent, listener: Resolved, attachedRoutes: number) {
  const { name, kinds, faults, obstacle } = listener;
  const refusal = faultOn("Accepted", faults) ?? (parent.refusal && { ...parent.refusal, reason: "Pending" });
  const conflict = refusal?.reason.endsWith("Conflict") ? refusal : undefined;
  const unserved = conflict ?? (obstacle && { ...obstacle, reason: "Invalid" }) ?? pendingFault(gateway, listener);
  const [
    conflicted = { ...conditionOf("Conflicted", undefined, parent.generation), status: "False", reason: "NoConflicts" },
  ] = alarmsOf("Conflicted", conflict, parent.generation);
  const conditions: Condition[] = [
    conditionOf("Accepted", refusal, parent.generation),
    conditionOf("ResolvedRefs", faultOn("ResolvedRefs", faults), parent.generation),
    conditionOf("Programmed", unserved, parent.generation),
    conflicted,
    ...alarmsOf("OverlappingTLSConfig", overlapFault(gateway, listener), parent.generation),
  ];
  return { name, supportedKinds: kinds.map((kind) => ({ group: GATEWAY_GROUP, kind })), attachedRoutes, conditions };
}

function invalidListeners(invalid: readonly Listener[]): Fault | undefined {
  const cause = `the conditions of ${invalid.map(({ name }) => name).join(", ")} tell why they are not served`;
  const fault: Fault = { type: "Accepted", reason: "ListenersNotValid", field: ["spec", "listeners"], cause };
  return invalid.length > 0 ? fault : undefined;
}

/** `invalid` are the listeners that count against being accepted. */
function acceptance({ refusal, listeners, generation }: ResolvedParent, invalid: readonly Listener[]): Condition {
  const condition = conditionOf("Accepted", refusal ?? invalidListeners(invalid), generation);
  return refusal || invalid.length === listeners.length ? condition : { ...condition, status: "True" };
}

function isServed({ listeners }: ResolvedParent): boolean {
  return listeners.some(({ obstacle }) => !obstacle);
}

function waitOf(gateway: ResolvedGateway, { listeners }: ResolvedParent): Fault | undefined {
  const pending = listeners.flatMap((one) => (!one.obstacle && pendingFault(gateway, one)) || []);
  return addressFault(gateway.view, gateway.front) ?? pending[0];
}

function ownConditions(gateway: ResolvedGateway): Condition[] {
  const { own, sets } = gateway;
  const { refusal, listeners, faults, generation } = own;
  const broken = refusal ?? ([own, ...sets].some(isServed) ? undefined : invalidListeners(listeners));
  const unresolved = listeners.map((one) => faultOn("ResolvedRefs", one.faults)).find(Boolean);
  const isInsecure = listeners.some(({ clientCertificates }) => clientCertificates?.isRequired === false);
  const field = ["spec", "tls", "frontend"];
  const cause = "clients without a valid certificate are let in";
  const insecure: Fault = { type: "Accepted", reason: "ConfigurationChanged", field, cause };
  const refused = listeners.filter((one) => !isAccepted(one));
  return [
    acceptance(own, refused),
    conditionOf("Programmed", broken ? { ...broken, reason: "Invalid" } : waitOf(gateway, own), generation),
    conditionOf(
      "ResolvedRefs",
      faults[0] ?? (unresolved && { ...unresolved, reason: "ListenersNotResolved" }),
      generation,
    ),
    ...alarmsOf("InsecureFrontendValidationMode", isInsecure ? insecure : undefined, generation),
  ];
}

function setConditions(gateway: ResolvedGateway, set: ResolvedParent): Condition[] {
  const unserved = set.listeners.filter(({ obstacle }) => obstacle);
  const wait = waitOf(gateway, set);
  const fault = isServed(set) ? wait && { ...wait, reason: "Pending" } : (set.refusal ?? invalidListeners(unserved));
  return [acceptance(set, unserved), conditionOf("Programmed", fault, set.generation)];
}

/** The status of the Gateway and of each of its ListenerSets. */
export function statusesOf(gateway: ResolvedGateway, routesOn: (listener: string) => number): ObjectStatus[] {
  const { own, sets, front } = gateway;
  const listenersOf = (parent: ResolvedParent) =>
    parent.listeners.map((listener) => listenerStatus(gateway, parent, listener, routesOn(idOf(listener))));
  const addresses = (own.refusal ? [] : (front.addresses ?? [])).map((value) => ({
    type: parseAddress(value) ? "IPAddress" : "Hostname",
    value,
  }));
  const attachedListenerSets = sets.filter(isServed).length;
  return [
    {
      object: own.ref,
      status: { conditions: ownConditions(gateway), listeners: listenersOf(own), addresses, attachedListenerSets },
    },
    ...sets.map((set) => ({
      object: set.ref,
      status: { conditions: setConditions(gateway, set), listeners: set.refusal ? [] : listenersOf(set) },
    })),
  ];
}
