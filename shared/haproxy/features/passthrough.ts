import { type Code, cfg, linesOf } from "../../base/printer.ts";
import type { Host } from "../../sources/ingress/hosts.ts";
import type { Route } from "../../sources/ingress/routes.ts";
import type { RouteBuilder } from "../builders/route.ts";
import { type ConfigContext, type TrafficFeature, useBackend } from "../feature.ts";
import { binds, mapFile, type Runtime } from "../runtime.ts";
import { TCP_LOG_FORMAT } from "./access-log.ts";
import { publicBindOptions } from "./binds/options.ts";
import { BLOCKED_SOURCE } from "./blocklists.ts";
import { publicSessionRules } from "./client-address.ts";
import { ROUTING_MAPS } from "./routing/render.ts";
import { inRanges, SOURCE_KEY, storeRanges } from "./source-ranges.ts";

/** A host's name, or `.` and a wildcard's domain, to `backend|route|allowlist`. */
const PASSTHROUGH_MAP = "passthrough.map";
/** Every passthrough host contributes this snippet, so the extra hop exists exactly as long as one does. */
const RULES = "ssl-tcp-rules";

export function hasPassthrough({ point }: ConfigContext): boolean {
  return point(RULES).length > 0;
}

/** Where the `https` frontend listens behind the extra hop. */
export function innerTlsAddress({ stateDir }: Runtime): string {
  return `unix@${stateDir}/tls.sock`;
}

const relayOf = (name: Code): Code => cfg`${name},map(${mapFile(PASSTHROUGH_MAP)})`;
const isRelayed = cfg`{ var(txn.relay) -m found }`;

const rules = cfg`
  tcp-request inspect-delay 10s
  tcp-request content reject unless { req.ssl_hello_type 1 }
  tcp-request content set-var(txn.host) req.ssl_sni,lower
  tcp-request content set-var(txn.relay) ${relayOf(cfg`var(txn.host)`)}
  tcp-request content set-var(txn.relay) ${relayOf(cfg`var(txn.host),regsub(^[^.]*,,)`)} unless { var(txn.host),map(${mapFile(ROUTING_MAPS.host)}) -m found }
  tcp-request content set-log-level silent unless ${isRelayed}
  tcp-request content accept unless ${isRelayed}
  tcp-request content set-var(txn.backend_name) var(txn.relay),field(1,|)
  tcp-request content set-var(txn.route) var(txn.relay),field(2,|)
  tcp-request content set-var(txn.source) ${SOURCE_KEY}
  tcp-request content reject if { ${BLOCKED_SOURCE} }
  tcp-request content reject if ${inRanges("relay-deny")}
  tcp-request content reject if { var(txn.relay),field(3,|) -m str allowlist } !${inRanges("relay-allow")}
  ${useBackend("txn.backend_name")}
  default_backend tls-termination`;

/** The broadest route of an Ingress that asks for passthrough. Another namespace's must not take the host's TLS. */
export function relayedRoute({ routes, owners, policy, closedFor }: Host): Route | undefined {
  if (policy.clientCertificate) return undefined;
  const candidates = routes.filter(
    ({ ingress, target }) =>
      target &&
      target !== ingress.policy.unmatchedPathsService &&
      ingress.policy.host?.passthrough &&
      !closedFor.includes(ingress.key) &&
      ingress.ref.namespace === owners[0]?.ref.namespace,
  );
  return candidates.findLast(({ match }) => match !== "unmatched") ?? candidates[0];
}

function relay(route: RouteBuilder): void {
  const { ingress, target } = route.route;
  if (!target) return;
  const { allowedSources, deniedSources, balance, viaClusterIp, sendsProxyProtocol } = route.policy;
  const backend = route.requestBackend({
    name: `${route.backend}:passthrough`,
    target,
    ingress,
    profile: ingress.profile,
    policy: { balance, viaClusterIp, sendsProxyProtocol },
    mode: "tcp",
  });
  if (allowedSources) storeRanges(route, "relay-allow", allowedSources);
  if (deniedSources) storeRanges(route, "relay-deny", deniedSources);
  const name = route.host.host.name.replace(/^\*\./, ".");
  route.entry(PASSTHROUGH_MAP, name, [backend, route.key, allowedSources ? "allowlist" : "open"].join("|"));
  route.add({ kind: "snippet", name: RULES, lines: linesOf([rules]) });
}

function sections(context: ConfigContext): Code {
  const { runtime, point } = context;
  // The inner frontend has its own timeouts, which this hop must not cut short.
  return cfg`
    frontend ssl-tcp from hawser
    mode tcp
    ${TCP_LOG_FORMAT}
    ${binds(runtime, runtime.httpsPort, publicBindOptions(context))}
    ${point("ssl-tcp-bind-extra-")}
    ${publicSessionRules(context)}
    ${point(RULES)}
    backend tls-termination from hawser
    mode tcp
    timeout connect 5s
    timeout tunnel 24d
    server https ${innerTlsAddress(runtime)} send-proxy-v2`;
}

export const passthrough: TrafficFeature = {
  maps: { [PASSTHROUGH_MAP]: "hosts" },
  snippets: (context) => ({ "frontends-100-ssl-tcp": () => (hasPassthrough(context) ? [sections(context)] : []) }),
  host(builder) {
    const { host } = builder;
    const asker = host.owners.find(({ key, policy }) => policy.host?.passthrough && !host.closedFor.includes(key));
    if (!asker || host.role !== "rule" || relayedRoute(host)) return;
    const reason = host.policy.clientCertificate
      ? "another Ingress requires client certificates there"
      : `that needs a path in namespace ${builder.object.namespace}, where the host's oldest Ingress is`;
    const cause = `TLS for ${host.name} is not passed through, as ${reason}`;
    builder.report("warning", "PassthroughIgnored", { cause }, asker.ref);
  },
  route(route) {
    const { host } = route.host;
    const isBySni = host.role !== "www" && !/^(~|\*$)/.test(host.name);
    if (route.policy.host?.passthrough && isBySni && route.route === relayedRoute(host)) relay(route);
  },
};
