// What wire.test.js sends. A case is the parts of a request, and the pod's `reply` or the `verdict` of auth-url.
import fc from "fast-check";
import { nginxIngress } from "../../lab/suite.js";
import { head } from "./wire-lab.js";

const route = (name, nginx = {}, path = "/") =>
  nginxIngress(name, { service: "pod", nginx, paths: [{ path, type: "ImplementationSpecific" }] });
const rewriting = (name, rule) => route(name, { "configuration-snippet": `rewrite ${rule};` });

export const INGRESSES = [
  route("app", { "proxy-buffer-size": "40k" }),
  route("strip", { "rewrite-target": "/$1" }, "/p/(.*)"),
  route("fixed", { "rewrite-target": "/x|y" }, "/p"),
  route("away", { "rewrite-target": "https://other.test/$1" }, "/p/(.*)"),
  route("whole", { "rewrite-target": "/w$request_uri" }, "/p"),
  route("marked", { "configuration-snippet": 'more_set_headers "X-Path: $uri"; add_header X-Accel-Buffering no;' }),
  route("hop", { "configuration-snippet": "sub_filter a b;" }),
  route("vhost", { "upstream-vhost": "inner.test" }),
  route("auth", { "auth-url": "http://guard.default.svc/check", "auth-response-headers": "X-User" }),
  rewriting("query", "^/p/(.*)$ /s?q=$1 break"),
  rewriting("only", "^/p/(.*)$ /s/$1? break"),
  rewriting("argument", "^/p/(.*)$ /a%20b/$arg_a/$1 break"),
  rewriting("named", "^/p/(?<rest>.*)$ /n/$rest break"),
  rewriting("again", "^/p/(.*)$ /q/$1 last"),
  rewriting("moved", "^/p/(.*)$ https://other.test/$1?q=$1 permanent"),
  nginxIngress("hostless", { host: "", service: "pod", paths: ["/any"] }),
];

const REWRITERS = ["strip", "fixed", "away", "whole", "query", "only", "argument", "named", "again", "moved"];

const long = (name, count, bytes) => Array.from({ length: count }, (_, at) => `${name}-${at}: ${"x".repeat(bytes)}`);
const reply = (...headers) => ({ reply: `${head("HTTP/1.1 200 OK", "Content-Length: 3", ...headers)}pod` });
const SOCKET = ["Upgrade: websocket", "Connection: keep-alive, Upgrade", "Sec-WebSocket-Version: 13"];

