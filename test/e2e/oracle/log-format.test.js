import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseLogLine } from "../../../cli/compare/log-lines.ts";
import { USUAL_LOG_FORMAT } from "../../../shared/app/differences/logs.ts";
import { startNginx } from "../../lab/nginx.js";
import {
  CLIENT,
  configMap,
  controllerMap,
  forThisTest,
  HAPROXIES,
  nginxIngress,
  STATUS_PORT,
  service,
  startApp,
  startProxy,
  until,
} from "../../lab/suite.js";
import { head, sendBytes, sendFrames } from "./wire-lab.js";

/** Those whose values do not depend on the proxy or the clock. */
const ALIKE = `remote_addr remote_user request request_method request_uri server_protocol status host scheme https args
  is_args arg_q cookie_id http_user_agent http_referer http_x_odd http_host content_type proxy_protocol_addr
  proxy_add_x_forwarded_for req_id namespace ingress_name service_name service_port location_path server_name
  server_port proxy_upstream_name proxy_alternative_upstream_name upstream_addr upstream_status upstream_cache_status
  upstream_response_length upstream_http_x_inner sent_http_x_inner sent_http_x_added ssl_protocol ssl_server_name
  ssl_session_reused ssl_client_verify ssl_client_s_dn kind team`.split(/\s+/);
const SEPARATOR = " ¦  ";
const formatOf = (names) => names.map((name) => `${name}=$${name}`).join(SEPARATOR);
const valuesIn = (line) => Object.fromEntries(line.split(SEPARATOR).map((pair) => pair.split(/=(.*)/s, 2)));
const SECONDS = /^\d+\.\d{3}$/;
/** With these the format has every kind of value. */
const OTHERS = `uri body_bytes_sent bytes_sent request_length request_time upstream_connect_time upstream_header_time
  upstream_response_time time_local time_iso8601 msec date_gmt hostname pid remote_port server_addr proxy_protocol_port
  realip_remote_addr full_x_forwarded_for best_http_host escaped_request_uri connection_upgrade auth_cookie ssl_cipher
  ssl_alpn_protocol ssl_session_id ssl_client_i_dn ssl_client_serial ssl_client_fingerprint ssl_client_cert
  ssl_client_escaped_cert upstream_cookie_id 1`.split(/\s+/);
const FORMAT = formatOf([...ALIKE, ...OTHERS]);
const MAPS = `
  map $status $kind { ~^2 good; default 'not "good"'; }
  map $http_x_odd $team { ~^t-(.*) $1; }`;

const SETTINGS = { reload: { minInterval: "1ms" }, metrics: { allowedSources: ["192.0.2.1/32"] } };

function answer(request, response) {
  const size = Number(request.headers["x-size"] ?? 3);
  const headers = { "content-length": size, "content-type": "text/plain", "x-inner": 'a "b"' };
  const end = () => response.writeHead(Number(request.headers["x-status"] ?? 200), headers).end("x".repeat(size));
  request.resume().on("end", () => request.url.includes("hang") || setTimeout(end, request.headers["x-delay-ms"]));
}

const pods = {};
let served;
beforeAll(async () => {
  for (const name of ["web", "next", "gone"]) pods[name] = await startApp(name, { handler: answer });
  pods.gone.stop();
  const snippet = `proxy_hide_header x-inner; more_set_headers "x-added: 100%";`;
  served = [
    ...Object.entries(pods).flatMap(([name, pod]) => service(name, pod)),
    nginxIngress("shop", { tls: true, nginx: { "ssl-redirect": "false", "proxy-request-buffering": "off" } }),
    nginxIngress("moved", {
      paths: [{ path: "/old/(\\w+)", type: "ImplementationSpecific" }],
      nginx: { "rewrite-target": "/new/$1", "upstream-vhost": "inner", "configuration-snippet": snippet },
    }),
    nginxIngress("listed", { nginx: { "whitelist-source-range": "192.0.2.1/32" } }),
    nginxIngress("own", { nginx: { "configuration-snippet": `return 418 "tea";` } }),
  ];
});
afterAll(() => Object.values(pods).map((pod) => pod.stop()));

