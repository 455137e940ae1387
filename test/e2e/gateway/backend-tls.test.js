// BackendTLSPolicy and the Gateway's client certificate, with pods that speak TLS.
import { createSecureServer } from "node:http2";
import { createServer } from "node:net";
import { availableParallelism } from "node:os";
import { createSecureContext, TLSSocket } from "node:tls";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { gateway, listener, route, rule, tlsPolicy, to, withGateways } from "../../lab/routes.js";
import {
  certificate,
  configMap,
  expectNoReload,
  HAPROXIES,
  service,
  startApp,
  startProxy,
  tlsSecret,
  until,
} from "../../lab/suite.js";

const ID = "spiffe://cluster.test/ns/default/sa/shop";
const [authority, stranger] = ["authority", "stranger"].map((name) => certificate(name, { isAuthority: true }));
const issued = (name, names, issuer = authority) => certificate(name, { names, issuer });
const certificates = {
  named: issued("named", ["pod.test", "*.wild.test", ID]),
  spiffe: issued("spiffe", [ID]),
  neighbour: issued("neighbour", ["pod.test", `${ID}ping`]),
  impostor: issued("impostor", ["pod.test", ID], stranger),
};
const clients = { first: issued("first"), second: issued("second") };
const edge = certificate("edge.test");

const uri = { subjectAltNames: [{ type: "URI", uri: ID }] };
const hostnames = (...names) => ({ subjectAltNames: names.map((hostname) => ({ type: "Hostname", hostname })) });
const trusting = (name) => ({ caCertificateRefs: [{ group: "", kind: "ConfigMap", name }] });
const mirror = (name) => ({ type: "RequestMirror", requestMirror: { backendRef: to(name) } });
const SYSTEM = { caCertificateRefs: undefined, wellKnownCACertificates: "System" };

/** A Service's name, its pod, its policy, and whether requests get there. */
const CASES = [
  ["plain", "named", {}, true],
  ["other-name", "named", { hostname: "other.test" }, false],
  ["other-authority", "impostor", {}, false],
  ["no-authority", "named", trusting("absent"), false],
  ["system", "impostor", SYSTEM, true],
  ["not-system", "named", SYSTEM, false],
  ["uri", "named", uri, true],
  ["uri-alone", "spiffe", uri, true],
  ["uri-longer", "neighbour", uri, false],
  ["uri-forged", "impostor", uri, false],
  ["listed", "named", { hostname: "unlisted.test", ...hostnames("no.test", "a.wild.test") }, true],
  ["unlisted", "named", hostnames("no.test", "a.b.wild.test"), false],
  ["by-sni", "choosy", uri, true],
  ["two-faced", "twoFaced", uri, false],
];

/** One that HAProxy checks by itself, and one with alternative names. */
const BOTH_WAYS = ["plain", "uri-alone"];
const ONCE = { "proxy-next-upstream": "off" };

/** It answers with what it saw of the connection. */
async function startPod(name, options) {
  const settings = { ...options, allowHTTP1: true, requestCert: true, rejectUnauthorized: false };
  const server = createSecureServer(settings, (request, response) => {
    const { servername: sni, alpnProtocol: alpn, remotePort: port } = request.socket;
    const client = request.socket.getPeerCertificate().subject?.CN;
    let length = 0;
    pod.paths.push(request.url);
    request.on("data", (chunk) => {
      length += chunk.length;
    });
    request.on("end", () => response.end(JSON.stringify({ pod: name, sni, alpn, port, client, length })));
  });
  const pod = { ...(await startApp(name.toLowerCase(), { server })), paths: [] };
  return pod;
}

