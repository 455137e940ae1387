// What ingress-nginx's end-to-end suite shows of the controller ConfigMap's keys.
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { describe, expect, test } from "vitest";
import { CLIENT, certificate, controllerMap, service, tlsSecret } from "../../lab/suite.js";
import { QUICK, useBackends } from "../backends/support.js";
import { answeredWith, play, redirect, SECURE, sending } from "./scenes.js";

const lab = useBackends({
  pods: ["cluster-ip"],
  objects: () => [tlsSecret("site", certificate("*.test", { rsaBits: 2048 }))],
});

const CLAIMS = {
  "x-forwarded-for": "192.0.2.1",
  "x-forwarded-host": "outer.test",
  "x-forwarded-port": "4321",
  "x-forwarded-proto": "https",
};
const ownOrigin = (host) => ({
  host,
  "x-forwarded-host": host,
  "x-forwarded-port": "80",
  "x-forwarded-proto": "http",
  "x-forwarded-scheme": "http",
});
const from = (address) => sending({ "x-forwarded-for": address });
const hsts = (value) => ({
  tls: "site",
  shows: [
    [
      answeredWith({ "strict-transport-security": "max-age=1" }, SECURE),
      { client: { "strict-transport-security": value } },
    ],
  ],
});

describe("with blocklists, a short HSTS and service-upstream", () => {
  const keys = {
    "block-user-agents": String.raw`~*crawler\/2\.1\ beta,PlainBot`,
    "block-referers": String.raw`~*spam\.test,junk`,
    "block-cidrs": "198.19.8.0/24,10.0.0.0/8",
    "hsts-max-age": "600",
    "service-upstream": "true",
  };
  const agent = (value) => sending({ "user-agent": value });
  const objects = ({ web, pods }) => {
    const { address, port } = pods["cluster-ip"];
    return [service("fronted", web, { spec: { clusterIP: address, ports: [{ name: "http", port }] } })];
  };
  const fronted = { service: "fronted", port: "http" };
  play(
    lab,
    {
      untrusted: {
        shows: [
          [
            sending(CLAIMS),
            {
              pod: {
                ...ownOrigin("untrusted.test"),
                "x-forwarded-for": CLIENT,
                "x-original-forwarded-for": "192.0.2.1",
                "x-original-forwarded-host": "outer.test",
              },
            },
          ],
        ],
      },
      agents: {
        shows: [
          [agent("A Crawler/2.1 Beta (x)"), 403],
          [agent("PlainBot"), 403],
          [agent("Crawler/2.2 Beta"), 200],
        ],
      },
      referers: {
        shows: [
          [sending({ referer: "spam.test" }), 403],
          [sending({ referer: "junk" }), 403],
          [sending({ referer: "junk2" }), 200],
        ],
      },
      networks: {
        shows: [
          [{ from: "198.19.8.1" }, 403],
          ["/", 200],
        ],
      },
      "short-hsts": hsts("max-age=600; includeSubDomains"),
      "cluster-ip": { ...fronted, shows: [["/", { app: "cluster-ip" }]] },
      "own-pods": { ...fronted, nginx: { "service-upstream": "false" }, shows: [["/", { app: "web" }]] },
    },
    { keys, objects },
  );
});

describe("with enable-real-ip, one cipher and a global allowlist", () => {
  const CIPHER = "ECDHE-RSA-AES256-GCM-SHA384";
  const keys = {
    "enable-real-ip": "true",
    "whitelist-source-range": `192.0.2.1,${CLIENT}`,
    "hsts-max-age": "600",
    "hsts-include-subdomains": "false",
    "hsts-preload": "true",
    "ssl-ciphers": `${CIPHER}:ECDHE-RSA-AES256-SHA`,
    "ssl-protocols": "TLSv1.2",
    "load-balance": "ewma",
    "proxy-next-upstream": "timeout http_502",
    "proxy-next-upstream-timeout": "777777",
    "proxy-next-upstream-tries": "555555",
    "proxy-connect-timeout": "40k",
    "proxy-read-timeout": "1",
  };
  play(
    lab,
    {
      "real-ip": {
        shows: [
          [sending(CLAIMS), { pod: { ...ownOrigin("real-ip.test"), "x-forwarded-for": "192.0.2.1" } }],
          [from("192.0.2.2"), 403],
        ],
      },
      preload: hsts("max-age=600; preload"),
      slow: { shows: [[sending({ "x-delay-ms": 20_000 }, { body: "x" }), 504]] },
    },
    { keys },
  );

  test("the handshake has that cipher and version", async () => {
    const socket = connectTls({
      host: lab.proxy.address,
      port: 443,
      servername: "preload.test",
      rejectUnauthorized: false,
    });
    await once(socket, "secureConnect");
    expect([socket.getProtocol(), socket.getCipher().name]).toEqual(["TLSv1.2", CIPHER]);
    socket.destroy();
  });
});

