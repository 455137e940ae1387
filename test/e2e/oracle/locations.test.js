// Locations beside other locations, other Ingresses and the admin's snippets. Each request goes to nginx and to hawser.
import { describe, expect, test } from "vitest";
import { useOracle } from "../../lab/nginx.js";
import { controllerMap } from "../../lab/suite.js";
import { API, BOTH_BACKENDS, SSO, WEB, withSnippets } from "./snippet-support.js";

const GATE = `location = /gate { internal; proxy_pass ${SSO}/check; }`;
const ADMIN_AREA = `${GATE} location /admin { auth_request /gate; proxy_pass ${WEB}; }`;
const BEHIND_CDN = "real_ip_header X-Me; set_real_ip_from 0.0.0.0/0;";
const HTML = "http://html.default.svc.cluster.local";

const header = (name, value) => ({ headers: { [name]: value } });
const signedIn = header("cookie", "session=good");
const office = { from: "198.19.7.1" };

const apps = {
  api: {},
  sso: {
    handler({ headers, url }, response) {
      const isRight = headers.cookie === "session=good" || `${url} ${headers["x-role"]}` === "/?to=roles.test admin";
      response.writeHead(isRight ? 200 : 401).end();
    },
  },
  html: {
    handler({ url }, response) {
      response.writeHead(Number(/\d{3}/.exec(url)?.[0] ?? 200), { "content-type": "text/html" }).end(`page ${url}`);
    },
  },
};

/** `neighbour` is a younger Ingress for `/b` on the same host. */
const CASES = {
  "off-then-rewrite": {
    server: `${GATE} auth_request /gate; location /open/ { auth_request off; rewrite ^/open/(.*) /$1 last; }
      location /static/ { auth_request off; try_files $uri @app; } location @app { proxy_pass ${WEB}; }`,
    requests: [
      [401, "/open/secret"],
      [401, "/static/a"],
      [200, "/open/secret", signedIn],
    ],
  },
  "nested-auth": {
    server: `${GATE} location /admin { auth_request /gate; proxy_pass ${WEB}; location ~ \\.php$ { proxy_pass ${WEB}; } }
      location /files { auth_request /gate; try_files $uri /index.html; }`,
    requests: [
      [401, "/admin/a.php"],
      [200, "/admin/a.php", signedIn],
      [401, "/files"],
      [200, "/files", signedIn],
      [200, "/"],
    ],
  },
  satisfied: {
    server: ADMIN_AREA,
    nginx: { satisfy: "any", "whitelist-source-range": "198.19.7.0/24" },
    neighbour: { location: "satisfy any; allow 198.19.7.0/24; deny all;" },
    requests: [
      [403, "/"],
      [403, "/b"],
      [200, "/", office],
      [200, "/b", office],
      [401, "/admin", office],
      [200, "/admin", signedIn],
    ],
  },
  revoked: {
    server: "location = /gate { internal; set $key $http_x_key; if ($key = revoked) { return 403; } return 204; }",
    location: "auth_request /gate;",
    requests: [
      [403, "/", header("x-key", "revoked")],
      [200, "/", header("x-key", "good")],
    ],
  },
  roles: {
    server: `location = /gate { internal; proxy_set_header X-Role $role; set $role admin; set $to $host;
      proxy_pass ${SSO}/?to=$to; }`,
    location: "auth_request /gate;",
    requests: [[200, "/"]],
  },
  "sign-in-page": {
    server: `${GATE} location /oauth2/ { auth_request off; proxy_pass ${WEB}; }`,
    location: "auth_request /gate;",
    requests: [
      [200, "/oauth2/start"],
      [401, "/"],
    ],
  },
  "address-of-route": {
    server: `allow 10.0.0.0/8; deny all; location /admin { allow 10.0.0.0/8; deny all; proxy_pass ${WEB}; }
      location /who { return 200 $remote_addr; }`,
    location: BEHIND_CDN,
    requests: [
      [200, "/", header("x-me", "10.0.0.1")],
      [403, "/admin", header("x-me", "10.0.0.1")],
      [200, "/who", header("x-me", "10.0.0.1")],
    ],
  },
  "address-of-host": {
    server: `${BEHIND_CDN} deny 192.0.2.9;`,
    neighbour: {},
    requests: [
      [403, "/", header("x-me", "192.0.2.9")],
      [403, "/b", header("x-me", "192.0.2.9")],
      [200, "/b", header("x-me", "192.0.2.8")],
    ],
  },
  nested: {
    server: `location /inner { internal; location /inner/a { proxy_pass ${WEB}; } }
      location /a { location ~ \\.php$ { deny all; } proxy_pass ${WEB}; } location ~ \\.php$ { proxy_pass ${WEB}; }`,
    requests: [
      [404, "/inner/a"],
      [403, "/a/b.php"],
      [200, "/c.php"],
    ],
  },
  "single-page": {
    service: "html",
    server: "location @spa { rewrite ^ /index.html last; } location = /oops { rewrite ^ /static/oops.html last; }",
    location: `proxy_intercept_errors on; error_page 404 = @spa; error_page 500 /oops;
      set $page /sorry.html; error_page 410 $page;`,
    requests: [
      [200, "/404"],
      [500, "/500"],
      [410, "/410"],
    ],
  },
  "front-controller": {
    server: "location /app/ { try_files $uri /index.php$request_uri; }",
    requests: [
      [200, "/app/a.js?v=1"],
      [200, "/app/a.js"],
    ],
  },
  maintenance: {
    service: "html",
    server: `error_page 503 @away; location @away { rewrite ^ /away.html break; proxy_pass ${HTML}; }`,
    location: "return 503;",
    requests: [[503, "/a"]],
  },
  urls: {
    paths: BOTH_BACKENDS,
    server: `location /one { set $to web.default.svc.cluster.local; proxy_pass http://$to; }
      location /two { set $to api.default.svc.cluster.local; proxy_pass http://$to; }
      location /versioned { if ($arg_v) { set $version /v2; } proxy_pass ${API}/a$version; }
      location /x/ { rewrite ^/x/(.*) /$1 break; proxy_pass ${WEB}/p/$1; }
      rewrite ^/old /same?new=1; location /same { proxy_pass ${WEB}$request_uri; }
      location /maybe { if ($arg_b) { proxy_pass ${API}; } } location = /web/ { proxy_pass ${WEB}/web/index.html; }`,
    requests: [
      [200, "/one"],
      [200, "/two"],
      [200, "/versioned"],
      [200, "/versioned?v=1"],
      [200, "/x/a?b"],
      [200, "/old?a"],
      [200, "/old"],
      [200, "/maybe?b=1"],
      [404, "/maybe"],
      [301, "/web"],
    ],
  },
};

