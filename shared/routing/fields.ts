import { admitsEveryone } from "../base/addresses.ts";
import type { HostPolicy, Policy } from "./policy.ts";
import type { Block } from "./program.ts";
import { canRefuse } from "./program.ts";

/* What each field of a policy means. The compiler refuses a field that has no row here. */

export type GuardKind = "address" | "authentication" | "limit" | "inspection" | "other";

interface Common<V> {
  /** `backend` is about the way to the pods, so a canary can have a value of its own. Left out, the whole rule. */
  scope?: "backend";
  /** `parts`: a later policy replaces only the parts that it names. Otherwise lists add up and the last value wins. */
  merges?: "parts";
  /** Its parts are fields of the policy again, for another place. */
  holdsFields?: true;
  /** The header that it sets, or that each of its parts does. */
  header?: { in: "request" | "response"; name: string | { [Part in keyof V]?: string } };
}

/** It can keep a request from a route. */
export interface GuardRole<V = unknown> {
  role: "guard";
  kind: GuardKind;
  words: string;
  /** It stops only some of what a stranger sends. */
  isPartial?: true;
  /** The part of the value that decides who passes, or undefined where all do. Left out, the whole value. */
  decides?(value: V): unknown;
}

/** It can take a request round guards of these kinds. */
interface LiftRole {
  role: "lift";
  kinds: readonly GuardKind[];
  /** Left out, whenever the value is true. */
  applies?(policy: Policy): boolean;
}

export type Field<V = unknown> = Common<V> & ({ role: "plain" } | GuardRole<V> | LiftRole);
type Rows<P> = { [F in keyof P]-?: Field<NonNullable<P[F]>> };

const PLAIN = { role: "plain" } as const;
const PLAIN_PARTS = { role: "plain", merges: "parts" } as const;
const BACKEND = { role: "plain", scope: "backend" } as const;
const BACKEND_PARTS = { ...BACKEND, merges: "parts" } as const;
const BROKEN = { role: "guard", kind: "other", words: "a broken guard" } as const;
const CERTIFICATE = { role: "guard", kind: "other", words: "a client certificate" } as const;
/** Under `satisfyAny`, passing one guard of these kinds is enough. */
export const ACCESS_CHECKS: readonly GuardKind[] = ["address", "authentication"];

const ifRefusing = (program: Block): Block | undefined => (canRefuse(program) ? program : undefined);

export const CORS_HEADERS = {
  methods: "Access-Control-Allow-Methods",
  headers: "Access-Control-Allow-Headers",
  exposedHeaders: "Access-Control-Expose-Headers",
  maxAge: "Access-Control-Max-Age",
  credentials: "Access-Control-Allow-Credentials",
};

const RULE_FIELDS = {
  closed: BROKEN,
  allowedSources: {
    role: "guard",
    kind: "address",
    words: "an allowlist",
    decides: (list) => (admitsEveryone(list) ? undefined : list),
  },
  deniedSources: { role: "guard", kind: "address", words: "a denylist", isPartial: true },
  password: { role: "guard", kind: "authentication", words: "a password", decides: (one) => ({ ...one, realm: "" }) },
  externalAuth: {
    role: "guard",
    kind: "authentication",
    words: "external authentication",
    decides: (auth) => [auth.url, auth.method, auth.requestHeaders, auth.requestHeaderMap, auth.shortcuts],
  },
  clientLimits: { role: "guard", kind: "limit", words: "a rate or connection limit", isPartial: true },
  waf: {
    role: "guard",
    kind: "inspection",
    words: "the WAF",
    isPartial: true,
    decides: (waf) => (waf.blocks ? waf : undefined),
  },
  program: { role: "guard", kind: "other", words: "a snippet that refuses requests", decides: ifRefusing },
  otherRefusals: { role: "guard", kind: "other", words: "the refusals of another server-snippet" },
  customGuards: { role: "guard", kind: "other", words: "a custom guard" },
  clientCertificateDemand: CERTIFICATE,

  satisfyAny: { role: "lift", kinds: ACCESS_CHECKS },
  deniedMaySignIn: { role: "lift", kinds: ["address"] },
  pathsWithoutAuthentication: { role: "lift", kinds: ["authentication"] },
  answersChallenge: { role: "lift", kinds: ACCESS_CHECKS },
  // The tenant's own Service would answer the requests that were refused.
  errorPages: {
    role: "lift",
    kinds: ACCESS_CHECKS,
    applies: ({ errorPages, fallbackService }) =>
      !!fallbackService && !!errorPages?.statuses.some((status) => status === 401 || status === 403),
  },

  protocol: BACKEND,
  backendTls: BACKEND_PARTS,
  fastcgi: BACKEND,
  sendsProxyProtocol: BACKEND,
  closesConnections: BACKEND,
  viaClusterIp: BACKEND,
  viaNodes: BACKEND,
  healthCheck: BACKEND,
  drainTimeout: BACKEND,
  balance: BACKEND,
  hashing: BACKEND,
  affinity: BACKEND,
  timeouts: BACKEND_PARTS,
  retries: BACKEND_PARTS,
  subrequestScheme: BACKEND,

  requestBuffering: PLAIN,
  responseHeaderLimit: PLAIN,
  responseRewrites: PLAIN_PARTS,
  canary: PLAIN,
  isIdleCanary: PLAIN,
  unmatchedPathsService: PLAIN,
  fallbackService: PLAIN,
  bodyLimit: PLAIN,
  bandwidth: PLAIN,
  replacesForwardedHeaders: PLAIN,
  needsServerName: PLAIN,
  certificateNamespace: PLAIN,
  regexPaths: PLAIN,
  rewrite: PLAIN,
  httpsRedirect: PLAIN_PARTS,
  refusesPlainHttp: PLAIN,
  websocketPaths: PLAIN,
  refusesWebSockets: PLAIN,
  redirect: PLAIN,
  redirectsBarePath: PLAIN,
  redirectStyle: PLAIN,
  aliases: PLAIN,
  upstreamHost: { role: "plain", header: { in: "request", name: "Host" } },
  forwardedPrefix: { role: "plain", header: { in: "request", name: "X-Forwarded-Prefix" } },
  connectionHeader: PLAIN,
  requestHeaders: PLAIN,
  responseHeaders: PLAIN,
  headerSources: PLAIN,
  hidesServerHeader: PLAIN,
  hsts: { role: "plain", header: { in: "response", name: "Strict-Transport-Security" } },
  cors: {
    role: "plain",
    header: { in: "response", name: { origins: "Access-Control-Allow-Origin", ...CORS_HEADERS } },
  },
  isUnlogged: PLAIN,
  tracing: PLAIN,
  rawBackendLines: PLAIN,
  authVariables: PLAIN,
  mirror: PLAIN,

  protocols: PLAIN,
  speaksTls: PLAIN_PARTS,
  limits: PLAIN,
  listeners: { ...PLAIN_PARTS, holdsFields: true },
  listenerUpstream: { ...PLAIN_PARTS, holdsFields: true },
} as const satisfies Rows<Omit<Policy, "host">>;

