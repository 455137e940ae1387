import { expect, test } from "vitest";
import {
  CLIENT,
  controllerMap,
  forThisTest,
  ingress,
  nginxIngress,
  service,
  startProxy,
  useProxy,
} from "../../lab/suite.js";

const lab = useProxy({ objects: [nginxIngress("app"), ingress("standard")] });
const seen = async (url, headers) => (await lab.proxy.request(url, { headers })).echo.headers;

const CLAIMS = {
  "x-real-ip": "192.0.2.1",
  "x-forwarded-for": "192.0.2.1",
  "x-forwarded-host": "shop.test",
  "x-forwarded-port": "1",
  "x-forwarded-proto": "ftp",
  "x-forwarded-scheme": "ftp",
  "x-scheme": "ftp",
  forwarded: "for=192.0.2.1",
  proxy: "http://192.0.2.1",
  api_key: "1",
};

test("the ingress-nginx profile overwrites what the client claims, and keeps the originals apart", async () => {
  expect(await seen("https://app.test:443", CLAIMS)).toEqual({
    host: "app.test:443",
    "x-real-ip": CLIENT,
    "x-forwarded-for": CLIENT,
    "x-forwarded-host": "app.test:443",
    "x-forwarded-port": "443",
    "x-forwarded-proto": "https",
    "x-forwarded-scheme": "https",
    "x-scheme": "https",
    "x-original-forwarded-for": "192.0.2.1",
    "x-original-forwarded-host": "shop.test",
    "x-request-id": expect.stringMatching(/^[0-9a-f]{32}$/),
  });
  expect(await seen("app.test", { "x-original-forwarded-for": "1" })).not.toHaveProperty("x-original-forwarded-for");
});

test("the standard profile adds the address and sets the scheme", async () => {
  expect(await seen("standard.test", CLAIMS)).toEqual({
    host: "standard.test",
    api_key: "1",
    "x-real-ip": CLIENT,
    "x-forwarded-for": `192.0.2.1, ${CLIENT}`,
    "x-forwarded-proto": "http",
  });
});

test("the request's id is the client's or a new one, and is logged", async () => {
  expect((await seen("app.test/own", { "x-request-id": "abc" }))["x-request-id"]).toBe("abc");
  await lab.proxy.logged({ path: "/own", request_id: "abc" });
  await lab.proxy.logged({ path: "/new", request_id: (await seen("app.test/new"))["x-request-id"] });
});

test("the ConfigMap keeps underscores, drops the id, and blocks clients on every host", async () => {
  const keys = {
    "enable-underscores-in-headers": "true",
    "generate-request-id": "false",
    "block-cidrs": "198.19.66.0/23",
    "block-user-agents": 'Exact Bot/1.0, "~*crawl er", ~^Scan',
    "block-referers": "~spam\\.test",
  };
  await lab.proxy.apply(controllerMap({}, keys));
  const headers = await seen("app.test", CLAIMS);
  expect(headers.api_key).toBe("1");
  expect(headers).not.toHaveProperty("x-request-id");

  const as = (agent) => lab.proxy.status("standard.test", { headers: { "user-agent": agent } });
  expect(await Promise.all(["exact bot/1.0", "a, CRAWL ER", "Scanner"].map(as))).toEqual([403, 403, 403]);
  expect(await Promise.all(["Exact Bot/1.0 too", "Exact Bot/1x0", "scanner"].map(as))).toEqual([200, 200, 200]);
  expect(await lab.proxy.status("app.test", { headers: { referer: "http://spam.test/" } })).toBe(403);
  expect(await lab.proxy.status("unknown.test", { from: "198.19.67.1" })).toBe(403);
  await lab.proxy.logged({ client_ip: "198.19.67.1", denied_by: "blocklist" });
});

test("the pod's unprivileged ports are reported as the ports that clients use", async () => {
  const nginx = { "configuration-snippet": "proxy_set_header X-Port $server_port;" };
  const objects = [...service("web", lab.web), nginxIngress("ports", { nginx })];
  const proxy = await forThisTest(startProxy({ args: ["--http-port", "8080", "--https-port", "8443"], objects }));
  const ports = async (url, port) => {
    const { headers } = (await proxy.request(url, { port })).echo;
    return [headers["x-forwarded-port"], headers["x-port"]];
  };
  expect(await ports("ports.test", 8080)).toEqual(["80", "80"]);
  expect(await ports("https://ports.test", 8443)).toEqual(["443", "443"]);
});