function objectsOf([name, { requests: _, neighbour, ...own }]) {
  const beside = neighbour ? withSnippets(`${name}-b`, { host: `${name}.test`, paths: ["/b"], ...neighbour }) : [];
  return [withSnippets(name, { ...own, created: "2020-01-01T00:00:00Z" }), beside];
}

async function expectSame(lab, status, url, options) {
  const answers = await Promise.all([lab.nginx, lab.proxy].map((one) => one.request(url, options)));
  const [original, own] = answers.map(({ status, headers, echo, text }) => {
    return [status, headers.location, echo?.app, echo?.url, /^(page |[\d.]+$)/.test(text) && text];
  });
  expect(own, `${url} ${JSON.stringify(options)}`).toEqual(original);
  expect(own[0], url).toBe(status);
}

describe("an Ingress's snippets", () => {
  const lab = useOracle({ apps, objects: Object.entries(CASES).map(objectsOf) });

  test.each(Object.keys(CASES))("%s", async (name) => {
    for (const [status, path, options] of CASES[name].requests)
      await expectSame(lab, status, `${name}.test${path}`, options);
  });

  test("an error page that returns 444 closes the connection", async () => {
    const server = "error_page 403 = @drop; location @drop { return 444; }";
    await lab.proxy.apply(withSnippets("drop", { server, nginx: { "whitelist-source-range": "10.0.0.0/8" } }));
    await expect(lab.proxy.request("drop.test/")).rejects.toThrow(/hang up|ECONNRESET/);
  });

  test.each([
    [
      "another service",
      { server: ADMIN_AREA.replace("/admin", "~ /admin"), neighbour: { nginx: { "auth-url": `${WEB}/` } } },
    ],
    ["satisfy all", { server: `satisfy any; location /b/admin { satisfy all; proxy_pass ${WEB}; }` }],
    ["Lua", { server: 'location /b/admin { content_by_lua_block { ngx.say("a") } }' }],
  ])("a location's guard that cannot hold beside %s closes that location alone", async (cause, snippets) => {
    const name = cause.toLowerCase().replace(" ", "-");
    await lab.proxy.apply(...objectsOf([name, snippets]).flat());
    expect([await lab.proxy.status(`${name}.test/b`), await lab.proxy.status(`${name}.test/b/admin`)]).toEqual([
      200, 503,
    ]);
  });

  test("a request header whose value cannot be translated is removed", async () => {
    await lab.proxy.apply(withSnippets("input", { location: 'more_set_input_headers "X-User: $misspelt";' }));
    const { status, echo } = await lab.proxy.request("input.test/", header("x-user", "root"));
    expect([status, echo.headers["x-user"]]).toEqual([200, undefined]);
  });
});

describe("the admin's snippets, which rely on each other", () => {
  const keys = {
    "http-snippet": "deny all;",
    "server-snippet": `allow 198.19.0.0/16; set $ok 0; if ($http_x_cdn = key) { set $ok 1; }
      location = /healthz { return 200 ok; } ${GATE}
      location /admin { auth_request /gate; proxy_pass http://upstream_balancer; }`,
    "location-snippet": "if ($ok != 1) { return 403; }",
  };
  const viaCdn = header("x-cdn", "key");
  const lab = useOracle({
    apps,
    objects: [
      controllerMap({}, keys),
      withSnippets("tenant", { location: "add_header X-A b;" }),
      withSnippets("office", { location: "satisfy any; allow 198.19.7.0/24; deny all;" }),
    ],
  });

  test.each([
    [200, "tenant.test/", viaCdn],
    [403, "tenant.test/", {}],
    [200, "tenant.test/healthz", {}],
    [401, "tenant.test/admin", viaCdn],
    [403, "office.test/", viaCdn],
    [200, "office.test/", { ...viaCdn, ...office }],
  ])("%i for %s with %j", (status, url, options) => expectSame(lab, status, url, options));

  test.each(["break;", "set $ok 1;"])("a tenant's %s does not lift the refusal", async (location) => {
    await lab.proxy.apply(withSnippets("sly", { location }));
    expect([await lab.proxy.status("sly.test/"), await lab.proxy.status("sly.test/", viaCdn)]).toEqual([403, 200]);
  });

  test("a tenant's guard does not go by a variable that the admin's snippet failed to set", async () => {
    const broken = { "server-snippet": "set $blocked 0; if ($pipe = .) { set $blocked 1; }" };
    await lab.proxy.apply(
      controllerMap({}, broken),
      withSnippets("reader", { location: "if ($blocked) { return 403; }" }),
    );
    expect([await lab.proxy.status("reader.test/"), await lab.proxy.status("tenant.test/")]).toEqual([503, 200]);
  });
});
