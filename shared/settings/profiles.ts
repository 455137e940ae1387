import { z } from "zod";
import { bytes, section, time } from "./values.ts";

/** What a profile decides, with the values of `standard`. docs/settings.md says what each means. */
const COLUMNS = {
  httpsRedirect: z.boolean().prefault(false),
  keepTrailingSlash: z.boolean().prefault(true),
  hsts: z.boolean().prefault(false),
  bodyLimit: bytes.prefault("0"),
  connectTimeout: time.optional(),
  serverTimeout: time.optional(),
  tunnelTimeout: time.optional(),
  queueTimeout: time.optional(),
  retries: z.int().min(0).max(100).optional(),
  websockets: z.enum(["all", "listed"]).prefault("all"),
  appProtocol: z.boolean().prefault(false),
  rateLimitStatus: z.int().min(400).max(599).prefault(429),
  rateLimitBurst: z.int().min(1).max(100).prefault(1),
  bandwidthUnit: z.enum(["bytes", "kilobytes"]).prefault("bytes"),
  corsCredentials: z.boolean().prefault(false),
  authRealm: z.string().prefault("Restricted"),
  authRefusal: z.enum(["unauthorized", "as-answered"]).prefault("unauthorized"),
  redirectScope: z.enum(["hosts", "paths"]).prefault("hosts"),
  wwwRedirect: z.enum(["to-counterpart", "to-rule-host"]).prefault("to-counterpart"),
  defaultBackendTakesUnmatchedPaths: z.boolean().prefault(true),
  regexScope: z.enum(["ingress", "namespace"]).prefault("ingress"),
  implementationSpecific: z.enum(["prefix", "string-prefix", "string-prefix-or-regex"]).prefault("prefix"),
  hostOwnership: z.enum(["namespace", "shared"]).prefault("namespace"),
  unmatchedPaths: z.enum(["cluster-default", "oldest-ingress"]).prefault("cluster-default"),
  slashRedirect: z.boolean().prefault(false),
  mismatchedCertificate: z.enum(["serve", "use-default"]).prefault("serve"),
  forwardedHeaders: z.enum(["append", "replace"]).prefault("append"),
  /** The `haproxy.` keys of the ConfigMap apply, and so do the other habits of HAProxy Technologies' controller. */
  followsHaproxytech: z.boolean().prefault(false),
  /** Settles the remaining small differences between hawser's own behaviour and ingress-nginx's. */
  conventions: z.enum(["standard", "ingress-nginx"]).prefault("standard"),
};

export type Profile = z.output<z.ZodObject<typeof COLUMNS>>;
type Row = z.input<z.ZodObject<typeof COLUMNS>>;

/** The defaults behind each IngressClass, where they are not those of `standard`. */
export const PROFILES = {
  standard: {},
  "ingress-nginx": {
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
    connectTimeout: "2s",
    serverTimeout: "15s",
    tunnelTimeout: "5m",
    queueTimeout: "15s",
    retries: 0,
    websockets: "listed",
    appProtocol: true,
    implementationSpecific: "string-prefix-or-regex",
  },
  haproxytech: {
    httpsRedirect: true,
    connectTimeout: "5s",
    serverTimeout: "50s",
    tunnelTimeout: "1h",
    queueTimeout: "5s",
    rateLimitStatus: 403,
    authRealm: "Protected-Content",
    implementationSpecific: "string-prefix",
    followsHaproxytech: true,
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
