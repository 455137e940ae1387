import { connect } from "node:net";
import { beforeAll, describe, expect, test } from "vitest";
import { CLIENT, configMap, controllerMap, expectNoReload, ingress, service, useProxy } from "../../lab/suite.js";
import { AUTH_URL, answering, authService, NGINX_CLASS, useService } from "./servers.js";

const SETTINGS = { externalAuth: { timeout: "2s" } };
const lab = useProxy({ objects: [controllerMap(SETTINGS)] });
useService(lab, "sso", authService);

const guarded = (name, nginx, options) =>
  ingress(name, { ...NGINX_CLASS, nginx: { "auth-url": AUTH_URL, ...nginx }, ...options });

/** The subrequests that a request causes. */
async function asked(url, options) {
  const before = lab.sso.requests.length;
  await lab.proxy.request(url, options);
  return lab.sso.requests.slice(before);
}

const SNIPPET = `
  proxy_set_header X-Forwarded-Host $http_host;
  proxy_set_header Cookie "";
  proxy_set_header Host sso.internal;
  proxy_buffer_size 8k;
  if ($request_method = OPTIONS) { return 200; }
  if ( $request_uri ~* "^/private" ) { return 403; }`;

beforeAll(() =>
  expectNoReload(lab.proxy, () =>
    lab.proxy.apply(
      guarded(
        "plain",
        { "auth-response-headers": "X-User, X-Groups" },
        { paths: ["/", "/.well-known/acme-challenge"] },
      ),
      guarded("standard", { "auth-response-headers": "X-User,X-Groups" }, { className: "hawser" }),
      guarded("standard-sign-in", { "auth-signin": "https://login.test/" }, { className: "hawser" }),
      guarded("sign-in", { "auth-signin": "https://login.test/start" }),
      guarded("parameter", { "auth-signin": "https://login.test/?a=b", "auth-signin-redirect-param": "next" }),
      guarded("own-parameter", { "auth-signin": "https://$host/start?rd=$escaped_request_uri" }),
      guarded("shaped", {
        "auth-url": "http://sso.default/check?method=$request_method&ns=$namespace",
        "auth-method": "PATCH",
        "auth-request-redirect": "https://home.test/",
        "auth-proxy-set-headers": "default/extra",
      }),
      configMap("extra", { "X-Tenant": "blue $request_method" }),
      guarded("no-map", { "auth-proxy-set-headers": "absent" }),
      guarded("snippet", { "auth-snippet": SNIPPET }),
      guarded("renamed", {
        "configuration-snippet": `
          auth_request_set $token $upstream_http_x_auth_request_access_token;
          proxy_set_header Authorization "Bearer $token";
          proxy_set_header X-Token $token;`,
      }),
      guarded("cookies", { "auth-always-set-cookie": "true" }),
      guarded(
        "cached",
        { "auth-cache-key": "$http_authorization", "auth-response-headers": "X-User" },
        { paths: ["/", "/b"] },
      ),
      guarded("brief", { "auth-cache-key": "$cookie_id", "auth-cache-duration": "200 300ms, 403 1h" }),
      guarded("closing", { "auth-keepalive": "0" }),
      guarded("twice", { "auth-keepalive-requests": "2" }),
      guarded("either", {
        satisfy: "any",
        "allowlist-source-range": "198.19.7.0/24",
        "auth-response-headers": "X-User",
      }),
      guarded("office", { "allowlist-source-range": "198.19.7.0/24", "ssl-redirect": "true" }, { tls: true }),
      guarded(
        "crowded",
        {
          "auth-response-headers": "X-User",
          "x-forwarded-prefix": `/${"w".repeat(4000)}`,
        },
        { className: "hawser" },
      ),
      guarded("down", { "auth-url": "http://empty.default.svc/" }),
      service("empty"),
    ),
  ),
);

