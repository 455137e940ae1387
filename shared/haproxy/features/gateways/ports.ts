import { type Code, cfg, words } from "../../../base/printer.ts";
import type { GatewayPort, ListenerMode } from "../../../routing/model.ts";
import type { Builder } from "../../builders/builder.ts";
import { USE_BACKEND } from "../../feature.ts";
import { isKind } from "../../items.ts";
import { binds, ownSocket } from "../../runtime.ts";
import { ADMITS_ANY_CERTIFICATE, httpProtocols, tlsTerms } from "../binds/options.ts";
import { publicOptions } from "../binds/render.ts";
import { secretPath } from "../certificates/render.ts";
import { publicSessionRules } from "../client-address.ts";
import { connectionLogFormat } from "../log-line/render.ts";
import { unloggedConnections } from "../observability/unlogged.ts";
import { ADMIT_RELAYED, hopTo, READ_SERVER_NAME } from "../passthrough.ts";
import { INSPECT_DELAY } from "../process/catch-up.ts";
import { KEEP_RESERVE } from "../process/connection-limit.ts";
import { groupOf } from "../routing/groups.ts";
import { certificateList } from "./certificate-list.ts";
import { addHost, portName } from "./scope.ts";

function has({ listeners }: GatewayPort, ...modes: ListenerMode[]): boolean {
  return listeners.some(({ mode, isClosed }) => modes.includes(mode) && !isClosed);
}

/** Where every name is listed, a handshake for another need not show some listener's certificate. */
function isStrict({ listeners }: GatewayPort, mode: ListenerMode): boolean {
  return listeners.every((one) => one.mode !== mode || !one.hostname.startsWith("*"));
}

/** Whether a handshake succeeds for a name that no listener serves. */
export function greetsAnyName(port: GatewayPort): boolean {
  return has(port, "https") && !isStrict(port, "https") && !has(port, "terminate", "passthrough");
}

function publicBinds(builder: Builder, port: GatewayPort, tls?: Code): Code {
  const options = publicOptions({ global: builder.cluster.global, settings: builder.settings });
  return cfg`${binds(builder.runtime, port.podPort, words(cfg`name ${portName(port)}`, options, tls))}`;
}

/** Behind the frontend that reads the server name. */
function innerBind({ runtime }: Builder, port: GatewayPort, socket: "https" | "tls", tls: Code): Code {
  return cfg`bind ${ownSocket(runtime, `${socket}-${port.podPort}`)} mode 600 name ${portName(port)} accept-proxy ${tls}`;
}

/** Nothing if there is no certificate. */
function tlsOptions(builder: Builder, port: GatewayPort, mode: "https" | "terminate"): Code | undefined {
  const list = certificateList(builder, port, mode);
  if (!list) return undefined;
  return words(cfg`ssl crt-list ${list}`, tlsTerms(builder.cluster.global), isStrict(port, mode) && "strict-sni");
}

function httpsOptions(builder: Builder, port: GatewayPort): Code | undefined {
  const { clientCertificates: check, podPort } = port;
  const tls = tlsOptions(builder, port, "https");
  const usual = tls && words(tls, httpProtocols(builder.cluster.global));
  if (!usual || !check) return usual;
  const path = `certificates/gateway-${podPort}.client-ca.pem`;
  if (!builder.file({ path, type: "ca", content: check.authorities })) return undefined;
  // All ports share the cache, so a session that one Gateway's authority admitted could be resumed on another's port.
  builder.snippet("global-settings-411-gateway-client-certificates", cfg`tune.ssl.cachesize 0`);
  const verify = check.isRequired ? cfg`verify required` : cfg`verify optional ${ADMITS_ANY_CERTIFICATE}`;
  return words(usual, cfg`ca-file ${path} no-tls-tickets`, verify);
}