export const WRITTEN = {
  "a plain request": {},
  ...Object.fromEntries(
    ["HEAD", "OPTIONS", "DELETE", "PROPFIND", "M-SEARCH", "TRACE", "get", "GET2"].map((method) => [method, { method }]),
  ),
  "TRACE for an unknown host": { method: "TRACE", host: "unknown.test" },
  "TRACE beside a snippet": { method: "TRACE", host: "marked.test" },
  "TRACE over HTTP/2": { method: "TRACE", version: "2" },
  "CONNECT to a host": { method: "CONNECT", target: "app.test:80", host: "app.test:80" },
  "OPTIONS *": { method: "OPTIONS", target: "*" },
  "a POST": { method: "POST", body: "abc" },
  "a POST without a body": { method: "POST" },
  "a POST over HTTP/2": { method: "POST", body: "abc", version: "2" },
  "a GET with a body": { body: "abc" },
  "Expect: 100-continue": { method: "POST", body: "abc", headers: ["Expect: 100-continue"] },
  "an unknown Transfer-Encoding": { method: "POST", headers: ["Transfer-Encoding: gzip"] },

  "an absolute target": { target: "http://app.test/p?q=1" },
  "an absolute target without a path": { target: "http://app.test" },
  "an absolute target with only a query": { target: "HTTP://app.test?q=//1" },
  "an absolute target with a port": { target: "http://app.test:8080//p", host: "app.test:8080" },
  "an absolute target with the usual port": { target: "http://app.test:80/p", host: "app.test:80" },
  "an absolute target that is rewritten": { target: "http://strip.test/p/a?b", host: "strip.test" },
  "an absolute target behind auth-url": { target: "http://auth.test/p?b", host: "auth.test" },
  "an absolute target for another host": { target: "http://app.test/p", host: "other.test" },
  "a target without a slash": { target: "p" },
  "an empty query": { target: "/p?" },
  "doubled slashes and escapes": { target: "//a%2fb%7c//?%zz" },
  "dot segments": { target: "/a/../b/./c" },
  "a path above the root": { target: "/../a" },
  "a bad escape": { target: "/a%zz" },
  "an escaped NUL": { target: "/a%00" },
  "raw UTF-8": { target: "/find?q=gr\xc3\xbc\xc3\x9fe" },
  "a fragment": { target: "/a#b" },
  "a raw space": { target: "/a b" },

  "HTTP/1.0": { version: "1.0" },
  "a POST in HTTP/1.0": { version: "1.0", method: "POST", body: "abc" },
  "HTTP/1.0 behind auth-url": { version: "1.0", host: "auth.test" },
  "32 kB of headers in HTTP/1.0": { version: "1.0", headers: long("X-Big", 4, 8000), ...reply(long("X-Big", 8, 4000)) },
  "a pod's garbage in HTTP/1.0": { version: "1.0", reply: head("HTTP/1.1 200 OK", "Content-Length: x") },
  "HTTP/1.0 without a Host": { version: "1.0", host: null, target: "/any" },
  "HTTP/1.0 and a chunked answer": {
    version: "1.0",
    reply: `${head("HTTP/1.1 200 OK", "Transfer-Encoding: chunked")}3\r\npod\r\n0\r\n\r\n`,
  },
  "a GET with a body in HTTP/1.0": { version: "1.0", body: "abc" },
  "an upgrade in HTTP/1.0": { version: "1.0", headers: ["Upgrade: other", "Connection: upgrade"] },
  "HTTP/1.1 without a Host": { host: null, target: "/any" },
  ...Object.fromEntries(
    ["APP.Test", "app.test.", "app.test:8080", "App.test.:80", "app.test:", "app.test..", "app..test", "", ".", "a/b"]
      .concat("[::1]:80", "198.18.0.1", "a b")
      .map((host) => [`Host: ${host}`, { host, target: "/any" }]),
  ),
  "a Host with a port over HTTP/2": { host: "app.test:8443", version: "2" },
  "a Host with the usual port over HTTP/2": { host: "app.test:443", version: "2" },
  "upstream-vhost": { host: "vhost.test:8080" },
  "upstream-vhost over HTTP/2": { host: "vhost.test", version: "2" },
  "two Hosts": { headers: ["Host: other.test"] },
  "one Host twice": { headers: ["Host: app.test"] },
  "Authorization twice": { headers: ["Authorization: a", "Authorization: b"] },
  "If-Match twice": { headers: ["If-Match: a", "If-Match: b"] },
  "other headers twice": { headers: ["Cookie: a=1", "Accept: a", "Cookie: b=2", "Accept: b"] },
  "forwarding headers": { headers: ["X-Forwarded-For: 1.2.3.4", "X-Forwarded-Host: a", "X-Request-ID: 1", "Proxy: a"] },
  Forwarded: { headers: ["Forwarded: for=1.2.3.4"] },
  "hop-by-hop headers": { headers: ["Connection: X-Real-IP, TE", "TE: trailers", "Keep-Alive: 5", "Trailer: X"] },
  "odd names": { headers: ["X_A: 1", "X.B: 2", "X!C: 3"] },
  "a forbidden name": { headers: ["X[A]: 1"] },
  "odd values": { headers: ["X-A:", "X-B: \xc3\xbc\t1", "X-C:   1  "] },
  "a NUL in a value": { headers: ["X-A: a\0b"] },
  "a folded line": { headers: ["X-A: a", " b"] },
  "a WebSocket": {
    headers: [...SOCKET, "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ=="],
    reply: head("HTTP/1.1 403 Forbidden", "Content-Length: 0"),
  },
  "a WebSocket without a key": { headers: SOCKET },
  "another upgrade": { headers: ["Upgrade: SPDY/3.1", "Connection: Upgrade"] },
  "Upgrade without Connection": { headers: ["Upgrade: SPDY/3.1"] },
  "an upgrade to h2c": { headers: ["Upgrade: h2c", "Connection: Upgrade"] },

  "32 kB of headers": { headers: long("X-Big", 4, 8000) },
  "32 kB of headers over HTTP/2": { headers: long("X-Big", 4, 8000), version: "2" },
  "32 kB of headers behind auth-url": { headers: long("X-Big", 4, 8000), host: "auth.test" },
  "900 headers": { headers: long("X", 900, 20) },
  "900 headers over HTTP/2": { headers: long("X", 900, 20), version: "2" },
  "900 headers behind auth-url": { headers: long("X", 900, 20), host: "auth.test" },
  "1,200 headers": { headers: long("X", 1200, 1) },
  "the longest URL and headers behind auth-url": {
    target: `/?${"q".repeat(8100)}`,
    headers: long("X-Big", 3, 8000),
    host: "auth.test",
  },
  "one header of 20 kB": { headers: long("X-Big", 1, 20_000) },
  "a URL of 20 kB": { target: `/${"p".repeat(20_000)}` },
  "36 kB of headers": { headers: long("X-Big", 6, 6000) },
  "36 kB of headers beside a snippet": { headers: long("X-Big", 6, 6000), host: "marked.test" },
  "a URL of 36 kB": { target: `/${"p".repeat(36_000)}` },
  "32 kB of response headers": reply(long("X-Big", 8, 4000)),
  "32 kB of response headers over HTTP/2": { ...reply(long("X-Big", 8, 4000)), version: "2" },
  "900 response headers": reply(long("X", 900, 20)),
  "900 response headers over HTTP/2": { ...reply(long("X", 900, 20)), version: "2" },
  "5 kB of response headers by default": { ...reply(long("X-Big", 1, 5000)), host: "vhost.test" },

  "headers for nginx": reply(
    ...["X-Accel-Buffering: no", "X-Accel-Expires: 1", "X-Accel-Charset: utf-8", "X-Accel-Limit-Rate: 0"],
    ...["X-Pad: x", "Server: pod", "Keep-Alive: timeout=5", "Date: Mon, 01 Jan 2001 00:00:00 GMT", "X-Accel-Other: 1"],
  ),
  "a snippet's own X-Accel-Buffering": { host: "marked.test" },
  "X-Accel-Redirect": reply("X-Accel-Redirect: /nowhere"),
  "X-Accel-Redirect without a body": {
    reply: head("HTTP/1.1 200 OK", "X-Accel-Redirect: /nowhere", "Content-Length: 0"),
  },
  "odd response headers": reply("X_A: 1", "X.B:", "Set-Cookie: a=1", "Set-Cookie: b=2", "Location: /x", "X-C: \xfc"),
  "a forbidden response header": reply("X[A]: 1"),
  "a status with its own words": { reply: head("HTTP/1.1 299 So so", "Content-Length: 0") },
  "a status with its own words, on the meter's hop": {
    host: "hop.test",
    reply: head("HTTP/1.1 200 Fine by me", "Content-Length: 0"),
  },
  "two Cookie lines on the meter's hop": { host: "hop.test", headers: ["Cookie: a=1", "Cookie: b=2"] },
  "no content": { reply: head("HTTP/1.1 204 No Content") },
  "not modified": { reply: head("HTTP/1.1 304 Not Modified", 'ETag: "a"') },
  "an answer in HTTP/1.0": { reply: `${head("HTTP/1.0 200 OK")}pod` },
  "a pod's own error": { reply: `${head("HTTP/1.1 503 Busy", "Content-Length: 3")}pod` },
  "an unknown host": { host: "unknown.test" },
  "a refusal by auth-url": { host: "auth.test", verdict: head("HTTP/1.1 403 No", "Content-Length: 0") },
  "an identity": { host: "auth.test", verdict: head("HTTP/1.1 200 OK", "X-User: ann", "Content-Length: 0") },

  ...Object.fromEntries(
    ["/p/a%7Cb%7Bc%7D%22%3C%3E%5C%5E%60", '/p/a|b{c}";=?', "/p/a%2Fb%25%23%20+%c3%bc?a=%41", "/p/a&b", "/p/a%3Fb%2B"]
      .flatMap((target) => REWRITERS.map((name) => ({ target, host: `${name}.test` })))
      .map((one) => [`${one.host}${one.target}`, one]),
  ),
};