describe("the subrequest", () => {
  test("is a bodiless GET of the URL, with the client's headers and the original request", async () => {
    const headers = {
      cookie: "a=b",
      "x-original-url": "forged",
      "ssl-client-verify": "SUCCESS",
      "x-real-ip": "1.1.1.1",
    };
    const [seen] = await asked("plain.test/a%20b?c=d", { body: "payload", headers });
    expect(seen).toMatchObject({ method: "GET", url: "/check" });
    expect(seen.headers).toEqual({
      host: "sso.default.svc.cluster.local",
      cookie: "a=b",
      "x-original-url": "http://plain.test/a%20b?c=d",
      "x-original-method": "POST",
      "x-auth-request-redirect": "/a%20b?c=d",
      "x-real-ip": CLIENT,
      "x-forwarded-for": CLIENT,
      "x-request-id": expect.any(String),
      "x-sent-from": "nginx-ingress-controller",
    });
    expect(lab.web.requests.at(-1).body).toBe("payload");
  });

  test("follows auth-method, auth-request-redirect, auth-proxy-set-headers and variables", async () => {
    expect(await asked("shaped.test/x")).toMatchObject([
      {
        method: "PATCH",
        url: "/check?method=GET&ns=default",
        headers: { "x-original-uri": "/x", "x-auth-request-redirect": "https://home.test/", "x-tenant": "blue GET" },
      },
    ]);
  });

  test("follows auth-snippet", async () => {
    const [{ headers }] = await asked("snippet.test", { headers: { cookie: "a=b" } });
    expect(headers).toMatchObject({ "x-forwarded-host": "snippet.test", host: "sso.internal" });
    expect(headers.cookie).toBeUndefined();
    expect(await lab.proxy.status("snippet.test", { method: "OPTIONS", ...answering(401) })).toBe(200);
    expect(await lab.proxy.status("snippet.test/Private")).toBe(403);
  });

  test("cannot be steered by the client", async () => {
    const steering = { "x-hawser-relay": "default_plain_svc_web_80|GET|||||plain.test" };
    expect(await lab.proxy.status("plain.test", answering(401, {}, steering))).toBe(401);
  });

  test("waits for the guards before it", async () => {
    const office = { from: "198.19.7.1" };
    expect([await asked("office.test", office), await asked("https://office.test")]).toEqual([[], []]);
    expect(await asked("https://office.test", office)).toHaveLength(1);
  });

  test("leaves no line in the access log", async () => {
    // Earlier lines name HAProxy's own files, whose paths may hold any word.
    const before = lab.proxy.lines.length;
    expect(await asked("plain.test/quiet")).toHaveLength(1);
    await lab.proxy.logged({ path: "/quiet" });
    expect(lab.proxy.lines.slice(before).filter((line) => line.includes("/check"))).toEqual([]);
  });

  test("reuses connections, unless auth-keepalive or auth-keepalive-requests says otherwise", async () => {
    const twelve = async (url) => {
      const seen = [];
      for (let turn = 0; turn < 12; turn += 1) seen.push(...(await asked(url)));
      return {
        ports: new Set(seen.map(({ port }) => port)).size,
        closes: seen.filter((one) => one.headers.connection).length,
      };
    };
    expect((await twelve("plain.test")).ports).toBeLessThan(12);
    expect(await twelve("closing.test")).toEqual({ ports: 12, closes: 12 });
    const { closes } = await twelve("twice.test");
    expect(closes > 0 && closes <= 6).toBe(true);
  });
});

