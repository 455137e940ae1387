import type { NamespacedName } from "../../base/objects.ts";
import type { Milliseconds } from "../../base/quantities.ts";
import type { Block, HeaderChange, Rewrite } from "../program.ts";
import type { Text } from "../text.ts";

export interface HttpsRedirect {
  /** Hosts that have TLS redirect. */
  withTls?: boolean;
  /** Nobody has said otherwise, so on hosts that have TLS the routes that ask for credentials redirect. */
  beforeCredentials?: boolean;
  /** All hosts redirect. */
  always?: boolean;
  /** In place of the one that the settings give. */
  status?: 301;
  keepTrailingSlash?: boolean;
  /** Routes whose path begins with one of these do not redirect. */
  exemptPaths?: string[];
}

export interface Redirect {
  status: number;
  location: Text;
}

export interface Cors {
  /** `*` alone, or lower-case origins, whose first label may be `*`. */
  origins: string[];
  methods: string;
  headers: string;
  exposedHeaders?: string;
  maxAge: number;
  credentials: boolean;
}

/** A ConfigMap whose entries are headers. */
export interface HeaderSource {
  configMap: NamespacedName;
  direction: "request" | "response";
  /** Reads a value. It throws InvalidValue. */
  parseValue(text: string): Text;
  /** Lower case. Left out, any name. */
  allowedNames?: string[];
  annotation?: string;
}

export interface RoutingPolicy {
  /** The paths are regular expressions. */
  regexPaths?: boolean;
  /** What the backend receives; the captures come from the route's path. */
  rewrite?: Omit<Rewrite, "pattern">;
  httpsRedirect?: HttpsRedirect;
  /** Plain HTTP that is not redirected gets 404. */
  refusesPlainHttp?: boolean;
  /** Only the routes with these paths take WebSockets. */
  websocketPaths?: string[];
  refusesWebSockets?: boolean;
  redirect?: Redirect;
  /** A request for `/docs` is sent to the rule's own path, `/docs/`. */
  redirectsBarePath?: boolean;
  /** How a redirect to a path is written. */
  redirectStyle?: { isAbsolute: boolean; namesPort: boolean };
  /** Further names for the first rule's host: plain, wildcard, or `~` and a regular expression. */
  aliases?: string[];

  upstreamHost?: Text;
  forwardedPrefix?: Text;
  connectionHeader?: string;
  requestHeaders?: HeaderChange[];
  responseHeaders?: HeaderChange[];
  headerSources?: HeaderSource[];
  hidesServerHeader?: boolean;
  /** The value of Strict-Transport-Security. */
  hsts?: string;
  cors?: Cors;

  /** The route carries one ACME challenge, and nothing else in either direction. */
  answersChallenge?: boolean;
  isUnlogged?: boolean;
  tracing?: { trustsClient: boolean; spanName?: Text };

  /** What a snippet asks for, once a request has reached the route. */
  program?: Block;
  /** What the server-snippets that are not in force on the host would refuse. */
  otherRefusals?: Block[];
  /** HAProxy's own directives, which only an admin's setting lets through. */
  rawBackendLines?: string[];
}

export interface RoutingHostPolicy {
  /** Where a request for `/` is sent. */
  rootRedirect?: Text;
  redirect?: Redirect;
  /** Redirects between the host and its counterpart with or without `www.`. */
  wwwRedirect?: { towards: "counterpart" | "rule-host"; status: number; keepTrailingSlash: boolean };
  /** What a snippet asks for, before the route's own. */
  program?: Block;
}

export interface RoutingGlobalPolicy {
  /** How long an idle client connection is kept. */
  keepAlive?: Milliseconds;
  httpsRedirectStatus?: number;
  compression?: { types: string[]; minimumSize?: number };
}
