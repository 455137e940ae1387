import { hostAndPort } from "../../../base/addresses.ts";
import { type Code, cfg, words } from "../../../base/printer.ts";
import type { Settings } from "../../../settings/schema.ts";
import { shareLines } from "../../builders/backend.ts";
import { type ConfigContext, type TrafficFeature, USE_BACKEND } from "../../feature.ts";
import { always } from "../../proxy-rules.ts";
import { ownSocket } from "../../runtime.ts";
import { repeatUri } from "../auth/repeated-uri.ts";
import { ROOM_FOR_POOLS } from "../connections/young-connections.ts";
import { namingPort } from "../gateways/scope.ts";
import { inLargeBuffer } from "../large-bodies/render.ts";
import { verifiedByAuthorities } from "../remote/authorities.ts";
import { secondTryServer } from "../remote/second-try.ts";

export type Scheme = "http" | "https";

const SECURITIES = ["http", "https", "https-unverified"] as const;
type Security = (typeof SECURITIES)[number];

/** Lua counts here what it could not do, and the agent reads it. */
export const INCIDENT_MAP = "incidents.map";

export const remoteBackend = (security: Security): string => `hawser-remote-${security}`;
export const ownBackend = (scheme: Scheme): string => `hawser-self-${scheme}`;

/** The fields of the header by which lib/subrequest.lua steers the relay. The last may hold the separator. */
const FIELDS = ["backend", "method", "options", "name", "targets", "host"] as const;

function field(name: (typeof FIELDS)[number]): Code {
  return cfg`var(txn.relay),field(${FIELDS.indexOf(name) + 1},|${name === "host" && cfg`,0`})`;
}

const has = (option: string): Code => cfg`{ ${field("options")} -m sub ${option} }`;

const SNI = ["sni", "var(txn.relay_name)"];

/** For servers in the cluster, whose certificates no public authority signs. */
const TLS = ["ssl", "verify", "none", ...SNI];

/** A request that the server may have begun on is not sent again, unless a kept connection turned out closed. */
export function subrequestLines({ externalAuth, mirror, customErrorPages }: Settings): Record<string, Code> {
  return {
    "timeout connect": cfg`timeout connect 5s`,
    "timeout server": cfg`timeout server ${Math.max(externalAuth.timeout, mirror.timeout, customErrorPages.timeout)}`,
    // With every slot that a class fills, so that one preloaded section serves whichever classes there are.
    "timeout tunnel": cfg`timeout tunnel 5s`,
    "gateway-errors": cfg``,
    retries: cfg`retries 1`,
    subrequests: cfg`
      retry-on conn-failure empty-response
      option abortonclose
      http-reuse always`,
  };
}

/**
 * Lua asks with HEAD unless it wants the body, so that no server can fill its memory. The connection ends
 * after an answer that is still arriving, since the next subrequest would have to wait behind it.
 */
function frontend(context: ConfigContext): Code {
  const { runtime, settings } = context;
  const isLarge = always.and`${has("large")} !{ internal.htx.has_eom }`;
  const waitForPage = cfg`wait-for-body time ${settings.customErrorPages.timeout}`;
  return cfg`
    frontend hawser-relay from hawser
    bind ${ownSocket(runtime, "relay")} mode 600
    no log
    http-request set-var(txn.relay) req.fhdr(x-hawser-relay)
    http-request deny unless { var(txn.relay) -m found }
    http-request del-header x-hawser-relay
    http-request set-var(txn.backend_name) ${field("backend")}
    http-request set-var(txn.relay_name,ifnotempty) ${field("name")}
    http-request set-method %[${field("method")}]
    http-request set-header host %[${field("host")}]
    http-request del-header accept if { req.fhdr(accept) -m len 0 }
    http-request del-header user-agent if { req.fhdr(user-agent) -m len 0 }
    http-request set-header connection close if ${has("close")}
    ${repeatUri(has)}
    http-response ${waitForPage} if ${has("body")}
    ${inLargeBuffer(context, isLarge, { phase: "http-response", owner: "txn.backend_name", wait: waitForPage, queues: true })}
    http-response set-var(txn.relay_outcome) internal.htx.has_eom,iif(whole,partial)
    http-response deny if ${has("body")} !{ internal.htx.has_eom }
    http-after-response set-header connection close if { var(txn.relay_outcome) -m str partial }
    http-after-response set-header x-hawser-outcome %[var(txn.relay_outcome,failed)]
    ${USE_BACKEND}`;
}

/** Leaves time to try a second address where the first does not answer. */
function connectTimeout({ externalAuth, mirror }: Settings): number {
  return Math.min(5000, Math.max(1000, Math.floor(Math.min(externalAuth.timeout, mirror.timeout) / 2)));
}

/** For servers that are no Service. The script has found and checked their addresses. */
function remote(security: Security, context: ConfigContext): Code {
  const verified = security === "https" ? ["ssl", ...verifiedByAuthorities(context), ...SNI] : TLS;
  const tls = security !== "http" && words(...verified);
  const { name, address, port, options } = secondTryServer(context.runtime);
  const connect = { "timeout connect": cfg`timeout connect ${connectTimeout(context.settings)}` };
  // A PROXY header for a connection without a source address carries no fields.
  return cfg`
    backend ${remoteBackend(security)} from hawser
    ${Object.values({ ...subrequestLines(context.settings), ...connect })}
    balance first
    option redispatch 1
    http-request set-var(txn.targets) ${field("targets")}
    http-request deny unless { var(txn.targets) -m sub / }
    http-request set-src ipv4(127.0.0.1)
    http-request set-dst var(txn.targets),field(2,/)
    http-request set-dst-port var(txn.targets),field(1,/)
    server remote 0.0.0.0:0 ${words(...ROOM_FOR_POOLS, tls)}
    server ${name} ${hostAndPort(address, port)} ${words(...options, tls)}`;
}

/** For a URL on the request's own host, which then meets that host's routes and guards without leaving the pod. */
function self(scheme: Scheme, context: ConfigContext): Code {
  const { runtime } = context;
  return cfg`
    backend ${ownBackend(scheme)} from hawser
    ${Object.values(subrequestLines(context.settings))}
    http-request del-header x-forwarded-host
    http-request set-src ipv4(127.0.0.1)
    http-request set-dst ipv4(127.0.0.1)
    http-request set-dst-port int(${scheme === "https" ? runtime.httpsPort : runtime.httpPort})
    server self ${words(ownSocket(runtime, scheme), ...ROOM_FOR_POOLS, "send-proxy-v2", namingPort(context.settings, field("targets")), ...(scheme === "https" ? TLS : []))}`;
}

/** The inner frontend through which Lua sends its requests, so that they use HAProxy's backends. */
export const relay: TrafficFeature = {
  maps: { [INCIDENT_MAP]: "scratch" },
  preloaded: ({ settings }) => [subrequestLines(settings)],
  snippets: (context) => ({
    "global-settings-900-subrequests": cfg`
      httpclient.retries 0
      httpclient.ssl.verify none
      httpclient.resolvers.disabled on`,
    "frontends-900-relay": frontend(context),
    "backends-900-relay": cfg`
      ${SECURITIES.map((security) => remote(security, context))}
      ${self("http", context)}
      ${self("https", context)}`,
  }),
  backend(backend) {
    const { subrequestScheme } = backend.policy;
    if (!subrequestScheme) return;
    shareLines(backend, subrequestLines(backend.settings));
    if (subrequestScheme === "https") backend.serverOptions.push(...TLS, ...ROOM_FOR_POOLS);
  },
};