describe("the answer", () => {
  test.each([
    [204, 200, 200],
    [401, 401, 401],
    [403, 403, 401],
    [302, 500, 401],
    [503, 500, 401],
  ])("%i gives %i under ingress-nginx and %i under standard", async (answer, nginx, standard) => {
    expect(await lab.proxy.status("plain.test", answering(answer))).toBe(nginx);
    expect(await lab.proxy.status("standard.test", answering(answer))).toBe(standard);
  });

  test("passes its challenge on, and is logged as the reason", async () => {
    const { headers } = await lab.proxy.request("plain.test/who", answering(401, { "www-authenticate": "Bearer" }));
    expect(headers["www-authenticate"]).toBe("Bearer");
    await lab.proxy.logged({ path: "/who", denied_by: "external_auth" });
  });

  test("leads to auth-signin, with the way back", async () => {
    const location = async (url, status = 401) => (await lab.proxy.request(url, answering(status))).headers.location;
    expect(await location("sign-in.test/a?b=c&d")).toBe(
      "https://login.test/start?rd=http://sign-in.test%2Fa%3Fb%3Dc%26d",
    );
    expect(await location("parameter.test/")).toBe("https://login.test/?a=b&next=http://parameter.test%2F");
    expect(await location("own-parameter.test/a")).toBe("https://own-parameter.test/start?rd=%2Fa");
    expect(await location("sign-in.test", 403)).toBeUndefined();
    expect(await location("standard-sign-in.test", 302)).toMatch(/^https:\/\/login.test\/\?rd=/);
  });

  test("gives the backend its identity headers, and never the client's", async () => {
    const forged = { "x-user": "root", "x-groups": "wheel", x_groups: "wheel" };
    for (const host of ["plain.test", "standard.test"]) {
      const { echo } = await lab.proxy.request(host, answering(200, { "x-user": "ann", "x-other": "1" }, forged));
      expect(echo.headers["x-user"]).toBe("ann");
      expect(Object.keys(echo.headers).filter((name) => /groups|other/.test(name))).toEqual([]);
    }
  });

  test("gets a long token to the backend beside a body that fills the buffer", async () => {
    const token = { "x-user": "u".repeat(4000), "x-groups": "g".repeat(4000) };
    const { echo } = await lab.proxy.request("plain.test", { ...answering(200, token), body: Buffer.alloc(100_000) });
    expect(echo).toMatchObject({ headers: token, bodyLength: 100_000 });
  });

  test("gets long cookies to the client beside a response that fills the buffer", async () => {
    const cookies = [`a=${"1".repeat(3500)}`, `b=${"2".repeat(3500)}`];
    const options = answering(200, { "set-cookie": cookies }, { "x-pad": "p".repeat(7000) });
    expect((await lab.proxy.request("plain.test", options)).headers["set-cookie"]).toEqual(cookies);
  });

  test("can be read by auth_request_set in a snippet", async () => {
    const { echo } = await lab.proxy.request("renamed.test", answering(200, { "x-auth-request-access-token": "t0" }));
    expect(echo.headers.authorization).toBe("Bearer t0");
  });

  test("sets cookies on successes and redirects, and on errors only with auth-always-set-cookie", async () => {
    const cookies = ["a=1; Path=/", "b=2; Expires=Wed, 01 Jan 2098 00:00:00 GMT"];
    const received = async (url, status, more) =>
      (await lab.proxy.request(url, answering(status, { "set-cookie": cookies }, more))).headers["set-cookie"];
    expect(await received("plain.test", 200)).toEqual(cookies);
    expect(await received("sign-in.test", 401)).toEqual(cookies);
    expect(await received("plain.test", 200, { "x-status": 404 })).toBeUndefined();
    expect(await received("cookies.test", 200, { "x-status": 404 })).toEqual(cookies);
    expect(await received("cookies.test", 403)).toEqual(cookies);
  });

  test("may have a body without end, which holds nobody up", async () => {
    for (const fault of ["endless", "endless", "none", "none"]) {
      expect(await lab.proxy.status("plain.test", { headers: { "x-auth-fault": fault } })).toBe(200);
    }
  });
});

describe("a request is refused", () => {
  test.each(["garbled", "silent"])("when the service is %s", async (fault) => {
    expect(await lab.proxy.status(`standard.test/${fault}`, { headers: { "x-auth-fault": fault } })).toBe(500);
    await lab.proxy.logged({ path: `/${fault}`, denied_by: "external_auth_failed" });
  });

  test("when the service has no pods, or the headers' ConfigMap is missing", async () => {
    expect(await lab.proxy.status("down.test")).toBe(500);
    expect(await lab.proxy.status("no-map.test")).toBe(503);
  });

  test("when an identity header does not fit", async () => {
    const options = answering(200, { "x-user": "u".repeat(31_000) });
    expect(await lab.proxy.status("crowded.test", options)).toBe(200);
    expect(await lab.proxy.status("crowded.test", { ...options, body: Buffer.alloc(100_000) })).toBe(500);
  });

  test("when a snippet's header does not fit", async () => {
    const options = answering(200, { "x-auth-request-access-token": "t".repeat(18_000) });
    expect(await lab.proxy.status("renamed.test", options)).toBe(200);
    expect(await lab.proxy.status("renamed.test", { ...options, body: Buffer.alloc(100_000) })).toBe(500);
  });

  test("when its client leaves during the check", async () => {
    const client = connect(80, lab.proxy.address).on("error", () => {});
    client.write("GET /left HTTP/1.1\r\nhost: standard.test\r\nx-auth-fault: silent\r\n\r\n");
    await expect.poll(() => lab.sso.requests.at(-1).headers["x-auth-request-redirect"]).toBe("/left");
    client.end();
    await lab.proxy.logged({ path: "/left" });
    expect(lab.web.requests.map(({ url }) => url)).not.toContain("/left");
  });

  test("when the script fails", async () => {
    const [, key] = /(default_own-parameter_\w+\|auth) /.exec(
      await lab.proxy.runtimeApi("show map maps/data-index.map"),
    );
    await lab.proxy.runtimeApi(`set map maps/data-index.map ${key} absent.1`);
    expect(await lab.proxy.status("own-parameter.test")).toBe(500);
  });
});

