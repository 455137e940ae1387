import { createSocket } from "node:dgram";
import { once } from "node:events";
import { Agent } from "node:http";
import net from "node:net";
import { text } from "node:stream/consumers";
import tls from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { CLIENT, certificate, configMap, ingress, STATUS_PORT, service, tlsSecret } from "../../lab/suite.js";
import { repeat, route, settings, useHaproxytech } from "./support.js";

const lab = useHaproxytech({ objects: () => [route("site")] });
const configure = (keys, more, ...objects) => lab.proxy.apply(settings(keys, more), ...objects);
const printed = (pattern) =>
  lab.proxy.until(`a line like ${pattern}`, () => lab.proxy.lines.findLast((line) => pattern.test(line)));
const info = async (name) => new RegExp(`^${name}: (.*)`, "m").exec(await lab.proxy.runtimeApi("show info"))[1];

function connect(port = 80, localAddress = CLIENT, more = {}) {
  const socket = net.connect({ host: lab.proxy.address, port, localAddress, ...more }).on("error", () => {});
  onTestFinished(() => socket.destroy());
  return socket;
}

const request = (more = "") => `GET / HTTP/1.1\r\nHost: site.test\r\n${more}\r\n`;

/** All that comes back until the proxy closes the connection. */
function exchange(sent, ...where) {
  const socket = connect(...where);
  socket.write(sent);
  return text(socket).catch(() => "");
}

/** A pod that takes every upgrade, and then neither speaks nor closes. */
async function silentPod(name, onUpgrade = () => {}) {
  const pod = await lab.start(name);
  pod.server.on("upgrade", (_, socket) => {
    socket.on("error", () => {}).write("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n");
    onUpgrade(socket);
  });
  return [...service(name, pod), route(name, {}, { service: name })];
}

const upgrade = (name) => `GET / HTTP/1.1\r\nHost: ${name}.test\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n`;

test("nbthread and maxconn size the proxy", async () => {
  await configure({ nbthread: 1, maxconn: 1 });
  expect(await info("Nbthread")).toBe("1");
  const first = connect();
  first.write(request());
  await once(first, "data");
  const before = lab.web.requests.length;
  const second = exchange(request("Connection: close\r\n"));
  first.write(request());
  await once(first, "data");
  expect(lab.web.requests.length).toBe(before + 1);
  first.destroy();
  expect(await second).toContain("200 OK");
});

test("a setting comes before the key for it, with a warning", async () => {
  await configure({ nbthread: 1 }, { tune: { threads: 2 } });
  expect(await info("Nbthread")).toBe("2");
  expect(await lab.proxy.finding("NoEffect", "hawser")).toContain("is overridden by the setting tune.threads");
});

test("timeout-http-request, timeout-http-keep-alive and timeout-client end a client that is silent", async () => {
  await configure(
    { "timeout-http-request": "200ms", "timeout-http-keep-alive": 200, "timeout-client": "300ms" },
    { requestBuffering: { enabled: false } },
  );
  const [headless, idle, bodiless] = await Promise.all(
    ["GET / HT", request(), request("Content-Length: 5\r\n")].map((sent) => exchange(sent)),
  );
  expect([headless, idle, bodiless].map((one) => one.slice(9, 12))).toEqual(["408", "200", "408"]);
  expect((await lab.proxy.logged({ status: 408, method: "GET" })).termination).toMatch(/^c/);
  expect(lab.proxy.accessLog().filter(({ total_ms }) => total_ms > 5000)).toEqual([]);
});

test("timeout-tunnel ends a silent upgrade", async () => {
  await configure({ "timeout-tunnel": "200ms" }, {}, await silentPod("tunnel"));
  expect(await exchange(upgrade("tunnel"))).toContain("101");
});

test("timeout-client-fin and timeout-server-fin end a connection that one side has closed", async () => {
  const pods = [await silentPod("closing", (socket) => socket.end()), await silentPod("staying")];
  const tcp = configMap("tcp", { 7001: "default/closing:80", 7002: "default/staying:80" }, { namespace: "hawser" });
  await configure(
    { "timeout-client-fin": "200ms", "timeout-server-fin": "200ms" },
    { nginx: { tcpServicesConfigMap: "hawser/tcp" } },
    pods.flat(),
    tcp,
  );
  connect(7001, CLIENT, { allowHalfOpen: true }).resume().write(upgrade("closing"));
  const leaving = connect(7002, CLIENT, { allowHalfOpen: true });
  leaving.write(upgrade("staying"));
  await once(leaving, "data");
  leaving.end();
  const ends = await Promise.all([7001, 7002].map((port) => lab.proxy.logged({ frontend: `tcp-${port}` })));
  expect(ends.map(({ termination }) => termination[0])).toEqual(["c", "s"]);
});

test("timeout-connect limits the wait for a handshake", async () => {
  const pod = await lab.start("mute", { server: net.createServer((socket) => socket.on("error", () => {})) });
  await configure(
    { "timeout-connect": "50ms" },
    {},
    service("mute", pod),
    route("mute", { "server-ssl": "true", check: "false" }, { service: "mute" }),
  );
  expect(await lab.proxy.status("mute.test/")).toBe(503);
  const { termination, total_ms } = await lab.proxy.logged({ host: "mute.test" });
  expect([termination, total_ms < 5000]).toEqual([expect.stringMatching(/^sC/), true]);
});

