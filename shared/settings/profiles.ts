import { z } from "zod";
import { bytes, section, time } from "./values.ts";

const flag = z.boolean();

/** What a profile decides. docs/settings.md says what each means. */
const COLUMNS = {
  httpsRedirect: flag,
  keepTrailingSlash: flag,
  hsts: flag,
  bodyLimit: bytes,
  connectTimeout: time.optional(),
  serverTimeout: time.optional(),
  tunnelTimeout: time.optional(),
  queueTimeout: time.optional(),
  retries: z.int().min(0).max(100).optional(),
  websockets: z.enum(["all", "listed"]),
  appProtocol: flag,
  rateLimitStatus: z.int().min(400).max(599),
  rateLimitBurst: z.int().min(1).max(100),
  bandwidthUnit: z.enum(["bytes", "kilobytes"]),
  corsCredentials: flag,
  authRealm: z.string(),
  authRefusal: z.enum(["unauthorized", "as-answered"]),
  redirectScope: z.enum(["hosts", "paths"]),
  wwwRedirect: z.enum(["to-counterpart", "to-rule-host"]),
  defaultBackendTakesUnmatchedPaths: flag,
  regexScope: z.enum(["ingress", "namespace"]),
  implementationSpecific: z.enum(["prefix", "string-prefix", "string-prefix-or-regex"]),
  hostOwnership: z.enum(["namespace", "shared"]),
  unmatchedPaths: z.enum(["cluster-default", "oldest-ingress"]),
  slashRedirect: flag,
  mismatchedCertificate: z.enum(["serve", "use-default"]),
  forwardedHeaders: z.enum(["append", "replace"]),
  /** Settles the remaining small differences between hawser's own behaviour and ingress-nginx's. */
  conventions: z.enum(["standard", "ingress-nginx"]),
};

export type Profile = z.output<z.ZodObject<typeof COLUMNS>>;
type Row = z.input<z.ZodObject<typeof COLUMNS>>;

const STANDARD: Row = {
  httpsRedirect: false,
  keepTrailingSlash: true,
  hsts: false,
  bodyLimit: "0",
  websockets: "all",
  appProtocol: false,
  rateLimitStatus: 429,
  rateLimitBurst: 1,
  bandwidthUnit: "bytes",
  corsCredentials: false,
  authRealm: "Restricted",
  authRefusal: "unauthorized",
  redirectScope: "hosts",
  wwwRedirect: "to-counterpart",
  defaultBackendTakesUnmatchedPaths: true,
  regexScope: "ingress",
  implementationSpecific: "prefix",
  hostOwnership: "namespace",
  unmatchedPaths: "cluster-default",
  slashRedirect: false,
  mismatchedCertificate: "serve",
  forwardedHeaders: "append",
  conventions: "standard",
};

/** The defaults behind each IngressClass. */
export const PROFILES = {
  standard: STANDARD,
  "ingress-nginx": {
    ...STANDARD,
    httpsRedirect: true,
    keepTrailingSlash: false,
    hsts: true,
    bodyLimit: "1m",
    connectTimeout: "5s",
    serverTimeout: "60s",
    retries: 2,
    rateLimitStatus: 503,
    rateLimitBurst: 5,
    bandwidthUnit: "kilobytes",
    corsCredentials: true,
    authRealm: "",
    authRefusal: "as-answered",
    redirectScope: "paths",
    wwwRedirect: "to-rule-host",
    defaultBackendTakesUnmatchedPaths: false,
    regexScope: "namespace",
    implementationSpecific: "string-prefix",
    unmatchedPaths: "oldest-ingress",
    slashRedirect: true,
    mismatchedCertificate: "use-default",
    forwardedHeaders: "replace",
    conventions: "ingress-nginx",
  },
  contour: {
    ...STANDARD,
    connectTimeout: "2s",
    serverTimeout: "15s",
    tunnelTimeout: "5m",
    queueTimeout: "15s",
    retries: 0,
    websockets: "listed",
    appProtocol: true,
    implementationSpecific: "string-prefix-or-regex",
  },
} satisfies Record<string, Row>;

export type ProfileName = keyof typeof PROFILES;
export const PROFILE_NAMES = Object.keys(PROFILES) as ProfileName[];

function profileSchema(row: Record<string, unknown>): z.ZodType {
  const columns = Object.entries<z.ZodType>(COLUMNS);
  return section(Object.fromEntries(columns.map(([name, one]) => [name, name in row ? one.prefault(row[name]) : one])));
}

export const profilesSchema = section(
  Object.fromEntries(PROFILE_NAMES.map((name) => [name, profileSchema(PROFILES[name])])),
) as z.ZodType<Record<ProfileName, Profile>>;

/** The class of objects that name none, where nothing else says. Contour takes them only under its own name alone. */
export function impliedClass(classes: Readonly<Record<string, ProfileName>>): string | undefined {
  const names = Object.keys(classes).filter((name) => classes[name] === "contour");
  return names.join() === "contour" ? "contour" : undefined;
}
