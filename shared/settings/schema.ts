import { X509Certificate } from "node:crypto";
import { z } from "zod";
import { parseAddress } from "../base/addresses.ts";
import { attempt } from "../base/attempt.ts";
import { gatewaysSchema } from "./gateways.ts";
import { loadBalancersSchema } from "./load-balancers.ts";
import { policiesSchema } from "./policies.ts";
import { PROFILE_NAMES, profilesSchema } from "./profiles.ts";
import { publishingSettings } from "./publishing.ts";
import { trafficSettings } from "./traffic.ts";
import { bytes, globs, hostGlobs, namespacedName, section, time } from "./values.ts";

const nameserver = z.string().refine((text) => {
  const match = /^(?:\[(.+)\]|([^:]+)):\d{1,5}$/.exec(text);
  return parseAddress(match?.[1] ?? match?.[2] ?? text) !== undefined;
}, "expected an IP address, with or without a port");

function holdsCertificates(text: string): boolean {
  return text.split(/^(?=-----BEGIN )/m).every((block, position) => {
    const isPreamble = position === 0 && block.split("\n").every((line) => /^\s*(#|$)/.test(line));
    return isPreamble || (block.startsWith("-----BEGIN CERTIFICATE-----") && attempt(() => new X509Certificate(block)));
  });
}

const referenceGrant = z.strictObject({
  from: globs.min(1),
  to: globs.min(1),
  names: globs.default(["*"]),
  annotations: globs.default(["*"]),
});

const sharedHost = z.strictObject({ hosts: hostGlobs.min(1), namespaces: globs.min(1).default(["*"]) });

export const settingsSchema = section({
  classes: z.record(z.string(), z.enum(PROFILE_NAMES)).default({ hawser: "standard", "hawser-nginx": "ingress-nginx" }),
  defaultClass: z.string().optional(),
  profiles: profilesSchema,

  nginx: section({
    snippets: z.enum(["off", "translate", "raw"]).default("translate"),
    sslPassthrough: z.boolean().default(true),
    allowedResponseHeaders: z.array(z.string()).default([]),
    httpRedirectCode: z
      .preprocess((code) => (typeof code === "string" ? Number(code) : code), z.literal([301, 302, 303, 307, 308]))
      .default(308),
    defaultBackendService: namespacedName.optional(),
    tcpServicesConfigMap: namespacedName.optional(),
  }),

  haproxytech: section({
    patternFiles: z.record(z.string().regex(/^\w[\w.-]*$/, "expected a file name"), z.string()).default({}),
  }),

  policies: policiesSchema,
  loadBalancers: loadBalancersSchema,
  gateways: gatewaysSchema,

  admission: section({
    mode: z.enum(["enforce", "warn"]).default("enforce"),
    addCurrentForms: z.boolean().default(false),
  }),

  // What the admin lets tenants reach beyond their own namespace.
  security: section({
    allowCrossNamespaceReferences: z.boolean().default(false),
    referenceGrants: z.preprocess((value) => value ?? [], z.array(referenceGrant)),
    sharedHosts: z.preprocess((value) => value ?? [], z.array(sharedHost)),
    exclusiveWildcards: z.boolean().default(true),
    allowLocalTargets: z.boolean().default(false),
  }),

  tls: section({
    defaultSecret: namespacedName.optional(),
    caBundle: z.string().refine(holdsCertificates, "expected PEM certificates, and no other PEM block").optional(),
  }),

  dns: section({
    nameservers: z.array(nameserver).default([]),
    clusterDomain: z.hostname().default("cluster.local"),
    searchDomains: z.array(z.hostname()).optional(),
    cacheTime: time.prefault("10s"),
  }),

  reload: section({
    minInterval: time.prefault("1s"),
    maxOldWorkers: z.int().min(1).max(1000).default(8),
    hardStopAfter: time.prefault("15m"),
    drainTimeout: time.prefault("5m"),
  }),
  driftRepair: section({ enabled: z.boolean().default(true), interval: time.prefault("30s") }),

  // The requests that HAProxy makes itself: authentication, mirrored copies, error pages and inspections.
  externalAuth: section({
    timeout: time.prefault("10s"),
    appendPath: z.boolean().default(false),
    cacheEntries: z.int().min(2).max(1_000_000).default(16_384),
  }),
  mirror: section({
    timeout: time.prefault("5s"),
    maxInFlight: z.int().min(1).default(256),
  }),
  customErrorPages: section({ timeout: time.prefault("3s"), coverFailedConnections: z.boolean().default(true) }),
  waf: section({
    timeout: time.prefault("2s"),
    oversizedBody: z.enum(["reject", "inspect-start"]).default("reject"),
  }),
  largeBodies: section({
    maxSize: bytes.refine((value) => value >= 2 ** 16 && value <= 2 ** 27, "expected 64k to 128m").prefault("1m"),
    maxHeld: z.int().min(1).max(1_000_000).default(128),
    queueTimeout: time.prefault("30s"),
    maxSpooled: bytes.prefault("8g"),
  }),

  templateSnippets: z
    .record(z.string(), z.strictObject({ template: z.string(), guard: z.boolean().default(false) }))
    .nullish()
    .transform((snippets) => snippets ?? {}),
  extraContext: z
    .record(z.string(), z.unknown())
    .nullish()
    .transform((values) => values ?? {}),

  ...trafficSettings,
  ...publishingSettings,
});

export type Settings = z.output<typeof settingsSchema>;

export const DEFAULT_SETTINGS: Settings = settingsSchema.parse({});

/** What the data of the controller ConfigMap comes to, once it has passed its checks. */
export interface Configuration {
  settings: Settings;
  /** The keys beside the settings, as written. */
  configMap: Readonly<Record<string, string>>;
  /** There are no usable settings, so nothing is served. */
  isUnconfigured?: true;
}
