// What ingress-nginx's end-to-end suite shows of the way to the pod and back.
import { once } from "node:events";
import http2 from "node:http2";
import https from "node:https";
import { describe, expect, onTestFinished, test } from "vitest";
import { certificate, configMap, echo, nginxIngress, secret, service, tlsSecret } from "../../lab/suite.js";
import { useBackends } from "../backends/support.js";
import { answeredWith, play, redirect, SECURE, sending } from "./scenes.js";

const authority = certificate("our CA", { isAuthority: true });
const identity = certificate("*.test", { issuer: authority });

const lab = useBackends({
  pods: ["pages"],
  objects: async ({ start, pods }) => [
    service("pages", pods.pages),
    service("tls", await start("tls", { server: https.createServer(identity, echo("tls")) })),
    service("h2", await start("h2", { server: http2.createServer(echo("h2")) })),
    service(
      "sso",
      await start("sso", { handler: (_, response) => response.writeHead(200, { authorization: "theirs" }).end() }),
    ),
    tlsSecret("site", identity),
    secret("to-pods", { "ca.crt": authority.cert, "tls.crt": identity.cert, "tls.key": identity.key }),
  ],
});

const served = (nginx, more) => ({ nginx, shows: [["/", { app: "web" }]], ...more });
const bytes = (count) => ({ body: "x".repeat(count) });