const bySni = (usual, named) => ({ ...usual, SNICallback: (_, done) => done(null, createSecureContext(named)) });

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const pods = {};
  let proxy;
  /** Its first connection gets a forged certificate, and the later ones no answer, so that the check has to wait. */
  const stalling = { sockets: [], bytes: 0 };

  const secured = (name, members, validation, options) => [
    ...service(name, members, options?.service),
    tlsPolicy(name, validation),
    route(name, { rules: [rule("/", name)], ...options }),
  ];
  const stream = (kind, name, sectionName, backend) =>
    route(name, { kind, parent: { name: "edge", sectionName }, rules: [{ backendRefs: [to(backend)] }] });

  beforeAll(async () => {
    const options = {
      ...certificates,
      choosy: bySni(certificates.impostor, certificates.named),
      twoFaced: bySni(certificates.named, certificates.impostor),
    };
    for (const [name, one] of Object.entries(options)) pods[name] = await startPod(name, one);
    const server = createServer((socket) => {
      socket.on("error", () => {});
      if (stalling.sockets.push(socket) > 1) return;
      const secure = new TLSSocket(socket, { isServer: true, ...certificates.impostor }).on("error", () => {});
      secure.on("data", (chunk) => {
        stalling.bytes += chunk.length;
      });
      stalling.closed = new Promise((resolve) => secure.on("close", resolve));
    });
    pods.stalling = await startApp("stalling", { server });
    const afterHeader = (socket) =>
      socket
        .on("error", () => {})
        .once("readable", () => {
          const head = socket.read(16);
          if (!head?.includes("QUIT")) return socket.destroy();
          socket.read(head.readUInt16BE(14));
          pods.spiffe.server.emit("connection", socket);
        });
    pods.announced = await startApp("announced", { server: createServer(afterHeader) });
    const h2c = { service: { spec: { ports: [{ name: "http", port: 80, appProtocol: "kubernetes.io/h2c" }] } } };
    const grpc = (name) => ({ kind: "GRPCRoute", rules: [{ backendRefs: [to(name)] }] });
    const alias = {
      spec: { type: "ExternalName", externalName: pods.spiffe.address, ports: [{ port: 80, targetPort: 8080 }] },
    };
    const objects = [
      withGateways({ tls: { caBundle: stranger.cert } }),
      configMap("ca", { "ca.crt": authority.cert }),
      tlsSecret("edge", edge),
      tlsSecret("client", clients.first),
      gateway("edge", [
        listener("HTTP", 8080),
        listener("TLS", 8443, { name: "opened", secret: "edge" }),
        listener("TLS", 8444, { name: "through", mode: "Passthrough" }),
        listener("TCP", 8445, { name: "tcp" }),
      ]),
      ...Object.entries({ known: [8081, "client"], lost: [8082, "absent"] }).map(([name, [port, secret]]) =>
        gateway(name, [listener("HTTP", port)], {
          spec: { tls: { backend: { clientCertificateRef: { name: secret } } } },
        }),
      ),
      ...CASES.map(([name, pod, validation]) =>
        secured(name, pods[pod], validation, {
          parent: ["edge", ...(BOTH_WAYS.includes(name) ? ["known", "lost"] : [])],
          nginx: ONCE,
        }),
      ),
      secured("mixed", [pods.named, pods.spiffe, pods.neighbour, pods.impostor], uri),
      secured("stalling", pods.stalling, uri, { nginx: { "proxy-read-timeout": "1", ...ONCE } }),
      secured("h2c", pods.named, {}, h2c),
      secured("grpc", pods.named, {}, grpc("grpc")),
      secured("grpc-uri", pods.spiffe, uri, grpc("grpc-uri")),
      secured("alias", [], uri, { service: alias }),
      secured("announced", pods.announced, uri, { nginx: { "use-proxy-protocol": "true" } }),
      service("empty"),
      route("paged", {
        rules: [rule("/", "empty")],
        nginx: { "default-backend": "plain", "custom-http-errors": "403", "denylist-source-range": "0.0.0.0/0" },
      }),
      route("mirrored", {
        rules: [rule("/", "system", { filters: ["no-authority", "uri-longer", "uri-alone", "plain"].map(mirror) })],
      }),
      route("snippet", {
        rules: [rule("/", "empty"), rule("/other", "uri-alone")],
        nginx: { "configuration-snippet": "proxy_pass http://uri-alone.default.svc;" },
      }),
      route("lax", {
        rules: [rule("/", "other-authority")],
        nginx: { ...ONCE, "backend-protocol": "HTTPS", "proxy-ssl-verify": "off" },
      }),
      route("fallback", { rules: [rule("/", "empty")], nginx: { "default-backend": "plain" } }),
      stream("TLSRoute", "opened", "opened", "plain"),
      stream("TLSRoute", "opened-h2c", "opened", "h2c"),
      stream("TLSRoute", "opened-uri", "opened", "uri-alone"),
      stream("TLSRoute", "opened-forged", "opened", "uri-forged"),
      stream("TLSRoute", "opened-invalid", "opened", "no-authority"),
      stream("TLSRoute", "through", "through", "no-authority"),
      stream("TCPRoute", "tcp", "tcp", "no-authority"),
    ];
    proxy = await startProxy({ haproxy, objects: objects.flat() });
  });
  afterAll(async () => {
    for (const pod of Object.values(pods)) pod.stop();
    await proxy?.stop();
  });

  /** What the pod saw, or the status. */
  const seen = (url, options) =>
    proxy.request(url, { port: 8080, ...options }).then(
      ({ status, text }) => (status === 200 ? JSON.parse(text) : status),
      () => "refused",
    );
  const podsWith = (path) => Object.keys(pods).filter((name) => pods[name].paths?.includes(path));

  test.each(CASES)("the policy %s, with the pod %s", async (name, pod, { hostname = "pod.test" }, passes) => {
    const answer = await seen(`${name}.test/${name}`);
    if (passes) expect(answer).toMatchObject({ pod, sni: hostname });
    else expect([502, 503]).toContain(answer);
    expect(podsWith(`/${name}`)).toEqual(passes ? [pod] : []);
  });

  test("of a Service's pods, only those with a listed name get requests, retries included", async () => {
    for (let turn = 0; turn < 4; turn += 1) expect(await seen("mixed.test/mixed")).toHaveProperty("pod");
    await Promise.all(Array.from({ length: 12 }, () => seen("mixed.test/mixed", { method: "POST" })));
    expect(podsWith("/mixed")).toEqual(["named", "spiffe"]);
  });

  test("clients share checked connections, and a large body arrives whole", async () => {
    const ports = new Set();
    // Each of HAProxy's threads keeps its own.
    const turns = 6 * availableParallelism();
    for (let turn = 0; turn < turns; turn += 1) ports.add((await seen("uri.test")).port);
    expect(ports.size).toBeLessThan(turns);
    const body = "x".repeat(900_000);
    expect(await seen("uri-alone.test", { method: "POST", body })).toMatchObject({ length: body.length });
  });

  test("a request that is given up during the check stays behind", async () => {
    expect(await seen("stalling.test", { method: "POST", body: "secret" })).toBe(504);
    await until("the second handshake", () => stalling.sockets.length > 1);
    pods.stalling.server.close();
    for (const socket of stalling.sockets.slice(1)) socket.destroy();
    await stalling.closed;
    expect(stalling.bytes).toBe(0);
  });

  test.each(["h2c", "grpc", "grpc-uri"])("%s speaks HTTP/2 by ALPN", async (name) => {
    const answers = await Promise.all([1, 2, 3].map(() => seen(`${name}.test/shop.Cart/Add`, { method: "POST" })));
    for (const answer of answers) expect(answer).toMatchObject({ alpn: "h2", sni: "pod.test" });
  });

  test.each(["fallback", "snippet", "alias", "announced"])("the policy holds on the route %s", async (name) => {
    expect(await seen(`${name}.test`)).toMatchObject({ sni: "pod.test" });
  });

  test("the policy holds for mirrors", async () => {
    await seen("mirrored.test/copy");
    await until("the copies", () => podsWith("/copy").length >= 3);
    expect(podsWith("/copy")).toEqual(["named", "spiffe", "impostor"]);
  });

  test("the policy holds for error pages", async () => {
    expect((await proxy.request("paged.test", { port: 8080 })).text).toContain('"sni":"pod.test"');
  });

  test("no annotation turns the check off", async () => {
    expect([502, 503]).toContain(await seen("lax.test"));
  });

  test.each([
    ["opened", 8443, "pod.test"],
    ["opened-h2c", 8443, "pod.test"],
    ["opened-uri", 8443, "pod.test"],
    ["opened-forged", 8443, "refused"],
    ["opened-invalid", 8443, "refused"],
    ["through", 8444, "through.test"],
    ["tcp", 8445, "tcp.test"],
  ])("only a connection that is opened is encrypted anew: %s", async (name, port, expected) => {
    const answer = await seen(`https://${name}.test`, { port });
    expect(answer.sni ?? answer).toBe(expected);
  });

  test.each(BOTH_WAYS)("%s gets the client certificate of the Gateway, or no request", async (name) => {
    const answers = await Promise.all([8080, 8081, 8082].map((port) => seen(`${name}.test`, { port })));
    expect(answers.map((answer) => (answer.pod ? answer.client : answer))).toEqual([undefined, "first", 503]);
  });

  test("a new policy, authority or client certificate fails no request", async () => {
    const failures = [];
    let isDone = false;
    const traffic = BOTH_WAYS.map(async (name) => {
      while (!isDone) {
        const answer = await seen(`${name}.test`, { port: 8081, method: "POST" });
        if (!answer.pod) failures.push([name, answer]);
      }
    });
    const late = secured("late", pods.impostor, { ...SYSTEM, hostname: "late.test", ...uri });
    const changes = [
      [configMap("ca", { "ca.crt": authority.cert + edge.cert }), ...late],
      [tlsSecret("client", clients.second)],
    ];
    const inTurn = async () => {
      for (const objects of changes) await proxy.apply(objects);
    };
    await (haproxy === HAPROXIES[0].haproxy ? expectNoReload(proxy, inTurn) : proxy.apply(...changes)).finally(() => {
      isDone = true;
    });
    await Promise.all(traffic);
    expect(failures).toEqual([]);
    expect(await seen("late.test")).toMatchObject({ sni: "late.test" });
    for (const name of BOTH_WAYS)
      expect(await seen(`${name}.test`, { port: 8081 })).toMatchObject({ client: "second" });
  });

  test("an authority that is withdrawn counts no more", async () => {
    await proxy.apply(configMap("ca", { "ca.crt": stranger.cert }));
    for (const name of BOTH_WAYS) expect([502, 503]).toContain(await seen(`${name}.test`));
  });
});
