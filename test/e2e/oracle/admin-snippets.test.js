// The snippets of the controller ConfigMap.
import { expect, test } from "vitest";
import { useOracle } from "../../lab/nginx.js";
import { configMap, controllerMap, expectNoReload, nginxIngress } from "../../lab/suite.js";
import { expectAlike, WEB, withSnippets } from "./snippet-support.js";

const KEYS = {
  "http-snippet": `
    map $http_upgrade $connection_upgrade { "" ""; default upgrade; }
    map $http_origin $allowed_origin {
      default ""; https://App.test $http_origin; "~^https://(?<team>\\w+)\\.teams\\.test$" https://$team.teams.test;
      ~*^HTTP://(\\w+) "plain $1";
    }
    map $host $tier { hostnames; default none; .shop.test shop; *.eu.shop.test europe; plain.* plain; }
    map "$is_office:$namespace" $audience { "1:default" staff; default "guest of $ingress_name"; }
    geo $is_office { default 0; 198.19.0.0/16 2; 198.19.7.0/24 1; 2001:db8::/32 1; }
    geo $arg_ip $zone { 192.0.2.0/24 docs; }
    more_set_headers "X-Everywhere: yes"; limit_req_zone $host zone=hosts:1m rate=1r/s;`,
  "server-snippet": `
    location = /robots.txt { return 200 "none for $host"; }
    location /metrics { deny all; }
    if ($http_user_agent ~* crawler) { return 403; }`,
  "location-snippet": `add_header X-Audience $audience; proxy_set_header X-Tier $tier; set $from_admin 7;`,
};

const TENANT = `add_header X-Origin $allowed_origin; add_header X-Zone "[$zone] $from_admin";
  if ($is_office = 2) { more_set_headers "X-Near: yes"; }`;

const lab = useOracle({
  objects: [
    controllerMap({}, KEYS),
    nginxIngress("plain"),
    withSnippets("tenant", { location: TENANT, nginx: { "upstream-vhost": "$tier.inner" } }),
    ["shop.test", "a.shop.test", "a.eu.shop.test"].map((host) => nginxIngress(host.replaceAll(".", "-"), { host })),
  ],
});

const origin = (value) => ({ headers: { origin: value } });

test.each([
  [200, "plain.test/", {}],
  [200, "plain.test/", { from: "198.19.7.1" }],
  [200, "plain.test/robots.txt", {}],
  [403, "plain.test/metrics/a", {}],
  [403, "plain.test/", { headers: { "user-agent": "Crawler" } }],
  [200, "unknown.test/robots.txt", {}],
  [403, "unknown.test/metrics", {}],
  [200, "shop.test/", {}],
  [200, "a.shop.test/", {}],
  [200, "a.eu.shop.test/", {}],
  [200, "tenant.test/?ip=192.0.2.7", origin("https://app.test")],
  [200, "tenant.test/?ip=junk", origin("https://red.teams.test")],
  [200, "tenant.test/", { ...origin("http://other"), from: "198.19.7.1" }],
  [200, "tenant.test/", origin("https://evil.test")],
])("%i for %s with %j, as from nginx", async (status, url, options) => {
  expect((await expectAlike(lab, url, options)).status).toBe(status);
});

test("a tenant's snippet gets round none of the admin's refusals", async () => {
  const server = `break; location = /metrics/a { proxy_pass ${WEB}; } real_ip_header X-Me; set_real_ip_from 0.0.0.0/0;`;
  await lab.proxy.apply(withSnippets("sly", { server, location: "add_header X-Client $remote_addr;" }));
  expect(await lab.proxy.status("sly.test/", { headers: { "user-agent": "crawler" } })).toBe(403);
  expect(await lab.proxy.status("sly.test/metrics/b")).toBe(403);
  expect(await lab.proxy.status("sly.test/metrics/a")).toBe(403);
  const { headers } = await lab.proxy.request("sly.test/", { headers: { "x-me": "192.0.2.1" } });
  expect(headers["x-client"]).toBe("198.19.0.1");
});

test("the variables reach the header ConfigMaps, and a change takes no reload", async () => {
  const keys = { "http-snippet": "map $host $tier { default gold; }", "add-headers": "hawser/added" };
  const added = configMap("added", { "X-Tier": "$tier" }, { namespace: "hawser" });
  await expectNoReload(lab.proxy, () => lab.proxy.apply(controllerMap({}, keys), added));
  expect((await lab.proxy.request("plain.test/")).headers["x-tier"]).toBe("gold");
  expect(await lab.proxy.status("plain.test/metrics")).toBe(200);
});

test("a fault closes the routes only where the directive guards", async () => {
  const apply = (text) => lab.proxy.apply(controllerMap({}, { "server-snippet": `add_header X-Kept yes; ${text}` }));
  await apply("header_filter_by_lua_block { ngx.header.a = 'deny all;' }");
  expect(await lab.proxy.request("plain.test/")).toMatchObject({ status: 200, headers: { "x-kept": "yes" } });
  await apply("if ($geoip2_country_code = XX) { return 403; }");
  expect(await lab.proxy.status("plain.test/")).toBe(503);
});