const pieces = (...all) =>
  fc.array(fc.constantFrom(...all), { maxLength: 6, size: "max" }).map((some) => some.join(""));
const PRINTABLE = Array.from({ length: 94 }, (_, at) => String.fromCharCode(33 + at));
const escaped = (code) => `%${code.toString(16).padStart(2, "0")}`;
const character = fc.oneof(
  fc.constantFrom(...PRINTABLE.filter((one) => !"#%?.".includes(one))),
  fc.constantFrom(...PRINTABLE.filter((one) => one !== ".")).map((one) => escaped(one.charCodeAt(0))),
  fc.constantFrom("a", "a.b", "/", "/", "%2F", "%20", "%25", "%2541", "%C3%BC", "%ff", "%09", "%0a", "%0D", "%7f", "+"),
);
const path = fc.array(character, { maxLength: 8 }).map((some) => `/p/${some.join("")}`);
const query = fc.oneof(
  fc.constant(""),
  pieces("a=", "b", "&", "%41", "%2F", "%", "+", "|", "?", "/", ";", '"').map((text) => `?${text}`),
);

const header = fc
  .tuple(
    fc.constantFrom(
      ...["Accept", "Cookie", "X-A", "x-a", "X_A", "X.A", "Via", "Proxy", "Keep-Alive", "Range", "Content-Type"],
      ...["X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Real-IP", "X-Scheme", "X-Request-ID"],
      ...["X-Original-Forwarded-For", "X-Original-URL", "X-User"],
    ),
    pieces("a", "=", "1", "; b", ", c", '"', "\xe9", "%20").map((value) => `v${value}`),
  )
  .map(([name, value]) => `${name}: ${value}`);

export const GENERATED = fc.record({
  method: fc.constantFrom("GET", "GET", "GET", "HEAD", "POST", "PUT", "PATCH", "OPTIONS", "TRACE"),
  target: fc.tuple(path, query).map((parts) => parts.join("")),
  host: fc
    .tuple(fc.constantFrom("app", "APP", "auth", "vhost", ...REWRITERS), fc.constantFrom("", "", ".", ":8443"))
    .map(([name, ending]) => `${name}.test${ending}`),
  version: fc.constantFrom("1.1", "1.1", "1.0", "2"),
  headers: fc.uniqueArray(header, { maxLength: 4, selector: (line) => line.split(":")[0].toLowerCase() }),
});
