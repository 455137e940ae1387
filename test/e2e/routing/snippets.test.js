import { describe, expect, test } from "vitest";
import {
  controllerMap,
  expectNoReload,
  forThisTest,
  HAPROXIES,
  ingress,
  secret,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";

const inLocation = (name, text, options = {}) =>
  ingress(name, { ...options, nginx: { "configuration-snippet": text, ...options.nginx } });
const inServer = (name, text, options = {}) =>
  ingress(name, { ...options, nginx: { "server-snippet": text, ...options.nginx } });

const HEADERS = `
  # the team's headers {see the wiki}
  more_set_headers "Content-Security-Policy: default-src 'self'; img-src data:" 'X-Id: $req_id';
  more_set_headers -s '404 500' "X-Failed: $status";
  more_clear_headers "X-Debug-*" Server;
  add_header X-Ok yes; add_header X-Always 'a; b' always;
  proxy_hide_header X-Powered-By;
  proxy_set_header Origin "";
  proxy_set_header l5d-dst-override $service_name.$namespace.svc:$service_port;
  proxy_set_header Upgrade $http_upgrade;
  more_set_input_headers "X-From: $cookie_who/$arg_page/$http_x_forwarded_proto";
  proxy_buffer_size 8k;
  expires 1h;`;

const HIDING = `
  proxy_hide_header Access-Control-Allow-Origin; proxy_hide_header Set-Cookie;
  proxy_hide_header X-Old; add_header X-New $upstream_http_x_old;`;

const IDLE = `proxy_set_header Content-Length ""; autoindex off; location /ws { proxy_read_timeout 3600; }`;

const NAMED = `
  if ($host ~ ^(?<site>\\w+)\\.test$) { set $unused 1; }
  rewrite ^/u/(?<user>\\w+)$ /$site/$user redirect;
  location ~ ^/(v\\d)/(?<page>.+) { return 302 /$page; }`;

const SERVER = `
  set $maintenance 0;
  if ($http_user_agent ~* "bot|crawler") { return 403; }
  if ($request_method !~ ^(GET|POST|OPTIONS)$) { set $maintenance 1; }
  if ($maintenance) { return 503 "back soon\\n"; }
  rewrite ^/legacy/(.*)$ /admin/$1;
  location = /robots.txt { default_type text/plain; return 200 "User-agent: *"; }
  location ^~ /metrics { deny all; }
  location ~* \\.(bak|sql)$ { return 404; }
  location /office { allow 198.19.7.0/24; deny all; }
  location /gone { return 444; }
  location /.well-known/carddav { return 301 $scheme://$host/remote.php/dav; }`;

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [
      inLocation("headers", HEADERS),
      inServer("server", SERVER),
      ingress("admin", {
        host: "server.test",
        paths: ["/admin"],
        nginx: { "allowlist-source-range": "198.19.7.0/24" },
      }),
      inLocation("console", "rewrite ^(/console)$ $1/ redirect;", {
        paths: ["/console(/|$)(.*)"],
        nginx: { "rewrite-target": "/$2" },
      }),
      inLocation("hiding", HIDING, {
        className: "hawser-nginx",
        nginx: { "enable-cors": "true", "cors-allow-origin": "$http_origin", affinity: "cookie" },
      }),
      inServer("named", NAMED),
      inLocation("reading", "limit_except GET { allow 198.19.7.0/24; deny all; }"),
      inLocation("cookies", 'proxy_cookie_path / "/; Secure"; proxy_redirect http://inner/ /;', {
        nginx: { "proxy-cookie-domain": "inner outer.test" },
      }),
      inLocation("flags", `proxy_cookie_flags own nosecure; proxy_cookie_flags ~ secure samesite=none; ${IDLE}`),
      inServer("roomy", "client_max_body_size 1; grpc_send_timeout 1ms;", {
        nginx: { "proxy-body-size": "1k", "proxy-read-timeout": "30" },
      }),
      inLocation("timed", 'add_header X-Seen "$upstream_addr $upstream_status $request_time $upstream_response_time";'),
      inLocation("lists", "deny 198.19.7.7; allow 198.19.7.0/24;  # office\nallow 2001:db8::/32; deny all;"),
    ],
  });

  test("header directives change both directions", async () => {
    const answer = { "x-debug-a": "1", "x-powered-by": "php", "x-ok": "backend" };
    const headers = {
      origin: "https://a.test",
      cookie: "a=1; who=me",
      "x-forwarded-proto": "sent",
      "x-respond": JSON.stringify(answer),
    };
    const response = await lab.proxy.request("headers.test/?page=2", { headers });
    expect(response.headers).toMatchObject({
      "content-security-policy": "default-src 'self'; img-src data:",
      "x-id": expect.stringMatching(/^[0-9a-f-]{32,36}$/),
      "x-ok": "backend, yes",
      "x-always": "a; b",
      "cache-control": "max-age=3600",
    });
    for (const name of ["x-debug-a", "x-powered-by", "server", "x-failed"])
      expect(response.headers).not.toHaveProperty(name);
    expect(response.echo.headers).toMatchObject({ "l5d-dst-override": "web.default.svc:80", "x-from": "me/2/sent" });
    expect(response.echo.headers).not.toHaveProperty("origin");

    const failed = await lab.proxy.request("headers.test", { headers: { "x-status": 500 } });
    expect([failed.headers["x-ok"], failed.headers["x-always"], failed.headers["x-failed"]]).toEqual([
      undefined,
      "a; b",
      "500",
    ]);
  });

  test("if, set and return answer in the backend's place", async () => {
    expect(await lab.proxy.status("server.test")).toBe(200);
    expect(await lab.proxy.status("server.test", { headers: { "user-agent": "GoodBot" } })).toBe(403);
    expect(await lab.proxy.request("server.test", { method: "PUT" })).toMatchObject({
      status: 503,
      text: "back soon\n",
    });
  });

  test("location blocks answer, redirect and guard, whatever the path's spelling", async () => {
    expect(await lab.proxy.request("server.test/robots.txt")).toMatchObject({
      text: "User-agent: *",
      headers: { "content-type": "text/plain" },
    });
    expect((await lab.proxy.request("server.test/.well-known/carddav")).headers.location).toBe(
      "http://server.test/remote.php/dav",
    );
    for (const path of ["/metrics", "//metrics/x.sql", "/a/../%6detrics"])
      expect(await lab.proxy.status(`server.test${path}`)).toBe(403);
    expect(await lab.proxy.status("server.test/dump.SQL")).toBe(404);
    expect([
      await lab.proxy.status("server.test/office"),
      await lab.proxy.status("server.test/office", { from: "198.19.7.1" }),
    ]).toEqual([403, 200]);
    await expect(lab.proxy.request("server.test/gone")).rejects.toThrow(/hang up|ECONNRESET/);
    await lab.proxy.logged({ path: "/metrics", denied_by: "snippet" });
  });

  test("a rewrite that leads to another route meets that route's guards", async () => {
    expect(await lab.proxy.status("server.test/legacy/users")).toBe(403);
    expect((await lab.proxy.request("server.test/legacy/users?a=1", { from: "198.19.7.1" })).echo.url).toBe(
      "/admin/users?a=1",
    );
  });

  test("a redirecting rewrite runs before rewrite-target", async () => {
    expect(await lab.proxy.request("console.test/console?a=1")).toMatchObject({
      status: 302,
      headers: { location: "/console/?a=1" },
    });
    expect((await lab.proxy.request("console.test/console/app.js")).echo.url).toBe("/app.js");
  });

  test("proxy_hide_header hides the backend's header, and not hawser's of the same name", async () => {
    const answer = { "access-control-allow-origin": "https://a.test", "set-cookie": "a=b", "x-old": "1" };
    const { headers } = await lab.proxy.request("hiding.test", { headers: { "x-respond": JSON.stringify(answer) } });
    expect(headers).toMatchObject({
      "access-control-allow-origin": "*",
      "set-cookie": [expect.stringMatching(/^INGRESSCOOKIE=/)],
      "x-new": "1",
    });
    expect(headers).not.toHaveProperty("x-old");
  });

  test("a named group sets a variable", async () => {
    const location = async (path) => (await lab.proxy.request(`named.test${path}`)).headers.location;
    expect([await location("/u/ann"), await location("/v1/a/b")]).toEqual(["/named/ann", "/a/b"]);
    expect(await location("/v1//%5Cother.test%3F")).toBe("/other.test%3F");
  });

  test("limit_except guards the other methods", async () => {
    const requests = [{}, { method: "HEAD" }, { method: "PUT" }, { method: "PUT", from: "198.19.7.1" }];
    const statuses = await Promise.all(requests.map((options) => lab.proxy.status("reading.test", options)));
    expect(statuses).toEqual([200, 200, 403, 200]);
  });

  test("cookie and redirect directives work beside the annotations", async () => {
    const answer = { "set-cookie": "a=b; Domain=inner; Path=/", location: "http://inner/next" };
    const { headers } = await lab.proxy.request("cookies.test", { headers: { "x-respond": JSON.stringify(answer) } });
    expect(headers).toMatchObject({ "set-cookie": ["a=b; Domain=outer.test; Path=/; Secure"], location: "/next" });
  });

  test("proxy_cookie_flags changes a cookie by the first rule for its name", async () => {
    const headers = { "x-respond": JSON.stringify({ "set-cookie": ["own=1; secure", "a=b; SameSite=Lax; Path=/"] }) };
    const response = await lab.proxy.request("flags.test", { headers, body: "abc" });
    expect(response.headers["set-cookie"]).toEqual(["own=1", "a=b; Path=/; Secure; SameSite=None"]);
    expect(response.echo.body).toBe("abc");
  });

  test("a directive does not lower an annotation's body size or timeout", async () => {
    expect(await lab.proxy.status("roomy.test", { body: "abc", headers: { "x-delay-ms": 100 } })).toBe(200);
  });

  test("variables tell which pod answered, and how fast", async () => {
    const [pod, status, ...times] = (await lab.proxy.request("timed.test")).headers["x-seen"].split(" ");
    expect([pod, status]).toEqual([`${lab.web.address}:${lab.web.port}`, "200"]);
    expect(times.join(" ")).toMatch(/^\d{1,2}\.\d{3} \d{1,2}\.\d{3}$/);
  });

  test("the first allow or deny that matches decides", async () => {
    const from = (address) => lab.proxy.status("lists.test", { from: address });
    expect([await from("198.19.7.7"), await from("198.19.7.8"), await from("198.19.8.8")]).toEqual([403, 200, 403]);
  });
});

