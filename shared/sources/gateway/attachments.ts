import { describeObject } from "../../base/findings.ts";
import { GATEWAY_GROUP, type ParentRef, type Route } from "../../base/gateway-objects.ts";
import { keyOf, splitKey } from "../../base/objects.ts";
import { intersection, namesOver } from "../../routing/listener-names.ts";
import { ANY_HOST, type ListenerMode } from "../../routing/model.ts";
import type { Context } from "./context.ts";
import type { Fault } from "./faults.ts";
import type { Parent } from "./gateways.ts";
import { isAccepted, type Listener } from "./listeners.ts";
import { admits } from "./references.ts";

/** What comes of one of a route's `parentRefs` that names something of hawser's. */
export interface Attachment {
  parentRef: ParentRef;
  parent: Parent;
  fault?: Fault;
  /** With the names whose requests the route gets there. */
  listeners: { listener: Listener & { mode: ListenerMode }; names: string[] }[];
  /** The listeners that would take it too if they were accepted. They count it all the same. */
  idle?: Listener[];
}

/** The Gateway or ListenerSet that the reference names. Nothing for another kind, such as a mesh's Service. */
export function parentOf({ metadata }: Route, parentRef: ParentRef) {
  const { group = GATEWAY_GROUP, kind = "Gateway", namespace = metadata.namespace ?? "", name } = parentRef;
  const known = (["Gateway", "ListenerSet"] as const).find((one) => one === kind);
  return known && group === GATEWAY_GROUP ? { kind: known, namespace, name } : undefined;
}

function sharedNames({ spec }: Route, { hostname }: Listener): string[] {
  const asked = spec?.hostnames?.length ? spec.hostnames : [ANY_HOST];
  return [...new Set(asked.flatMap((name) => intersection(name, hostname) ?? []))];
}

function attach(context: Context, route: Route, parentRef: ParentRef, parent: Parent, position: number): Attachment {
  const [{ sectionName, port }, { kind, metadata }] = [parentRef, route];
  const [subject, { namespace = "" }] = [describeObject(parent.ref), metadata];
  const refuse = (reason: string, cause: string, remedy?: string, reads?: Fault["reads"]): Attachment => {
    const field = ["spec", "parentRefs", position];
    return { parentRef, parent, listeners: [], fault: { type: "Accepted", reason, field, cause, remedy, reads } };
  };
  if (kind === "UDPRoute") return refuse("UnsupportedValue", "HAProxy does not relay UDP");
  if (parent.refusal) {
    const { reason, cause, remedy, field } = parent.refusal;
    // One without a field is a finding, which may quote an annotation.
    const isPrivate = field.length === 0 && namespace !== parent.ref.namespace;
    return refuse("NoMatchingParent", `${subject} is not accepted: ${isPrivate ? reason : cause}`, remedy);
  }
  const named = parent.listeners.filter(
    (one) => (sectionName ?? one.name) === one.name && (port ?? one.port) === one.port,
  );
  const which = [sectionName && ` ${sectionName}`, port && ` on port ${port}`].filter(Boolean).join("");
  if (named.length === 0) return refuse("NoMatchingParent", `${subject} has no listener${which}`);
  const ofKind = named.filter(isAccepted).filter(({ kinds }) => kinds.includes(kind));
  if (ofKind.length === 0)
    return refuse("NotAllowedByListeners", `${subject} has no accepted listener${which} that takes this kind`);
  const isOpen = ({ namespaces, owner }: Listener): boolean =>
    admits(context.cluster, namespaces, owner.namespace, namespace);
  const open = ofKind.filter(isOpen);
  if (open.length === 0) {
    const isByLabel = ofKind.some(({ namespaces }) => namespaces.from === "Selector");
    const reads = isByLabel && !context.cluster.objects.Namespace.get(namespace) ? "Namespace" : undefined;
    const cause = `${subject} takes no routes from ${namespace}`;
    return refuse("NotAllowedByListeners", cause, "Ask its owner to widen allowedRoutes.", reads);
  }
  const matching = open.filter((listener) => sharedNames(route, listener).length > 0);
  if (matching.length === 0) {
    const hostnames = [...new Set(open.map(({ hostname }) => hostname))].join(", ");
    return refuse(
      "NoMatchingListenerHostname",
      `none of the route's hostnames is among those of ${subject}: ${hostnames}`,
    );
  }
  // On the main address, a stranger's ListenerSet would otherwise make a name's owner give it up.
  const counts = (owner: string): boolean =>
    !parent.joins || [namespace, parent.ref.namespace, splitKey(parent.gateway).namespace].includes(owner);
  // A name's requests go to its most specific listener, and to no other.
  const listenerFor = (name: string, { port }: Listener): string | undefined =>
    namesOver(name).find((hostname) => context.listeningTo(parent.gateway, port, hostname).some(counts));
  const listeners = matching.map((listener) => ({
    listener,
    names: sharedNames(route, listener).filter((name) => listenerFor(name, listener) === listener.hostname),
  }));
  const idle = named.filter(
    (one) => !isAccepted(one) && one.kinds.includes(kind) && isOpen(one) && sharedNames(route, one).length > 0,
  );
  return { parentRef, parent, listeners, idle };
}

export function attachmentsOf(context: Context, route: Route): Attachment[] {
  return (route.spec?.parentRefs ?? []).flatMap((parentRef, position) => {
    const named = parentOf(route, parentRef);
    const parent = named && context.parent(describeObject(named));
    return parent ? attach(context, route, parentRef, parent, position) : [];
  });
}

/** For the parents that nobody has, which may be meant as hawser's. */
export function missingParents({ cluster }: Context, route: Route): Fault[] {
  return (route.spec?.parentRefs ?? []).flatMap((parentRef, position) => {
    const named = parentOf(route, parentRef);
    if (!named || !cluster.covers(named.namespace) || cluster.objects[named.kind].get(keyOf(named))) return [];
    const [field, cause] = [["spec", "parentRefs", position], `${describeObject(named)} does not exist`];
    return { type: "Accepted", reason: "NoMatchingParent", field, cause, reads: named.kind };
  });
}