describe("with use-forwarded-headers", () => {
  const believed = { ...CLAIMS, host: "outer.test", "x-forwarded-scheme": "https" };
  play(
    lab,
    {
      trusted: {
        shows: [
          [sending(CLAIMS), { pod: believed }],
          [
            sending({ "x-forwarded-host": "a.test, b.test,c.test" }),
            { pod: { host: "a.test", "x-forwarded-host": "a.test" } },
          ],
        ],
      },
      denied: {
        nginx: { "denylist-source-range": "192.0.2.0/24, 203.0.113.1" },
        shows: [
          [from("192.0.2.9"), 403],
          [from("203.0.113.1"), 403],
          [from("203.0.113.2"), 200],
        ],
      },
      listed: {
        nginx: { "denylist-source-range": "192.0.2.0/28", "whitelist-source-range": "192.0.2.0/24, 203.0.113.0/24" },
        shows: [
          [from("192.0.2.9"), 403],
          [from("10.1.1.1"), 403],
          [from("192.0.2.99"), 200],
          [from("203.0.113.2"), 200],
        ],
      },
      bare: {
        nginx: { "from-to-www-redirect": "true" },
        shows: [[sending(CLAIMS, { host: "www.bare.test", path: "/a" }), redirect(308, "https://bare.test:4321/a")]],
      },
    },
    { keys: { "use-forwarded-headers": "true" } },
  );
});

describe("with use-proxy-protocol", () => {
  async function seenBehind(claimedPort, { isSecure, header = "" } = {}) {
    let socket = connect({ host: lab.proxy.address, port: isSecure ? 443 : 80, localAddress: CLIENT });
    await once(socket, "connect");
    socket.write(`PROXY TCP4 192.0.2.1 192.0.2.99 4711 ${claimedPort}\r\n`);
    if (isSecure) socket = connectTls({ socket, servername: "trusted.test", rejectUnauthorized: false });
    socket.write(`GET / HTTP/1.1\r\nhost: trusted.test\r\n${header}connection: close\r\n\r\n`);
    const { headers } = JSON.parse((await text(socket)).split("\r\n\r\n")[1]);
    return ["for", "proto", "port"].map((name) => headers[`x-forwarded-${name}`]);
  }
  const configure = (keys) =>
    lab.proxy.apply(controllerMap(QUICK, { "use-proxy-protocol": "true", "use-forwarded-headers": "true", ...keys }));
  const header = "x-forwarded-for: 203.0.113.9\r\n";

  test("the pod hears of the address and port in the PROXY header", async () => {
    await configure();
    expect(await seenBehind(4321)).toEqual(["192.0.2.1", "http", "4321"]);
    expect(await seenBehind(443)).toEqual(["192.0.2.1", "https", "443"]);
    expect(await seenBehind(4321, SECURE)).toEqual(["192.0.2.1", "https", "4321"]);
    expect(await seenBehind(4321, { header })).toEqual(["192.0.2.1", "http", "4321"]);
  });

  test("X-Forwarded-For counts if that address is a trusted one", async () => {
    await configure({ "proxy-real-ip-cidr": `${CLIENT},192.0.2.1/32` });
    expect(await seenBehind(4321, { header })).toEqual(["203.0.113.9", "http", "4321"]);
  });
});
