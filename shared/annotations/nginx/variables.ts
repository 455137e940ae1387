import { nearest } from "../../base/nearest.ts";
import { InvalidValue, type Parser } from "../../base/parser.ts";
import type { NamedValue, Text, Variable } from "../../routing/text.ts";

const UPSTREAM_NAME: Text = [{ route: "namespace" }, "-", { route: "serviceName" }, "-", { route: "servicePort" }];

const VARIABLES = new Map<string, Text>(
  Object.entries<Variable | Text>({
    host: { value: "host" },
    http_host: { value: "hostHeader" },
    best_http_host: { value: "hostHeader" },
    scheme: { value: "scheme" },
    pass_access_scheme: { value: "scheme" },
    https: { value: "https" },
    request: { value: "requestLine" },
    request_method: { value: "method" },
    server_protocol: { value: "protocol" },
    request_uri: { value: "requestUri" },
    escaped_request_uri: { value: "escapedRequestUri" },
    uri: { value: "path" },
    document_uri: { value: "path" },
    args: { value: "query" },
    query_string: { value: "query" },
    is_args: { value: "queryMark" },
    remote_addr: { value: "clientAddress" },
    binary_remote_addr: { value: "clientAddress" },
    the_real_ip: { value: "clientAddress" },
    proxy_protocol_addr: { value: "peerAddress" },
    realip_remote_addr: { value: "peerAddress" },
    remote_port: { value: "clientPort" },
    remote_user: { value: "user" },
    proxy_add_x_forwarded_for: { value: "forwardedFor" },
    full_x_forwarded_for: { value: "forwardedFor" },
    server_addr: { value: "serverAddress" },
    server_port: { value: "serverPort" },
    pass_port: { value: "serverPort" },
    pass_server_port: { value: "serverPort" },
    request_id: { value: "requestId" },
    req_id: { value: "requestId" },
    status: { value: "status" },
    msec: { value: "time" },
    time_iso8601: { value: "isoTime" },
    time_local: { value: "logTime" },
    date_gmt: { value: "httpTime" },
    request_time: { value: "elapsed" },
    upstream_header_time: { value: "podElapsed" },
    upstream_response_time: { value: "podElapsed" },
    upstream_addr: { value: "podAddress" },
    upstream_status: { value: "status" },
    upstream_cache_status: [],
    hostname: { value: "proxyName" },
    content_type: { value: "header", name: "content-type" },
    content_length: { value: "header", name: "content-length" },
    ssl_protocol: { value: "tlsProtocol" },
    ssl_cipher: { value: "tlsCipher" },
    ssl_server_name: { value: "tlsServerName" },
    ssl_client_s_dn: { value: "certificateSubject" },
    ssl_client_i_dn: { value: "certificateIssuer" },
    ssl_client_serial: { value: "certificateSerial" },
    ssl_client_fingerprint: { value: "certificateFingerprint" },
    ssl_client_verify: { value: "certificateVerdict" },
    ssl_client_escaped_cert: { value: "certificatePem" },
    ssl_client_cert: { value: "certificateText" },
    namespace: { route: "namespace" },
    ingress_name: { route: "ingressName" },
    service_name: { route: "serviceName" },
    service_port: { route: "servicePort" },
    location_path: { route: "routePath" },
    server_name: { route: "routeHost" },
    proxy_upstream_name: UPSTREAM_NAME,
    proxy_host: UPSTREAM_NAME,
    literal_dollar: ["$"],
  }).map(([name, meaning]) => [name, [meaning].flat()]),
);

const FAMILIES: readonly (readonly [prefix: string, value: NamedValue])[] = [
  ["http_", "header"],
  ["upstream_http_", "responseHeader"],
  ["sent_http_", "responseHeader"],
  ["cookie_", "cookie"],
  ["arg_", "argument"],
];

export function isBuiltInVariable(name: string): boolean {
  return VARIABLES.has(name.toLowerCase()) || FAMILIES.some(([prefix]) => name.startsWith(prefix));
}

function meaningOf(name: string, locals: ReadonlySet<string>): Text {
  if (/^\d$/.test(name)) return [{ value: "capture", name }];
  if (locals.has(name)) return [{ value: "local", name }];
  const known = VARIABLES.get(name.toLowerCase());
  if (known) return known;
  for (const [prefix, value] of FAMILIES) {
    const rest = name.startsWith(prefix) ? name.slice(prefix.length) : "";
    if (rest) return [{ value, name: prefix.endsWith("http_") ? rest.toLowerCase().replaceAll("_", "-") : rest }];
  }
  const meant = nearest(name, VARIABLES.keys());
  // What follows a $ in a password is no name, and must not be printed.
  const shown = meant || /^[a-z_]+\d?[a-z_]*$/.test(name) ? `$${name}` : "the text after a $";
  throw new InvalidValue(`${shown} is not a known variable`, meant ? `Did you mean $${meant}?` : "Remove it.");
}

/** The one translator of nginx variables. `locals` are those that a snippet sets. */
export function translateVariables(source: string, locals: ReadonlySet<string> = new Set()): Text {
  if (/[^\P{Cc}\t]/u.test(source)) throw new InvalidValue("holds a control character", "Keep it on one line.");
  return translateLines(source, locals);
}

/** For a response body, the one place where text may span lines. */
export function translateLines(source: string, locals: ReadonlySet<string>): Text {
  return source.split(/(\$\d|\$\w+|\$\{\w+\})/).flatMap((piece, position) => {
    if (position % 2 === 1) return meaningOf(piece.replace(/[${}]/g, ""), locals);
    return piece === "" ? [] : [piece];
  });
}

/** Text with variables, whose literal parts must not match `forbidden`. */
export function withVariables(accepts: string, forbidden = /[\s"';\\{}]/): Parser<Text> {
  return {
    accepts: `${accepts}; variables expand`,
    parse(source) {
      const text = translateVariables(source);
      const bad = text.map((part) => typeof part === "string" && forbidden.exec(part)?.[0]).find(Boolean);
      if (bad) throw new InvalidValue(`the character ${JSON.stringify(bad)} is not allowed here`);
      return text;
    },
  };
}
