import { isDeepStrictEqual } from "node:util";
import type { Cidr } from "../../base/addresses.ts";
import type { NamespacedName } from "../../base/objects.ts";
import type { Milliseconds } from "../../base/quantities.ts";

/** A leaky bucket that holds `capacity` requests, and lets `count` of them out in each period. */
export interface RequestRate {
  count: number;
  capacity: number;
}

export const LONGEST_PERIOD: Milliseconds = 86_400_000;

/** Counted for each client address, over all of the Ingress's routes. */
export interface ClientLimits {
  perSecond?: RequestRate;
  perMinute?: RequestRate;
  /** The period of `perMinute`, where that is no minute. */
  period?: Milliseconds;
  /** Requests in flight. */
  connections?: number;
  exempt?: Cidr[];
  rateStatus: number;
  connectionStatus: number;
}

/** A limit on connections alone does not take the place of a rate. Only clients that both exempt stay so. */
export function withUsualRate(written: ClientLimits, usual: ClientLimits): ClientLimits | undefined {
  if (written.perSecond || written.perMinute) return undefined;
  const { connections, connectionStatus } = written;
  const exempt = usual.exempt?.filter((one) => written.exempt?.some((other) => isDeepStrictEqual(one, other)));
  return { ...usual, connections, connectionStatus, exempt: exempt?.length ? exempt : undefined };
}

export interface ForwardedAddress {
  /** In lower case. It holds addresses, of which the last is the nearest. */
  header?: string;
  /** The peers whose header is believed. Left out, any peer's, for one hop. */
  trusted?: Cidr[];
  /** Trusted addresses in the header are passed over too. */
  skipsTrusted?: boolean;
  /** It does not hold for the host's blocks. */
  isOfRoute?: boolean;
}

export interface PasswordCheck {
  scheme: "basic" | "digest";
  secret: NamespacedName;
  /** An htpasswd or htdigest file under the key `auth`, or one key for each user. */
  layout: "file" | "map";
  realm: string;
  /** The pod gets the Authorization header too. */
  isPassedOn?: boolean;
}

export interface ClientCertificateCheck {
  /** The Secret with `ca.crt` and perhaps `ca.crl`. */
  authority: NamespacedName;
  /** The authority is the Secret's own certificate, in `tls.crt`. */
  isOwnCertificate?: boolean;
  mode: "required" | "optional" | "any-issuer";
  /** A client without a certificate fails the handshake, and gets no HTTP answer. */
  refusesInHandshake?: boolean;
  /** PCRE, searched for in the RFC 2253 subject. */
  subject?: string;
  /** Where a client with a missing or bad certificate is sent. */
  errorPage?: string;
  forwardsCertificate?: boolean;
}
