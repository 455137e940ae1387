import { type Code, cfg, words } from "../../../base/printer.ts";
import type { ConfigContext, TrafficFeature } from "../../feature.ts";
import { always, type ProxyRule, type ProxyRules, when } from "../../proxy-rules.ts";
import type { Runtime } from "../../runtime.ts";
import { IS_FOR_GATEWAY } from "../gateways/scope.ts";

/** Service port 80 leads to this port of the pod, which needs no privilege. */
const UNPRIVILEGED_HTTP_PORT = 8080;

/** The listeners' ports that clients know by another number. */
export function publicPorts({ httpPort, httpsPort }: Runtime): [own: number, known: number][] {
  const ports: [number, number][] = httpPort === UNPRIVILEGED_HTTP_PORT ? [[httpPort, 80]] : [];
  return httpsPort === 443 ? ports : [...ports, [httpsPort, 443]];
}

const replacing = when("route_replaces_forwarded");

function setHeader(name: string, format: string, test?: Code): ProxyRule[] {
  return replacing.and`${test}`.request`set-header ${name} ${format}`;
}

/** Only if the sample has a value. */
function setHeaderFrom(name: string, sample: string, rest = ""): ProxyRule[] {
  return setHeader(name, `%[${sample}]${rest}`, cfg`{ ${sample} -m found }`);
}

/** Puts all of a header's lines into a variable. More than one line is rare, so Lua may join them. */
function readHeader(name: string, variable: string): ProxyRules {
  return [
    replacing.request`set-var(${variable}) req.fhdr(${name})`,
    replacing.and`{ req.fhdr_cnt(${name}) gt 1 }`.request`lua.join_header ${name.toLowerCase()} ${variable}`,
  ];
}

function addressRules({ global: { forwarding } }: ConfigContext): ProxyRules {
  const { addressHeader = "X-Forwarded-For", keepsChain } = forwarding ?? {};
  return [
    readHeader(addressHeader, "req.claimed_for"),
    setHeaderFrom("X-Original-Forwarded-For", "var(req.claimed_for)"),
    keepsChain && readHeader("X-Forwarded-For", "req.chain"),
    setHeader("X-Real-IP", "%[src]"),
    setHeader("X-Forwarded-For", keepsChain ? "%[var(txn.peer)]" : "%[src]"),
    keepsChain && setHeaderFrom("X-Forwarded-For", "var(req.chain)", ", %[var(txn.peer)]"),
  ];
}

function originRules({ global: { clientAddress }, runtime, settings }: ConfigContext): ProxyRules {
  const believed = clientAddress?.trustsForwardedHeaders;
  return [
    setHeaderFrom("X-Original-Forwarded-Host", "req.fhdr(x-forwarded-host)"),
    believed && setHeaderFrom("Host", "var(txn.forwarded_host)"),
    setHeader("X-Forwarded-Host", "%[req.fhdr(host)]"),
    setHeader("X-Forwarded-Port", "%[dst_port]"),
    publicPorts(runtime).map(([own, known]) =>
      setHeader(
        "X-Forwarded-Port",
        String(known),
        cfg`{ dst_port ${own} } ${settings.gateways.enabled && cfg`!${IS_FOR_GATEWAY}`}`,
      ),
    ),
    believed && setHeaderFrom("X-Forwarded-Port", "var(txn.forwarded_port)"),
    setHeader("X-Forwarded-Scheme", "%[var(txn.scheme)]"),
    setHeader("X-Scheme", "%[var(txn.scheme)]"),
  ];
}

function requestIdRules({ global: { forwarding } }: ConfigContext): ProxyRule[] {
  const generates = forwarding?.generatesRequestId !== false;
  return replacing.request`
    ${generates && cfg`set-var(txn.request_id) var(txn.request_id),regsub(-,,g)`}
    set-var(txn.request_id,ifnotempty) req.fhdr(x-request-id,1)
    ${generates && cfg`set-header X-Request-ID %[var(txn.request_id)]`}`;
}

/** Removes the headers whose names match. One search of all the names spares most requests a search of each. */
function removeHeaders(names: readonly string[], test?: Code | false): ProxyRule[] {
  const pattern = `(?i)(^|,)(${names.join("|")})(,|$)`;
  return always.and`${test}`.and`{ req.hdr_names -m reg ${pattern} }`.request`del-header ${pattern} -m reg`;
}

/** Applications take these for the proxy's word on the client. Many servers read `_` in a name as `-`. */
const CERTIFICATE_HEADERS = [
  "(x[-_])?ssl[-_](client[-_][^,]*|cert|verify)",
  "(x[-_](forwarded[-_](tls[-_])?)?)?client[-_]cert(ificate)?([-_](chain|info))?",
  "x[-_](client[-_](verify|dn)|arr[-_]clientcert|amzn[-_]mtls[-_][^,]*)",
];
/** No proxy in front sends these: `Proxy`, and forwarding headers spelt with `_`. */
const ALWAYS_SPOOFED = ["proxy", "(?=[^,]*_)(x[-_]forwarded[-_][^,]*|x[-_]real[-_]ip|x_scheme)"];
const ORIGIN_HEADERS = ["x-forwarded-(host|port|scheme|ssl)", "x-scheme", "x-original-forwarded-[^,]*"];

function spoofedHeaderRules({ global: { clientAddress } }: ConfigContext): ProxyRules {
  if (!clientAddress?.trustsForwardedHeaders)
    return removeHeaders([...ALWAYS_SPOOFED, ...CERTIFICATE_HEADERS, "forwarded"]);
  // A proxy in front may have ended TLS. One that the admin has not named may just as well pass a client's headers on.
  return [
    removeHeaders(ALWAYS_SPOOFED),
    removeHeaders([...CERTIFICATE_HEADERS, "forwarded"], clientAddress.trusted && cfg`!from_trusted_peer`),
  ];
}

/** Many servers read `_` or `.` in a name as `-`, so nginx passes on only names that cannot be taken for another. */
function oddNameRules({ global: { forwarding, keepsOddHeaderNames } }: ConfigContext): ProxyRules {
  const usual = forwarding?.keepsUnderscores ? "a-zA-Z0-9_" : "a-zA-Z0-9";
  const hasOddName = replacing.and`{ req.hdr_names -m reg ${`[^${usual},-]`} }`;
  return !keepsOddHeaderNames && hasOddName.request`del-header ${`[^${usual}-]`} -m reg`;
}

export const forwardedHeaders: TrafficFeature = {
  rules(context) {
    const { clientAddress } = context.global;
    context.builder.luaValue("public-ports", Object.fromEntries(publicPorts(context.runtime)));
    return {
      spoofedHeaders: spoofedHeaderRules(context),
      forwardedHeaders: [
        always.request`
          add-header X-Forwarded-For ${clientAddress ? "%[var(txn.peer)]" : "%[src]"} if !route_replaces_forwarded
          set-header X-Forwarded-Proto %[var(txn.scheme)]
          set-header X-Real-IP %[src] if !route_replaces_forwarded`,
        removeHeaders(
          ORIGIN_HEADERS,
          words("!route_replaces_forwarded", clientAddress?.trustsForwardedHeaders === true && "!from_trusted_peer"),
        ),
        replacing.request`del-header x-original-forwarded- -m beg`,
        oddNameRules(context),
        addressRules(context),
        originRules(context),
        requestIdRules(context),
      ],
    };
  },
  route(route) {
    if (route.policy.replacesForwardedHeaders) route.flag("route_replaces_forwarded");
  },
};