describe("annotations", () => {
  const MOVED = answeredWith({ location: "old.test/a" });
  const relocated = (from, location) => ({
    nginx: { "proxy-redirect-from": from, "proxy-redirect-to": "new.test" },
    shows: [[MOVED, { client: { location } }]],
  });
  const idleTls = (more) => ({
    tls: "site",
    nginx: { "proxy-ssl-secret": "default/to-pods", ...more },
    shows: [
      ["/", 308],
      [SECURE, 200],
    ],
  });
  const ciphers = (list, order) => ({
    nginx: { "ssl-ciphers": list, "ssl-prefer-server-ciphers": order },
    shows: [
      [SECURE, 200],
      [{ ...SECURE, maxVersion: "TLSv1.2" }, 200],
    ],
  });
  const failing = (status, path) => sending({ "x-status": status }, { path });
  play(
    lab,
    {
      vhost: { nginx: { "upstream-vhost": "inner.test" }, shows: [["/", { pod: { host: "inner.test" } }]] },
      // A declared difference: ingress-nginx spells the header out.
      connection: {
        nginx: { "connection-proxy-header": "keep-alive" },
        shows: [["/", { pod: { connection: undefined } }]],
      },
      "redirect-off": relocated("off", "old.test/a"),
      "redirect-default": relocated("default", "old.test/a"),
      "redirect-text": relocated("old.test", "new.test/a"),
      cookies: {
        nginx: { "proxy-cookie-domain": "inner outer.test", "proxy-cookie-path": "/app/ /" },
        shows: [
          [
            answeredWith({ "set-cookie": "a=1; Domain=inner; Path=/app/x" }),
            { client: { "set-cookie": ["a=1; Domain=outer.test; Path=/x"] } },
          ],
        ],
      },
      "body-size": {
        nginx: { "proxy-body-size": "2k" },
        shows: [
          [bytes(2048), 200],
          [bytes(2049), 413],
        ],
      },
      "bad-body-size": {
        nginx: { "proxy-body-size": "2q" },
        isFaulty: true,
        shows: [
          [bytes(2049), 200],
          [sending({ "content-length": 2 ** 20 + 1 }, { method: "POST" }), 413],
        ],
      },
      timeouts: served({ "proxy-connect-timeout": "40", "proxy-send-timeout": "30", "proxy-read-timeout": "30" }),
      "bad-timeouts": {
        ...served({ "proxy-connect-timeout": "40k", "proxy-send-timeout": "30k", "proxy-read-timeout": "30k" }),
        isFaulty: true,
      },
      buffers: served({
        "proxy-buffering": "on",
        "proxy-buffers-number": "6",
        "proxy-buffer-size": "8k",
        "proxy-busy-buffers-size": "16k",
      }),
      ...Object.fromEntries(
        ["900", "2K", "2k", "2m", "2M", "2b"].map((size, at) => [
          `body-buffer-${at}`,
          served({ "client-body-buffer-size": size }),
        ]),
      ),
      "many-retries": served({
        "proxy-next-upstream": "error timeout http_502",
        "proxy-next-upstream-timeout": "777777",
        "proxy-next-upstream-tries": "555555",
      }),
      push: served({ "http2-push-preload": "true" }),
      https: { service: "tls", nginx: { "backend-protocol": "https" }, shows: [["/", { app: "tls" }]] },
      "unknown-protocol": served({ "backend-protocol": "WS" }),
      "secret-without-tls": idleTls(),
      "verify-without-tls": idleTls({
        "proxy-ssl-verify": "on",
        "proxy-ssl-verify-depth": "2",
        "proxy-ssl-server-name": "on",
      }),
      "ciphers-without-tls": idleTls({ "proxy-ssl-ciphers": "HIGH:!AES", "proxy-ssl-protocols": "TLSv1.2 TLSv1.3" }),
      "old-ciphers": ciphers("ALL:!aNULL:RC4+RSA:+HIGH:+LOW:+SSLv2:+EXP", "false"),
      "cipher-commands": ciphers("ALL:!aNULL:RC4+RSA@STRENGTH:+HIGH@SECLEVEL=0:+LOW", "true"),
      "own-headers": {
        nginx: { "custom-headers": "default/own" },
        shows: [
          ["/", { client: { "x-plain": "7", "x-dollar": "$host", "x-first": "one, two!", "x-second": "three" } }],
        ],
      },
      "error-pages": {
        nginx: { "custom-http-errors": "404, 503", "default-backend": "pages" },
        shows: [
          [
            failing("404"),
            {
              status: 404,
              app: "pages",
              pod: { "x-code": "404", "x-ingress-name": "error-pages", "x-service-name": "web" },
            },
          ],
          [failing("500"), { status: 500, app: "web" }],
        ],
      },
      "no-interception": {
        nginx: { "custom-http-errors": "404", "default-backend": "pages", "disable-proxy-intercept-errors": "true" },
        shows: [[failing("404"), { status: 404, app: "web" }]],
      },
      "server-header": { shows: [["/", { client: { server: undefined } }]] },
      "not-compressed": {
        shows: [[sending({ "accept-encoding": "gzip" }), { client: { "content-encoding": undefined } }]],
      },
      "other-names-certificate": { tls: "other", shows: [[SECURE, { certificate: "default" }]] },
      "empty-secret": { tls: "blank", shows: [[SECURE, { certificate: "default" }]] },
      "plain-path": {
        tls: "site",
        paths: ["/", "/plain"],
        shows: [
          ["/plain", 200],
          ["/a", redirect(308, "https://plain-path.test/a")],
        ],
      },
    },
    {
      keys: {
        "global-allowed-response-headers": "X-Plain,X-Dollar",
        "add-headers": "default/all",
        "no-tls-redirect-locations": "/plain",
      },
      settings: { tls: { defaultSecret: "default/fallback" } },
      objects: [
        configMap("own", { "X-Plain": "7", "X-Dollar": "$host" }),
        configMap("all", { "X-First": "one, two!", "X-Second": "three" }),
        tlsSecret("fallback", certificate("default")),
        tlsSecret("other", certificate("unrelated.example")),
        secret("blank", {}),
      ],
    },
  );
});

test("a gRPC pod gets the client's authority, and the auth service's header in place of the client's", async () => {
  const nginx = {
    "backend-protocol": "GRPC",
    "auth-url": "http://sso.default.svc.cluster.local/",
    "auth-response-headers": "Authorization",
  };
  await lab.proxy.apply(nginxIngress("calls", { service: "h2", tls: "site", nginx }));
  const session = http2.connect(`https://${lab.proxy.address}`, {
    servername: "calls.test",
    rejectUnauthorized: false,
  });
  onTestFinished(() => session.destroy());
  const sent = { ":authority": "calls.test", "content-type": "application/grpc", te: "trailers" };
  const stream = session.request({ ":method": "POST", ":path": "/a.B/C", ...sent, authorization: "mine" }).end("x");
  expect(JSON.parse((await once(stream, "data"))[0]).headers).toMatchObject({ ...sent, authorization: "theirs" });
});
