// Each request goes to nginx and to hawser. The status in each row keeps two broken setups from agreeing.
import { describe, expect, test } from "vitest";
import { useOracle } from "../../lab/nginx.js";
import { HAPROXIES, nginxIngress } from "../../lab/suite.js";
import { API, BOTH_BACKENDS, expectAlike, SSO, WEB, withSnippets } from "./snippet-support.js";

const header = (name, value) => ({ headers: { [name]: value } });
const fails = (status) => header("x-status", status);
const answers = (headers) => header("x-respond", JSON.stringify(headers));
const signedIn = header("cookie", "session=good");
const office = { from: "198.19.7.1" };
/** A location of the snippet's own keeps the forwarded headers. */
const FORWARDED = ["for", "host", "port", "proto", "scheme"].map((name) => `x-forwarded-${name}`);
const passed = (options) => ({ ...options, declared: [...FORWARDED, "x-real-ip", "x-scheme"] });

function signOn(request, response) {
  const headers = { "x-user": "ann", "x-failures": "2", "set-cookie": "sso_1=two; Path=/" };
  response.writeHead(request.headers.cookie === "session=good" ? 200 : 401, headers).end();
}

function pages(request, response) {
  response.writeHead(200, { "content-type": "text/html" }).end(`the page ${request.url}`);
}

