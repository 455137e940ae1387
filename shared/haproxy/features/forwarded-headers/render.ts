import { type Code, cfg, words } from "../../../base/printer.ts";
import type { ConfigContext, TrafficFeature } from "../../feature.ts";
import type { Runtime } from "../../runtime.ts";

/** Service port 80 leads to this port of the pod, which needs no privilege. */
const UNPRIVILEGED_HTTP_PORT = 8080;

/** The listeners' ports that clients know by another number. */
function publicPorts({ httpPort, httpsPort }: Runtime): [own: number, known: number][] {
  const ports: [number, number][] = httpPort === UNPRIVILEGED_HTTP_PORT ? [[httpPort, 80]] : [];
  return httpsPort === 443 ? ports : [...ports, [httpsPort, 443]];
}

const replacing = cfg`if route_replaces_forwarded`;

function setHeader(name: string, format: string | Code, condition?: Code): Code {
  return cfg`http-request set-header ${name} ${format} ${replacing} ${condition}`;
}

function isSet(variable: string): Code {
  return cfg`{ var(${variable}) -m found }`;
}

/** Puts all of a header's lines into a variable. More than one line is rare, so Lua may join them. */
function readHeader(name: string, variable: string): Code {
  return cfg`
    http-request set-var(${variable}) req.fhdr(${name}) ${replacing}
    http-request lua.join_header ${name.toLowerCase()} ${variable} ${replacing} { req.fhdr_cnt(${name}) gt 1 }`;
}

function addressRules({ global: { forwarding } }: ConfigContext): Code {
  const { addressHeader = "X-Forwarded-For", keepsChain } = forwarding ?? {};
  return cfg`
    ${readHeader(addressHeader, "req.claimed_for")}
    ${setHeader("X-Original-Forwarded-For", "%[var(req.claimed_for)]", isSet("req.claimed_for"))}
    ${keepsChain && readHeader("X-Forwarded-For", "req.chain")}
    ${setHeader("X-Real-IP", "%[src]")}
    ${setHeader("X-Forwarded-For", keepsChain ? "%[var(txn.peer)]" : "%[src]")}
    ${keepsChain && setHeader("X-Forwarded-For", "%[var(req.chain)], %[var(txn.peer)]", isSet("req.chain"))}`;
}

function originRules({ global: { clientAddress }, runtime }: ConfigContext): Code {
  const believed = clientAddress?.trustsForwardedHeaders;
  return cfg`
    ${setHeader("X-Original-Forwarded-Host", "%[req.fhdr(x-forwarded-host)]", cfg`{ req.fhdr(x-forwarded-host) -m found }`)}
    ${believed && setHeader("Host", "%[var(txn.forwarded_host)]", isSet("txn.forwarded_host"))}
    ${setHeader("X-Forwarded-Host", "%[req.fhdr(host)]")}
    ${setHeader("X-Forwarded-Port", "%[dst_port]")}
    ${publicPorts(runtime).map(([own, known]) => setHeader("X-Forwarded-Port", String(known), cfg`{ dst_port ${own} }`))}
    ${believed && setHeader("X-Forwarded-Port", "%[var(txn.forwarded_port)]", isSet("txn.forwarded_port"))}
    ${setHeader("X-Forwarded-Scheme", "%[var(txn.scheme)]")}
    ${setHeader("X-Scheme", "%[var(txn.scheme)]")}`;
}

function requestIdRules({ global: { forwarding } }: ConfigContext): Code {
  const sent = cfg`http-request set-var(txn.request_id,ifnotempty) req.fhdr(x-request-id,1) ${replacing}`;
  if (forwarding?.generatesRequestId === false) return sent;
  return cfg`
    http-request set-var(txn.request_id) var(txn.request_id),regsub(-,,g) ${replacing}
    ${sent}
    ${setHeader("X-Request-ID", "%[var(txn.request_id)]")}`;
}

/** Removes the headers whose names match. One search of all the names spares most requests a search of each. */
function removeHeaders(names: readonly string[], condition?: Code | false): Code {
  const pattern = `(?i)(^|,)(${names.join("|")})(,|$)`;
  return cfg`http-request del-header ${pattern} -m reg if ${condition} { req.hdr_names -m reg ${pattern} }`;
}

/** Applications take these for the proxy's word on the client. Many servers read `_` in a name as `-`. */
const CERTIFICATE_HEADERS = [
  "(x[-_])?ssl[-_](client[-_][^,]*|cert|verify)",
  "(x[-_](forwarded[-_](tls[-_])?)?)?client[-_]cert(ificate)?([-_](chain|info))?",
  "x[-_](client[-_](verify|dn)|arr[-_]clientcert|amzn[-_]mtls[-_][^,]*)",
];
const NEVER_A_PROXYS = ["proxy", "(?=[^,]*_)(x[-_]forwarded[-_][^,]*|x[-_]real[-_]ip|x_scheme)"];
const ORIGIN_HEADERS = ["x-forwarded-(host|port|scheme|ssl)", "x-scheme", "x-original-forwarded-[^,]*"];

/** Before routing, so that no snippet and no subrequest reads them. */
function spoofedHeaderRules({ global: { clientAddress } }: ConfigContext): Code {
  if (!clientAddress?.trustsForwardedHeaders)
    return removeHeaders([...NEVER_A_PROXYS, ...CERTIFICATE_HEADERS, "forwarded"]);
  // A proxy in front may have ended TLS. One that the admin has not named may just as well pass a client's headers on.
  return cfg`
    ${removeHeaders(NEVER_A_PROXYS)}
    ${removeHeaders([...CERTIFICATE_HEADERS, "forwarded"], clientAddress.trusted && cfg`!from_trusted_peer`)}`;
}

export const forwardedHeaders: TrafficFeature = {
  flags: ["route_replaces_forwarded"],
  snippets(context) {
    const { clientAddress, forwarding } = context.global;
    context.builder.luaValue("public-ports", Object.fromEntries(publicPorts(context.runtime)));
    return {
      "frontend-client-300-certificate-headers": spoofedHeaderRules(context),
      "frontend-filters-010-forwarded-headers": cfg`
        http-request add-header X-Forwarded-For ${clientAddress ? "%[var(txn.peer)]" : "%[src]"} if !route_replaces_forwarded
        http-request set-header X-Forwarded-Proto %[var(txn.scheme)]
        http-request set-header X-Real-IP %[src] if !route_replaces_forwarded
        ${removeHeaders(ORIGIN_HEADERS, words("!route_replaces_forwarded", clientAddress?.trustsForwardedHeaders === true && "!from_trusted_peer"))}
        http-request del-header x-original-forwarded- -m beg ${replacing}
        ${!forwarding?.keepsUnderscores && cfg`http-request del-header _ -m sub ${replacing}`}
        ${addressRules(context)}
        ${originRules(context)}
        ${requestIdRules(context)}`,
    };
  },
  route(route) {
    if (route.policy.replacesForwardedHeaders) route.flag("route_replaces_forwarded");
  },
};