describe("the cache", () => {
  const as = (authorization, answer = {}) =>
    answering(200, { "x-user": `${authorization} %`, ...answer }, { authorization });

  test("answers by key and route, with the identity headers", async () => {
    expect(await asked("cached.test/1", as("ann"))).toHaveLength(1);
    for (const path of ["/2", "/3", "/4"]) expect(await asked(`cached.test${path}`, as("ann"))).toHaveLength(0);
    expect(lab.web.requests.at(-1).headers["x-user"]).toBe("ann %");
    expect(await asked("cached.test/1", as("bob"))).toHaveLength(1);
    expect(await asked("cached.test/b", as("ann"))).toHaveLength(1);
  });

  test.each([
    ["an empty key", {}],
    ["an answer with a cookie", as("cy", { "set-cookie": "a=b" })],
    ["an answer that forbids it", as("di", { "cache-control": "no-store" })],
  ])("does not keep %s", async (_, options) => {
    await asked("cached.test", options);
    expect(await asked("cached.test", options)).toHaveLength(1);
  });

  test("keeps each status for its auth-cache-duration", async () => {
    await asked("brief.test", answering(403, {}, { cookie: "id=barred" }));
    await asked("brief.test", answering(200, {}, { cookie: "id=ann" }));
    await expect.poll(() => lab.proxy.status("brief.test", answering(401, {}, { cookie: "id=ann" }))).toBe(401);
    expect(await lab.proxy.status("brief.test", answering(200, {}, { cookie: "id=barred" }))).toBe(403);
  });

  test("forgets when the annotations change, and holds no more than its size", async () => {
    await lab.proxy.apply(
      controllerMap({ externalAuth: { ...SETTINGS.externalAuth, cacheEntries: 4 } }),
      guarded("cached", { "auth-cache-key": "$http_authorization" }),
    );
    expect(await asked("cached.test/1", as("ann"))).toHaveLength(1);
    await lab.proxy.runtimeApi("clear map maps/auth-cache.map");
    for (let user = 0; user < 40; user += 1) await asked("cached.test", as(`user${user}`));
    expect((await lab.proxy.runtimeApi("show map maps/auth-cache.map")).match(/^0x/gm).length).toBeLessThanOrEqual(4);
  });
});

test("with satisfy any, either the address or the service admits", async () => {
  const office = { from: "198.19.7.1", ...answering(401, {}, { "x-user": "root" }) };
  expect((await lab.proxy.request("either.test", office)).echo.headers["x-user"]).toBeUndefined();
  expect(await lab.proxy.status("either.test", answering(200))).toBe(200);
  expect(await lab.proxy.status("either.test", answering(401))).toBe(401);
});

test("an ACME challenge path is not checked", async () => {
  expect(await lab.proxy.status("plain.test/.well-known/acme-challenge/token", answering(401))).toBe(200);
});

test("externalAuth.appendPath adds the normalised path to the URL", async () => {
  await lab.proxy.apply(controllerMap({ externalAuth: { ...SETTINGS.externalAuth, appendPath: true } }));
  expect(await asked("plain.test/a/../b?c")).toMatchObject([{ url: "/check/b" }]);
});

test("the global-auth keys cover the Ingresses that neither opt out nor have their own URL", async () => {
  await lab.proxy.apply(
    controllerMap(SETTINGS, {
      "global-auth-url": "http://sso.default.svc/global",
      "global-auth-method": "POST",
      "global-auth-signin": "https://login.test/",
      "global-auth-signin-redirect-param": "to",
      "global-auth-response-headers": "X-User",
      "global-auth-request-redirect": "/home",
      "global-auth-snippet": "proxy_set_header X-Global yes;",
      "global-auth-cache-key": "$cookie_id",
      "global-auth-cache-duration": "403 1h",
      "global-auth-always-set-cookie": "true",
    }),
    ingress("covered", NGINX_CLASS),
    ingress("open", { nginx: { "enable-global-auth": "false" } }),
  );
  expect(await asked("covered.test", answering(200, { "x-user": "ann" }))).toMatchObject([
    { method: "POST", url: "/global", headers: { "x-global": "yes", "x-auth-request-redirect": "/home" } },
  ]);
  expect(lab.web.requests.at(-1).headers["x-user"]).toBe("ann");
  expect((await lab.proxy.request("covered.test", answering(401))).headers.location).toContain("/?to=");
  expect(
    (await lab.proxy.request("covered.test", answering(403, { "set-cookie": "a=b" }))).headers["set-cookie"],
  ).toEqual(["a=b"]);
  await asked("covered.test", answering(403, {}, { cookie: "id=1" }));
  expect(await lab.proxy.status("covered.test", answering(200, {}, { cookie: "id=1" }))).toBe(403);
  expect(await asked("open.test")).toEqual([]);
  expect(await asked("plain.test")).toMatchObject([{ url: "/check" }]);
});

test("requests are checked while the agent is down", async () => {
  await lab.proxy.process.kill();
  expect(await lab.proxy.status("plain.test", answering(200))).toBe(200);
  expect(await lab.proxy.status("plain.test", answering(401))).toBe(401);
});
