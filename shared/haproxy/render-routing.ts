import { describeObject } from "../base/findings.ts";
import { keyOf } from "../base/objects.ts";
import { type Code, cfg, words } from "../base/printer.ts";
import type { Backend, Routing, TcpListener } from "../routing/model.ts";
import type { ListenerTls } from "../routing/policy.ts";
import { keyPairOf } from "../routing/secrets/certificates.ts";
import { Builder, type Fragment, type RenderInputs } from "./builders/builder.ts";
import { USE_BACKEND } from "./feature.ts";
import { secretPath, secretRef } from "./features/certificates/render.ts";
import { publicSessionRules } from "./features/client-address.ts";
import { openGatewayPort } from "./features/gateways/ports.ts";
import { renderStream } from "./features/gateways/streams.ts";
import { connectionLogFormat } from "./features/log-line/render.ts";
import { unloggedConnections } from "./features/observability/unlogged.ts";
import { LISTENER_MAP } from "./features/port-backends.ts";
import { HOLD_CONNECTION, INSPECT_DELAY } from "./features/process/catch-up.ts";
import { KEEP_RESERVE, portLimit } from "./features/process/connection-limit.ts";
import { addressList, storeList } from "./features/source-ranges.ts";
import { controllerRef } from "./render-config.ts";
import { renderHost } from "./render-host.ts";
import { binds, mapFile, STAND_IN_MAP } from "./runtime.ts";

function certificatePaths(builder: Builder, { secrets }: ListenerTls): string[] {
  return secrets.flatMap((secret) => {
    const pair = keyPairOf(builder.cluster.objects.Secret.get(keyOf(secret)));
    if ("fault" in pair) {
      const cause = `Secret ${keyOf(secret)} ${pair.fault}; a TLS port opens once it has a certificate`;
      builder.report("warning", "InvalidCertificate", { cause });
      return [];
    }
    const path = secretPath(secret);
    return builder.file({ path, type: "certificate", content: pair.pem }, secretRef(secret)) ? [path] : [];
  });
}

/** Nothing while there is no certificate. */
function tlsOptions(builder: Builder, tls: ListenerTls): Code | undefined {
  const { versions, ciphers, suites, alpn } = tls;
  const paths = [...new Set(certificatePaths(builder, tls))];
  if (paths.length === 0) return undefined;
  // OpenSSL 3 speaks versions before 1.2 only at this level.
  const level = versions.min < "TLSv1.2" ? ":@SECLEVEL=0" : "";
  return words(
    "ssl",
    ...paths.map((path) => cfg`crt ${path}`),
    cfg`ssl-min-ver ${versions.min} ssl-max-ver ${versions.max} ciphers ${ciphers + level}`,
    suites !== undefined && cfg`ciphersuites ${suites}`,
    alpn.length > 0 && cfg`alpn ${alpn.join()}`,
  );
}

/** They run as soon as the client's address is known: before the TLS handshake, unless a PROXY header brings it. */
function admissionRules(acceptsProxyProtocol: boolean): Code {
  const rule = cfg`tcp-request ${acceptsProxyProtocol ? "session" : "connection"}`;
  const isRestricted = cfg`{ var(sess.listener),field(2,|) -m str allowlist }`;
  const isListed = addressList("allow", cfg`sess.listener`, "sess.source");
  return cfg`
    ${isListed.definition}
    ${rule} set-var(sess.listener) fe_name,map(${mapFile(LISTENER_MAP)})
    ${rule} set-var(sess.source) src,ipmask(32,128),hex,set-var(sess.hex),length,concat(|,sess.hex) if ${isRestricted}
    ${rule} reject if ${isRestricted} !${isListed}`;
}

function bindAddresses({ runtime }: Builder, { listensOnIpv6 }: TcpListener): string[] {
  const ipv4 = runtime.bindAddresses.filter((address) => !address.includes(":"));
  return (listensOnIpv6 ?? ipv4.length === 0) ? runtime.bindAddresses : ipv4;
}

/** Turns to the backend's twin without health checks, while neither it nor its stand-in has a healthy server. */
function failOpenRules(): Code {
  const failsOpen = cfg`{ var(sess.listener),field(3,|) -m str fails-open }`;
  return cfg`
    tcp-request content set-var(txn.healthy) var(txn.backend_name),nbsrv if ${failsOpen}
    tcp-request content set-var(txn.healthy) var(txn.backend_name),map(${mapFile(STAND_IN_MAP)}),nbsrv if ${failsOpen}
    tcp-request content set-var(txn.backend_name) var(txn.backend_name),concat(:unchecked) if { var(txn.healthy) -m int eq 0 }`;
}

