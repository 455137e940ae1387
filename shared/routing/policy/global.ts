import type { Cidr } from "../../base/addresses.ts";
import type { Bytes, Milliseconds } from "../../base/quantities.ts";
import type { BackendDefaults } from "../model.ts";
import type { Block, DerivedVariable } from "../program.ts";
import type { Text } from "../text.ts";
import type { HeaderSource } from "./routing.ts";

export interface ClientAddressPolicy {
  /** The load balancers whose word on the client is taken. Left out, any peer's, for one hop. */
  trusted?: Cidr[];
  proxyProtocol: boolean;
  /** The header that lists the client and the proxies after it, if one is believed. */
  header?: string;
  /** X-Forwarded-Proto, -Host and -Port are believed too. */
  trustsForwardedHeaders: boolean;
}

export interface ForwardingPolicy {
  /** The header that X-Original-Forwarded-For repeats. */
  addressHeader: string;
  /** X-Forwarded-For keeps the addresses that it came with. */
  keepsChain: boolean;
  generatesRequestId: boolean;
  keepsUnderscores: boolean;
}

export interface TlsSessions {
  /** How many are remembered. */
  cached: number;
  lifetime: Milliseconds;
  issuesTickets: boolean;
  /** In base64. Left out, each worker draws its own. */
  ticketKey?: string;
}

/** Limits on the reuse of connections to pods. */
export interface PodConnections {
  /** For each pod. With 0, a connection carries one request. */
  mostIdle?: number;
  mostRequests?: number;
  /** No request takes an older connection. */
  longestUse?: Milliseconds;
}

/** What stays out of the access log, beside the routes that ask for that. */
export interface Unlogged {
  /** Requests that reach no Ingress's backend, and those of closed routes. */
  unrouted?: boolean;
  unknownHosts?: boolean;
  /** PCRE patterns for the path with its query. */
  urls?: string[];
  tcp?: boolean;
}

export interface Tracing {
  /** The client's trace goes on. */
  trustsClient: boolean;
  /** Then the client's word on sampling holds too. */
  followsParent: boolean;
  sampledShare: number;
  spanName?: Text;
}

/** Where spans go, and in what batches. What is left out is as OpenTelemetry has it. */
export interface SpanExport {
  /** `host:port`, perhaps after a scheme. */
  collector?: string;
  serviceName?: string;
  maxQueueSize?: number;
  maxExportBatchSize?: number;
  scheduledDelayMillis?: Milliseconds;
}

/** A line of the access log, in place of the JSON one. */
export interface LogLine {
  text: Text;
  /** How values are written: with `\x22` and a dash for none, for a JSON string, or as they are. */
  escaping: "hex" | "json" | "none";
}

/** What the controller ConfigMap and the settings ask of all traffic. */
export interface GlobalPolicy {
  /** Whether TLS clients are offered HTTP/2. */
  http2?: boolean;
  /** All that they are offered, in place of that. */
  applicationProtocols?: string[];
  tlsVersions?: { min: string; max: string };
  ciphers?: string;
  rejectsUnknownServerNames?: boolean;
  /** An OpenSSL list of groups. */
  curves?: string;
  tlsSessions?: TlsSessions;
  staplesOcsp?: boolean;
  /** No Ingress takes its TLS to the backend from another on its host. */
  keepsBackendTlsApart?: boolean;
  clientAddress?: ClientAddressPolicy;
  /** These peers begin with a PROXY header, and all others without. */
  proxyProtocolPeers?: Cidr[];
  forwarding?: ForwardingPolicy;
  /** A request's URL and headers may be this large on every host, up to the admin's ceiling. */
  requestHeaderRoom?: Bytes;
  /** Header names with dots, underscores and the like reach the pods. */
  keepsOddHeaderNames?: boolean;
  /** Networks, and PCRE patterns for the two headers. */
  blocked?: { sources?: Cidr[]; userAgents?: string[]; referers?: string[] };
  /** All the statuses that limits may answer with. */
  limitStatuses?: number[];
  /** How long an idle client connection is kept. */
  keepAlive?: Milliseconds;
  /** Whose connection ends after each request. */
  closesAfterRequest?: "pod" | "both";
  /** How long a connection may stay half closed. */
  halfClosed?: { client?: Milliseconds; server?: Milliseconds };
  /** A client's connection ends after so many requests. */
  requestsPerConnection?: number;
  /** On one HTTP/2 or HTTP/3 connection of a client. */
  concurrentStreams?: number;
  podConnections?: PodConnections;
  /** For the ports of the TCP services ConfigMap. */
  tcpServices?: { idleTimeout?: Milliseconds; retries?: number };
  unlogged?: Unlogged;
  requestLog?: LogLine;
  connectionLog?: LogLine;
  /** Formats in HAProxy's own words, for where those two are left out. */
  nativeLog?: { request?: string; connection?: string };
  logsEmptyConnections?: boolean;
  /** A line is written once the answer's headers are there. */
  logsEarly?: boolean;
  logsAuthentication?: boolean;
  /** For the requests that reach no open route. */
  tracing?: Tracing;
  spanExport?: SpanExport;
  /** The longest pause in a request's body. */
  bodyTimeout?: Milliseconds;
  httpsRedirectStatus?: number;
  compression?: { types: string[]; minimumSize?: number };
  /** The admin's blocks: one around all others, one that joins each host's, and one that joins each route's. */
  programs?: { outer?: Block; host?: Block; route?: Block };
  variables?: Record<string, DerivedVariable>;
  /** For the responses that no route gives. A route has them in its own policy. */
  addedHeaders?: HeaderSource;
  /** A guard of all traffic is broken, or there are no usable settings. */
  closed: boolean;
  /** A request for /healthz on an unknown host gets 200, as load balancers that were set up for ingress-nginx expect. */
  answersHealthChecks: boolean;
  /** For the backends that no class asks for, such as an authentication service's. */
  ownBackends: BackendDefaults;
  /** Those that rules will ask for, so that their first use takes no reload. */
  classBackends: BackendDefaults[];
  /** The keys of the controller ConfigMap behind each field. */
  setBy: { field: string; key: string; value: string }[];
}
