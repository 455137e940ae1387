import { digest } from "../base/digest.ts";
import type { Finding } from "../base/findings.ts";
import type { ObjectRef, ServicePort } from "../base/objects.ts";
import type { Code, Origin } from "../base/printer.ts";
import type { ServiceTarget } from "../routing/model.ts";
import type { ServiceLimits } from "../routing/policy.ts";
import type { GatewayService, ObjectStatus } from "../routing/publishing.ts";

/**
 * Entries are added in this order and removed in the reverse, so that no request meets a dangling name.
 * A scratch map is written at runtime, and its entries are no items.
 */
export const MAP_ROLES = ["scratch", "data", "values", "routes", "hosts"] as const;
export type MapRole = (typeof MAP_ROLES)[number];

export interface Server {
  name: string;
  address: string;
  port: number;
  ready: boolean;
  /** The words after the address. They all stand here because added servers ignore `default-server`. */
  options: string[];
}

/** What turns endpoints into servers. */
export interface ServerTemplate {
  /** They may hold the placeholders of servers.ts. */
  options: string[];
  pool?: ServiceLimits["pool"];
}

/** All that a backend's servers follow from, besides the endpoints. So pods can move without a new rendering. */
export interface Pods extends ServerTemplate {
  service: string;
  port: ServicePort;
  /** Endpoints that are not ready are left out. */
  isReadyOnly?: true;
  /** HAProxy would refuse the backend without a server. */
  needsServer?: true;
}

export interface Items {
  /** Every section but the generated backends, and the lines that all their `defaults` begin with. */
  config: { lines: Code[]; backendLines: Code[] };
  /** A `defaults` section that backends of one shape share. The state folder and HAPTIC's snippets call it a profile. */
  profile: { name: string; mode: "http" | "tcp"; lines: Code[] };
  /** A backend with directives in its body cannot be added at runtime. */
  backend: { name: string; profile: string; body: Code[]; servers: Server[]; drainTimeout?: number; pods?: Pods };
  /** An ordered map carries its entries, and is replaced whole. Path maps are tried by `rank`, from 1. */
  map: {
    name: string;
    role: MapRole;
    rank?: number;
    ordered?: (readonly [key: string, value: string, origin?: Origin])[];
  };
  entry: { map: string; key: string; value: string };
  /** A path below the state folder. Plain files are read only at a reload. */
  file: { path: string; type: "certificate" | "ca" | "crl" | "plain"; content: string };
  /** A line of the certificate list. features/certificates/wildcards.ts explains the last two fields. */
  sni: { host: string; certificate: string; options: string[]; keyType?: string; except?: string[] };
  /** Lines for the extension point that its name begins with. */
  snippet: { name: string; lines: Code[] };
  finding: { finding: Finding };
  /** Written to the agent's log once, when it appears. */
  logLine: { name: string; level: "info" | "warn"; message: string };
  /** The labels for the answers of one backend of a route, which is named `backend|route`. */
  counted: {
    name: string;
    owner: ObjectRef;
    service: string;
    host: string;
    path: string;
    canary?: { owner: ObjectRef; target: ServiceTarget };
  };
  /** An Ingress whose status gets the controller's addresses. */
  served: { key: string };
  /** The same for a Service of type LoadBalancer, by its key. */
  balanced: { name: string; isIpv4Only: boolean };
  /** A port to add to the user-facing Service, and who asked for it. */
  servicePort: {
    name: string;
    port: number;
    targetPort: number | string;
    protocol: "TCP" | "UDP" | "SCTP";
    owner?: ObjectRef;
  };
  /** The status of one of Gateway API's objects. It is named as `describeObject` names that. */
  status: { name: string } & ObjectStatus;
  gatewayService: GatewayService;
  /** Fields to apply to the status of an object. `namespace` is empty for a cluster-scoped one. */
  statusPatch: {
    apiVersion: string;
    resourceKind: string;
    namespace: string;
    name: string;
    status: Record<string, unknown>;
  };
}

type ItemKind = keyof Items;

/** One independent piece of the desired state. Where owners disagree on an id, the admin's wins. */
export type Item<K extends ItemKind = ItemKind> = {
  [P in K]: { kind: P; origin?: Origin; isAdmins?: true } & Items[P];
}[K];

/** The kinds that HAProxy holds. The rest are for the agent or for other renderers. */
const PROXY_KINDS: ReadonlySet<ItemKind> = new Set(["config", "profile", "backend", "map", "entry", "file", "sni"]);

export function isProxyItem(item: Item): boolean {
  return PROXY_KINDS.has(item.kind);
}

export function idOf(item: Item): string {
  switch (item.kind) {
    case "config":
      return "config";
    case "entry":
      // Joined, the id is one flat string: quicker to look up than a chain of parts, and smaller.
      return ["entry", item.map, item.key].join(" ");
    case "file":
      return `file ${item.path}`;
    case "sni":
      return `sni ${item.host}`;
    case "finding":
      return `finding ${digest(item.finding)}`;
    case "served":
      return `served ${item.key}`;
    case "statusPatch":
      return `statusPatch ${item.apiVersion} ${item.resourceKind} ${item.namespace}/${item.name}`;
    default:
      return `${item.kind} ${item.name}`;
  }
}

export type ItemSet = ReadonlyMap<string, Item>;

export function findItem<K extends ItemKind>(items: ItemSet, kind: K, key?: string): Item<K> | undefined {
  return items.get(key === undefined ? kind : `${kind} ${key}`) as Item<K> | undefined;
}

export function isKind<K extends ItemKind>(item: Item | undefined, kind: K): item is Item & Item<K> {
  return item?.kind === kind;
}
