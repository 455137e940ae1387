import type { KubeObject } from "./objects.ts";
import type { LabelSelector } from "./selector.ts";

/* The parts of Gateway API's objects that hawser reads. An object from a file lacks the API server's defaults. */

export const GATEWAY_GROUP = "gateway.networking.k8s.io";

export interface Reference {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
}

export interface ParentRef extends Reference {
  sectionName?: string;
  port?: number;
}

export interface AllowedNamespaces {
  from?: "All" | "Selector" | "Same" | "None";
  selector?: Partial<LabelSelector>;
}

export interface ListenerSpec {
  name: string;
  port: number;
  protocol: string;
  hostname?: string;
  tls?: { mode?: "Terminate" | "Passthrough"; certificateRefs?: Reference[]; options?: Record<string, string> };
  allowedRoutes?: { namespaces?: AllowedNamespaces; kinds?: { group?: string; kind: string }[] };
}

export interface FrontendTls {
  validation?: { caCertificateRefs: Reference[]; mode?: "AllowValidOnly" | "AllowInsecureFallback" };
}

export interface GatewayClass extends KubeObject<"GatewayClass"> {
  spec?: { controllerName: string; parametersRef?: Reference };
}

export interface Gateway extends KubeObject<"Gateway"> {
  spec?: {
    gatewayClassName: string;
    listeners?: ListenerSpec[];
    addresses?: { type?: string; value?: string }[];
    allowedListeners?: { namespaces?: AllowedNamespaces };
    infrastructure?: {
      labels?: Record<string, string>;
      annotations?: Record<string, string>;
      parametersRef?: Reference;
    };
    tls?: {
      backend?: { clientCertificateRef?: Reference };
      frontend?: { default?: FrontendTls; perPort?: { port: number; tls: FrontendTls }[] };
    };
  };
}

export interface ListenerSet extends KubeObject<"ListenerSet"> {
  spec?: { parentRef: Reference; listeners?: ListenerSpec[] };
}

export interface HeaderModifier {
  set?: { name: string; value: string }[];
  add?: { name: string; value: string }[];
  remove?: string[];
}

export interface PathModifier {
  type: "ReplaceFullPath" | "ReplacePrefixMatch";
  replaceFullPath?: string;
  replacePrefixMatch?: string;
}

export const REDIRECT_STATUSES = [301, 302, 303, 307, 308];

export interface Filter {
  type: string;
  requestHeaderModifier?: HeaderModifier;
  responseHeaderModifier?: HeaderModifier;
  requestRedirect?: { scheme?: string; hostname?: string; port?: number; path?: PathModifier; statusCode?: number };
  urlRewrite?: { hostname?: string; path?: PathModifier };
  requestMirror?: {
    backendRef: Reference & { port?: number };
    percent?: number;
    fraction?: { numerator: number; denominator?: number };
  };
  cors?: {
    allowOrigins?: string[];
    allowMethods?: string[];
    allowHeaders?: string[];
    exposeHeaders?: string[];
    allowCredentials?: boolean;
    maxAge?: number;
  };
  extensionRef?: Reference;
}

export interface BackendRef extends Reference {
  port?: number;
  weight?: number;
  filters?: Filter[];
}

export interface NamedMatch {
  type?: "Exact" | "RegularExpression";
  name: string;
  value: string;
}

/** An HTTPRoute's `method` is a word, and a GRPCRoute's names a service's method. */
export interface RouteMatch {
  path?: { type?: "Exact" | "PathPrefix" | "RegularExpression"; value?: string };
  method?: string | { type?: "Exact" | "RegularExpression"; service?: string; method?: string };
  headers?: NamedMatch[];
  queryParams?: NamedMatch[];
}

export interface RouteRule {
  name?: string;
  matches?: RouteMatch[];
  filters?: Filter[];
  backendRefs?: BackendRef[];
  timeouts?: { request?: string; backendRequest?: string };
  /** These two are in the experimental channel. */
  retry?: { codes?: number[]; attempts?: number; backoff?: string };
  sessionPersistence?: {
    type?: string;
    sessionName?: string;
    absoluteTimeout?: string;
    idleTimeout?: string;
    cookieConfig?: { lifetimeType?: string };
  };
}

export const ROUTE_KINDS = ["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"] as const;
export type RouteKind = (typeof ROUTE_KINDS)[number];

interface RouteOf<K extends RouteKind> extends KubeObject<K> {
  spec?: { parentRefs?: ParentRef[]; hostnames?: string[]; rules?: RouteRule[] };
}

export type Route = { [K in RouteKind]: RouteOf<K> }[RouteKind];

export function isRouteKind(kind: string): kind is RouteKind {
  return ROUTE_KINDS.some((one) => one === kind);
}

export function isRoute(object: KubeObject): object is Route {
  return isRouteKind(object.kind);
}

export interface ReferenceGrant extends KubeObject<"ReferenceGrant"> {
  spec?: {
    from?: { group?: string; kind: string; namespace: string }[];
    to?: { group?: string; kind: string; name?: string }[];
  };
}

export interface BackendTlsPolicy extends KubeObject<"BackendTLSPolicy"> {
  spec?: {
    targetRefs?: (Reference & { sectionName?: string })[];
    validation?: {
      hostname: string;
      caCertificateRefs?: Reference[];
      wellKnownCACertificates?: string;
      subjectAltNames?: { type: "Hostname" | "URI"; hostname?: string; uri?: string }[];
    };
    options?: Record<string, string>;
  };
}

export type GatewayObjects = { [K in RouteKind]: RouteOf<K> } & {
  GatewayClass: GatewayClass;
  Gateway: Gateway;
  ListenerSet: ListenerSet;
  ReferenceGrant: ReferenceGrant;
  BackendTLSPolicy: BackendTlsPolicy;
};
