import type { Cidr } from "../../base/addresses.ts";
import type { NamespacedName } from "../../base/objects.ts";
import type { Bytes } from "../../base/quantities.ts";
import type { TlsVersion } from "./backends.ts";

/** A leaky bucket that holds `capacity` requests, and lets `count` of them out in each period. */
export interface RequestRate {
  count: number;
  capacity: number;
}

/** Counted for each client address, over all of the Ingress's routes. */
export interface ClientLimits {
  perSecond?: RequestRate;
  perMinute?: RequestRate;
  /** Requests in flight. */
  connections?: number;
  exempt?: Cidr[];
  rateStatus: number;
  connectionStatus: number;
}

export interface PasswordCheck {
  scheme: "basic" | "digest";
  secret: NamespacedName;
  /** An htpasswd or htdigest file under the key `auth`, or one key for each user. */
  layout: "file" | "map";
  realm: string;
}

export interface GuardPolicy {
  /** 0 is unlimited. */
  bodyLimit?: Bytes;
  allowedSources?: Cidr[];
  deniedSources?: Cidr[];
  /** One passed check (address lists, password, external authentication) admits a request. */
  satisfyAny?: boolean;
  /** Under `satisfyAny`, a denied source may still sign in. */
  deniedMaySignIn?: boolean;
  /** Routes at or below these paths need no password or external authentication. */
  pathsWithoutAuthentication?: string[];
  password?: PasswordCheck;
  clientLimits?: ClientLimits;
  /** What is asked of client certificates without naming an authority. */
  clientCertificateDemand?: Pick<ClientCertificateCheck, "mode" | "subject">;
  /** The Ingress's custom annotations whose rules are guards, with their values. */
  customGuards?: Record<string, string>;
  /** For each response: bytes in a second, and the bytes that go out unthrottled first. */
  bandwidth?: { rate: Bytes; after: Bytes };
  /** The proxy's X-Forwarded headers take the place of the client's, and are not added to them. */
  replacesForwardedHeaders?: boolean;
  /** Handshakes for unknown names fail, so even a host without a certificate must be known by name. */
  needsServerName?: boolean;
  /** The namespace of the Secrets in `spec.tls`. */
  certificateNamespace?: string;
}

export interface ClientCertificateCheck {
  /** The Secret with `ca.crt` and perhaps `ca.crl`. */
  authority: NamespacedName;
  mode: "required" | "optional" | "any-issuer";
  /** A client without a certificate fails the handshake, and gets no HTTP answer. */
  refusesInHandshake?: boolean;
  /** PCRE, searched for in the RFC 2253 subject. */
  subject?: string;
  /** Where a client with a missing or bad certificate is sent. */
  errorPage?: string;
  forwardsCertificate?: boolean;
}

export interface GuardHostPolicy {
  clientCertificate?: ClientCertificateCheck;
  /** An OpenSSL list, for TLS up to 1.2. */
  ciphers?: string;
  tlsVersions?: { min: TlsVersion; max: TlsVersion };
}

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

export interface GuardGlobalPolicy {
  /** Whether TLS clients are offered HTTP/2. */
  http2?: boolean;
  tlsVersions?: { min: string; max: string };
  ciphers?: string;
  rejectsUnknownServerNames?: boolean;
  clientAddress?: ClientAddressPolicy;
  forwarding?: ForwardingPolicy;
  /** Networks, and PCRE patterns for the two headers. */
  blocked?: { sources?: Cidr[]; userAgents?: string[]; referers?: string[] };
  /** All the statuses that limits may answer with. */
  limitStatuses?: number[];
}
