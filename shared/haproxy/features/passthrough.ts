import { type Code, cfg, linesOf } from "../../base/printer.ts";
import { relayFieldsOf } from "../../routing/fields.ts";
import type { Backend } from "../../routing/model.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { type ConfigContext, type TrafficFeature, USE_BACKEND } from "../feature.ts";
import { binds, mapFile, ownSocket } from "../runtime.ts";
import { publicBindOptions } from "./binds/options.ts";
import { BLOCKED_SOURCE } from "./blocklists.ts";
import { expectProxyHeader, publicSessionRules } from "./client-address.ts";
import { connectionLogFormat } from "./log-line/render.ts";
import { unloggedConnections } from "./observability/unlogged.ts";
import { HOLD_CONNECTION, INSPECT_DELAY } from "./process/catch-up.ts";
import { ROUTING_MAPS } from "./routing/render.ts";
import { addressList, SOURCE_KEY, storeRanges } from "./source-ranges.ts";

/** A host's name, or `.` and a wildcard's domain, to `backend|route|allowlist`. */
const PASSTHROUGH_MAP = "passthrough.map";
/** Every passthrough host contributes this snippet, so the extra hop exists exactly as long as one does. */
const RULES = "ssl-tcp-rules";

export function hasPassthrough({ point }: ConfigContext): boolean {
  return point(RULES).length > 0;
}

const relayOf = (name: Code): Code => cfg`${name},map(${mapFile(PASSTHROUGH_MAP)})`;
const isRelayed = cfg`{ var(txn.relay) -m found }`;

/** For a name in lower case: the conditions, either of which says that its TLS is passed through. */
export function isPassedThrough(name: Code): Code[] {
  const hasOwnRules = cfg`{ ${name},map(${mapFile(ROUTING_MAPS.host)}) -m found }`;
  return [
    cfg`{ ${relayOf(name)} -m found }`,
    cfg`{ ${relayOf(cfg`${name},regsub(^[^.]*,,)`)} -m found } !${hasOwnRules}`,
  ];
}

export const READ_SERVER_NAME = cfg`
  ${INSPECT_DELAY}
  tcp-request content reject unless { req.ssl_hello_type 1 }
  tcp-request content set-var(txn.host) req.ssl_sni,lower,rtrim(.)`;

const [isDenied, isAllowed] = [addressList("relay-deny"), addressList("relay-allow")];

/** For a connection whose `txn.relay` is `backend|route|allowlist`. */
export const ADMIT_RELAYED = cfg`
  ${[...isDenied.definition, ...isAllowed.definition]}
  tcp-request content set-var(txn.backend_name) var(txn.relay),field(1,|)
  tcp-request content set-var(txn.route) var(txn.relay),field(2,|)
  tcp-request content set-var(txn.source) ${SOURCE_KEY}
  tcp-request content reject if { ${BLOCKED_SOURCE} }
  tcp-request content reject if ${isDenied}
  tcp-request content reject if { var(txn.relay),field(3,|) -m str allowlist } !${isAllowed}
  ${HOLD_CONNECTION}`;

/** The frontend behind the hop has its own timeouts, which the hop must not cut short. */
export function hopTo(name: string, server: string, socket: string): Code {
  return cfg`
    backend ${name} from hawser
    mode tcp
    timeout connect 5s
    timeout tunnel 24d
    server ${server} ${socket} send-proxy-v2`;
}

const rules = cfg`
  ${READ_SERVER_NAME}
  tcp-request content set-var(txn.relay) ${relayOf(cfg`var(txn.host)`)}
  tcp-request content set-var(txn.relay) ${relayOf(cfg`var(txn.host),regsub(^[^.]*,,)`)} unless { var(txn.host),map(${mapFile(ROUTING_MAPS.host)}) -m found }
  tcp-request content set-log-level silent unless ${isRelayed}
  tcp-request content accept unless ${isRelayed}
  ${ADMIT_RELAYED}
  ${USE_BACKEND}
  default_backend tls-termination`;

function relay(route: RouteBuilder, first: Backend): void {
  const { allowedSources, deniedSources } = route.policy;
  const [backend, policy] = [`${first.name}:passthrough`, relayFieldsOf(route.policy)];
  route.requestBackend({ ...first, name: backend, policy, routeOwner: route.object, mode: "tcp" });
  if (allowedSources) storeRanges(route, "relay-allow", allowedSources);
  if (deniedSources) storeRanges(route, "relay-deny", deniedSources);
  const name = route.host.host.name.replace(/^\*\./, ".");
  route.entry(PASSTHROUGH_MAP, name, [backend, route.key, allowedSources ? "allowlist" : "open"].join("|"));
  route.add({ kind: "snippet", name: RULES, lines: linesOf([rules]) });
}

function sections(context: ConfigContext): Code {
  const { runtime, point } = context;
  return cfg`
    frontend ssl-tcp from hawser
    mode tcp
    ${unloggedConnections(context.global) ?? connectionLogFormat(context.global, runtime)}
    ${binds(runtime, runtime.httpsPort, publicBindOptions(context))}
    ${point("ssl-tcp-bind-extra-")}
    ${expectProxyHeader(context.global)}
    ${publicSessionRules(context.global.clientAddress)}
    ${point(RULES)}
    ${hopTo("tls-termination", "https", ownSocket(runtime, "tls"))}`;
}

export const passthrough: TrafficFeature = {
  maps: { [PASSTHROUGH_MAP]: "hosts" },
  snippets: (context) => ({ "frontends-100-ssl-tcp": () => hasPassthrough(context) && sections(context) }),
  route(route) {
    const [first] = route.rule.backends;
    if (route.rule.relaysTls && first) relay(route, first);
  },
};