let requests = 100;
/** Sends a request with an id of its own. `send` gets that id's header. Gives its line, and the answer. */
async function logged(proxy, send) {
  const id = `id-${++requests}-`;
  const answered = await send(id);
  const line = await until(`the line of ${id}`, () =>
    (proxy.logLines?.() ?? proxy.lines).find((one) => one.includes(id)),
  );
  return { line: line.replace(id, "id"), answered };
}

const bytes =
  (start, host, headers = [], body = "") =>
  (proxy) =>
    logged(proxy, (id) =>
      sendBytes(proxy, head(`${start} HTTP/1.1`, `Host: ${host}`, `X-Request-ID: ${id}`, headers) + body),
    );
const ODD = 'q"\\/\t\x01\x08\x0c\x7f\xc3\xa9 %41+';
const CHUNKED = ["POST /up", "shop.test", ["Transfer-Encoding: chunked"], "2\r\nab\r\n0\r\n\r\n"];

const CASES = {
  plain: bytes("GET /", "shop.test"),
  full: bytes(
    "POST /a//b/../c%20d?x=1&Q=a%20b",
    "Shop.test:80",
    [
      "User-Agent: curl/8.1 (x; y)",
      "Referer: https://a.test/b?c=d",
      `Authorization: Basic ${btoa("ann:secret")}`,
      "Cookie: a=1; id=7",
      "X-Forwarded-For: 192.0.2.7",
      "X-Forwarded-For: 192.0.2.8",
      "X-Odd: t-blue",
      "X-Status: 404",
      "Content-Length: 5",
    ],
    "hello",
  ),
  odd: bytes('GET /%22%C3%A9?q="\\', "shop.test", [`User-Agent: ${ODD}`, `X-Odd: t-${ODD}`, "Referer:"]),
  large: bytes("GET /?", "shop.test", ["X-Size: 300000"]),
  head: bytes("HEAD /", "shop.test"),
  metered: bytes(...CHUNKED),
  rewritten: bytes("GET /old/page?a=1", "moved.test"),
  refused: bytes("GET /", "listed.test"),
  scripted: bytes("GET /", "own.test"),
  http2: (proxy) =>
    logged(proxy, (id) => sendFrames(proxy, { ":authority": "shop.test", ":path": "/two?a", "x-request-id": id })),
};
/** Pages have other words, HTTP/2 and chunks other framing, and nginx's $uri follows a rewrite. */
const UNLIKE = {
  body_bytes_sent: ["refused", "odd"],
  request_length: ["metered", "http2", "odd"],
  uri: ["rewritten"],
};
const COMPARED = [...ALIKE, ...Object.keys(UNLIKE)];
/** In place of control characters, which would end a line as this test reads it or let a client forge one. */
const withHex = (line) =>
  line.replace(/[^\P{Cc}\t\x7f]/gu, (one) => `\\x${one.charCodeAt(0).toString(16).padStart(2, "0").toUpperCase()}`);

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  let proxy;
  const mapWith = (keys) => controllerMap(SETTINGS, { "http-snippet": MAPS, "log-format-upstream": FORMAT, ...keys });
  async function use(keys) {
    const before = proxy.config();
    await proxy.apply(mapWith(keys));
    await proxy.until("the new format", () => proxy.config() !== before);
  }
  const firstWith = (part) => proxy.until(part, () => proxy.lines.find((one) => one.includes(part)));
  const lineWith = async (part) => valuesIn(await firstWith(part));
  const valuesOf = async (send) => valuesIn((await send(proxy)).line);

  beforeAll(async () => {
    const canary = { canary: "true", "canary-by-header": "x-canary" };
    const objects = [
      ...served,
      service("empty"),
      nginxIngress("empty", { service: "empty" }),
      nginxIngress("gone", { service: "gone", nginx: { "proxy-next-upstream": "off" } }),
      service("half", [pods.gone, pods.web]),
      nginxIngress("half", { service: "half" }),
      nginxIngress("closed", { nginx: { "whitelist-source-range": "nowhere" } }),
      nginxIngress("trial", { host: "shop.test", service: "next", nginx: canary }),
      nginxIngress("traced", { nginx: { "enable-opentelemetry": "true" } }),
      configMap("tcp", { 2222: "default/web:80" }),
      mapWith({}),
    ];
    proxy = await startProxy({ haproxy, objects, args: ["--tcp-services-configmap", "default/tcp"] });
  });
  afterAll(() => proxy.stop());

  test("times and sizes are those of the exchange", async () => {
    const { line, answered } = await bytes("GET /", "shop.test", ["X-Delay-Ms: 40"])(proxy);
    const values = valuesIn(line);
    for (const name of ["request_time", "upstream_header_time", "upstream_response_time"]) {
      expect(values[name]).toMatch(SECONDS);
      expect(Number(values[name])).toBeGreaterThan(0.035);
    }
    expect(values.upstream_connect_time).toMatch(/^0\.\d{3}$/);
    expect(values.msec).toMatch(SECONDS);
    const second = new Date(Math.floor(values.msec) * 1000);
    expect(Math.abs(second - Date.now())).toBeLessThan(20_000);
    expect(values.time_iso8601).toBe(second.toISOString().replace(".000Z", "+00:00"));
    expect(values.time_local).toBe(
      second.toUTCString().replace(/.*, (\d+) (\w+) (\d+) (\S+) GMT/, "$1/$2/$3:$4 +0000"),
    );
    const sent =
      head(
        answered.line,
        answered.headers.map((pair) => pair.join(": ")),
      ) + answered.body;
    expect(Number(values.bytes_sent)).toBe(sent.length);
  });

  test("a request that reaches no pod has no upstream values, and a closed route keeps its names", async () => {
    const none = {
      upstream_addr: "-",
      upstream_status: "-",
      upstream_response_time: "-",
      upstream_response_length: "-",
    };
    for (const send of [bytes("GET /", "empty.test"), bytes("POST /", "empty.test", ...CHUNKED.slice(2))]) {
      const { line, answered } = await send(proxy);
      expect(valuesIn(line)).toMatchObject({ ...none, status: "503", body_bytes_sent: String(answered.body.length) });
    }
    await sendBytes(proxy, head("GET /shut HTTP/1.1", "Host: closed.test"));
    await sendBytes(proxy, head("GET /lost HTTP/1.1", "Host: unknown.test"));
    await sendBytes(proxy, head("GET /%00%zz HTTP/1.1", "Host: shop.test"));
    expect(await lineWith("request_uri=/shut")).toMatchObject({
      ...none,
      status: "503",
      ingress_name: "closed",
      proxy_upstream_name: "default-web-80",
    });
    expect(await lineWith("request_uri=/lost")).toMatchObject({
      namespace: "",
      proxy_upstream_name: "upstream-default-backend",
    });
    expect(await lineWith("request_uri=/%00")).toMatchObject({
      status: "400",
      host: "shop.test",
      req_id: expect.stringMatching(/^\w{8}/),
    });
  });

  test("a failed connection names its pod, and a retry the last one", async () => {
    expect(await valuesOf(bytes("GET /", "gone.test"))).toMatchObject({
      upstream_addr: `${pods.gone.address}:8080`,
      upstream_status: "502",
      upstream_connect_time: "-",
      upstream_header_time: "-",
      upstream_response_time: expect.stringMatching(SECONDS),
      upstream_response_length: "0",
    });
    for (const _ of [1, 2]) {
      const last = { upstream_addr: `${pods.web.address}:8080`, upstream_status: "200" };
      expect(await valuesOf(bytes("GET /", "half.test"))).toMatchObject(last);
    }
  });

  test("a canary's request has both names", async () => {
    expect(await valuesOf(bytes("GET /", "shop.test", ["X-Canary: always"]))).toMatchObject({
      proxy_upstream_name: "default-web-80",
      proxy_alternative_upstream_name: "default-next-80",
      upstream_addr: `${pods.next.address}:8080`,
    });
  });

  test("a client that goes away is logged with 499", async () => {
    // HAProxy 3.0 notices only a client that leaves while it still sends.
    const unsent = haproxy === HAPROXIES[0].haproxy ? [] : ["Content-Length: 500000"];
    const { line } = await logged(proxy, async (id) => {
      const socket = connect({ host: proxy.address, port: 80, localAddress: CLIENT });
      socket.write(head("POST /hang HTTP/1.1", "Host: shop.test", `X-Request-ID: ${id}`, unsent));
      await once(pods.web.server, "request");
      socket.destroy();
    });
    const upstream = { upstream_addr: `${pods.web.address}:8080`, upstream_status: "-" };
    expect(valuesIn(line)).toMatchObject({ ...upstream, status: "499", body_bytes_sent: "0", bytes_sent: "0" });
  });

  test("a failed handshake and a refused scrape get lines with every variable", async () => {
    const old = { minVersion: "TLSv1", maxVersion: "TLSv1.1", ciphers: "DEFAULT@SECLEVEL=0" };
    await expect(proxy.request("https://shop.test", old)).rejects.toThrow();
    expect(await lineWith("status=0")).toMatchObject({ remote_addr: CLIENT, scheme: "https", request: "-" });
    await proxy.request("/metrics", { port: STATUS_PORT });
    expect(await lineWith("request_uri=/metrics")).toMatchObject({ status: "403", upstream_addr: "-" });
  });

  test.each(["default", "json", "none"])("with escape=%s, lines are nginx's", async (escaping) => {
    const keys = escaping === "default" ? {} : { [`log-format-escape-${escaping}`]: "true" };
    if (escaping !== "default") await use(keys);
    const nginx = await forThisTest(
      startNginx([...served, mapWith({ ...keys, "log-format-upstream": formatOf(COMPARED) })]),
    );
    for (const [title, send] of Object.entries(CASES)) {
      const [theirs, ours] = [valuesIn(withHex((await send(nginx)).line)), await valuesOf(send)];
      const names = COMPARED.filter((name) => !UNLIKE[name]?.includes(title));
      const pick = (values) => Object.fromEntries(names.map((name) => [name, values[name]]));
      expect.soft(pick(ours), title).toEqual(pick(theirs));
    }
  });

  test("without escaping, a client still cannot begin a line", async () => {
    const values = await valuesOf(bytes("GET /a%0Ab%0Dc", "shop.test", [`Authorization: Basic ${btoa("a\nb:c")}`]));
    expect(values).toMatchObject({ uri: "/a\\x0Ab\\x0Dc", remote_user: "a\\x0Ab" });
  });

  test("JSON over several lines gives one record, whole whatever a client sends, and an unknown variable is empty", async () => {
    const format = `{
      "id": "$req_id", "status": $status, "size": $body_bytes_sent,
      "agent": "$http_user_agent", "uri": "$request_uri",' '
      "country": "$geoip2_city_country_code", "north": $geoip2_latitude, "trace": "$opentelemetry_trace_id-\${opentelemetry_span_id}"
    }\n`;
    await use({ "log-format-upstream": format, "log-format-escape-json": "true", "use-gzip": "true" });
    const recordOf = async (send) => JSON.parse((await send(proxy)).line);
    const trace = `${"a".repeat(32)}-${"b".repeat(16)}`;
    const traced = await recordOf(bytes("GET /", "traced.test", [`traceparent: 00-${trace}-01`]));
    expect(traced).toEqual({ id: "id", status: 200, size: 3, agent: "", uri: "/", country: "", north: null, trace });
    await firstWith("$geoip2_latitude needs a GeoIP database");
    for (const start of ["", "a", "ab"]) {
      const headers = [`User-Agent: ${start}${'\x01"\\'.repeat(7000)}`];
      const long = await recordOf(bytes(`GET /${"u".repeat(9000)}`, "shop.test", headers));
      expect(long).toMatchObject({ agent: expect.stringContaining('\x01"\\'.repeat(50)), trace: "-" });
      expect(long.uri).toContain("u".repeat(8000));
    }
    const { line, answered } = await bytes("GET /", "shop.test", ["X-Size: 50000", "Accept-Encoding: gzip"])(proxy);
    expect(gunzipSync(Buffer.from(answered.body, "latin1"))).toHaveLength(50_000);
    // HAProxy 3.0 counts no bytes after compression.
    const size = haproxy === HAPROXIES[0].haproxy ? answered.body.length : 50_000;
    expect(Math.abs(JSON.parse(line).size - size)).toBeLessThan(100);
  });

  test("JSON stays UTF-8 where a value is cut, or a client sends other bytes", async () => {
    const format = '{"id": "$req_id", "agent": "$http_user_agent"}';
    await use({ "log-format-upstream": format, "log-format-escape-json": "true" });
    const agentOf = async (sent) =>
      JSON.parse((await bytes("GET /", "shop.test", [`User-Agent: ${sent}`])(proxy)).line).agent;
    const inBytes = (words) => Buffer.from(words).toString("latin1");
    for (const start of ["", "a", '"', '"a'])
      expect(await agentOf(inBytes(start + "€".repeat(3000)))).toMatch(/^"?a?€{2700,}$/);
    const broken = "\xff \xc3 \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 ";
    expect(await agentOf(broken + inBytes("é€😀"))).toBe(`${broken}é€😀`);
  });

  test("with small buffers, a value whose escapes would fill one cannot begin a line", async () => {
    const keys = {
      "log-format-upstream": '{"id": "$req_id", "user": "$remote_user"}',
      "log-format-escape-json": "true",
    };
    await proxy.apply(controllerMap({ ...SETTINGS, tune: { bufsize: "16k" } }, keys));
    await proxy.until("the new format", () => proxy.config().includes("tune.bufsize 16384"));
    for (const start of ["", "a", "ab"]) {
      const user = `${start}"}\nforged\n${"\x01".repeat(5000)}${" ".repeat(3200)}`;
      const { line } = await bytes("GET /", "shop.test", [`Authorization: Basic ${btoa(`${user}:`)}`])(proxy);
      expect(JSON.parse(line).user).toContain(user.slice(0, 500));
    }
  });

  test("ingress-nginx's own formats hold, also for what HAProxy cannot read, and compare reads them", async () => {
    const stream =
      "[$remote_addr] [$time_local] $protocol $status $bytes_sent $bytes_received $session_time $upstream_addr";
    await use({ "log-format-upstream": USUAL_LOG_FORMAT, "log-format-stream": stream });
    const shapeOf = (line) =>
      line.replace(/\[\d\d\/\w+\/[\d:]+ \+0000\]/, "[time]").replace(/\b\d\.\d{3}(?= )/g, "0.000");
    const nginx = await forThisTest(startNginx([...served, mapWith({ "log-format-upstream": USUAL_LOG_FORMAT })]));
    const { line } = await CASES.full(proxy);
    expect(shapeOf(line)).toBe(shapeOf((await CASES.full(nginx)).line));
    expect(parseLogLine(line)).toMatchObject({ uri: "/a//b/../c%20d?x=1&Q=a%20b", upstream: "default-web-80" });

    const shapeWith = async (part) => shapeOf(await firstWith(part));
    await sendBytes(proxy, head("\x01 junk"));
    expect((await shapeWith('] "-" 400')).replace(/\w{32}$/, "id")).toBe(
      `${CLIENT} - - [time] "-" 400 0 "-" "-" 0 0.000 [] [] - - - - id`,
    );

    const talk = (port, sent) => {
      const socket = connect({ host: proxy.address, port, localAddress: CLIENT });
      socket.write(sent);
      return text(socket).catch(() => "");
    };
    const sent = head("GET / HTTP/1.0");
    const received = await talk(2222, sent);
    expect(await shapeWith("TCP 200")).toBe(
      `[${CLIENT}] [time] TCP 200 ${received.length} ${sent.length} 0.000 ${pods.web.address}:8080`,
    );
  });
});
