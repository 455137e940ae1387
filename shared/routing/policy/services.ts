import type { Cidr } from "../../base/addresses.ts";
import type { NamespacedName } from "../../base/objects.ts";
import type { Protocol, TlsVersion } from "./backends.ts";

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
