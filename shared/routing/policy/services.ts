import type { Cidr } from "../../base/addresses.ts";
import type { NamespacedName } from "../../base/objects.ts";
import type { Protocol, TlsVersion, Upstream } from "./backends.ts";

/** What a Service asks of every route to it, and of the ports on which hawser listens for it. */
export interface ServicePolicy {
  /** What the pods speak, by the Service's port number. */
  protocols?: Record<number, Protocol>;
  /** Whether the pods speak TLS, by the same number. A port that ends TLS encrypts again for those that do. */
  speaksTls?: Record<number, boolean>;
  limits?: ServiceLimits;
  listeners?: ListenerPolicy;
  listenerUpstream?: Upstream;
}

/** Counted for each port of the Service. */
export interface ServiceLimits {
  /** Connections in use, in all and to each pod, and the requests that may wait for one. */
  pool?: { connections?: number; perPod?: number; waiting: number };
  /** Requests in flight. */
  requests?: number;
  /** Requests in flight that may be retried. */
  retries?: number;
}

/** The values of a port's `appProtocol` that say what its pods speak. */
export const APP_PROTOCOLS: ReadonlyMap<string, Protocol> = new Map([
  ["http", "http"],
  ["https", "https"],
  ["kubernetes.io/h2c", "h2c"],
  ["kubernetes.io/ws", "http"],
]);

export interface TlsTerms {
  versions: { min: TlsVersion; max: TlsVersion };
  /** An OpenSSL list, for TLS 1.2 and older. */
  ciphers: string;
  /** The same for TLS 1.3. */
  suites?: string;
}

export interface ListenerTls extends TlsTerms {
  /** The Service's ports that end TLS. */
  ports: number[];
  /** The first is for clients whose SNI matches none. */
  secrets: NamespacedName[];
  alpn: string[];
}

export interface ListenerPolicy {
  allowedSources?: Cidr[];
  /** Left out, only where the Service has that family or hawser has no other. */
  listensOnIpv6?: boolean;
  tls?: ListenerTls;
}
