import { type Code, cfg } from "../../../base/printer.ts";
import { publicPorts } from "../forwarded-headers/render.ts";
import { type Line, variableFor } from "./line.ts";
import { OF_THE_POD } from "./pod-values.ts";
import { AS_SECONDS, type Kind, OF_ANY_LINE, type Reader, sample } from "./samples.ts";
import { bytesReceived, bytesSent, HAS_LEFT } from "./sizes.ts";

/** Of the line's room, beside a header's one. */
const URL_SHARE = 4;
const WORD_SHARE = 0.25;
const LONG_HEADERS = ["referer", "cookie"];

const IS_TLS = cfg`{ ssl_fc }`;
const HAS_QUERY = cfg`{ query -m len 1: }`;

/** All of a header's lines. More than one is rare, so Lua may join them. */
function keepHeader(line: Line, name: string, variable = variableFor(["header", name])): string {
  line.run("arrival", cfg`set-var(${variable}) req.fhdr(${name})`);
  line.run("arrival", cfg`lua.join_header ${name} ${variable}`, cfg`{ req.fhdr_cnt(${name}) gt 1 }`);
  return variable;
}

function forwardedFor(address: Reader): Reader {
  return (line, name) => {
    const chain = keepHeader(line, "x-forwarded-for", "txn.line_chain");
    line.escaped("arrival", chain);
    return `%{-M}[var(${chain}),concat(', ')]${address(line, name)}`;
  };
}

/** For a sample of the request as it came, which needs no escaping. */
function onArrival(expression: string, test?: Code): Reader {
  return (line) => line.item(`var(${line.keep("arrival", expression, test)})`);
}

function byScript(when: keyof Line["scripted"], kind: Kind): Reader {
  return (line, name) => {
    const variable = variableFor([kind, name]);
    line.scripted[when].set(variable, { kind, name });
    if (when === "certificate") line.run("arrival", cfg`lua.keep_certificate_for_log`, cfg`{ ssl_c_used }`);
    // HAProxy cannot start a script while another one is answering or waiting.
    else line.run("response", cfg`lua.keep_for_log`, cfg`!{ var(txn.script_answered) -m found } !${HAS_LEFT}`);
    return line.escaped(when === "certificate" ? "arrival" : "response", variable);
  };
}

const method: Reader = (line) => line.text("arrival", "method", WORD_SHARE);
const protocol: Reader = (line) => `HTTP/${line.text("arrival", "req.ver", WORD_SHARE)}`;