test("hard-stop-after ends an old worker's connections", async () => {
  await configure({ "hard-stop-after": "200ms" }, {}, await silentPod("held"));
  const socket = connect();
  socket.write(upgrade("held"));
  await once(socket, "data");
  const closed = once(socket, "close");
  await configure({});
  expect(await closed).toHaveLength(1);
});

test.each([
  [{}, 1, "keep-alive"],
  [{ "http-connection-mode": "http-server-close" }, 3, "keep-alive"],
  [{ "http-connection-mode": "httpclose" }, 3, "close"],
  [{ "http-server-close": "true" }, 3, "keep-alive"],
  [{ "http-server-close": "true", "http-keep-alive": "true" }, 1, "keep-alive"],
])("%j takes %d connections to the pod", async (keys, count, toClient) => {
  const ports = new Set();
  const pod = await lab.start(`counting${Object.keys(lab.pods).length}`, {
    handler: (incoming, response) => response.end(String(ports.add(incoming.socket.remotePort).size)),
  });
  await configure(keys, {}, service(pod.name, pod), route(pod.name, {}, { service: pod.name }));
  const agent = new Agent({ keepAlive: true });
  const answers = await repeat(3, () => lab.proxy.request(`${pod.name}.test/`, { agent }));
  agent.destroy();
  expect([ports.size, answers[0].headers.connection ?? "keep-alive"]).toEqual([count, toClient]);
});

test("proxy-protocol takes the header from the listed peers alone, also with passthrough", async () => {
  const header = "PROXY TCP4 192.0.2.9 192.0.2.1 1 80\r\n";
  const closing = request("Connection: close\r\n");
  for (const others of [[], [route("through", { "ssl-passthrough": "true" })]]) {
    await configure({ "proxy-protocol": "198.19.7.0/24" }, {}, others);
    expect(await exchange(header + closing, 80, "198.19.7.1")).toContain('"x-forwarded-for":"192.0.2.9"');
    expect(await exchange(closing, 80, "198.19.7.1")).toBe("");
    expect(await exchange(header + closing)).toContain("400");
    const socket = connect(443, "198.19.7.1");
    socket.write(header);
    const secure = tls.connect({ socket, servername: "site.test", rejectUnauthorized: false });
    secure.write(closing);
    expect(await text(secure)).toContain('"x-forwarded-for":"192.0.2.9"');
    expect((await lab.seen("https://site.test/")).headers["x-forwarded-for"]).toBe(CLIENT);
  }
  await lab.proxy.remove(route("through"));
});

test("ssl-certificate, tls-alpn and client-strict-sni shape the handshake", async () => {
  const handshake = async (servername) => {
    const socket = tls.connect({
      socket: connect(443),
      servername,
      ALPNProtocols: ["h2", "http/1.1"],
      rejectUnauthorized: false,
    });
    return once(socket, "secureConnect").then(
      () => `${socket.getPeerCertificate().subject.CN} ${socket.alpnProtocol}`,
      () => "refused",
    );
  };
  await configure(
    { "ssl-certificate": "usual" },
    {},
    tlsSecret("usual", certificate("usual.test"), { namespace: "hawser" }),
  );
  expect(await handshake("unknown.test")).toBe("usual.test h2");
  await configure({ "ssl-certificate": "hawser/usual", "tls-alpn": "http/1.1", "client-strict-sni": "true" });
  expect([await handshake("site.test"), await handshake("unknown.test")]).toEqual(["usual.test http/1.1", "refused"]);
});

test("client-ca asks the class's clients for a certificate, and client-crt-optional lets them come without", async () => {
  const authority = certificate("ca", { isAuthority: true });
  const [member, stranger] = [certificate("member", { issuer: authority }), certificate("stranger")];
  const outcomes = (url = "https://site.test/") =>
    Promise.all([member, stranger, {}].map((how) => lab.proxy.status(url, how).catch(() => "refused")));
  const ownAuthority = { "auth-tls-secret": "default/theirs" };
  await configure(
    { "client-ca": "hawser/ca" },
    {},
    tlsSecret("ca", authority, { namespace: "hawser" }),
    ingress("other"),
    route("sly", {}, { nginx: ownAuthority }),
  );
  expect(await outcomes()).toEqual([200, 400, "refused"]);
  expect(await outcomes("https://sly.test/")).toEqual([200, 400, "refused"]);
  expect([await lab.proxy.status("site.test/"), await lab.proxy.status("https://other.test/")]).toEqual([403, 200]);
  await configure(
    { "client-ca": "hawser/ca" },
    { nginx: { sslPassthrough: false } },
    route("sly", { "ssl-passthrough": "true" }),
  );
  expect(await outcomes("https://sly.test/")).toEqual([200, 400, "refused"]);
  await configure({ "client-ca": "hawser/ca", "client-crt-optional": "true" });
  expect(await outcomes()).toEqual([200, 400, 200]);
  await configure({ "client-ca": "no namespace" });
  expect([await lab.proxy.status("https://site.test/"), await lab.proxy.status("https://other.test/")]).toEqual([
    503, 200,
  ]);
});