const CASES = {
  vouch: {
    nginx: {
      "auth-url": `${SSO}/validate`,
      "auth-signin": "https://login.test/?rd=$came_from&failures=$failures&token=$unset",
      "auth-snippet": "auth_request_set $unset $upstream_http_x_user;",
    },
    location: `set $came_from $scheme://$http_host$request_uri;
      auth_request_set $failures $upstream_http_x_failures;
      auth_request_set $user $upstream_http_x_user; proxy_set_header X-User $user;
      auth_request_set $second $upstream_cookie_sso_1; proxy_set_header X-Second $second;`,
    requests: [
      [302, "/a?b=1"],
      [200, "/", signedIn],
    ],
  },
  "auth-cookie": {
    nginx: { "auth-url": `${SSO}/validate` },
    location: "add_header Set-Cookie $auth_cookie always;",
    requests: [[404, "/", { headers: { cookie: "session=good", "x-status": 404 } }]],
  },
  vhost: {
    nginx: { "upstream-vhost": "$Site.inner", "rewrite-target": "/$site/$1" },
    paths: ["/(.*)"],
    location: `set $site main; if ($host ~ "^(?<name>v)host") { set $site $name; }
      set $service_name "$service_name!"; add_header X-Service $service_name;`,
    requests: [[200, "/a"]],
  },
  "upstream-name": {
    paths: BOTH_BACKENDS,
    location: `if ($http_accept ~ "^application/") { set $proxy_upstream_name "default-api-80"; }
      if ($arg_to) { set $proxy_upstream_name "default-$arg_to-80"; }`,
    requests: [
      [200, "/", header("accept", "application/json")],
      [200, "/", header("accept", "text/html")],
      [200, "/api/x?to=web"],
    ],
  },
  "proxy-pass": {
    paths: BOTH_BACKENDS,
    server: `proxy_set_header X-Inherited yes; proxy_http_version 1.1;
      location ~ ^/media/subtitles { proxy_set_header Range ""; proxy_pass ${WEB}:80; }
      location /v1/ { proxy_pass ${API}/version/one/; }
      location /same { proxy_set_header Host $host; proxy_pass ${API}; }
      location /moved { rewrite ^/moved(.*) /new$1 break; proxy_pass ${API}/ignored; }
      location /upload { client_max_body_size 3m; proxy_pass ${WEB}; }
      location /small { client_max_body_size 10; proxy_pass ${WEB}; }
      location ~ ^/whole/(.*) { proxy_pass ${API}/x/$1$is_args$args; }`,
    location: "add_header X-Route yes;",
    requests: [
      [200, "/media/subtitles/1", passed(header("range", "bytes=1-"))],
      [200, "/media/other", header("range", "bytes=1-")],
      [200, "/v1/a%20b?c=d", passed()],
      [301, "/v1?c=d"],
      [200, "/same/x", passed()],
      [200, "/moved/x?y", passed()],
      [200, "/whole/a?b", passed()],
      [200, "/upload", passed({ body: "x".repeat(2_000_000) })],
      [413, "/small", { body: "x".repeat(11) }],
      [413, "/", { headers: { "content-length": 2_000_000 }, method: "POST" }],
    ],
  },
  "pass-in-if": {
    paths: BOTH_BACKENDS,
    location: `if ($http_x_beta) { proxy_pass ${API}; }`,
    requests: [
      [200, "/a", header("x-beta", "1")],
      [200, "/a"],
    ],
  },
  "without-content": {
    server: `location /hidden { } location /files { root /no/such/folder; }
      location /private { internal; return 200 secret; } rewrite ^/door$ /private;
      location ^~ /pki { try_files $uri $uri/ =404; } location /gone { try_files $uri =410; }
      location /app { try_files $uri /index.html?from=$uri; } location /named { try_files $uri @web; }
      location @web { proxy_http_version 1.1; proxy_pass ${WEB}; }
      location /locked { deny all; try_files $uri =404; }
      location /file { if (!-f $request_filename) { return 418; } }`,
    requests: [
      [404, "/hidden/x"],
      [404, "/files/x"],
      [404, "/private"],
      [200, "/door"],
      [404, "/pki/x"],
      [410, "/gone"],
      [200, "/app/x?dropped"],
      [200, "/named/x", passed()],
      [403, "/locked"],
      [418, "/file"],
      [200, "/"],
    ],
  },
  "page-url": {
    server: "error_page 403 https://www.test/no-entry?from=$host; error_page 410 =301 https://www.test/gone;",
    location: "allow 198.19.7.0/24; deny all; if ($arg_old) { return 410; } if ($arg_text) { return 410 mine; }",
    requests: [
      [302, "/"],
      [200, "/", office],
      [403, "/", { ...office, ...fails(403) }],
      [301, "/?old=1"],
      [410, "/?text=1"],
    ],
  },
  "page-named": {
    nginx: { "auth-url": `${SSO}/validate` },
    server: "error_page 401 = @login; location @login { return 302 https://login.test/?back=$host; }",
    requests: [[200, "/", signedIn]],
  },
  "page-text": {
    paths: ["/", { path: "/pages", service: "pages" }, { path: "/down", service: "down" }],
    server: `location @sorry { default_type text/plain; return 200 "sorry, $request_uri"; }
      location = /own.html { internal; return 200 "own page"; }
      location @ws { proxy_http_version 1.1; proxy_pass ${WEB}; }`,
    location: `proxy_intercept_errors on; if ($arg_hand) { return 418; }
      error_page 500 502 @sorry; error_page 501 = @sorry; error_page 400 =202 /own.html; error_page 418 = @ws;
      error_page 404 /pages/missing.html?x=1; error_page 409 = /pages/index.html;`,
    requests: [
      [500, "/a", fails(500)],
      [200, "/a", fails(501)],
      [202, "/a", fails(400)],
      [404, "/a", fails(404)],
      [200, "/a", fails(409)],
      [503, "/a", fails(503)],
      [502, "/down"],
      [200, "/a?hand=1", passed()],
    ],
  },
  "page-own-errors": {
    paths: ["/", { path: "/down", service: "down" }],
    location: "error_page 502 https://status.test/;",
    requests: [
      [302, "/down"],
      [502, "/", fails(502)],
    ],
  },
  gate: {
    location: "auth_request /gate; auth_request_set $user $upstream_http_x_user; proxy_set_header X-User $user;",
    server: `location = /gate { internal; proxy_pass ${SSO}/check; proxy_pass_request_body off;
      proxy_set_header Content-Length ""; }`,
    requests: [
      [401, "/"],
      [404, "/gate"],
    ],
  },
  "real-ip": {
    server: "real_ip_header CF-Connecting-IP; set_real_ip_from 198.19.7.0/24;",
    location: "add_header X-Client $remote_addr;",
    requests: [
      [200, "/", { ...office, ...header("cf-connecting-ip", "203.0.113.9") }],
      [200, "/", { ...office, ...header("cf-connecting-ip", "2001:db8::9") }],
      [200, "/", { ...office, ...header("cf-connecting-ip", "nobody") }],
      [200, "/", header("cf-connecting-ip", "203.0.113.9")],
    ],
  },
  "real-ip-chain": {
    nginx: { "whitelist-source-range": "203.0.113.0/24" },
    location: "real_ip_header X-Forwarded-For; real_ip_recursive on; set_real_ip_from 198.19.0.0/16;",
    requests: [
      [200, "/", header("x-forwarded-for", "192.0.2.1, 203.0.113.9:81, 198.19.3.3")],
      [403, "/", header("x-forwarded-for", "203.0.113.9, 192.0.2.1")],
    ],
  },
  headers: {
    server: "proxy_set_header X-Dropped yes; types { text/css css; } charset utf-8;",
    location: `more_set_headers 'X-Frame-Options: DENY' 'Referrer-Policy origin'; expires 1d2h;
      proxy_set_header X-Upgrade "[$connection_upgrade]"; add_header X-Cookie $upstream_cookie_a;`,
    requests: [
      [200, "/", answers({ "content-type": "text/html", "set-cookie": ["b=1", "a=2; Path=/"] })],
      [200, "/", answers({ "content-type": "text/html; charset=koi8-r" })],
      [500, "/", fails(500)],
    ],
  },
  referers: {
    location: `if ($invalid_referer) { return 403; }
      valid_referers none server_names *.friend.test shop.test/cart ~\\.search\\.;`,
    requests: [
      [200, "/"],
      [200, "/", header("referer", "https://referers.test/a")],
      [200, "/", header("referer", "http://a.b.friend.test:8/")],
      [200, "/", header("referer", "https://shop.test/cart/1")],
      [200, "/", header("referer", "https://x.search.test")],
      [403, "/", header("referer", "https://friend.test/")],
      [403, "/", header("referer", "https://shop.test/")],
      [403, "/", header("referer", "https://a.friend.test.evil.test/")],
      [403, "/", header("referer", "stripped")],
    ],
  },
};

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const down = { handler: (request) => request.destroy() };
  const lab = useOracle({
    haproxy,
    apps: { api: {}, sso: { handler: signOn }, pages: { handler: pages }, down },
    objects: [
      Object.entries(CASES).map(([name, { requests: _, ...snippets }]) => withSnippets(name, snippets)),
      withSnippets("gates", {
        server: `auth_request /gate; location = /gate { internal; proxy_pass ${SSO}/check; }
          location /open { auth_request off; proxy_http_version 1.1; proxy_pass ${WEB}; }`,
      }),
      nginxIngress("neighbour", { host: "gates.test", paths: ["/neighbour"] }),
      withSnippets("one-gate", {
        server: `location = /gate { internal; proxy_pass ${SSO}/check; }
          location /admin { auth_request /gate; proxy_http_version 1.1; proxy_pass ${WEB}; }`,
      }),
    ],
  });

  test.each(Object.keys(CASES))("%s", async (name) => {
    for (const [status, path, options] of CASES[name].requests)
      expect((await expectAlike(lab, `${name}.test${path}`, options)).status, path).toBe(status);
  });

  // The service's cookies, which hawser passes on, are a declared difference.
  test.each([
    ["gate.test/", signedIn, 200],
    ["gates.test/", {}, 401],
    ["gates.test/neighbour", {}, 401],
    ["gates.test/open", {}, 200],
    ["one-gate.test/", {}, 200],
    ["one-gate.test/admin", {}, 401],
    ["one-gate.test/admin", signedIn, 200],
    ["page-named.test/", {}, 302],
  ])("%s with %j gives %i", async (url, options, status) => {
    const [original, own] = await Promise.all([lab.nginx, lab.proxy].map((one) => one.request(url, options)));
    const brief = (answer) => [answer.status, answer.headers.location, answer.echo?.headers["x-user"]];
    expect(brief(own)).toEqual(brief(original));
    expect(own.status).toBe(status);
  });
});