describe("safety", () => {
  const lab = useProxy();

  test("a snippet takes no reload, and its text is nowhere in the configuration", async () => {
    const text = `if ($request_method = OPTIONS) { add_header X-Marker "needle %[src]"; return 204; }
      rewrite ^/in/(.*) /out/$1?x=$1? break; client_max_body_size 5; add_header X-Path $uri;`;
    await expectNoReload(lab.proxy, () => lab.proxy.apply(inLocation("idioms", text)));
    expect(await lab.proxy.request("idioms.test", { method: "OPTIONS" })).toMatchObject({
      status: 204,
      headers: { "x-marker": "needle %[src]" },
    });
    expect((await lab.proxy.request("idioms.test/in/a%26b?dropped")).echo.url).toBe("/out/a&b?x=a%26b");
    expect(await lab.proxy.status("idioms.test", { body: "123456" })).toBe(413);
    expect((await lab.proxy.request("idioms.test/a%0d%0aX-Evil:%201")).headers["x-path"]).toBe("/a%0D%0AX-Evil: 1");
    expect(lab.proxy.config()).not.toContain("needle");
  });

  test("with satisfy any, a password stands in for an allowed address, except in a location of its own", async () => {
    const lists = "satisfy any; allow 198.19.7.0/24; deny all;";
    const nginx = { "auth-type": "basic", "auth-secret": "users", "server-snippet": "location /never { deny all; }" };
    await lab.proxy.apply(
      inLocation("either", lists, { nginx }),
      inLocation("alone", lists),
      secret("users", { auth: "me:{PLAIN}pw" }),
    );
    const [office, signedIn] = [{ from: "198.19.7.1" }, { auth: "me:pw" }];
    const requests = [
      ["either.test"],
      ["either.test", office],
      ["either.test", signedIn],
      ["either.test/never", signedIn],
      ["alone.test"],
    ];
    expect(await Promise.all(requests.map((request) => lab.proxy.status(...request)))).toEqual([
      401, 200, 200, 403, 403,
    ]);
  });

  test("a rewrite loop ends in 500", async () => {
    await lab.proxy.apply(inLocation("loop", "rewrite ^(.*)$ /x$1 last;"));
    expect(await lab.proxy.status("loop.test")).toBe(500);
  });

  test("a broken snippet closes its routes only if it could have guarded them", async () => {
    await lab.proxy.apply(
      inLocation("guard", "allow 192.0.2.0/42;\ndeny all;"),
      inLocation("cosmetic", "add_header A b;\nsubs_filter a b;"),
    );
    expect([await lab.proxy.status("guard.test"), await lab.proxy.status("cosmetic.test")]).toEqual([503, 200]);
    expect(await lab.proxy.finding("InvalidAnnotation", "cosmetic")).toContain(
      "line 2: subs_filter: cannot be translated",
    );
  });

  test("a server-snippet from another namespace governs only that Ingress's routes", async () => {
    const shared = { className: "hawser-nginx", host: "shared.test" };
    await lab.proxy.apply(
      controllerMap({ security: { sharedHosts: [{ hosts: ["shared.test"] }] } }),
      ingress("owner", { ...shared, created: "2020-01-01T00:00:00Z" }),
      inServer("guest", "return 418;", { ...shared, namespace: "guest", paths: ["/guest"] }),
      service("web", await forThisTest(startApp("guest")), { namespace: "guest" }),
    );
    expect([await lab.proxy.status("shared.test"), await lab.proxy.status("shared.test/guest")]).toEqual([200, 418]);
    await lab.proxy.apply(inServer("guest", "deny all", { ...shared, namespace: "guest", paths: ["/guest"] }));
    expect([await lab.proxy.status("shared.test"), await lab.proxy.status("shared.test/guest")]).toEqual([200, 503]);
  });

  test("HAProxy directives pass only under raw, and off refuses every snippet", async () => {
    await lab.proxy.apply(inLocation("raw", "http-request set-header X-Raw yes\nadd_header X-Nginx yes;"));
    expect(await lab.proxy.status("raw.test")).toBe(503);
    await lab.proxy.apply(controllerMap({ nginx: { snippets: "raw" } }));
    expect(await lab.proxy.request("raw.test")).toMatchObject({
      headers: { "x-nginx": "yes" },
      echo: { headers: { "x-raw": "yes" } },
    });
    await lab.proxy.apply(inLocation("raw", "http-request no-such-action"));
    expect(await lab.proxy.finding("RefusedByHAProxy", "raw")).toContain("http-request");
    expect([await lab.proxy.status("raw.test"), await lab.proxy.status("shared.test")]).toEqual([503, 200]);
    await lab.proxy.apply(controllerMap({ nginx: { snippets: "off" } }));
    expect(await lab.proxy.status("idioms.test")).toBe(503);
  });
});
