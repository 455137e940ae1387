import { z } from "zod";
import { cidr } from "../base/addresses.ts";
import { headerName } from "../base/parser.ts";
import { duration } from "../base/quantities.ts";
import { bytes, parsed, section, time } from "./values.ts";

const RETRY_CONDITION =
  "none|conn-failure|empty-response|junk-response|response-timeout|0rtt-rejected|all-retryable-errors|" +
  "401|403|404|408|425|500|501|502|503|504";

/** A sample fetch with its converters. Quotes, spaces and `]` could end the log item around it. */
const sampleExpression = z
  .string()
  .regex(/^[a-z][\w.-]*(\([\w.,:;=/@*+-]*\))?(,[a-z][\w.-]*(\([\w.,:;=/@*+-]*\))?)*$/, "expected a sample expression");

export const LOG_FACILITY =
  /^(kern|user|mail|daemon|auth2?|syslog|lpr|news|uucp|cron2?|ftp|ntp|audit|alert|local[0-7])$/;
const LOG_LEVELS = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"] as const;

const lineBytes = z.int().min(80).max(65_535);

export const logTarget = z.strictObject({
  address: z.string().regex(/^(stdout|stderr|[\w@/.:[\]-]+)$/, "expected stdout, stderr, host:port or a socket path"),
  format: z.enum(["raw", "rfc3164", "rfc5424", "short", "iso", "local", "priority", "timed"]).default("raw"),
  facility: z
    .string()
    .regex(LOG_FACILITY, "expected a syslog facility, such as local0, daemon or user")
    .default("local0"),
  level: z.enum(LOG_LEVELS).optional(),
  minLevel: z.enum(LOG_LEVELS).optional(),
  maxLineBytes: lineBytes.optional(),
});

const bufferSize = bytes.refine((value) => value >= 16_384 && value <= 2 ** 24, "expected 16k to 16m");

/** No timer runs for it, so it may be longer than a timeout. Alt-Svc counts in seconds. */
const altSvcAge = parsed(duration("ms")).refine((ms) => ms === 0 || ms >= 1000, "expected 0, or 1s or more");

const strictness = z.enum(["strict", "lenient"]).default("strict");

/** How HAProxy treats all traffic, whatever the route. */
export const trafficSettings = {
  routing: section({ regexMatchOrder: z.enum(["first", "last"]).default("first") }),
  http: section({
    urls: strictness,
    headerNames: strictness,
    webSockets: strictness,
    headerCase: z.array(parsed(headerName)).default([]),
  }),
  http3: section({
    enabled: z.boolean().default(false),
    advertisedPort: z.int().min(1).max(65_535).default(443),
    maxAge: altSvcAge.prefault("1h"),
  }),
  timeouts: section({
    connect: time.prefault("100ms"),
    patientConnect: time.prefault("5s"),
    client: time.prefault("50s"),
    server: time.prefault("50s"),
    tunnel: time.prefault("1h"),
    queue: time.prefault("5s"),
    httpRequest: time.prefault("10s"),
    httpKeepAlive: time.prefault("75s"),
  }),
  retryOn: z
    .string()
    .regex(new RegExp(`^(${RETRY_CONDITION})( (${RETRY_CONDITION}))*$`), "expected conditions of HAProxy's retry-on")
    .default("conn-failure empty-response response-timeout"),
  retryNonIdempotent: z.boolean().default(false),
  requestBuffering: section({ enabled: z.boolean().default(true), waitTimeout: time.prefault("60s") }),
  rateLimits: section({ maxClients: z.int().min(1000).max(100_000_000).default(200_000) }),
  errorPages: z
    .partialRecord(z.enum(["400", "403", "408", "500", "502", "503", "504"]), z.string().max(8000))
    .default({}),
  accessLog: section({
    fields: z.record(z.string().regex(/^[A-Za-z_]\w*$/), sampleExpression).default({}),
    targets: z.array(logTarget).prefault([{ address: "stdout" }]),
    maxLineBytes: lineBytes.default(16_384),
    suppress: section({ successful: z.boolean().default(false) }),
  }),
  diagnostics: section({ routingHeaders: section({ enabled: z.boolean().default(false) }) }),
  metrics: section({
    allowedSources: z.array(parsed(cidr)).default([]),
    requests: z.boolean().default(true),
    ingressNginxNames: z.boolean().default(false),
  }),
  shmStats: section({
    enabled: z.boolean().default(false),
    path: z.string().startsWith("/").default("/dev/shm/haproxy-stats"),
    maxObjects: z.int().min(1).default(50_000),
  }),
  tune: section({
    bufsize: bufferSize.prefault("34k"),
    maxHeaderSize: bufferSize.prefault("128k"),
    threads: z.int().min(1).max(1024).optional(),
    maxConnections: z.int().min(1).optional(),
  }),
};