/** gateways.lua sets `txn.relay` for a connection that a route takes, and `txn.hop` for one whose TLS ends here. */
function streamFrontend(builder: Builder, name: string, head: Code): Code {
  const { cluster, runtime } = builder;
  return cfg`
    frontend ${name} from hawser
    mode tcp
    ${unloggedConnections(cluster.global) ?? connectionLogFormat(cluster.global, runtime)}
    ${head}
    tcp-request content lua.route_stream
    tcp-request content set-log-level silent if { var(txn.hop) -m found }
    tcp-request content accept if { var(txn.hop) -m found }
    tcp-request content reject unless { var(txn.relay) -m found }
    ${ADMIT_RELAYED}
    use_backend %[fe_name]-%[var(txn.hop)] if { var(txn.hop) -m found }
    ${USE_BACKEND}`;
}

function openStreams(builder: Builder, port: GatewayPort, https: Code | undefined): boolean {
  const { podPort } = port;
  const [name, terminate] = [`gateway-${podPort}`, tlsOptions(builder, port, "terminate")];
  const outer = cfg`
    ${publicBinds(builder, port)}
    ${KEEP_RESERVE}
    ${publicSessionRules(builder.cluster.global.clientAddress)}
    ${has(port, "tcp") ? INSPECT_DELAY : READ_SERVER_NAME}`;
  const opened = (tls: Code): Code => cfg`
    ${innerBind(builder, port, "tls", tls)}
    ${INSPECT_DELAY}
    tcp-request content set-var(txn.host) ssl_fc_sni,lower,rtrim(.)`;
  const hop = (mode: ListenerMode, socket: "https" | "tls"): Code =>
    hopTo(`${name}-${mode}`, socket, ownSocket(builder.runtime, `${socket}-${podPort}`));
  const sections = cfg`
    ${streamFrontend(builder, name, outer)}
    ${https && hop("https", "https")}
    ${terminate && hop("terminate", "tls")}
    ${terminate && streamFrontend(builder, `${name}-opened`, opened(terminate))}`;
  return builder.snippet(`frontends-500-${name}`, sections);
}

/** False if nothing listens. */
function bind(builder: Builder, port: GatewayPort): boolean {
  const snippet = `bind-extra-005-gateway-${port.podPort}`;
  if (has(port, "http")) return builder.snippet(`http-${snippet}`, publicBinds(builder, port));
  const https = httpsOptions(builder, port);
  if (!has(port, "tcp", "terminate", "passthrough"))
    return https !== undefined && builder.snippet(`https-${snippet}`, publicBinds(builder, port, https));
  const isOpen = openStreams(builder, port, https);
  if (https) builder.snippet(`https-${snippet}`, innerBind(builder, port, "https", https));
  return isOpen;
}

function lacksCertificate({ fragment }: Builder, { certificates }: GatewayPort["listeners"][number]): boolean {
  const paths = certificates.map((secret) => secretPath(secret));
  return paths.length > 0 && !fragment.items.some((item) => isKind(item, "file") && paths.includes(item.path));
}

/** Opens a port of a Gateway. Its routes come and go through maps. */
export function openGatewayPort(builder: Builder, port: GatewayPort): void {
  for (const { hostname, mode, isClosed } of port.listeners) {
    // Also without a route, a listener keeps its names from a broader one.
    addHost(builder, port, hostname, groupOf({ name: hostname, scope: { ...port, listener: hostname } }));
    builder.luaValue(`${portName(port)},${hostname}|mode`, isClosed ? "closed" : mode);
  }
  const { fragment } = builder;
  const before = fragment.items.length;
  const isBound = bind(builder, port);
  const refusal = fragment.items.slice(before).findLast((item) => isKind(item, "finding"));
  if (!refusal) return;
  const refused = port.listeners.filter((one) => !isBound || lacksCertificate(builder, one));
  const cause = refusal.finding.message;
  fragment.refusals = [
    ...(fragment.refusals ?? []),
    ...refused.map(({ hostname }) => ({ port: port.port, hostname, cause })),
  ];
}