test("the admin's rate holds beside another dialect's limit on connections, and gives way to its rate", async () => {
  await configure(
    { "rate-limit-requests": 2, "rate-limit-period": "1h" },
    {},
    route("crowded", {}, { nginx: { "limit-connections": "100" } }),
    route("generous", {}, { nginx: { "limit-rpm": "100" } }),
  );
  const inTurn = async (url) => [await lab.proxy.status(url), await lab.proxy.status(url), await lab.proxy.status(url)];
  expect([await inTurn("crowded.test/"), await inTurn("generous.test/")]).toEqual([
    [200, 200, 403],
    [200, 200, 200],
  ]);
});

test("log-format and log-format-tcp write the admin's lines, with a route's captures", async () => {
  const keys = {
    "log-format": 'REQUEST %ci [%tr] %ft %ST %B %hr %hs "%HM %[var(txn.base)] %HV" # $x',
    "log-format-tcp": "CONNECTION %{+Q}ft %ci",
  };
  await configure(
    keys,
    { nginx: { tcpServicesConfigMap: "hawser/tcp" } },
    configMap("tcp", { 7001: "default/web:80" }, { namespace: "hawser" }),
    route("noted", { "request-capture": "hdr(x-a)" }),
  );
  await lab.proxy.request("noted.test/path", { headers: { "x-a": "seen" } });
  await lab.proxy.request("any/", { port: 7001 });
  expect(await printed(/^REQUEST/)).toMatch(
    /^REQUEST 198.19.0.1 \[.*\] http 200 \d+ \{seen\} +"GET noted.test\/path HTTP\/1.1" # \$x$/,
  );
  expect(await printed(/^CONNECTION/)).toBe(`CONNECTION "tcp-7001" ${CLIENT}`);
});

test("dontlognull: false logs an empty connection, and logasap a request whose answer has only begun", async () => {
  const pod = await lab.start("endless", { handler: (_, response) => response.write("a") });
  await configure(
    { dontlognull: "false", logasap: "true" },
    {},
    service("endless", pod),
    route("endless", {}, { service: "endless" }),
  );
  connect(80, "198.19.8.1").end();
  connect().write("GET / HTTP/1.1\r\nHost: endless.test\r\n\r\n");
  expect((await lab.proxy.logged({ client_ip: "198.19.8.1" })).status).toBe(400);
  expect((await lab.proxy.logged({ host: "endless.test" })).status).toBe(200);
});

test("syslog-server sends the log to each server whose level takes it", async () => {
  const listen = async () => {
    const [socket, received] = [createSocket("udp4"), []];
    await once(socket.on("message", (bytes) => received.push(String(bytes))).bind(0, "127.0.0.1"), "listening");
    onTestFinished(() => socket.close());
    return { received, port: socket.address().port };
  };
  const [quiet, all] = [await listen(), await listen()];
  const servers = [
    `address:127.0.0.1, port:${quiet.port}, facility:local0, level: notice`,
    `address: 127.0.0.1, port:${all.port}, facility:mail, format: rfc5424, length: 900`,
  ];
  await configure({ "syslog-server": [...servers, "address:stdout, format: raw, facility:daemon"].join("\n") });
  await lab.proxy.request("site.test/to-syslog");
  const isOurs = (line) => line.includes("/to-syslog");
  expect(await lab.proxy.until("a datagram", () => all.received.find(isOurs))).toMatch(/^<22>1 /);
  await lab.proxy.logged({ path: "/to-syslog" });
  expect(quiet.received.filter(isOurs)).toEqual([]);
});

test("the admin's four snippets are template snippets, and find the pattern files", async () => {
  const keys = {
    "global-config-snippet": "set-var proc.site str(blue)",
    "frontend-config-snippet": [
      "unique-id-format %{+X}o\\ %ci:%cp",
      "unique-id-header X-Unique-ID",
      "http-request deny if { src -f /etc/haproxy/patterns/blocked }",
      'http-request set-header X-Front "{{ %[var(proc.site)] %[var(txn.base)] }}"',
    ].join("\n"),
    "backend-config-snippet": "http-response set-header X-Mapped %[var(txn.path),ltrim(/),map(patterns/mapping)]",
    "stats-config-snippet": "http-request deny if { path /metrics }",
  };
  await configure(keys, { haproxytech: { patternFiles: { blocked: "198.19.9.1", mapping: "key value" } } });
  const { echo, headers } = await lab.proxy.request("site.test/key");
  expect([echo.headers["x-front"], echo.headers["x-unique-id"], headers["x-mapped"]]).toEqual([
    "{{ blue site.test/key }}",
    expect.stringMatching(/^C6130001:/),
    "value",
  ]);
  expect(await lab.proxy.status("site.test/", { from: "198.19.9.1" })).toBe(403);
  expect(
    await Promise.all(["/metrics", "/healthz"].map((path) => lab.proxy.status(path, { port: STATUS_PORT }))),
  ).toEqual([403, 200]);
});