export const OF_REQUESTS: Record<Kind, Reader> = {
  ...OF_ANY_LINE,
  ...OF_THE_POD,
  host(line) {
    const variable = line.keep("routed", "str(_)");
    line.run("routed", cfg`set-var(${variable},ifnotempty) var(txn.host)`);
    return line.escaped("routed", variable, WORD_SHARE);
  },
  hostHeader(line) {
    const variable = line.keep("routed", `var(${line.keep("arrival", "req.fhdr(host)")})`);
    line.run("routed", cfg`set-var(${variable}) var(txn.forwarded_host)`);
    return line.escaped("routed", variable, WORD_SHARE);
  },
  scheme: sample("ssl_fc,iif(https,http)"),
  https: () => "%{-M}[ssl_fc,iif(on,)]",
  method,
  protocol,
  requestLine(line, name) {
    // HTTP/2 has only absolute URLs.
    const target = line.keep("arrival", "url");
    line.run("arrival", cfg`set-var(${target}) pathq`, cfg`{ fc_http_major gt 1 }`);
    return [method(line, name), line.escaped("arrival", target, URL_SHARE), protocol(line, name)].join(" ");
  },
  requestUri: (line) => line.text("arrival", "pathq", URL_SHARE),
  escapedRequestUri: (line) => line.text("arrival", "pathq,url_enc", URL_SHARE),
  path: (line) => line.text("routed", "var(txn.path),url_dec", URL_SHARE),
  query: (line) => line.escaped("arrival", line.keep("arrival", "query", HAS_QUERY), URL_SHARE),
  queryMark: (line) => `%{-M}[var(${line.keep("arrival", "str(?)", HAS_QUERY)})]`,
  peerAddress: onArrival("src"),
  proxiedAddress: onArrival("src", cfg`{ fc_rcvd_proxy }`),
  proxiedPort: onArrival("src_port", cfg`{ fc_rcvd_proxy }`),
  forwardedFor: forwardedFor(onArrival("src")),
  forwardedForClient: forwardedFor(OF_ANY_LINE.clientAddress),
  serverPort(line) {
    const variable = line.keep("arrival", "dst_port");
    for (const [own, known] of publicPorts(line.runtime))
      line.run("arrival", cfg`set-var(${variable}) int(${known})`, cfg`{ dst_port ${own} }`);
    return line.item(`var(${variable})`);
  },
  requestId: (line) => line.text("routed", "var(txn.request_id)", WORD_SHARE),
  user: (line) => line.escaped("arrival", line.keep("arrival", "http_auth_user", cfg`{ http_auth_user -m len 1: }`)),
  // Where nothing was answered, a rule closed the connection or the client did.
  status(line) {
    const answered = line.keep("response", "status", cfg`!${HAS_LEFT}`);
    return `%[txn.sess_term_state,concat(,${answered}),regsub('^P.$',..444),regsub('^..$',..499),bytes(2)]`;
  },
  elapsed: sample(`txn.timer.total,${AS_SECONDS}`),
  bytesReceived,
  bytesSent: (line) => bytesSent(line, true),
  bodyBytesSent: (line) => bytesSent(line, false),
  canaryName: () => "%{-M}[var(txn.canary_name)]",
  traceId: sample("var(txn.trace_id)"),
  spanId: sample("var(txn.span_id)"),
  tlsProtocol: sample("ssl_fc_protocol"),
  tlsCipher: sample("ssl_fc_cipher"),
  tlsServerName: (line) => line.text("arrival", "ssl_fc_sni", WORD_SHARE),
  tlsApplication: sample("ssl_fc_alpn"),
  tlsSession: sample("ssl_fc_session_id,hex,lower"),
  tlsResumed: onArrival("ssl_fc_is_resumed,iif(r,.)", IS_TLS),
  certificateSubject: (line) => line.text("arrival", "ssl_c_s_dn(,0,rfc2253)"),
  certificateIssuer: (line) => line.text("arrival", "ssl_c_i_dn(,0,rfc2253)"),
  certificateSerial: sample("ssl_c_serial,hex"),
  certificateFingerprint: sample("ssl_c_sha1,hex,lower"),
  certificateVerdict(line, name) {
    line.run(
      "arrival",
      cfg`set-var(${variableFor(["certificateVerdict", name])}) str(NONE)`,
      cfg`${IS_TLS} !{ ssl_c_used }`,
    );
    return byScript("certificate", "certificateVerdict")(line, name);
  },
  certificateText: byScript("certificate", "certificateText"),
  certificatePem: byScript("certificate", "certificatePem"),
  connectionUpgrade: (line) =>
    `%{-M}[var(${line.keep("arrival", "str(upgrade)", cfg`{ req.fhdr(upgrade) -m found }`)})]`,
  authCookie: byScript("response", "authCookie"),

  header: (line, name) => line.escaped("arrival", keepHeader(line, name), LONG_HEADERS.includes(name) ? 2 : 1),
  podHeader: (line, name) => line.text("answered", `res.fhdr(${name},1)`),
  responseHeader: (line, name) => line.text("response", `res.fhdr(${name},1)`),
  cookie: (line, name) => line.text("arrival", `req.cook(${name})`),
  responseCookie: (line, name) => line.text("answered", `res.cook(${name})`),
  argument: (line, name) => line.text("arrival", `url_param(${name},,i)`),
  capture: byScript("response", "capture"),
  group: byScript("response", "group"),
  local: byScript("response", "local"),
  expiry: byScript("response", "expiry"),
};

/**
 * What HAProxy cannot read has only these values. No rule runs for it, and after a failed handshake a sample of TLS
 * can crash HAProxy.
 */
export const OF_UNREAD_REQUESTS: Partial<Record<Kind, Reader>> = {
  ...OF_ANY_LINE,
  host: () => "_",
  scheme: OF_REQUESTS.scheme,
  https: OF_REQUESTS.https,
  queryMark: () => "",
  canaryName: () => "",
  requestId: sample("uuid,regsub(-,,g)"),
  peerAddress: sample("src"),
  forwardedFor: sample("src"),
  forwardedForClient: sample("src"),
  serverPort: sample("dst_port"),
  // The empty item ends the alias's name.
  status: () => "%ST%{-M}[str()]",
  elapsed: () => "0.000",
  bytesReceived: () => "0",
  bytesSent: () => "0",
  bodyBytesSent: () => "0",
};
