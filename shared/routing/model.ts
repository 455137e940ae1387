import type { Finding } from "../base/findings.ts";
import type { Table } from "../base/incremental/graph.ts";
import type { AnyObject, NamespacedName, ObjectRef } from "../base/objects.ts";
import type { Milliseconds } from "../base/quantities.ts";
import type { Profile } from "../settings/profiles.ts";
import type { Test } from "./directives.ts";
import type { Canary, HostPolicy, ListenerPolicy, Policy } from "./policy.ts";
import type { PortClaims } from "./ports.ts";
import type { GatewayService, ObjectStatus } from "./publishing.ts";
import type { Setter } from "./setters.ts";

/* What sources compile their objects to, and all that the renderer knows of them. */

/** The name under which rules without a host are kept. */
export const ANY_HOST = "*";

export const USUAL_PORTS = { http: 80, https: 443 } as const;

export interface ServiceTarget {
  namespace: string;
  name: string;
  /** A port's number or name. Left out, the Service's first port. */
  port?: number | string;
}

/** What holds for a backend where its policy is silent. What is left out here comes from the settings. */
export interface BackendDefaults {
  connectTimeout?: Milliseconds;
  serverTimeout?: Milliseconds;
  tunnelTimeout?: Milliseconds;
  queueTimeout?: Milliseconds;
  retries?: number;
  /** A port's `appProtocol` says what its pods speak. */
  readsAppProtocol: boolean;
  /** A failed connection gives 502 or 504, and 503 means only that there is no endpoint. */
  hasGatewayErrors: boolean;
}

/** The pods behind one port of a Service, and how to talk to them. Rules that share a name must agree on the rest. */
export interface Backend {
  /** HAProxy's name for it. Only an Ingress's holds `_svc_`. */
  name: string;
  /** The object that answers for it. */
  owner: ObjectRef;
  target: ServiceTarget;
  policy: Policy;
  defaults: BackendDefaults;
}

export interface WeightedBackend extends Backend {
  /** Its share of the requests, among the rule's backends. */
  weight: number;
  /** It takes only the requests that it can serve, and leaves the rest to the first backend. A rule has one at most. */
  canary?: Pick<Canary, "header" | "cookie" | "needsMain"> & { guards: Policy; setBy: readonly Setter[] };
}

export interface PathMatch {
  /** As written. */
  path: string;
  /** `unmatched` takes what no other rule of its host does. */
  match: "exact" | "prefix" | "regex" | "unmatched";
  /** A `string-prefix` need not end with a segment. A `whole-regex` heeds case, and must match all of the path. */
  reading?: "string-prefix" | "whole-regex";
}

/** A header or a query argument that must have this value, or one in which this PCRE finds a match. */
export type ValueMatch = { name: string } & ({ value: string } | { pattern: string });

/** All must hold. Of a query argument that stands twice, the first counts; a header's lines are joined by commas. */
export interface Conditions {
  scheme?: "http" | "https";
  /** Holds for `weight` in `total` of the requests that meet the rest. */
  chance?: { weight: number; total: number };
  method?: string;
  headers?: ValueMatch[];
  query?: ValueMatch[];
  test?: Test;
}

export interface Rule extends PathMatch {
  owner: ObjectRef;
  /** Tells the rule from the owner's others on this host, and from those of other kinds' objects with its name. */
  id: string;
  conditions?: Conditions;
  /** For a rule that is tried as a pattern: the plain text that its requests must begin with, in any case. */
  within?: string[];
  /** For the same: the paths whose requests it leaves to other rules, and where it does. */
  except?: (PathMatch & { within?: string[] })[];
  policy: Policy;
  setBy: readonly Setter[];
  /** Without any, a request that the policy does not redirect goes to the default backend. */
  backends: WeightedBackend[];
  /** Takes over while the first backend has no ready endpoints. */
  fallback?: Backend;
  /** The backends that its programs may choose, by `Alternate.name`. */
  alternates?: Record<string, Backend>;
  /** The host's TLS connections go to the first backend unopened. */
  relaysTls?: boolean;
}

export interface HostTls {
  /** Its owner has asked for TLS, with a certificate or without. */
  isListed: boolean;
  /** The first usable one is served. One that was not named for this host counts only if it covers it. */
  certificates: { secret: NamespacedName; owner: ObjectRef; isNamed: boolean; mustCoverHost: boolean }[];
  /** What the wildcard over it does for a handshake: nothing, lend its certificate, or it must not apply. */
  wildcard?: "plain" | "lends" | "barred";
  /** A handshake for it must succeed, also where those for unknown names fail. */
  needsServerName: boolean;
}

