import type { NamespacedName, ObjectRef } from "../../base/objects.ts";
import type { Milliseconds } from "../../base/quantities.ts";
import type { Text, TextMap } from "../text.ts";

export interface Timeouts {
  connect?: Milliseconds;
  /** The longest silence from the server. */
  server?: Milliseconds;
  /** The longest silence on an upgraded connection. */
  tunnel?: Milliseconds;
  /** The longest wait for a pod that is below its limit. */
  queue?: Milliseconds;
  /** The longest silence from a client whose request has not ended, where that is more than the setting allows. */
  client?: Milliseconds;
  /** `server` overrides what `Retries` says of time, and only a `schedule` repeats an attempt that has reached it. */
  isDeadline?: true;
}

/** A fault, or a status of the backend's answer. */
export type RetryCondition = "conn-failure" | "empty-response" | "junk-response" | "response-timeout" | number;

export const MOST_RETRIES = 100;

export interface Retries {
  /** Attempts after the first. */
  count?: number;
  on?: RetryCondition[];
  /** Also repeats requests that are not idempotent. */
  anyMethod?: boolean;
  /** Attempts that time out are not repeated once this much time has passed. */
  window?: Milliseconds;
  /** Takes the place of the server timeout. */
  attemptTimeout?: Milliseconds;
  /** A script judges each attempt, so any status can be retried. It overrides `window`. */
  schedule?: {
    backoff: Milliseconds;
    /** The response must begin within this time from the first attempt. */
    deadline?: Milliseconds;
  };
}

export type Balance = "round-robin" | "least-connections" | "random" | "client-address" | "first-free";

export interface Hashing {
  key: Text;
  /** The key picks a group of this many pods, and chance picks one of them. */
  groupSize?: number;
}

export interface AffinityCookie {
  name: string;
  /** Left out, the route's path. */
  path?: string;
  domain?: string;
  secure: "always" | "on-https" | "never";
  sameSite?: "None" | "Lax" | "Strict";
  /** Leaves `SameSite=None` out for browsers that mishandle it. */
  sparesOldBrowsers?: boolean;
  maxAgeSeconds?: number;
  expiresSeconds?: number;
  /** Writes the date as nginx does: `01-Jan-30`. */
  hasShortDate?: boolean;
}

export interface Affinity {
  cookie: AffinityCookie;
  /** The cookie names a pod. Otherwise it is hashed, so that new pods take over their share of the sessions. */
  isPinned: boolean;
  /** A failed attempt is repeated on the session's own pod. */
  staysOnFailure: boolean;
}

/** `h2c` is HTTP/2 without TLS; `as-client` is HTTP or HTTPS, whichever the client used. */
export type Protocol = "http" | "https" | "h2c" | "h2" | "fastcgi" | "as-client";

export const TLS_VERSIONS = ["TLSv1.0", "TLSv1.1", "TLSv1.2", "TLSv1.3"] as const;
export type TlsVersion = (typeof TLS_VERSIONS)[number];

export interface BackendTls {
  /** Holds the client certificate, the authority, or both. */
  secret?: NamespacedName;
  verifies?: boolean;
  /** Holds the authority alone, as its certificate. */
  authoritySecret?: NamespacedName;
  /** Any certificate from the authority passes. Otherwise it must be for `name`, or for the Service. */
  acceptsAnyName?: boolean;
  /** In place of the Secret's authority. */
  authorities?: "system" | { source: ObjectRef; pem: string };
  /** The certificate must have one of these among its alternative names. `name` is then only the SNI. */
  altNames?: { hostnames: string[]; uris: string[] };
  /** Why TLS cannot be spoken as it was asked for. No connection is made. */
  obstacle?: string;
  /** What the backend's certificate must be for. */
  name?: Text;
  /** Sends the name as SNI; without a name, the request's Host. */
  sendsName?: boolean;
  ciphers?: string;
  versions?: { min: TlsVersion; max: TlsVersion };
  /** The protocols to offer, joined by commas. */
  alpn?: string;
}

export interface FastCgi {
  index?: string;
  parameters?: TextMap;
}

/** Replaces text in a response header: a literal, or all of a value that matches a pattern. */
export type Replacement = ({ from: Text } | { pattern: string }) & { to: Text };

/** Changes the cookies whose name matches. False removes an attribute. */
export interface CookieFlags {
  pattern: string;
  attributes: { Secure?: boolean; HttpOnly?: boolean; SameSite?: AffinityCookie["sameSite"] | false };
}

export interface ResponseRewrites {
  /** The first that matches applies. */
  cookieFlags?: CookieFlags[];
  cookieDomain?: Replacement;
  cookiePath?: Replacement;
  redirect?: Replacement;
}

/** How the Ingress takes a share of another Ingress's routes. */
export interface Canary {
  weight: number;
  weightTotal: number;
  /** Without a value or a pattern, `never` picks the main, and `always` or, with `anyValue`, all else the canary. */
  header?: { name: string; value?: string; pattern?: string; anyValue?: boolean; picksMain?: boolean };
  cookie?: string;
  /** Whether the main's affinity also keeps sessions on the canary. */
  isSticky: boolean;
  /** Whether it goes without traffic while the main has no endpoints. */
  needsMain: boolean;
  /** Beyond equal paths: the routes to the same Service port, or those that overlap a path without an equal. */
  reach: "same-service" | "overlapping-paths";
  /** The fields of its own policy that apply. All others are the main's. */
  own: readonly string[];
  /** Its annotations that do nothing on a canary. */
  unusable: string[];
}

export interface HealthCheck {
  /** A number, or the name of one of the Service's ports. Left out, the port that takes the traffic. */
  port?: number | string;
  /** Left out, it is enough that a connection opens. Each status is a number or a range, such as `200-399`. */
  http?: { isTls?: boolean; path: string; statuses: string[]; method?: string; version?: string; host?: string };
  /** It reaches the pod as traffic does: with the same TLS, PROXY protocol and version of HTTP. */
  followsTraffic?: true;
  interval: Milliseconds;
  /** Left out, the interval. */
  timeout?: Milliseconds;
  rise: number;
  fall: number;
  /** While no target is healthy, a listener sends to all of them. */
  failsOpen?: true;
}
