// What snippets do where nginx alone cannot show it, or where hawser is stricter.
import { describe, expect, test } from "vitest";
import {
  controllerMap,
  expectNoReload,
  forThisTest,
  NGINX,
  nginxIngress,
  secret,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";
import { WEB, withSnippets } from "../oracle/snippet-support.js";

const BEHIND_CDN = "real_ip_header CF-Connecting-IP; real_ip_recursive on; set_real_ip_from 0.0.0.0/0;";
const claiming = (address, from) => ({ headers: { "cf-connecting-ip": address }, ...(from && { from }) });

describe("with the default settings", () => {
  const lab = useProxy();

  test("a snippet's variable is the key of upstream-hash-by", async () => {
    const pods = await Promise.all(["a", "b", "c"].map((name) => forThisTest(startApp(name))));
    const location = 'set $visitor $remote_addr; if ($http_x_forwarded_for ~ "^([^,]+)") { set $visitor $1; }';
    const nginx = { "upstream-hash-by": "$visitor" };
    await lab.proxy.apply(service("many", pods), withSnippets("sockets", { location, nginx, service: "many" }));
    const podFor = async (chain) =>
      (await lab.proxy.request("sockets.test", { headers: { "x-forwarded-for": chain } })).echo.app;
    const forVisitors = (rest) => Promise.all(Array.from({ length: 20 }, (_, at) => podFor(`192.0.2.${at}${rest}`)));
    const chosen = await forVisitors("");
    expect(await forVisitors(", 10.0.0.1")).toEqual(chosen);
    expect(new Set(chosen).size).toBeGreaterThan(1);
  });

  test("$best_http_host sets the pod's Host", async () => {
    await lab.proxy.apply(withSnippets("inner", { location: 'set $best_http_host "inner.example.com";' }));
    const { headers } = (await lab.proxy.request("inner.test")).echo;
    expect(headers).toMatchObject({ host: "inner.example.com", "x-forwarded-host": "inner.example.com" });
  });

  test.each([
    [429, "limit_req_status 429;"],
    [420, "limit_req_status 420;"],
    [302, "limit_req_status 418; error_page 418 https://status.test/;"],
  ])("a request over the limit gets %i under %s, without a reload", async (status, location) => {
    const nginx = { "limit-rpm": "1", "limit-burst-multiplier": "1" };
    await expectNoReload(lab.proxy, () => lab.proxy.apply(withSnippets(`limit-${status}`, { location, nginx })));
    const statuses = [];
    for (const _ of [1, 2, 3]) statuses.push(await lab.proxy.status(`limit-${status}.test`));
    expect(statuses).toEqual([200, 200, status]);
  });

  test("a location with proxy_pass keeps the guards of the path that covers it", async () => {
    const server = `location /open { allow all; proxy_pass ${WEB}; }`;
    await lab.proxy.apply(
      secret("users", { auth: "me:{PLAIN}pw" }),
      withSnippets("password", { server, nginx: { "auth-type": "basic", "auth-secret": "users" } }),
      withSnippets("listed", { server, location: "allow 198.19.7.0/24; deny all;" }),
      withSnippets("beside", { server, paths: ["/app"] }),
    );
    expect(await lab.proxy.status("password.test/open")).toBe(401);
    expect(await lab.proxy.status("password.test/open", { auth: "me:pw" })).toBe(200);
    expect(await lab.proxy.status("listed.test/open")).toBe(403);
    expect(await lab.proxy.status("listed.test/open", { from: "198.19.7.1" })).toBe(200);
    expect([await lab.proxy.status("beside.test/open"), await lab.proxy.status("beside.test/")]).toEqual([200, 404]);
    expect(await lab.proxy.status("beside.test/open", { headers: { "content-length": 2e6 }, method: "POST" })).toBe(
      413,
    );
  });

  test("no snippet reaches a Service that its Ingress does not name", async () => {
    const other = await forThisTest(startApp("other"));
    await lab.proxy.apply(
      service("other", other),
      withSnippets("by-name", { location: 'if ($arg_to) { set $proxy_upstream_name "default-$arg_to-80"; }' }),
      withSnippets("by-url", { server: "location /out { proxy_pass http://other.default.svc; }" }),
    );
    const urls = ["by-name.test/?to=other", "by-name.test/?to=web", "by-url.test/out", "by-url.test/"];
    expect(await Promise.all(urls.map((url) => lab.proxy.status(url)))).toEqual([503, 200, 503, 200]);
    expect(other.requests).toEqual([]);
  });

  test("what cannot be translated costs only itself, and the guards beside it hold", async () => {
    const location = `add_header X-Note "count; deny all"; log_by_lua_block { if a then return 403 end }
      proxy_set_header X-User $misspelt; rewrite ^/old /$misspelt redirect; deny 198.19.7.1;`;
    await lab.proxy.apply(withSnippets("partly", { location }));
    const { headers, echo } = await lab.proxy.request("partly.test", { headers: { "x-user": "admin" } });
    expect([headers["x-note"], echo.headers["x-user"]]).toEqual(["count; deny all", undefined]);
    expect(await lab.proxy.status("partly.test", { from: "198.19.7.1" })).toBe(403);
    expect(await lab.proxy.status("partly.test/old")).toBe(503);
  });

  test("an error whose page cannot be had gets a plain one, and never the pod's body", async () => {
    await lab.proxy.apply(withSnippets("hiding", { location: "proxy_intercept_errors on; error_page 500 /oops;" }));
    const { status, text } = await lab.proxy.request("hiding.test", { headers: { "x-status": 500 } });
    expect([status, text.includes("x-status")]).toEqual([500, false]);
  });

  test("the address that one route believes does not pass another's allowlist", async () => {
    await lab.proxy.apply(
      withSnippets("cdn", { location: `${BEHIND_CDN} rewrite ^/side(.*) /admin$1 last;` }),
      nginxIngress("admin", { host: "cdn.test", paths: ["/admin"], nginx: { "whitelist-source-range": "10.0.0.0/8" } }),
    );
    expect((await lab.proxy.request("cdn.test/", claiming("10.0.0.1"))).echo.headers["x-real-ip"]).toBe("10.0.0.1");
    expect(await lab.proxy.status("cdn.test/admin", claiming("10.0.0.1"))).toBe(403);
    expect(await lab.proxy.status("cdn.test/side", claiming("10.0.0.1"))).toBe(403);
  });
});

describe("under the admin's guards", () => {
  const allowlist = `${NGINX}whitelist-source-range`;
  const pinned = {
    name: "office",
    namespaces: ["pinned"],
    defaults: { [allowlist]: "10.0.0.0/8" },
    denyAnnotations: [allowlist],
  };
  const pin = (name, key, value) => ({
    name,
    namespaces: [name],
    defaults: { [NGINX + key]: value },
    denyAnnotations: [NGINX + key],
  });
  const others = [
    pin("tls", "backend-protocol", "HTTPS"),
    pin("login", "configuration-snippet", "return 302 https://login.test/;"),
  ];
  const settings = { policies: [pinned, ...others], security: { sharedHosts: [{ hosts: ["shared.test"] }] } };
  const lab = useProxy({ objects: [controllerMap(settings, { "block-cidrs": "198.19.9.0/24" })] });

  test("real_ip_header lifts neither block-cidrs nor a pinned allowlist", async () => {
    await lab.proxy.apply(
      withSnippets("cdn", { location: BEHIND_CDN }),
      withSnippets("pinned", { location: BEHIND_CDN, namespace: "pinned" }),
      service("web", await forThisTest(startApp("pinned")), { namespace: "pinned" }),
    );
    expect(await lab.proxy.status("cdn.test", claiming("10.0.0.1"))).toBe(200);
    expect(await lab.proxy.status("cdn.test", claiming("10.0.0.1", "198.19.9.1"))).toBe(403);
    expect(await lab.proxy.status("cdn.test", claiming("198.19.9.1"))).toBe(403);
    expect(await lab.proxy.status("pinned.test", claiming("10.0.0.1"))).toBe(403);
    expect(await lab.proxy.finding("PolicyViolation", "pinned")).toContain("would let requests around");
  });

  test.each(["tls", "login"])("proxy_pass does not get round what policy %s pins", async (namespace) => {
    const app = await forThisTest(startApp(namespace));
    const server = `location ~ . { proxy_pass http://web.${namespace}.svc; }`;
    await lab.proxy.apply(withSnippets(namespace, { server, namespace }), service("web", app, { namespace }));
    expect(await lab.proxy.status(`${namespace}.test/`)).not.toBe(200);
    expect(app.requests).toEqual([]);
    expect(await lab.proxy.finding("PolicyViolation", namespace)).toContain("does the work of");
  });

  test("proxy_pass does not take another namespace's paths on a shared host", async () => {
    const server = `location ~ /x { proxy_pass ${WEB}; }`;
    await lab.proxy.apply(
      withSnippets("owner", { host: "shared.test", server, created: "2020-01-01T00:00:00Z" }),
      nginxIngress("guest", { host: "shared.test", namespace: "guest", paths: ["/guest"] }),
      service("web", await forThisTest(startApp("guest")), { namespace: "guest" }),
    );
    expect((await lab.proxy.request("shared.test/guest/x")).echo.app).toBe("guest");
  });
});
