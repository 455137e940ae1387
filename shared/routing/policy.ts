import { admitsEveryone, type Cidr } from "../base/addresses.ts";
import type { NamespacedName } from "../base/objects.ts";
import type { Bytes, Milliseconds } from "../base/quantities.ts";
import { type Directive, isForRequests, isRefusal, type PathSubstitution, type Test } from "./directives.ts";
import type {
  Affinity,
  BackendTls,
  Balance,
  Canary,
  FastCgi,
  Hashing,
  HealthCheck,
  Protocol,
  ResponseRewrites,
  Retries,
  Timeouts,
  TlsVersion,
} from "./policy/backends.ts";
import type { Tracing } from "./policy/global.ts";
import {
  type ClientCertificateCheck,
  type ClientLimits,
  type ForwardedAddress,
  type PasswordCheck,
  withUsualRate,
} from "./policy/guards.ts";
import { ACCESS_CHECKS, type Field, guard, lift, plain } from "./policy/roles.ts";
import type { Cors, HeaderSource, HttpsRedirect, PathPart, Redirect } from "./policy/routing.ts";
import type { ListenerPolicy, ServiceLimits } from "./policy/services.ts";
import type { ErrorPages, ExternalAuth, Mirror, ServiceMirror, Waf } from "./policy/subrequests.ts";
import { type Block, canRefuse, type HeaderChange, type Rewrite } from "./program.ts";
import type { Sample, Text } from "./text.ts";

/* What objects ask for, in no dialect's words. Each field says here, and nowhere else, what it means for guards. */

export type * from "./policy/backends.ts";
export type * from "./policy/global.ts";
export type * from "./policy/guards.ts";
export type * from "./policy/routing.ts";
export type * from "./policy/services.ts";
export type * from "./policy/subrequests.ts";

const BY_PARTS = { mergesByParts: true } as const;
const backend = <V>(traits?: typeof BY_PARTS) => plain<V>({ ...traits, isForBackend: true });
const ifRefusing = (program: Block): Block | undefined => (canRefuse(program) ? program : undefined);

export const CORS_HEADERS = {
  methods: "Access-Control-Allow-Methods",
  headers: "Access-Control-Allow-Headers",
  exposedHeaders: "Access-Control-Expose-Headers",
  maxAge: "Access-Control-Max-Age",
  credentials: "Access-Control-Allow-Credentials",
};

const EXTERNAL_AUTH = guard<ExternalAuth>("authentication", "external authentication", {
  decides: (auth) => [auth.url, auth.method, auth.requestHeaders, auth.requestHeaderMap, auth.shortcuts],
});

const UPSTREAM_FIELDS = {
  protocol: backend<Protocol>(),
  backendTls: backend<BackendTls>(BY_PARTS),
  fastcgi: backend<FastCgi>(),
  sendsProxyProtocol: backend<"v1" | "v2" | "v2-ssl" | "v2-ssl-cn">(),
  /** Requests in flight to each pod. Further ones wait. */
  podLimit: backend<number>(),
  /** One request for each connection. */
  closesConnections: backend<boolean>(),
  /** Sends to the Service's cluster IP. */
  viaClusterIp: backend<boolean>(),
  /** Sends to the Service's node port, on the Nodes that have these labels. */
  viaNodes: backend<{ labels: Record<string, string> }>(),
  healthCheck: backend<HealthCheck>(),
  /** How long a pod that is gone or not ready keeps its connections, in place of the setting. */
  drainTimeout: backend<Milliseconds>(),
  balance: backend<Balance>(),
  /** Overrides `balance`. */
  hashing: backend<Hashing>(),
  /** Overrides `hashing`. */
  affinity: backend<Affinity>(),
};

