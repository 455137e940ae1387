import { translateConfigMap } from "../annotations/config-map.ts";
import { keyOf } from "../base/objects.ts";
import { type Code, cfg, words } from "../base/printer.ts";
import type { Upstream } from "../routing/policy/backends.ts";
import type { ListenerTls } from "../routing/policy/services.ts";
import type { Listener, OpenPorts } from "../routing/ports.ts";
import { keyPairOf } from "../routing/secrets/certificates.ts";
import { Builder, type Fragment, type RenderInputs } from "./builders/builder.ts";
import { useBackend } from "./feature.ts";
import { TCP_LOG_FORMAT } from "./features/access-log.ts";
import { secretPath, secretRef } from "./features/certificates/render.ts";
import { publicSessionRules } from "./features/client-address.ts";
import { LISTENER_MAP } from "./features/port-backends.ts";
import { KEEP_RESERVE, portLimit } from "./features/process/connection-limit.ts";
import { RANGE_MAP, rangeKeys } from "./features/source-ranges.ts";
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
  const isListed = cfg`{ var(sess.listener),concat(|,sess.source),map_beg(${mapFile(RANGE_MAP)}) -m found }`;
  return cfg`
    ${rule} set-var(sess.listener) fe_name,map(${mapFile(LISTENER_MAP)})
    ${rule} set-var(sess.source) src,ipmask(32,128),hex,set-var(sess.hex),length,concat(|,sess.hex) if ${isRestricted}
    ${rule} reject if ${isRestricted} !${isListed}`;
}

function bindAddresses({ runtime }: Builder, { listensOnIpv6 }: Listener): string[] {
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

function requestBackends(builder: Builder, { target }: Listener, name: string, policy: Upstream): void {
  const request = { target, profile: builder.settings.profiles.standard, mode: "tcp" } as const;
  const { healthCheck, ...unchecked } = policy;
  builder.requestBackend({ ...request, name, policy });
  if (healthCheck?.failsOpen) builder.requestBackend({ ...request, name: `${name}:unchecked`, policy: unchecked });
}

/** False if the port stays closed. */
function open(builder: Builder, listener: Listener): boolean {
  const { port, backend, upstream, tls, allowedSources } = listener;
  const name = `tcp-${port}`;
  const addresses = bindAddresses(builder, listener);
  if (addresses.length === 0) {
    builder.report("error", "UnsupportedProtocol", { cause: `port ${port} is for IPv4, and hawser has only IPv6` });
    return false;
  }
  const encryption = tls && tlsOptions(builder, tls);
  if (tls && !encryption) return false;
  // What stands before the user-facing Service sends its PROXY header to every port.
  const isLikeHttp = listener.acceptsProxyProtocol === undefined;
  const global = isLikeHttp ? translateConfigMap(builder.cluster.configuration.get().configMap) : {};
  const acceptsProxyProtocol = listener.acceptsProxyProtocol ?? global.clientAddress?.proxyProtocol === true;
  // A server's ALPN is fixed, so clients that agreed on HTTP/2 get a backend that does the same.
  const hasTwin = upstream.protocol === "https" && tls?.alpn.includes("h2") === true;
  const frontend = cfg`
    frontend ${name} from hawser
    mode tcp
    ${TCP_LOG_FORMAT}
    ${binds({ bindAddresses: addresses }, port, words(acceptsProxyProtocol && "accept-proxy", encryption))}
    ${portLimit(builder.settings)}
    ${KEEP_RESERVE}
    ${publicSessionRules({ global })}
    ${admissionRules(acceptsProxyProtocol)}
    tcp-request content set-var(txn.backend_name) var(sess.listener),field(1,|)
    ${hasTwin && cfg`tcp-request content set-var(txn.backend_name) var(txn.backend_name),concat(:h2) if { ssl_fc_alpn -m str h2 }`}
    ${failOpenRules()}
    ${useBackend("txn.backend_name")}`;
  if (!builder.snippet(`frontends-500-${name}`, frontend)) return false;

  // The ranges hang on the value that names the backend, so a port that changes hands never mixes two owners' lists.
  const value = `${backend}|${allowedSources ? "allowlist" : "open"}|${upstream.healthCheck?.failsOpen ? "fails-open" : "strict"}`;
  builder.entry(LISTENER_MAP, name, value);
  for (const key of rangeKeys(value, allowedSources ?? [])) builder.entry(RANGE_MAP, key, 1);
  requestBackends(builder, listener, backend, upstream);
  if (hasTwin) requestBackends(builder, listener, `${backend}:h2`, { ...upstream, backendTls: { alpn: "h2" } });
  builder.add({ kind: "servicePort", name, port, targetPort: port, protocol: "TCP", owner: builder.object });
  return true;
}

/** The layer-4 ports of one object: the ConfigMap of TCP services, or a Service of type LoadBalancer. */
export function renderListeners(inputs: RenderInputs, { owner, listeners, findings }: OpenPorts): Fragment {
  const builder = new Builder(inputs, owner);
  for (const finding of findings) builder.add({ kind: "finding", finding });
  const [opened] = listeners.filter((listener) => open(builder, listener));
  if (opened && owner.kind === "Service") {
    const isIpv4Only =
      opened.listensOnIpv6 !== true && !bindAddresses(builder, opened).some((one) => one.includes(":"));
    builder.add({ kind: "balanced", name: keyOf(owner), isIpv4Only });
  }
  return builder.fragment;
}
