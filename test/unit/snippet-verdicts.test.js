import { expect, test } from "vitest";
import { checkConfigMapKeys } from "../../shared/annotations/config-map.ts";
import { translate } from "../../shared/annotations/translate.ts";
import { DEFAULT_SETTINGS as settings } from "../../shared/settings/schema.ts";
import { nginxIngress } from "../lab/objects.js";

function verdictOn(nginx, configMap = {}) {
  const { policy, findings } = translate(
    nginxIngress("shop", { nginx }),
    { settings, configMap },
    settings.profiles["ingress-nginx"],
  );
  const said = findings.map(({ severity, code, message }) => `${severity} ${code} ${message}`).join("\n");
  return { policy, said, isClosed: policy.closed === true || policy.host?.closed === true };
}
const inLocation = (text, others) => verdictOn({ "configuration-snippet": text, ...others });
const inServer = (text, others) => verdictOn({ "server-snippet": text, ...others });

test.each([
  "access_by_lua_block { if a ~= '}' then return ngx.exit(403) end -- }\n}",
  "dney all;",
  "add_header A b\ndeny all;",
  "add_header A b deny all;",
  'add_header A "b;\ndeny all;',
  "if ($unknown) { return 403; }",
  "if ($unknown) { return 302 /login; }",
  "set $bad $unknown; if ($bad) { return 403; }",
  "auth_basic secret; auth_basic_user_file /etc/users;",
  "limit_req zone=one;",
  "modsecurity_rules 'SecRule ARGS a \"id:1,deny\"';",
  "include /etc/nginx/allowed.conf;",
  "location ~ ( { internal; }",
])("%j is refused, and closes its routes", (text) => {
  expect(inLocation(text)).toMatchObject({ said: expect.stringContaining("error InvalidAnnotation"), isClosed: true });
});

test.each([
  'add_header X-Count "account limit; deny all" extra;',
  "subs_filter 'if (a) { return 403; }' 'location.href';",
  "# deny all;\nadd_header A $unknown;",
  "header_filter_by_lua_block {\n  if a then\n    return 404\n  end\n}",
  "if ($unknown) { add_header X-Frame-Options deny; }",
  "set $note $unknown;",
  "auth_basic off; add_header A",
])("%j is refused, and closes nothing", (text) => {
  expect(inLocation(text)).toMatchObject({ said: expect.stringContaining("error InvalidAnnotation"), isClosed: false });
});

test.each([
  ["access_by_lua_block {\n  return ngx.redirect('/login')\n}", /line 1: access_by_lua_block: is Lua.*auth-url/],
  ["add_headers A b;", /Did you mean add_header\?/],
  ["if ($arg_a) { proxy_pass https://example.com; }", /ExternalName/],
  ['set $proxy_upstream_name "other-web-80";', /such as default-web-80/],
  ["add_header A $geoip2_country_code;", /GeoIP.*\$http_/],
])("the refusal of %j leads somewhere", (text, remedy) => {
  expect(inLocation(text).said).toMatch(remedy);
});

test.each([
  "types { text/html html; }",
  "proxy_cache pages; proxy_cache_valid 200 10m;",
  "location /dav/ { modsecurity_rules 'SecRequestBodyNoFilesLimit 1000000000'; }",
  "location /a { proxy_connect_timeout 3; proxy_redirect a b; auth_basic off; return 204; }",
  "proxy_set_header X-A b;",
  "real_ip_header X-Client;",
  "grpc_buffer_size 16k; grpc_socket_keepalive on;",
])("%j gets warnings alone", (text) => {
  const { said, isClosed } = inServer(text);
  expect([isClosed, /^error/m.test(said), /^warning NoEffect/m.test(said)]).toEqual([false, false, true]);
});

test("each grpc_ directive means what its proxy_ twin does", () => {
  const text = `X_set_header A b; X_hide_header B; X_pass_header Server; X_intercept_errors on; X_read_timeout 1h;
    X_ssl_name inner; X_ssl_server_name on; X_ssl_protocols TLSv1.3;`;
  const [grpc, proxy] = ["grpc", "proxy"].map((module) =>
    inLocation(text.replaceAll("X", module), { "backend-protocol": "GRPCS" }),
  );
  expect(grpc.said).toBe("");
  expect(grpc.policy).toEqual(proxy.policy);
  expect(proxy.said).toContain("info BehaviourDiffers");
  const { retries } = inLocation("grpc_next_upstream error http_503; grpc_next_upstream_tries 2;").policy;
  expect(retries).toMatchObject({ count: 1, on: expect.arrayContaining([503]) });
});

test("an annotation may read only the variables that something defines", () => {
  const hashBy = { "upstream-hash-by": "$visitor" };
  expect(verdictOn(hashBy).said).toContain("$visitor is not a known variable");
  expect(inServer("set $visitor $remote_addr;", hashBy).said).toBe("");
  expect(verdictOn(hashBy, { "http-snippet": "map $host $visitor { default a; }" }).said).toBe("");
  expect(inServer("set $sso a;", { "auth-url": "http://$sso/check" })).toMatchObject({ isClosed: true });
});

test("auth_request cannot stand in for the admin's authentication", () => {
  const nginx = {
    "configuration-snippet": "auth_request /gate;",
    "server-snippet": "location = /gate { return 200; }",
  };
  expect(verdictOn(nginx).isClosed).toBe(false);
  expect(verdictOn(nginx, { "global-auth-url": "http://sso.auth.svc/check" }).isClosed).toBe(true);
});

test.each([
  [
    { "http-snippet": "map $host $a { default $b; } map $host $b { include x; }" },
    /includes a file.*\$b is not a known/s,
  ],
  [{ "http-snippet": "server { listen 2443; return 308 https://$host; }" }, /^warning.*server of its own/],
  [{ "location-snippet": "access_by_lua_block { }" }, /^error.*line 1: access_by_lua_block.*503/],
  [
    { "http-snippet": "geo $a { default 1; }", "global-auth-signin": "https://a.test/$a$typo" },
    /^error.*\$typo is not/,
  ],
])("the controller ConfigMap %j is told %s", (data, expected) => {
  const findings = checkConfigMapKeys(data, { kind: "ConfigMap", namespace: "hawser", name: "hawser" });
  expect(findings.map(({ severity, message }) => `${severity} ${message}`).join("\n")).toMatch(expected);
});
