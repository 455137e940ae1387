import { createServer } from "node:https";
import { availableParallelism } from "node:os";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startDns } from "../../lab/dns.js";
import {
  certificate,
  controllerMap,
  forThisTest,
  ingress,
  STATUS_PORT,
  secret,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";
import { answering, authService, NGINX_CLASS, useService } from "./servers.js";

/** What oauth2-proxy does, with an identity provider that lets everyone in. */
function singleSignOn() {
  return ({ url, headers }, response) => {
    const { pathname, searchParams } = new URL(url, "http://any");
    const [, user] = /session=(\w+)/.exec(headers.cookie ?? "") ?? [];
    const state = encodeURIComponent(searchParams.get("rd"));
    const [status, answer] = {
      "/oauth2/auth": user ? [202, { "x-auth-request-user": user }] : [401, {}],
      "/oauth2/start": [302, { location: `https://${headers.host}/oauth2/callback?code=ann&state=${state}` }],
      "/oauth2/callback": [
        302,
        { location: `${searchParams.get("state")}`, "set-cookie": `session=${searchParams.get("code")}` },
      ],
    }[pathname];
    response.writeHead(status, answer).end();
  };
}

const lab = useProxy();
useService(lab, "oauth", singleSignOn);
useService(lab, "sso", authService);
const seen = [];
const started = {};

const guarded = (name, url, options) => ingress(name, { ...NGINX_CLASS, nginx: { "auth-url": url }, ...options });
const settings = (more, keys) =>
  controllerMap({ dns: { nameservers: [started.dns.address] }, tls: { caBundle: credentials.cert }, ...more }, keys);

function behindOauth(name, host) {
  const nginx = {
    "auth-url": "https://$host/oauth2/auth",
    "auth-signin": "https://$host/oauth2/start?rd=$escaped_request_uri",
    "auth-response-headers": "X-Auth-Request-User",
  };
  return [
    ingress(name, { ...NGINX_CLASS, host, nginx }),
    ingress(`${name}-oauth`, { ...NGINX_CLASS, host, service: "oauth", paths: ["/oauth2"] }),
  ];
}

const credentials = certificate("auth.example.com");

beforeAll(async () => {
  started.secure = await startApp("secure", { server: createServer(credentials, authService(seen)), port: 443 });
  started.local = await startApp("local", { handler: authService(seen), address: "127.0.0.1", port: 0 });
  started.dns = await startDns({
    "auth.example.com": started.secure.address,
    "auth.derived.test": lab.sso.address,
    "inside.example.com": "127.0.0.1",
  });
  await lab.proxy.apply(
    settings(),
    behindOauth("app", "app.test"),
    behindOauth("wild", "*.wild.test"),
    behindOauth("hostless", ""),
    guarded("loop", "http://$host/auth"),
    guarded("remote", "https://auth.example.com/check"),
    guarded("secure", "https://secure.default.svc:80/check"),
    service("secure", started.secure),
    guarded("alias", "https://alias.default.svc.cluster.local/check"),
    service("alias", [], { spec: { type: "ExternalName", externalName: "auth.example.com" } }),
    guarded("derived", "http://auth.$host:8080/check"),
    guarded("address", `http://${lab.sso.address}:8080/check`),
    guarded("unknown", "http://unknown.example.com/check"),
    guarded("inside", `http://inside.example.com:${started.local.port}/`),
    guarded("literal", `http://127.0.0.1:${started.local.port}/`),
    guarded("status", `http://${lab.proxy.address}:${STATUS_PORT}/healthz`),
  );
});
afterAll(() => Promise.all(Object.values(started).map((one) => one.stop())));

/** Follows redirects and keeps cookies, as a browser does. */
async function browse(start) {
  const [visited, headers] = [[], {}];
  for (let url = new URL(start); visited.length < 8; ) {
    visited.push(url.pathname);
    const response = await lab.proxy.request(url.href, { headers });
    if (response.status !== 302) return { visited, response };
    if (response.headers["set-cookie"]) [headers.cookie] = response.headers["set-cookie"];
    url = new URL(response.headers.location, url);
  }
  throw new Error(`too many redirects: ${visited}`);
}

describe("a URL on $host", () => {
  test.each(["app.test", "a.wild.test", "anything.test"])(
    "takes a browser through a whole login on %s",
    async (host) => {
      const { visited, response } = await browse(`https://${host}/reports?year=1&kind=a%20b`);
      expect(visited).toEqual(["/reports", "/oauth2/start", "/oauth2/callback", "/reports"]);
      expect(response.echo).toMatchObject({
        url: "/reports?year=1&kind=a%20b",
        headers: { "x-auth-request-user": "ann" },
      });
    },
  );

  test("does not let the client's Host choose the server", async () => {
    for (const host of [started.secure.address, "auth.example.com"]) {
      expect(await lab.proxy.status(`${host}/`)).toBe(302);
    }
    expect(seen).toEqual([]);
  });

  test("that guards itself refuses, and does not go round for ever", async () => {
    expect(await lab.proxy.status("loop.test")).toBe(500);
  });
});

test("the service learns who a client certificate names", async () => {
  const authority = certificate("authority", { isAuthority: true });
  const nginx = { "auth-url": "http://sso.default/", "auth-tls-secret": "default/authority" };
  await lab.proxy.apply(
    ingress("mutual", { ...NGINX_CLASS, tls: true, nginx }),
    secret("authority", { "ca.crt": authority.cert }),
  );
  const forged = { "ssl-client-subject-dn": "CN=root", "ssl-client-cert": "forged" };
  await lab.proxy.request("https://mutual.test", { ...certificate("ann", { issuer: authority }), headers: forged });
  const { headers } = lab.sso.requests.at(-1);
  expect(headers).toMatchObject({ "ssl-client-verify": "SUCCESS", "ssl-client-subject-dn": "CN=ann" });
  expect(headers["ssl-client-cert"]).toBeUndefined();
});

describe("other servers", () => {
  test.each([
    ["remote", "auth.example.com"],
    ["secure", "secure.default.svc"],
    ["alias", "auth.example.com"],
  ])("are asked over TLS with SNI: %s", async (name, servername) => {
    expect(await lab.proxy.status(`${name}.test`, answering(403))).toBe(403);
    expect(seen.at(-1)).toMatchObject({ url: "/check", servername });
  });

  test.each(["derived", "address"])("are asked on their port: %s", async (name) => {
    expect(await lab.proxy.status(`${name}.test`, answering(403))).toBe(403);
  });

  test("refuse when the name does not resolve", async () => {
    expect(await lab.proxy.status("unknown.test")).toBe(500);
  });
});

describe("local addresses", () => {
  test("are out of a tenant's reach, by name or by number, and so is the status port", async () => {
    seen.length = 0;
    expect(await lab.proxy.status("inside.test")).toBe(500);
    expect(await lab.proxy.status("literal.test")).toBe(503);
    expect(await lab.proxy.status("status.test")).toBe(500);
    expect(seen).toEqual([]);
  });

  test("are open to the admin's global-auth-url, and with security.allowLocalTargets", async () => {
    await lab.proxy.apply(
      settings({}, { "global-auth-url": `http://localhost:${started.local.port}/` }),
      ingress("any", NGINX_CLASS),
    );
    expect(await lab.proxy.status("any.test", answering(403))).toBe(403);
    await lab.proxy.apply(settings({ security: { allowLocalTargets: true } }));
    expect(await lab.proxy.status("inside.test")).toBe(200);
    expect(await lab.proxy.status("literal.test")).toBe(200);
  });
});

test("a server outside the cluster keeps its connections beside another's idle ones", async () => {
  const requests = [];
  const other = await forThisTest(startApp("other", { handler: authService(requests) }));
  await lab.proxy.apply(guarded("other", `http://${other.address}:8080/check`));
  const turns = 40 * availableParallelism();
  await Promise.all(Array.from({ length: 8 }, () => lab.proxy.status("address.test")));
  for (let turn = 0; turn < turns; turn += 1) {
    expect([await lab.proxy.status("address.test"), await lab.proxy.status("other.test")]).toEqual([200, 200]);
  }
  expect(new Set(requests.map(({ port }) => port)).size).toBeLessThan(turns / 4);
});