function requestBackends(builder: Builder, backend: Backend): void {
  const { healthCheck, ...policy } = backend.policy;
  builder.requestBackend({ ...backend, mode: "tcp" });
  if (healthCheck?.failsOpen)
    builder.requestBackend({ ...backend, name: `${backend.name}:unchecked`, policy, mode: "tcp" });
}

/** False if the port stays closed. */
function open(builder: Builder, listener: TcpListener): boolean {
  const { port, tls, allowedSources, backend } = listener;
  const name = `tcp-${port}`;
  const addresses = bindAddresses(builder, listener);
  if (addresses.length === 0) {
    builder.report("error", "UnsupportedProtocol", { cause: `port ${port} is for IPv4, and hawser has only IPv6` });
    return false;
  }
  const encryption = tls && tlsOptions(builder, tls);
  if (tls && !encryption) return false;
  // What stands before the user-facing Service sends its PROXY header to every port.
  const followsHttpPorts = listener.acceptsProxyProtocol === undefined;
  const clientAddress = followsHttpPorts ? builder.cluster.global.clientAddress : undefined;
  const acceptsProxyProtocol = listener.acceptsProxyProtocol ?? clientAddress?.proxyProtocol === true;
  // A server's ALPN is fixed, so clients that agreed on HTTP/2 get a backend that does the same.
  const hasTwin = backend.policy.protocol === "https" && tls?.alpn.includes("h2") === true;
  const frontend = cfg`
    frontend ${name} from hawser
    mode tcp
    ${unloggedConnections(builder.cluster.global) ?? connectionLogFormat(builder.cluster.global, builder.runtime)}
    ${binds({ bindAddresses: addresses }, port, words(acceptsProxyProtocol && "accept-proxy", encryption))}
    ${portLimit(builder.settings)}
    ${KEEP_RESERVE}
    ${publicSessionRules(clientAddress)}
    ${admissionRules(acceptsProxyProtocol)}
    tcp-request content set-var(txn.backend_name) var(sess.listener),field(1,|)
    ${hasTwin && cfg`tcp-request content set-var(txn.backend_name) var(txn.backend_name),concat(:h2) if { ssl_fc_alpn -m str h2 }`}
    ${INSPECT_DELAY}
    ${HOLD_CONNECTION}
    ${failOpenRules()}
    ${USE_BACKEND}`;
  if (!builder.snippet(`frontends-500-${name}`, frontend)) return false;

  // The ranges hang on the value that names the backend, so a port that changes hands never mixes two owners' lists.
  const failsOpen = backend.policy.healthCheck?.failsOpen;
  const value = `${backend.name}|${allowedSources ? "allowlist" : "open"}|${failsOpen ? "fails-open" : "strict"}`;
  builder.entry(LISTENER_MAP, name, value);
  storeList(builder, `${value}|allow`, allowedSources);
  requestBackends(builder, backend);
  const policy = { ...backend.policy, backendTls: { alpn: "h2" } };
  if (hasTwin) requestBackends(builder, { ...backend, name: `${backend.name}:h2`, policy });
  builder.add({ kind: "servicePort", name, port, targetPort: port, protocol: "TCP", owner: builder.object });
  return true;
}

/** One piece of a source's routing. */
export function renderRouting(inputs: RenderInputs, routing: Routing): Fragment {
  const { owner, listeners, findings, publishes, status, service } = routing;
  const builder = new Builder(inputs, owner ?? controllerRef(inputs));
  for (const finding of findings) builder.add({ kind: "finding", finding });
  if (status) builder.add({ kind: "status", name: describeObject(status.object), ...status });
  if (service) builder.add({ kind: "gatewayService", ...service });
  for (const host of listeners.flatMap((one) => (one.protocol === "http" ? one.hosts : [])))
    renderHost(inputs, host, builder.fragment);
  for (const listener of listeners) {
    if (listener.protocol === "gateway") openGatewayPort(builder, listener);
    else if (listener.protocol === "stream") renderStream(builder, listener);
  }
  const ports = listeners.filter((listener) => listener.protocol === "tcp");
  const [opened] = ports.filter((listener) => open(builder, listener));
  if (publishes && owner && ports.length === 0) builder.add({ kind: "served", key: keyOf(owner) });
  if (publishes && owner && opened) {
    const isIpv4Only =
      opened.listensOnIpv6 !== true && !bindAddresses(builder, opened).some((one) => one.includes(":"));
    builder.add({ kind: "balanced", name: keyOf(owner), isIpv4Only });
  }
  return builder.fragment;
}
