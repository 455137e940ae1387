import { describe, expect, test } from "vitest";
import { OPEN_CONVERTERS, OPEN_FETCHES } from "../../../shared/annotations/haproxytech/syntax/samples.ts";
import { CLIENT, certificate, expectNoReload, HAPROXIES, ingress, secret, tlsSecret } from "../../lab/suite.js";
import { annotated, appsOf, openSession, route, settings, useHaproxytech } from "./support.js";

const KEY = "backend-config-snippet";

/** The arguments with which each keyword is tried. */
const ARGUMENTS = {
  ...{ bool: "true", int: "7", str: "a", var: "txn.host", rand: "1", url_param: "n", urlp_val: "n", date: "0,s" },
  ...{ "req.body_param": "b", "req.cook": "c", "req.cook_cnt": "c", "res.cook": "c", http_auth_bearer: "x-bearer" },
  ...{
    "req.hdr_ip": "x-ip",
    ssl_c_s_dn: "cn",
    "res.hdr": "x-n",
    "res.fhdr": "x-n",
    "res.hdr_cnt": "x-n",
    "res.hdr_val": "x-n",
  },
  ...Object.fromEntries(["fhdr", "fhdr_cnt", "hdr", "hdr_cnt", "hdr_val"].map((name) => [`req.${name}`, "x-n"])),
};
const CONVERTED =
  `int(7),add(1),sub(2),mul(3),div(2),mod(5) str(YQ==),b64dec,base64 int(2),bool,not,iif(a,b) str(abc),bytes(1,1),hex
  str(a),concat(b,,c),upper str(A),lower,crc32 str(a),djb2 str(a),sdbm str(a),wt6 str(a),xxh32 str(a),xxh64 str(a),sha1,hex
  str(a),sha2(256),hex str(a.b.c),field(2,.) str(..a.b),word(1,.) str(a:80),host_only str(a:80),port_only int(0),http_date
  int(0),utime(%Y) int(86400),ltime(%Y) src,ipmask(16) str(a),json,length req.fhdr(x-json),json_query($.a) str(xax),ltrim(x),rtrim(x)
  str(aAa),regsub(a,b,gi) str(a%41),url_dec str(a/b),url_enc str(x),add(1) req.hdr(absent),lower
  src,hex src,crc32 dst,sha1,hex src,ipmask(16),base64 req.hdr_ip(x-ip6,1),hex req.hdr_ip(x-ip6,2),hex req.hdr_ip(x-ip6,3),hex int(7),hex`.split(
    /\s+/,
  );

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useHaproxytech({ haproxy, pods: ["a", "b"] });
  const apply = (...objects) => lab.proxy.apply(...objects);
  const withLines = (lines, more = {}, options = {}) =>
    route("snippet", { [KEY]: [lines].flat().join("\n"), ...more }, options);
  const get = (path = "/", how = {}) => lab.proxy.request(`snippet.test${path}`, how);

  test("header rules run in order, with conditions and variables, and take no reload", async () => {
    await apply(route("snippet"));
    const lines = [
      "# a comment",
      "acl is_api path_beg /api",
      "acl is_api hdr(x-api) -m found",
      "http-request set-var(txn.origin) req.hdr(origin)",
      "http-request set-header X-A one",
      'http-request add-header X-A "%[req.hdr(x-a)] two" if is_api',
      "http-request del-header X-B unless is_api || METH_POST",
      String.raw`http-request replace-header X-C ^a(.*) b\1`,
      "http-response set-header X-Origin %[var(txn.origin)] if { var(txn.origin) -m found } { status 200:299 }",
      "http-response del-header Server",
      "http-after-response set-header X-Always %ST",
      "http-request deny deny_status 429 if { path /full }",
    ];
    await expectNoReload(lab.proxy, () => apply(withLines(lines)));
    const headers = { origin: "o", "x-b": "kept", "x-c": ["a1", "z"] };
    const [api, other, full] = [
      await get("/api", { headers }),
      await get("/", { headers }),
      await get("/full", { headers }),
    ];
    expect(api.echo.headers).toMatchObject({ "x-a": "one, one two", "x-b": "kept", "x-c": "b1, z" });
    expect([other.echo.headers["x-a"], other.echo.headers["x-b"]]).toEqual(["one", undefined]);
    expect([api.headers["x-origin"], api.headers.server, api.headers["x-always"]]).toEqual(["o", undefined, "200"]);
    expect([full.status, full.headers["x-origin"], full.headers["x-always"]]).toEqual([429, undefined, "429"]);
  });

  test("a refusal sees the rewritten path, in any spelling", async () => {
    const lines = ["http-request allow if { src 198.19.1.0/24 }", "http-request deny if { path_beg /admin }"];
    await apply(withLines(lines, { "path-rewrite": String.raw`^/app(.*) \1` }));
    const paths = ["/app/admin", "/app/%61dmin", "/app//admin", "/app/x/../admin", "/app/open"];
    expect(await Promise.all(paths.map(async (path) => (await get(path)).status))).toEqual([403, 403, 403, 403, 200]);
    expect((await get("/app/admin", { from: "198.19.1.1" })).echo.url).toBe("/admin");
  });

  test("answers, redirects and paths", async () => {
    await apply(
      withLines([
        'http-request return status 200 content-type text/plain lf-string "hello %ci" hdr X-A a if { path /hello }',
        "http-request redirect location /new code 301 if { path /old }",
        "redirect scheme https if { path /tls } !{ ssl_fc }",
        "http-request redirect prefix https://other.test drop-query append-slash if { path /away }",
        "http-request set-path /v1%[path]",
        String.raw`http-request replace-path /v1/x/(.*) /y/\1`,
      ]),
    );
    const hello = await get("/hello");
    expect([hello.text, hello.headers["x-a"], hello.headers["content-type"]]).toEqual([
      `hello ${CLIENT}`,
      "a",
      "text/plain",
    ]);
    const places = await Promise.all(["/old", "/tls?a", "/away?a"].map((path) => get(path)));
    expect(places.map(({ status, headers }) => `${status} ${headers.location}`)).toEqual([
      "301 /new",
      "302 https://snippet.test/tls?a",
      "302 https://other.test/away/",
    ]);
    expect([(await get("/a?b")).echo.url, (await get("/x/z")).echo.url]).toEqual(["/v1/a?b", "/y/z"]);
  });

  test("options become what the annotations do, and a Service's lines apply beside the Ingress's", async () => {
    const ofService = {
      [KEY]: "cookie mine insert indirect nocache secure attr SameSite=Lax\nhttp-request set-header X-A service",
    };
    const lines = [
      "mode http",
      "option forwardfor",
      "timeout server 100ms",
      "retries 0",
      "http-request add-header X-A ingress",
    ];
    await apply(annotated("two", ofService, [lab.pods.a, lab.pods.b]), withLines(lines, {}, { service: "two" }));
    const { app, setCookie, again } = await openSession(lab.proxy, "snippet.test/");
    expect(setCookie).toMatch(/^mine=.*Secure.*SameSite=Lax/);
    expect(await appsOf(lab.proxy, "snippet.test/", again)).toEqual([app]);
    expect((await get()).echo.headers["x-a"]).toBe("service, ingress");
    expect((await get("/", { headers: { "x-delay-ms": 1000 } })).status).toBe(504);
  });

  test("a Service's guard closes a route that reaches it without reading its annotations", async () => {
    const canary = { canary: "true", "canary-weight": "100" };
    await apply(
      annotated("guarded", { [KEY]: "http-request deny if { path /admin }" }, lab.pods.a),
      route("direct", {}, { service: "guarded" }),
      ingress("main"),
      ingress("beside", { host: "main.test", service: "guarded", nginx: canary }),
    );
    expect(await lab.proxy.finding("GuardBypassed", "beside")).toContain("Service default/guarded");
    expect([await lab.proxy.status("direct.test/"), await lab.proxy.status("direct.test/admin")]).toEqual([200, 403]);
    expect((await lab.proxy.request("main.test/admin")).echo?.app).not.toBe("a");
  });

  test("set-log-level silent keeps the route out of the log", async () => {
    await apply(withLines("http-request set-log-level silent"), route("logged"));
    await get("/private");
    await lab.proxy.request("logged.test/after");
    await lab.proxy.logged({ path: "/after" });
    expect(lab.proxy.accessLog().filter(({ path }) => path === "/private")).toEqual([]);
  });

  test("what is not translated is skipped, closes the route if it guards, or goes to HAProxy if the admin says so", async () => {
    const harmless = ["http-send-name-header X-Pod", "http-request set-header X-A a"];
    const guarding = [
      "stick-table type ip size 1k store http_req_cnt",
      "http-request track-sc0 src",
      "http-request deny if { sc_http_req_cnt(0) gt 1 }",
    ];
    await apply(withLines(harmless));
    expect((await get()).echo.headers).toMatchObject({ "x-a": "a" });
    expect((await get()).echo.headers["x-pod"]).toBeUndefined();
    await apply(withLines(guarding));
    expect((await get()).status).toBe(503);
    await apply(settings({}, { nginx: { snippets: "raw" } }), withLines([...harmless, ...guarding]));
    const [first, second] = [await get(), await get()];
    expect([first.echo.headers["x-pod"], first.echo.headers["x-a"], second.status]).toEqual([
      expect.stringContaining("web"),
      "a",
      403,
    ]);
    await apply(settings({}, { nginx: { snippets: "off" } }), withLines(harmless));
    expect((await get()).echo.headers["x-a"]).toBeUndefined();
    await apply(settings());
  });

  test("every fetch and converter that a tenant may use gives what HAProxy itself gives", async () => {
    const call = (name) => (ARGUMENTS[name] ? `${name}(${ARGUMENTS[name]})` : name);
    const onRequest = [...[...OPEN_FETCHES.request, ...OPEN_FETCHES.both].map(call), ...CONVERTED].filter(
      (one) => !/^(ssl_c_der|ssl_c_serial|ssl_c_sha1)$/.test(one),
    );
    onRequest.push("ssl_c_der,base64", "ssl_c_serial,hex", "ssl_c_sha1,hex");
    const onResponse = [...OPEN_FETCHES.response].map(call);
    const lines = (label) => [
      ...onRequest.map((one, at) => `http-request set-header ${label}-${at} '<%[${one}]>'`),
      ...onResponse.map((one, at) => `http-response set-header ${label}-${at} '<%[${one}]>'`),
    ];
    expect(
      [...OPEN_CONVERTERS].filter((name) => !CONVERTED.some((one) => new RegExp(`,${name}\\b`).test(one))),
    ).toEqual([]);
    const authority = certificate("ca", { isAuthority: true });
    const templateSnippets = { "backend-directives-100-own": { template: lines("native").join("\n") } };
    await apply(
      settings({ "client-ca": "default/ca" }, { templateSnippets }),
      tlsSecret("ca", authority),
      withLines(lines("lua")),
    );
    const { echo, headers } = await lab.proxy.request("https://snippet.test/a%20b?n=4", {
      ...certificate("client", { issuer: authority }),
      ALPNProtocols: ["http/1.1"],
      body: "b=5",
      headers: {
        ...{ cookie: "c=1", "x-n": "2, 3", "x-ip": "192.0.2.1", "x-bearer": "Bearer t", "x-json": '{"a":"b"}' },
        "x-ip6": "2001:db8::1, ::, 1:2:3:4:5:6:7:8",
        ...{ authorization: `Basic ${btoa("u:p")}`, "x-respond": '{"x-n":"6, 7","set-cookie":"c=8"}' },
      },
    });
    const compare = (samples, seen) =>
      samples.flatMap((one, at) =>
        seen[`lua-${at}`] === seen[`native-${at}`] && seen[`lua-${at}`]
          ? []
          : [[one, seen[`lua-${at}`], seen[`native-${at}`]]],
      );
    // These differ from one moment to the next.
    const unlike = compare(onRequest, echo.headers).filter(([one]) => !/^(uuid|date)/.test(one));
    expect([...unlike, ...compare(onResponse, headers)]).toEqual([]);
    await apply(settings());
  });

  test("rules read the forwarded headers that a load balancer sent, and then their own changes", async () => {
    const lines = [
      "http-request deny deny_status 429 if { req.hdr_ip(X-Forwarded-For,-1) 203.0.113.9 } || { hdr(x-real-ip) 203.0.113.9 }",
      "http-request deny unless { req.hdr(X-Forwarded-For) -m found }",
      "redirect scheme https unless { hdr(X-Forwarded-Proto) https }",
      "http-request set-header X-Real-IP own",
      "http-request set-header X-After %[req.hdr(x-real-ip)]",
    ];
    const annotations = {
      "request-set-header": "X-Client %[req.hdr(X-Forwarded-For)]",
      "request-capture": "hdr(x-forwarded-for)",
    };
    await apply(withLines(lines, annotations));
    const relayed = { "x-forwarded-for": "192.0.2.1", "x-forwarded-proto": "https" };
    const changes = [
      {},
      { "x-forwarded-for": "192.0.2.1, 203.0.113.9" },
      { "x-real-ip": "203.0.113.9" },
      { "x-forwarded-proto": "http" },
    ];
    const hows = changes.map((more) => ({ headers: { ...relayed, ...more } }));
    expect(await lab.statuses("snippet.test/", ...hows, {})).toEqual([200, 429, 429, 302, 403]);
    expect(await lab.statuses("https://snippet.test/", hows[3])).toEqual([200]);
    expect((await get("/captured", hows[0])).echo.headers).toMatchObject({
      ...{ "x-client": "192.0.2.1", "x-after": "own" },
      ...{ "x-forwarded-for": `192.0.2.1, ${CLIENT}`, "x-forwarded-proto": "http" },
    });
    expect((await lab.proxy.logged({ path: "/captured" })).captures).toBe("{192.0.2.1}");
  });

  test("a header that the script takes apart gives what HAProxy gives for it", async () => {
    const fetches = [
      "hdr(N)",
      "hdr(N,1)",
      "hdr(N,2)",
      "hdr(N,-2)",
      "hdr(N,9)",
      "fhdr(N)",
      "fhdr(N,1)",
      "hdr_cnt(N)",
    ].concat("fhdr_cnt(N)", "hdr_val(N)", "hdr_ip(N)", "hdr_ip(N,1)");
    const all = (name) => fetches.map((one) => `<%[req.${one.replace("N", name)}]>`).join("");
    await apply(
      withLines([
        `http-request set-header X-Own ${all("x-forwarded-for")}`,
        `http-request set-header X-Native ${all("x-twin")}`,
      ]),
    );
    for (const value of ["a", "1.2.3.4:80 ,  ::1", ['"a,\\"b", 7x', "10.0.0.1,-3"], "a,,b", "a, b,"]) {
      const { headers } = (await get("/", { headers: { "x-forwarded-for": value, "x-twin": value } })).echo;
      expect([value, headers["x-own"]]).toEqual([value, headers["x-native"] ?? "missing"]);
    }
  });

  test("no text of a client's holds the proxy up, and no snippet takes its memory", async () => {
    const doubling = (first, line) => [first, ...Array(40).fill(line)].join("\n");
    const tests = ["cook(a) -m found", "urlp(a) -m found", "hdr_dom(x-a) a.test", "hdr(host) other.test"];
    await apply(
      withLines(tests.map((one) => `http-request deny if { ${one} }`)),
      ingress("cookie", { nginx: { "configuration-snippet": "proxy_set_header X-A $cookie_a;" } }),
      route("greedy", {
        [KEY]: doubling(
          "http-request set-var(txn.a) str(a)",
          "http-request set-var-fmt(txn.a) %[var(txn.a)]%[var(txn.a)]",
        ),
      }),
      ingress("greedier", { nginx: { "configuration-snippet": doubling("set $a a;", 'set $a "$a$a";') } }),
    );
    const cookie = `a${" ".repeat(8000)}b`;
    const hows = [{ cookie }, { cookie: `${cookie}; a=1` }, { "x-a": ".".repeat(8000) }, { "x-a": ",".repeat(8000) }];
    expect(await lab.statuses(`snippet.test/?${"b".repeat(7000)}`, ...hows.map((headers) => ({ headers })))).toEqual([
      200, 403, 200, 500,
    ]);
    expect((await lab.seen("cookie.test/", { headers: { cookie: `${cookie}; a=1` } })).headers["x-a"]).toBe("1");
    expect([await lab.proxy.status("greedy.test/"), await lab.proxy.status("greedier.test/")]).toEqual([500, 500]);
  });

  test("a certificate that was shown for another host's name is not this route's", async () => {
    const authority = certificate("ca", { isAuthority: true });
    await apply(
      secret("theirs", { "ca.crt": authority.cert }),
      ingress("theirs", { nginx: { "auth-tls-secret": "default/theirs" } }),
      route("mine", { "request-set-header": "X-Who <%[ssl_c_s_dn(cn)]> %[ssl_c_used]" }),
    );
    const seen = await lab.seen("https://mine.test/", {
      ...certificate("admin", { issuer: authority }),
      servername: "theirs.test",
    });
    expect(seen.headers["x-who"]).toBe("<> 0");
  });

  test("a Service's annotations get round no guard that the admin has pinned for Ingresses", async () => {
    const pin = { "nginx.ingress.kubernetes.io/proxy-read-timeout": "1", "haproxy.org/set-host": "pinned" };
    const policies = [
      { name: "pins", kinds: ["Ingress"], names: ["pinned"], defaults: pin, denyAnnotations: Object.keys(pin) },
    ];
    const ofService = { "timeout-server": "1ms", [KEY]: "http-request set-header Host own", "forwarded-for": "false" };
    await apply(
      settings({}, { policies }),
      annotated("sly", ofService, lab.web),
      route("pinned", {}, { service: "sly" }),
    );
    const seen = await lab.seen("pinned.test/", { headers: { "x-delay-ms": 50 } });
    expect([seen.headers.host, seen.headers["x-forwarded-for"]]).toEqual(["pinned", undefined]);
    expect(await lab.proxy.finding("PolicyViolation", "pinned")).toContain(
      "with the annotations of Service default/sly",
    );
  });
});