const HOST_FIELDS = {
  closed: BROKEN,
  program: { role: "guard", kind: "other", words: "a server-snippet that refuses requests", decides: ifRefusing },
  clientCertificate: CERTIFICATE,
  passthrough: { role: "lift", kinds: ["authentication", "limit", "inspection"] },
  ciphers: PLAIN,
  tlsVersions: PLAIN,
  rootRedirect: PLAIN,
  redirect: PLAIN,
  wwwRedirect: PLAIN,
} as const satisfies Rows<HostPolicy>;

type NamesIn<Table, Row> = { [F in keyof Table & string]: Table[F] extends Row ? F : never }[keyof Table & string];
type Names<Row> = NamesIn<typeof RULE_FIELDS, Row> | `host.${NamesIn<typeof HOST_FIELDS, Row>}`;
type PartsOf<V> = V extends readonly unknown[] | string | number | boolean ? never : keyof V & string;
type PathsIn<P> = { [F in keyof P & string]: F | `${F}.${PartsOf<NonNullable<P[F]>>}` }[keyof P & string];

export type FieldName = Names<unknown>;
export type Guard = Names<{ role: "guard" }>;
/** A field, or one of its parts, such as `timeouts.server`. */
export type FieldPath = PathsIn<Omit<Policy, "host">> | `host.${PathsIn<HostPolicy>}`;

export const FIELDS = Object.fromEntries([
  ...Object.entries(RULE_FIELDS),
  ...Object.entries(HOST_FIELDS).map(([name, row]) => [`host.${name}`, row]),
]) as Readonly<Record<FieldName, Field> & Record<Guard, GuardRole>>;
export const FIELD_NAMES = Object.keys(FIELDS) as FieldName[];

export function fieldOf(path: FieldPath): FieldName {
  return path.split(".", path.startsWith("host.") ? 2 : 1).join(".") as FieldName;
}

export function valueAt(policy: Policy, path: FieldPath): unknown {
  return path.split(".").reduce<unknown>((value, name) => Object(value)[name], policy);
}

/** The fields that have a value, and for those that merge by parts, the parts. */
export function pathsIn(policy: Policy): FieldPath[] {
  return FIELD_NAMES.flatMap((field) => {
    const value = valueAt(policy, field);
    if (value === undefined || value === null) return [];
    return FIELDS[field].merges ? Object.keys(value).map((part) => `${field}.${part}` as FieldPath) : field;
  });
}

/** Whether two paths name the same behaviour, or one holds the other. */
export function overlaps(a: string, b: string): boolean {
  const [first = "", second = ""] = [a, b].map((path) =>
    FIELDS[fieldOf(path as FieldPath)].holdsFields ? `${path.slice(path.indexOf(".") + 1)}.` : `${path}.`,
  );
  return first.startsWith(second) || second.startsWith(first);
}

function mergeField(field: string, earlier: unknown, value: object): unknown {
  if (Array.isArray(earlier)) return earlier.concat(value);
  if (field === "host") return mergePolicies([earlier ?? {}, value]);
  return earlier && FIELDS[field as FieldName]?.merges ? { ...earlier, ...value } : value;
}

/** A later policy's values come on top of an earlier one's, each as its row says. */
export function mergePolicies<P extends object>(policies: readonly P[]): P {
  const merged: Record<string, unknown> = {};
  for (const policy of policies) {
    for (const field in policy) {
      const value = policy[field];
      if (value !== undefined) merged[field] = mergeField(field, merged[field], value as object);
    }
  }
  return merged as P;
}
