import { z } from "zod";
import { bytes, section, time } from "./values.ts";

export const PROFILE_NAMES = ["standard", "ingress-nginx", "contour"] as const;
export type ProfileName = (typeof PROFILE_NAMES)[number];

/** The table of values behind an IngressClass. docs/settings.md says what each means. */
function profileSchema(name: ProfileName) {
  const choose = <const T>(standard: T, nginx: T): T => (name === "ingress-nginx" ? nginx : standard);
  const flag = (standard: boolean, nginx: boolean) => z.boolean().default(choose(standard, nginx));
  const either = <const T extends string>(standard: T, nginx: T) =>
    z.enum([standard, nginx]).prefault(choose(standard, nginx));
  const timeout = (usual: Partial<Record<ProfileName, string>>) =>
    usual[name] ? time.prefault(usual[name]) : time.optional();
  const retries = z.int().min(0).max(100);
  return section({
    httpsRedirect: flag(false, true),
    keepTrailingSlash: flag(true, false),
    hsts: flag(false, true),
    bodyLimit: bytes.prefault(choose("0", "1m")),
    connectTimeout: timeout({ "ingress-nginx": "5s", contour: "2s" }),
    serverTimeout: timeout({ "ingress-nginx": "60s", contour: "15s" }),
    tunnelTimeout: timeout({ contour: "5m" }),
    queueTimeout: timeout({ contour: "15s" }),
    retries: name === "standard" ? retries.optional() : retries.default(choose(0, 2)),
    websockets: z.enum(["all", "listed"]).default(name === "contour" ? "listed" : "all"),
    appProtocol: z.boolean().default(name === "contour"),
    rateLimitStatus: z.int().min(400).max(599).default(choose(429, 503)),
    rateLimitBurst: z.int().min(1).max(100).default(choose(1, 5)),
    bandwidthUnit: either("bytes", "kilobytes"),
    corsCredentials: flag(false, true),
    authRealm: z.string().default(choose("Restricted", "")),
    authRefusal: either("unauthorized", "as-answered"),
    redirectScope: either("hosts", "paths"),
    wwwRedirect: either("to-counterpart", "to-rule-host"),
    defaultBackendTakesUnmatchedPaths: flag(true, false),
    regexScope: either("ingress", "namespace"),
    implementationSpecific: z
      .enum(["prefix", "string-prefix", "string-prefix-or-regex"])
      .default(name === "contour" ? "string-prefix-or-regex" : choose("prefix", "string-prefix")),
    hostOwnership: z.enum(["namespace", "shared"]).default("namespace"),
    unmatchedPaths: either("cluster-default", "oldest-ingress"),
    slashRedirect: flag(false, true),
    mismatchedCertificate: either("serve", "use-default"),
    forwardedHeaders: either("append", "replace"),
    /** Settles the remaining small differences between hawser's own behaviour and ingress-nginx's. */
    conventions: either("standard", "ingress-nginx"),
  });
}

export type Profile = z.output<ReturnType<typeof profileSchema>>;

export const profilesSchema = section({
  standard: profileSchema("standard"),
  "ingress-nginx": profileSchema("ingress-nginx"),
  contour: profileSchema("contour"),
});

/** The class of objects that name none, where nothing else says. Contour takes them only under its own name alone. */
export function impliedClass(classes: Readonly<Record<string, ProfileName>>): string | undefined {
  const names = Object.keys(classes).filter((name) => classes[name] === "contour");
  return names.join() === "contour" ? "contour" : undefined;
}
