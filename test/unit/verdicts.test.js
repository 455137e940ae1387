import { describe, expect, test } from "vitest";
import { ingress, NGINX } from "../lab/objects.js";
import { verdict } from "./model.js";

const judged = (nginx, options) => verdict(ingress("site", { className: "hawser-nginx", nginx, ...options }));
const codes = (findings) =>
  findings.filter(({ severity }) => severity !== "info").map(({ severity, code }) => `${severity} ${code}`);

describe("a spelling with one clear meaning is never refused", () => {
  test.each([
    ["proxy-read-timeout", " 600 "],
    ["proxy-read-timeout", "31536000"],
    ["proxy-body-size", "16G"],
    ["proxy-body-size", "0"],
    ["proxy-body-size", ""],
    ["ssl-redirect", "False"],
    ["whitelist-source-range", "10.0.0.1/8,\n 2001:db8::/32, ::ffff:192.0.2.1,\n"],
    ["permanent-redirect", "https://new.test$request_uri#top"],
    ["upstream-vhost", `\${service_name}.$namespace.svc:8084`],
    ["server-alias", "a.test b.test"],
    ["configuration-snippet", "if ($http_x = '') { return 400; }\nif ( $uri ~ \"^/(a|b){2}$\" ) { break; }"],
    ["configuration-snippet", "add_header Content-Security-Policy \"default-src 'self';\n  img-src *\" always;"],
    ["configuration-snippet", 'proxy_set_header Connection "upgrade";\r\nproxy_ssl_verify off;\r\n'],
  ])("%s: %j", (key, value) => expect(codes(judged({ [key]: value }))).toEqual([]));

  test.each([
    ["proxy-read-timeout", "600s", '"600"'],
    ["proxy-read-timeout", "1m30s", '"90"'],
    ["proxy-body-size", "50Mi", '"50m"'],
    ["proxy-body-size", "1.5gb", '"1536m"'],
    ["use-regex", "yes", '"true"'],
  ])("%s: %s comes with a warning, as ingress-nginx ignored it", (key, value, usual) => {
    expect(judged({ [key]: value })).toMatchObject([
      { severity: "warning", code: "NonstandardValue", message: expect.stringContaining(usual) },
    ]);
  });
});

test.each([
  ["proxy-read-timeout", "soon", "not a time"],
  ["app-root", "shop", "not a path"],
  ["proxy-body-size", "-1", "not a size"],
  ["proxy-connect-timeout", "0", "would fail every request"],
  ["proxy-body-size", "lots", "not a size"],
  ["force-ssl-redirect", "maybe", "not a boolean"],
  ["allowlist-source-range", "010.0.0.1", 'entry "010.0.0.1"'],
  ["allowlist-source-range", "10.0.0.0/33", "longer than the 32 bits"],
  ["denylist-source-range", ",", "names no address"],
  ["rewrite-target", "/a\nhttp-request allow", "control character"],
  ["rewrite-target", "/$reqest_uri", "Did you mean $request_uri?"],
  ["rewrite-target", "/$pipe", "nginx's $pipe has no counterpart here. Give it a value"],
  ["upstream-vhost", 'a"; return 200 "', "is not allowed here"],
  ["permanent-redirect", "shop", "not a URL or a path"],
  ["custom-request-headers", "Content-Length:0", "only the proxy may set"],
  ["custom-headers", "kube-system/headers", "outside the Ingress's own"],
  ["server-snippet", "location /a {\n deny all;", "line 1: the location block is not closed"],
  ["configuration-snippet", "add_header A b\nadd_header C d;", "line 1: add_header: has too many arguments"],
  ["configuration-snippet", "\nadd_header A b;\naccess_by_lua_file /a.lua;", "line 3: access_by_lua_file: is Lua"],
  ["configuration-snippet", "if ($uri > 1) { return 403; }", "line 1: if:"],
  ["configuration-snippet", "set $host a;", "$host cannot be set"],
  ["configuration-snippet", "constructor a;", "cannot be translated"],
])("%s: %j is an error that names the annotation and the cause", (key, value, cause) => {
  const [found, ...others] = judged({ [key]: value });
  expect([found, others]).toMatchObject([
    { severity: "error", annotation: NGINX + key, object: { kind: "Ingress", namespace: "default", name: "site" } },
    [],
  ]);
  expect(found.message).toContain(cause);
  expect(found.message).not.toMatch(/[\r\n\t]/);
});

test("an Ingress's annotation on a Service is reported as misplaced", () => {
  const annotations = { "nginx.ingress.kubernetes.io/proxy-body-size": "8m" };
  expect(verdict({ kind: "Service", metadata: { name: "web", namespace: "default", annotations } })).toMatchObject([
    { severity: "warning", code: "NoEffect", message: expect.stringContaining("Move it to the Ingress") },
  ]);
});

test("a misspelt key or prefix gets a warning that names the right one; other tools' keys get none", () => {
  const annotations = {
    "nginx.ingress.kubernetes.com/use-regex": "true",
    "cert-manager.io/issuer": "a",
    "ingress.kubernetes.io/ssl-redirect": "true",
  };
  const messages = judged({ "proxy-read-timout": "5", "ssl-redirect": "true" }, { annotations }).map(
    ({ code, message }) => `${code} ${message.split("Did you mean ")[1]}`,
  );
  expect(messages).toEqual([`UnknownAnnotation ${NGINX}proxy-read-timeout?`, `UnknownAnnotation ${NGINX}use-regex?`]);
});

test("all of an object's findings come at once", () => {
  const nginx = {
    "proxy-body-size": "big",
    "cors-max-age": "5",
    "configuration-snippet": "gzip on;\nlua_a b;\nlua_c d;",
    "rewrite-target": "/$2",
  };
  expect(codes(judged(nginx, { paths: ["/(a)", "/[b"] })).sort()).toEqual([
    "error InvalidAnnotation",
    "error InvalidAnnotation",
    "error InvalidAnnotation",
    "error InvalidPath",
    "warning MissingCapture",
    "warning NoEffect",
    "warning NoEffect",
  ]);
});

test("a route that another Ingress owns is named; the owner and other path types are not refused", () => {
  const owner = ingress("owner", { host: "a.test", paths: ["/a"], created: "2020-01-01T00:00:00Z" });
  const rival = (path) => ingress("rival", { host: "a.test", paths: [path] });
  expect(verdict(owner, rival("/a"))).toMatchObject([
    { code: "RouteConflict", message: expect.stringContaining("default/owner") },
  ]);
  expect(verdict(owner, rival("/a"), owner)).toEqual([]);
  expect(verdict(owner, rival({ path: "/a", type: "Exact" }))).toEqual([]);
});

test("an Ingress of another class is not judged", () => {
  expect(judged({ "proxy-body-size": "big" }, { className: "constructor" })).toEqual([]);
});