export const RULE_FIELDS = {
  ...UPSTREAM_FIELDS,
  /** A guard is broken, so the routes answer 503. */
  closed: guard<boolean>("other", "a broken guard"),
  /** 0 is unlimited. */
  bodyLimit: plain<Bytes>(),
  allowedSources: guard<Cidr[]>("address", "an allowlist", {
    isOneValue: true,
    decides: (list) => (admitsEveryone(list) ? undefined : list),
  }),
  deniedSources: guard<Cidr[]>("address", "a denylist", { isPartial: true }),
  /** One passed check (address lists, password, external authentication) admits a request. */
  satisfyAny: lift<boolean>(ACCESS_CHECKS),
  /** Under `satisfyAny`, a denied source may still sign in. */
  deniedMaySignIn: lift<boolean>(["address"]),
  /** Routes at or below these paths need no password or external authentication. */
  pathsWithoutAuthentication: lift<string[]>(["authentication"]),
  password: guard<PasswordCheck>("authentication", "a password", { decides: (one) => ({ ...one, realm: "" }) }),
  clientLimits: guard<ClientLimits>("limit", "a rate or connection limit", {
    isPartial: true,
    overDefault: withUsualRate,
  }),
  /** In place of the limits' own. */
  limitStatuses: plain<Partial<Pick<ClientLimits, "rateStatus" | "connectionStatus">>>(BY_PARTS),
  /** A header names the client, for every guard that goes by its address. */
  forwardedAddress: { ...lift<ForwardedAddress>(["address", "limit"]), ...BY_PARTS },
  /** What is asked of client certificates without naming an authority. */
  clientCertificateDemand: guard<Pick<ClientCertificateCheck, "mode" | "subject">>("other", "a client certificate"),
  /** The Ingress's custom annotations whose rules are guards, with their values. */
  customGuards: guard<Record<string, string>>("other", "a custom guard"),
  /** For each response: bytes in a second, and the bytes that go out unthrottled first. */
  bandwidth: plain<{ rate: Bytes; after: Bytes }>(),
  /** The proxy's X-Forwarded headers take the place of the client's, and are not added to them. */
  replacesForwardedHeaders: plain<boolean>(),
  /** Handshakes for unknown names fail, so even a host without a certificate must be known by name. */
  needsServerName: plain<boolean>(),
  /** The namespace of the Secrets in `spec.tls`. */
  certificateNamespace: plain<string>(),

  externalAuth: EXTERNAL_AUTH,
  /** Local variables that are set once the service has answered. They read its answer. */
  authVariables: plain<{ name: string; value: Text }[]>(),
  mirror: plain<Mirror>(),
  serviceMirrors: plain<ServiceMirror[]>(),
  /** With a default backend, the tenant's own Service would answer the requests that were refused. */
  errorPages: lift<ErrorPages>(
    ACCESS_CHECKS,
    ({ statuses }, others) =>
      "fallbackService" in others && statuses.some((status) => status === 401 || status === 403),
  ),
  waf: guard<Waf>("inspection", "the WAF", { isPartial: true, decides: (waf) => (waf.blocks ? waf : undefined) }),
  /** The backend serves the proxy's own requests, with or without TLS. */
  subrequestScheme: backend<"http" | "https">(),

  timeouts: backend<Timeouts>(BY_PARTS),
  retries: backend<Retries>(BY_PARTS),
  /** Overrides the `requestBuffering.enabled` setting. */
  requestBuffering: plain<boolean>(),
  /** Where requests are buffered, a body of unknown length is too, so that the pod can be told its length. */
  measuresBodies: plain<boolean>(),
  /** Larger response headers give 502. */
  responseHeaderLimit: plain<Bytes>(),
  /** Headers of this size must pass, up to the admin's ceiling. For requests it holds on the whole host. */
  requestHeaderRoom: plain<Bytes>(),
  responseHeaderRoom: plain<Bytes>(),
  /** Odd requests are refused, pods get HTTP/1.1, and headers that are meant for the proxy go no further. */
  normalisesMessages: plain<boolean>(),
  responseRewrites: plain<ResponseRewrites>(BY_PARTS),
  canary: plain<Canary>(),
  /** A canary that is switched off. It is no fault that it repeats its main's paths. */
  isIdleCanary: plain<boolean>(),
  /** A Service for the paths of the Ingress's hosts that no rule matches. */
  unmatchedPathsService: plain<NamespacedName>(),
  /** Answers in place of a Service that has no ready endpoints. */
  fallbackService: plain<NamespacedName>(),

  /** The paths are regular expressions. */
  regexPaths: plain<boolean>(),
  /** What the backend receives; the captures come from the route's path. With `replaces`, the target is fixed text. */
  rewrite: plain<
    Omit<Rewrite, "pattern"> & {
      replaces?: PathPart /** They apply in turn, in place of the target. */;
      substitutions?: PathSubstitution[];
    }
  >(),
  httpsRedirect: plain<HttpsRedirect>(BY_PARTS),
  /** Plain HTTP that is not redirected gets 404. */
  refusesPlainHttp: plain<boolean>(),
  /** Only the routes with these paths take WebSockets. */
  websocketPaths: plain<string[]>(),
  refusesWebSockets: plain<boolean>(),
  redirect: plain<Redirect>(),
  /** The answer to a request that has passed the guards, where the rule has no backend to take it. */
  fixedStatus: plain<500 | 503>(),
  /** A request for `/docs` is sent to the rule's own path, `/docs/`. */
  redirectsBarePath: plain<boolean>(),
  /** How a redirect to a path is written. */
  redirectStyle: plain<{ isAbsolute: boolean; namesPort: boolean }>(),
  /** Further names for the first rule's host: plain, wildcard, or `~` and a regular expression. */
  aliases: plain<string[]>(),

  upstreamHost: plain<Text>({ isOneValue: true, header: { in: "request", name: "Host" } }),
  forwardedPrefix: plain<Text>({ isOneValue: true, header: { in: "request", name: "X-Forwarded-Prefix" } }),
  connectionHeader: plain<string>(),
  requestHeaders: plain<HeaderChange[]>(),
  responseHeaders: plain<HeaderChange[]>(),
  headerSources: plain<HeaderSource[]>(),
  /** The pod is not told the client's address in X-Forwarded-For. */
  omitsForwardedFor: plain<boolean>(),
  hidesServerHeader: plain<boolean>(),
  /** The value of Strict-Transport-Security. */
  hsts: plain<string>({ header: { in: "response", name: "Strict-Transport-Security" } }),
  cors: plain<Cors>({ header: { in: "response", name: { origins: "Access-Control-Allow-Origin", ...CORS_HEADERS } } }),

  /** The route carries one ACME challenge, and nothing else in either direction. */
  answersChallenge: lift<boolean>(ACCESS_CHECKS),
  isUnlogged: plain<boolean>(),
  /** Values for the access log, and the bytes that each may have. */
  captures: plain<{ samples: Sample[]; length: number }>(),
  tracing: plain<Tracing>(),

  /** What a snippet asks for, once a request has reached the route. */
  program: guard<Block>("other", "a snippet that refuses requests", { decides: ifRefusing }),
  /** What the server-snippets that are not in force on the host would refuse. */
  otherRefusals: guard<Block[]>("other", "the refusals of another server-snippet"),
  /** What a snippet asks for once all else has been done to a request, and first of all to its answer. */
  directives: guard<Directive[]>("other", "a snippet that refuses requests", {
    decides: (all) => (all.some(isRefusal) ? all.filter(isForRequests) : undefined),
  }),
  /** HAProxy's own directives, which only an admin's setting lets through. */
  rawBackendLines: plain<string[]>(),

  // What a Service asks of every route to it, and of the ports on which hawser listens for it.
  /** What the pods speak, by the Service's port number. */
  protocols: plain<Record<number, Protocol>>(),
  /** Whether the pods speak TLS, by the same number. A port that ends TLS encrypts again for those that do. */
  speaksTls: plain<Record<number, boolean>>(BY_PARTS),
  limits: plain<ServiceLimits>(),
  /** The paths that lead to it take only these requests, ahead of an equal path to another Service. */
  condition: plain<Test>(),
  listeners: plain<ListenerPolicy>({ ...BY_PARTS, holdsFields: true }),
  listenerUpstream: plain<Upstream>({ ...BY_PARTS, holdsFields: true }),
} satisfies Record<string, Field>;