/** One listener on a port that is one Gateway's alone. */
export interface Scope extends Pick<GatewayPort, "gateway" | "port" | "podPort"> {
  /** Its host name, or ANY_HOST. */
  listener: string;
}

export interface VirtualHost {
  /** Left out, the host is on the main address. Within one, what its rules leave goes to the wildcards over it. */
  scope?: Scope;
  /** A name, a wildcard, ANY_HOST, or `~` and a regular expression. */
  name: string;
  /** The name for which the rules were written, where this one is another name for that. */
  canonicalName: string;
  /** A wildcard stands for any number of labels, and not for one. */
  isDeep?: boolean;
  owner: ObjectRef;
  /** Of two patterns that match a name, the one whose text sorts first here takes it. */
  created: string;
  policy: HostPolicy;
  setBy: readonly (Setter & { owner: ObjectRef })[];
  tls?: HostTls;
  /** Every request is sent to this name, as `policy.wwwRedirect` says. */
  redirectsTo?: string;
  /** The most specific first. Left out, the host has only a certificate or challenges. */
  rules?: Rule[];
  /** Prefixes take their turn among the patterns, in the order of `rules`. Otherwise the longest wins. */
  triesInOrder?: boolean;
  /** ACME challenges, which come before the rules of any host and meet none of its policy. */
  challenges?: Rule[];
}

/** Hosts on the release's HTTP and HTTPS ports, or on a Gateway's. */
export interface HttpListener {
  protocol: "http";
  hosts: VirtualHost[];
}

/** A port of its own, all of whose connections go to one backend. */
export interface TcpListener extends ListenerPolicy {
  protocol: "tcp";
  port: number;
  backend: Backend;
  /** Left out, as on the HTTP and HTTPS ports. */
  acceptsProxyProtocol?: boolean;
}

/** `terminate` and `passthrough` relay TLS connections by their name, opened or not. */
export type ListenerMode = "http" | "https" | "terminate" | "passthrough" | "tcp";

/** A port of a Gateway. A name belongs to the most specific listener that covers it. */
export interface GatewayPort {
  protocol: "gateway";
  /** Its `namespace/name`. */
  gateway: string;
  /** As clients know it. */
  port: number;
  podPort: number;
  /** One that is closed serves nothing, and keeps its names from the others. */
  listeners: { hostname: string; mode: ListenerMode; certificates: NamespacedName[]; isClosed: boolean }[];
  /** For HTTPS. The authorities are PEM. */
  clientCertificates?: { authorities: string; isRequired: boolean };
}

/** A listener on a Gateway's port that the proxy could not open. */
export interface PortRefusal {
  port: number;
  hostname: string;
  cause: string;
}

/** The connections for one name on a Gateway's port. Its rules have no conditions but chance. */
export interface Stream {
  protocol: "stream";
  scope: Scope;
  name: string;
  endsTls: boolean;
  rules: Rule[];
}

export type Listener = HttpListener | TcpListener | GatewayPort | Stream;

/** One piece of what a source asks for. Pieces are rendered apart, so a change costs only its own. */
export interface Routing {
  listeners: Listener[];
  findings: Finding[];
  /** The object whose ports these are. */
  owner?: ObjectRef;
  /** The owner's status gets the controller's addresses; with ports, once one of them is open. */
  publishes?: boolean;
  status?: ObjectStatus;
  service?: GatewayService;
}

/** One way for objects to ask for traffic. */
export interface Source {
  /**
   * Declares tables of what `use` makes of each piece. The pieces are not kept, since they would double the memory.
   * `refusalsIn` tells what the proxy would not take of one, for its status.
   */
  compile<R>(use: (routing: Routing) => R | undefined, refusalsIn?: (made: R) => PortRefusal[] | undefined): Table<R>[];
  /** What an object would run into, in place of its stored version. Nothing for one that is not this source's. */
  judge(object: AnyObject): Finding[];
  /** The ports of its own that it asks for. `ClusterReader.ports` says who gets each. */
  portClaims?: Table<PortClaims>;
}

const knownDefaults = new WeakMap<Profile, BackendDefaults>();

/** What a profile gives its backends. */
export function backendDefaultsOf(profile: Profile): BackendDefaults {
  const { connectTimeout, serverTimeout, tunnelTimeout, queueTimeout, retries, appProtocol, conventions } = profile;
  const timeouts = { connectTimeout, serverTimeout, tunnelTimeout, queueTimeout };
  const traits = { retries, readsAppProtocol: appProtocol, hasGatewayErrors: conventions === "ingress-nginx" };
  const defaults = knownDefaults.get(profile) ?? { ...timeouts, ...traits };
  knownDefaults.set(profile, defaults);
  return defaults;
}
