// The objects that take the place of one Ingress.
import {
  GATEWAY_GROUP,
  type Gateway,
  type GatewayObjects,
  type ParentRef,
  type Reference,
  type ReferenceGrant,
} from "../../../shared/base/gateway-objects.ts";
import { append } from "../../../shared/base/multimap.ts";
import { keyOf, NAMESPACE_NAME_LABEL, type NamespacedName } from "../../../shared/base/objects.ts";
import type { FieldName } from "../../../shared/routing/fields.ts";
import { ANY_HOST } from "../../../shared/routing/model.ts";
import { JOIN_ANNOTATION } from "../../../shared/sources/gateway/gateways.ts";
import { HTTP_LISTENER, httpsListenerOf, listenerNameOf } from "./listeners.ts";
import { gatewayAnnotations, metadataOf, routeAnnotations, withinNameLimit } from "./metadata.ts";
import { inRuns, type Part } from "./parts.ts";
import type { Subject } from "./subject.ts";

export type HttpRoute = GatewayObjects["HTTPRoute"];
export type Manifest = Gateway | ReferenceGrant | HttpRoute;

/** A Gateway that exists, or the class and the namespace for those that are written. */
export type Parent = { existing: NamespacedName } | { className: string; namespace: string };

export interface Manifests {
  /** What the routes need, and so comes before them. */
  groundwork: (Gateway | ReferenceGrant)[];
  routes: { route: HttpRoute; part: Part }[];
}

const apiVersion = `${GATEWAY_GROUP}/v1`;
/** One more is for HTTP. */
const MOST_HTTPS_LISTENERS = 63;

type IsTaken = (kind: Manifest["kind"], key: string) => boolean;

/** Gives out `shop`, `shop-2` and so on. */
function namer(isTaken: IsTaken): (kind: Manifest["kind"], wanted: NamespacedName) => string {
  const given = new Set<string>();
  return (kind, { namespace, name: wanted }) => {
    for (let count = 1; ; count += 1) {
      const name = withinNameLimit(count > 1 ? `${wanted}-${count}` : wanted);
      const key = keyOf({ namespace, name });
      if (given.has(`${kind} ${key}`) || isTaken(kind, key)) continue;
      given.add(`${kind} ${key}`);
      return name;
    }
  };
}

function hostsOf(parts: readonly Part[]): string[] {
  return [...new Set(parts.flatMap(({ hosts }) => hosts))];
}

function gatewayOf(subject: Subject, hosts: string[], { name, namespace }: NamespacedName, className: string): Gateway {
  const own = subject.view.ref.namespace;
  const listeners = [HTTP_LISTENER, ...hosts.map((host) => httpsListenerOf(subject, host, namespace))];
  const namespaces = { from: "Selector", selector: { matchLabels: { [NAMESPACE_NAME_LABEL]: own } } } as const;
  const annotations = gatewayAnnotations(subject, namespace === own);
  return {
    apiVersion,
    kind: "Gateway",
    metadata: metadataOf(subject, name, namespace, [...annotations, [JOIN_ANNOTATION, "true"]]),
    spec: {
      gatewayClassName: className,
      listeners: namespace === own ? listeners : listeners.map((one) => ({ ...one, allowedRoutes: { namespaces } })),
    },
  };
}

/** A wildcard would also attach to the listeners of the names below it, and so needs its own named. */
function parentRefsOf({ view }: Subject, { name, namespace }: NamespacedName, sections?: string[]): ParentRef[] {
  const reference = { name, ...(namespace !== view.ref.namespace && { namespace }) };
  return sections?.map((sectionName) => ({ ...reference, sectionName })) ?? [reference];
}

function sectionsFor(part: Part, all: readonly string[]): string[] | undefined {
  const isWide = all.length > 1 && all.some((host) => host.startsWith("*"));
  return isWide ? [HTTP_LISTENER.name, ...part.hosts.map(listenerNameOf)] : undefined;
}

/** The references that leave an object's namespace, by the namespace that must grant them. */
function crossingsOf(objects: readonly (Gateway | HttpRoute)[]) {
  const crossings = new Map<string, { from: Gateway | HttpRoute; to: Reference }[]>();
  for (const from of objects) {
    const references =
      from.kind === "Gateway"
        ? from.spec?.listeners?.flatMap(({ tls }) => tls?.certificateRefs ?? [])
        : from.spec?.rules?.flatMap(({ backendRefs = [] }) => backendRefs);
    for (const to of references ?? [])
      if (to.namespace) append(crossings, `${from.kind} ${to.namespace}`, { from, to });
  }
  return [...crossings.values()];
}

export function manifestsOf(
  subject: Subject,
  parts: readonly Part[],
  { parent, replaced, isTaken }: { parent: Parent; replaced: readonly FieldName[]; isTaken: IsTaken },
): Manifests {
  const [{ ref }, nameFor] = [subject.view, namer(isTaken)];
  const nameIn = (kind: Manifest["kind"], namespace: string): string =>
    nameFor(kind, { namespace, name: namespace === ref.namespace ? ref.name : `${ref.namespace}.${ref.name}` });
  const routeOf = (part: Part, parentRefs: ParentRef[]): Manifests["routes"][number] => {
    const annotations = routeAnnotations(subject, [...replaced, ...part.spared]);
    const metadata = metadataOf(subject, nameIn("HTTPRoute", ref.namespace), ref.namespace, annotations);
    const hostnames = part.hosts.includes(ANY_HOST) ? undefined : part.hosts;
    return {
      part,
      route: { apiVersion, kind: "HTTPRoute", metadata, spec: { parentRefs, hostnames, rules: part.rules } },
    };
  };
  const gateways: Gateway[] = [];
  const routes = inRuns(parts, (run) => hostsOf(run).length <= MOST_HTTPS_LISTENERS).flatMap((run) => {
    if ("existing" in parent) return run.map((part) => routeOf(part, parentRefsOf(subject, parent.existing)));
    const [hosts, place] = [hostsOf(run), { namespace: parent.namespace, name: nameIn("Gateway", parent.namespace) }];
    gateways.push(gatewayOf(subject, hosts, place, parent.className));
    return run.map((part) => routeOf(part, parentRefsOf(subject, place, sectionsFor(part, hosts))));
  });
  const grants = crossingsOf([...gateways, ...routes.map(({ route }) => route)]).flatMap((crossings) => {
    const [{ from, to: { namespace = "" } = {} } = {}] = crossings;
    if (!from) return [];
    const kind = from.kind === "Gateway" ? "Secret" : "Service";
    const names = [...new Set(crossings.map(({ to }) => to.name))];
    return inRuns(names, (run) => run.length <= 16).map(
      (run): ReferenceGrant => ({
        apiVersion,
        kind: "ReferenceGrant",
        metadata: metadataOf(subject, nameIn("ReferenceGrant", namespace), namespace, []),
        spec: {
          from: [{ group: GATEWAY_GROUP, kind: from.kind, namespace: from.metadata.namespace ?? "" }],
          to: run.map((name) => ({ group: "", kind, name })),
        },
      }),
    );
  });
  return { groundwork: [...grants, ...gateways], routes };
}
