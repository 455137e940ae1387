// What ingress-nginx's end-to-end suite shows of the keys for compression, logs, connections and redirects.
import { Agent } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { certificate, service, tlsSecret } from "../../lab/suite.js";
import { useBackends } from "../backends/support.js";
import { play, redirect, SECURE, sending } from "./scenes.js";

/** Answers /<type>/<subtype>/<size>. */
function files({ url }, response) {
  const [, type, size] = /^\/(.+)\/(\d+)$/.exec(url);
  response.writeHead(200, { "content-type": type, "content-length": size }).end("x".repeat(size));
}

const lab = useBackends({
  objects: async ({ start }) => [
    service("files", await start("files", { handler: files })),
    tlsSecret("site", certificate("*.test")),
  ],
});

const packed = (path, encoding, headers) => [
  sending({ "accept-encoding": "gzip, br", ...headers }, { path }),
  { client: { "content-encoding": encoding } },
];

/** Requests are logged in turn, so a later one that is logged shows that an earlier one will not be. */
async function isLogged(url) {
  const path = url.slice(url.indexOf("/"));
  await lab.proxy.request(url);
  await lab.proxy.request(`logged.test/after${path}`);
  await lab.proxy.logged({ path: `/after${path}` });
  return lab.proxy.accessLog().some((record) => record.path === path);
}

describe("with use-gzip, forwarded headers and a log of the default backend", () => {
  const keys = {
    "use-gzip": "true",
    "gzip-level": "5",
    "gzip-disable": "msie6",
    "use-forwarded-headers": "true",
    "enable-access-log-for-default-backend": "true",
    "keep-alive-requests": "2",
  };
  play(
    lab,
    {
      gzip: { service: "files", shows: [packed("/application/xml/900", "gzip"), packed("/image/png/900", undefined)] },
      "old-browser": {
        service: "files",
        shows: [
          packed("/text/html/900", undefined, { "user-agent": "Mozilla/4.0 (compatible; MSIE 6.0; Windows NT 5.1)" }),
        ],
      },
      "forwarded-host": {
        tls: "site",
        shows: [[sending({ "x-forwarded-host": "outer.test:80" }), redirect(308, "https://outer.test")]],
      },
      "final-dot": { tls: "site", shows: [[{ ...SECURE, host: "final-dot.test." }, { certificate: "*.test" }]] },
      logged: { shows: [["/", 200]] },
    },
    { keys },
  );

  test("an unknown host's request is logged", async () => expect(await isLogged("nobody.test/seen")).toBe(true));

  test("a connection ends after keep-alive-requests", async () => {
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    onTestFinished(() => agent.destroy());
    const closes = async () => (await lab.proxy.request("logged.test", { agent })).headers.connection === "close";
    expect([await closes(), await closes()]).toEqual([false, true]);
  });
});

describe("with gzip-types and gzip-min-length, and no log of the default backend", () => {
  const keys = {
    "use-gzip": "true",
    "gzip-types": "application/x-raw",
    "gzip-min-length": "120",
    "enable-access-log-for-default-backend": "false",
  };
  const shows = [
    packed("/application/x-raw/119", undefined),
    packed("/application/x-raw/120", "gzip"),
    packed("/application/xml/900", undefined),
    packed("/text/html/900", "gzip"),
  ];
  play(lab, { typed: { service: "files", shows } }, { keys });

  test("an unknown host's request is not logged", async () => expect(await isLogged("nobody.test/unseen")).toBe(false));
});

describe("with enable-brotli, which gives gzip here, and disable-http-access-log", () => {
  const keys = {
    "enable-brotli": "true",
    "brotli-types": "application/x-raw",
    "brotli-min-length": "300",
    "disable-http-access-log": "true",
  };
  const shows = [packed("/application/x-raw/299", undefined), packed("/application/x-raw/300", "gzip")];
  play(
    lab,
    { brotli: { service: "files", shows }, logged: { nginx: { "enable-access-log": "true" }, shows: [["/", 200]] } },
    { keys },
  );

  test("a route's request is not logged", async () => expect(await isLogged("brotli.test/text/plain/1")).toBe(false));
});
