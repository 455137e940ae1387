import { nearest } from "../../base/nearest.ts";
import { InvalidValue, type ParseNotes, type Parser } from "../../base/parser.ts";
import type { NamedValue, Text, Variable } from "../../routing/text.ts";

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
    proxy_protocol_addr: { value: "proxiedAddress" },
    proxy_protocol_port: { value: "proxiedPort" },
    realip_remote_addr: { value: "peerAddress" },
    remote_port: { value: "clientPort" },
    remote_user: { value: "user" },
    proxy_add_x_forwarded_for: { value: "forwardedForClient" },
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
    request_length: { value: "bytesReceived" },
    bytes_sent: { value: "bytesSent" },
    body_bytes_sent: { value: "bodyBytesSent" },
    upstream_connect_time: { value: "podConnected" },
    upstream_header_time: { value: "podElapsed" },
    upstream_response_time: { value: "podFinished" },
    upstream_response_length: { value: "podBodyBytes" },
    upstream_addr: { value: "podAddress" },
    upstream_status: { value: "podStatus" },
    upstream_cache_status: [],
    hostname: { value: "proxyName" },
    pid: { value: "processId" },
    opentelemetry_trace_id: { value: "traceId" },
    opentelemetry_span_id: { value: "spanId" },
    content_type: { value: "header", name: "content-type" },
    content_length: { value: "header", name: "content-length" },
    ssl_protocol: { value: "tlsProtocol" },
    ssl_cipher: { value: "tlsCipher" },
    ssl_server_name: { value: "tlsServerName" },
    ssl_alpn_protocol: { value: "tlsApplication" },
    ssl_session_id: { value: "tlsSession" },
    ssl_session_reused: { value: "tlsResumed" },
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
    proxy_upstream_name: { route: "upstreamName" },
    proxy_host: { route: "upstreamName" },
    connection_upgrade: { value: "connectionUpgrade" },
    auth_cookie: { value: "authCookie" },
    proxy_alternative_upstream_name: { value: "canaryName" },
    literal_dollar: ["$"],
  }).map(([name, meaning]) => [name, [meaning].flat()]),
);

const FAMILIES: readonly (readonly [prefix: string, value: NamedValue])[] = [
  ["http_", "header"],
  ["upstream_http_", "podHeader"],
  ["sent_http_", "responseHeader"],
  ["cookie_", "cookie"],
  ["upstream_cookie_", "responseCookie"],
  ["arg_", "argument"],
];

/** A TCP connection has these of a request's variables. */
const OF_CONNECTIONS_TOO =
  /^((remote|server|proxy_protocol)_(addr|port)|status|msec|time_\w+|bytes_sent|hostname|pid|upstream_(addr|connect_time))$/;

/** And these of its own, each with the request's that means the same. */
const OF_CONNECTIONS = new Map([
  ["bytes_received", "request_length"],
  ["session_time", "request_time"],
  ["upstream_bytes_sent", "request_length"],
  ["upstream_bytes_received", "bytes_sent"],
]);

/** What a variable of nginx's stream module stands for. */
export function connectionVariable(name: string): Text | undefined {
  const lower = name.toLowerCase();
  if (lower === "protocol") return ["TCP"];
  return VARIABLES.get(OF_CONNECTIONS_TOO.test(lower) ? lower : (OF_CONNECTIONS.get(lower) ?? ""));
}

/** Says which variables are defined beside nginx's own. */
type Defined = Pick<ParseNotes, "defines">;

/** What one of nginx's or ingress-nginx's own variables stands for. */
export function builtInVariable(name: string): Text | undefined {
  const lower = name.toLowerCase();
  const [prefix = "", value] = FAMILIES.find(([start]) => lower.startsWith(start) && lower !== start) ?? [];
  if (!value) return VARIABLES.get(lower);
  const rest = name.slice(prefix.length);
  return [{ value, name: prefix.endsWith("http_") ? rest.toLowerCase().replaceAll("_", "-") : rest }];
}

const DEFINE_IT = "Give it a value with set in a snippet of this Ingress, or ask the admin for a map in http-snippet.";

/** Common in log formats, and no slips of the pen. */
const WITHOUT_COUNTERPART = /^(connection(_requests|_time)?|pipe|gzip_ratio|request_body)$/;

export function unknownVariable(name: string, otherwise = DEFINE_IT): InvalidValue {
  if (/^geoip2?_/.test(name)) {
    const remedy = "Have the CDN or load balancer send the country in a header, and read that as $http_<name>.";
    return new InvalidValue(`$${name} needs a GeoIP database, which hawser does not have`, remedy);
  }
  if (WITHOUT_COUNTERPART.test(name)) return new InvalidValue(`nginx's $${name} has no counterpart here`, otherwise);
  const meant = nearest(name, VARIABLES.keys());
  // What follows a $ in a password is no name, and must not be printed.
  const shown = meant || /^[a-z_]+(\d[a-z_]*)?$/.test(name) ? `$${name}` : "the text after a $";
  return new InvalidValue(`${shown} is not a known variable`, meant ? `Did you mean $${meant}?` : otherwise);
}

/** The text, with `meaningOf` for each variable that is not a pattern's group. It gets the name as written. */
export function splitVariables(source: string, meaningOf: (name: string) => Text | undefined): Text {
  return source.split(/(\$\d|\$\w+|\$\{\w+\})/).flatMap((piece, position): Text => {
    if (position % 2 === 0) return piece === "" ? [] : [piece];
    const name = piece.replace(/[${}]/g, "");
    const meaning: Text | undefined = /^\d$/.test(name) ? [{ value: "capture", name }] : meaningOf(name);
    if (!meaning) throw unknownVariable(name);
    return meaning;
  });
}

/** Only a body may span lines. */
export function onOneLine(source: string): string {
  if (/[^\P{Cc}\t]/u.test(source)) throw new InvalidValue("holds a control character", "Keep it on one line.");
  return source;
}

export function variableNamed(name: string, { defines }: Defined): Text | undefined {
  const lower = name.toLowerCase();
  return builtInVariable(name) ?? (defines?.(lower) ? [{ value: "local", name: lower }] : undefined);
}

/** The one translator of nginx variables. */
export function translateVariables(source: string, defined: Defined = {}): Text {
  return splitVariables(onOneLine(source), (name) => variableNamed(name, defined));
}

/** For an entry of a ConfigMap that an object or the admin names. */
export function entryWithVariables(source: string, variables?: ReadonlySet<string>): Text {
  return translateVariables(source.trim(), { defines: (name) => variables?.has(name) === true });
}

/** Text with variables, whose literal parts must not match `forbidden`. */
export function withVariables(accepts: string, forbidden = /[\s"';\\{}]/): Parser<Text> {
  return {
    accepts: `${accepts}; variables expand`,
    parse(source, notes) {
      const text = translateVariables(source, notes);
      const bad = text.map((part) => typeof part === "string" && forbidden.exec(part)?.[0]).find(Boolean);
      if (bad) throw new InvalidValue(`the character ${JSON.stringify(bad)} is not allowed here`);
      return text;
    },
  };
}