export const HOST_FIELDS = {
  /** A guard of the whole host is broken. */
  closed: guard<boolean>("other", "a broken guard"),
  /** Where a request for `/` is sent. */
  rootRedirect: plain<Text>(),
  redirect: plain<Redirect>(),
  /** Redirects between the host and its counterpart with or without `www.`. */
  wwwRedirect: plain<{
    towards: "counterpart" | "rule-host";
    status: number;
    keepTrailingSlash: boolean;
    namesPort: boolean;
  }>(),
  /** What a snippet asks for, before the route's own. */
  program: guard<Block>("other", "a server-snippet that refuses requests", { decides: ifRefusing }),
  /** For the routes that have none of their own. */
  externalAuth: EXTERNAL_AUTH,
  clientCertificate: guard<ClientCertificateCheck>("other", "a client certificate"),
  /** An OpenSSL list, for TLS up to 1.2. */
  ciphers: plain<string>(),
  tlsVersions: plain<{ min: TlsVersion; max: TlsVersion }>(),
  /** TLS goes to the endpoints untouched. */
  passthrough: lift<boolean>(["authentication", "limit", "inspection"]),
} satisfies Record<string, Field>;

type ValuesOf<Fields extends Record<string, Field>> = { [F in keyof Fields]?: Fields[F]["value"] };

/** How to pick one of a Service's pods and talk to it. */
export type Upstream = ValuesOf<typeof UPSTREAM_FIELDS>;
/** What holds for a whole host. Of the objects that share it, the oldest that sets a field decides. */
export type HostPolicy = ValuesOf<typeof HOST_FIELDS>;
export type Policy = ValuesOf<typeof RULE_FIELDS> & { host?: HostPolicy };
