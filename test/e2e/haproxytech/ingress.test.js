import { describe, expect, test } from "vitest";
import { CLIENT, certificate, expectNoReload, HAPROXIES, ingress, secret, tlsSecret } from "../../lab/suite.js";
import { basic, HASH, repeat, route, settings, useHaproxytech } from "./support.js";

const [OFFICE, STRANGER] = [{ from: "198.19.1.1" }, { from: "198.19.2.1" }];
const more = { haproxytech: { patternFiles: { office: "# The office\r\n198.19.1.0/24\r\n\r\n" } } };

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useHaproxytech({
    haproxy,
    more,
    objects: () => [secret("users", { bob: HASH }), tlsSecret("tls", certificate("secure.test"))],
  });
  const apply = (...objects) => lab.proxy.apply(...objects);
  const answer = async (url, how) => {
    const { status, headers } = await lab.proxy.request(url, how);
    return [status, headers.location];
  };

  test.each([
    ["allow-list", "198.19.1.0/24, 10.0.0.1", [200, 403]],
    ["whitelist", "patterns/office", [200, 403]],
    ["deny-list", "patterns/office", [403, 200]],
    ["blacklist", "198.19.1.1", [403, 200]],
    ["allow-list", "patterns/absent", [503, 503]],
    ["allow-list", "198.19.1.0/33", [503, 503]],
  ])("%s: %s", async (key, value, statuses) => {
    await apply(route("list", { [key]: value }));
    expect(await lab.statuses("list.test/", OFFICE, STRANGER)).toEqual(statuses);
  });

  test("every prefix counts in the class, and the shared ones in no other", async () => {
    const prefixes = ["haproxy.org/", "haproxy.com/", "ingress.kubernetes.io/", ""];
    const all = ["haproxy", "hawser"].flatMap((className) =>
      prefixes.map((prefix, at) =>
        ingress(`${className}${at}`, { className, annotations: { [`${prefix}set-host`]: "set" } }),
      ),
    );
    await apply(all);
    const hosts = await Promise.all(
      all.map(async ({ metadata }) => (await lab.seen(`${metadata.name}.test/`)).headers.host),
    );
    expect(hosts).toEqual(["set", "set", "set", "set", "set", "set", "hawser2.test", "hawser3.test"]);
  });

  test("ingress.class names the class", async () => {
    await apply(route("classy", { "ingress.class": "haproxy" }, { className: "another" }));
    expect(await lab.proxy.status("classy.test/")).toBe(200);
  });

  test("an ImplementationSpecific path is a string prefix, without its final slash", async () => {
    await apply(route("loose", {}, { paths: [{ path: "/app/", type: "ImplementationSpecific" }] }));
    const statuses = await Promise.all(
      ["/app", "/app/x", "/apple", "/ap"].map((path) => lab.proxy.status(`loose.test${path}`)),
    );
    expect(statuses).toEqual([200, 200, 200, 404]);
  });

  test("src-ip-header names the client, for the lists and for the pod", async () => {
    await apply(route("source", { "src-ip-header": "True-Client-IP", "allow-list": "192.0.2.7" }));
    const claiming = { headers: { "true-client-ip": "192.0.2.7" } };
    expect(await lab.statuses("source.test/", claiming, {})).toEqual([200, 403]);
    expect((await lab.seen("source.test/", claiming)).headers["x-forwarded-for"]).toBe("192.0.2.7");
  });

  test("auth-type, auth-secret and auth-realm ask for a password, which the pod gets too", async () => {
    const asking = { "auth-type": "basic-auth", "auth-secret": "default/users" };
    await apply(
      route("auth", asking),
      route("realm", { ...asking, "auth-realm": "Admin Area" }),
      route("lost", { ...asking, "auth-secret": "absent" }),
    );
    const challenges = await Promise.all(
      ["auth", "realm"].map(async (name) => (await lab.proxy.request(`${name}.test/`)).headers["www-authenticate"]),
    );
    expect(challenges).toEqual([
      expect.stringContaining('realm="Protected-Content"'),
      expect.stringContaining('realm="Admin-Area"'),
    ]);
    expect(await lab.statuses("auth.test/", basic("bob", "wrong"), {})).toEqual([401, 401]);
    expect((await lab.seen("auth.test/", basic("bob", "secret"))).headers).toMatchObject(
      basic("bob", "secret").headers,
    );
    expect(await lab.proxy.status("lost.test/", basic("bob", "secret"))).toBe(503);
  });

  test.each([
    [{ "rate-limit-period": "10m" }, 403],
    [{ "rate-limit-period": "1d", "rate-limit-status-code": 429 }, 429],
    [{ "rate-limit-period": "3h", "rate-limit-status-code": 418 }, 418],
  ])("rate-limit-requests with %j", async (values, refusal) => {
    await apply(
      route("rate", { "rate-limit-requests": 3, "rate-limit-whitelist": "patterns/office, 10.0.0.0/8", ...values }),
    );
    expect(await repeat(5, () => lab.proxy.status("rate.test/"))).toEqual([200, 200, 200, refusal, refusal]);
    expect(await repeat(5, () => lab.proxy.status("rate.test/", OFFICE))).toEqual(Array(5).fill(200));
    expect(await lab.proxy.status("rate.test/", STRANGER)).toBe(200);
  });

  test("the period is a second unless another is given, and the requests come back", async () => {
    await apply(route("second", { "rate-limit-requests": 2 }));
    await lab.proxy.until("a refusal", async () => (await lab.proxy.status("second.test/")) === 403);
    await lab.proxy.until("room", async () => (await lab.proxy.status("second.test/")) === 200);
    expect((await lab.proxy.logged({ host: "second.test", status: 403 })).denied_by).toBe("rate_limit_local");
  });

  test.each([
    [{}, "tls", [302, "https://secure.test/a/?b"]],
    [{ "ssl-redirect": "false" }, "tls", [200, undefined]],
    [{}, undefined, [200, undefined]],
    [
      { "ssl-redirect": "true", "ssl-redirect-code": 303, "ssl-redirect-port": 8443 },
      undefined,
      [303, "https://secure.test:8443/a/?b"],
    ],
    [{ "ssl-redirect-code": 308 }, "tls", [308, "https://secure.test/a/?b"]],
    [{ "request-redirect": "other.test:8888" }, undefined, [302, "http://other.test:8888/a/?b"]],
    [
      { "request-redirect": "https://other.test", "request-redirect-code": 301 },
      undefined,
      [301, "https://other.test/a/?b"],
    ],
  ])("redirects: %j with the Secret %s", async (values, tls, expected) => {
    await apply(route("secure", values, { tls }));
    expect(await answer("secure.test/a/?b")).toEqual(expected);
  });

  test.each([
    ["/", "/foo/bar?q=1", "/?q=1"],
    [String.raw`(.*) /foo\1`, "/bar%2Fx?q=1", "/foo/bar%2Fx?q=1"],
    [String.raw`([^?]*)(\?(.*))? \1/foo\2`, "/bar?q=1", "/bar/foo?q=1"],
    [String.raw`/foo/(.*) /\1`, "/other", "/other"],
    [String.raw`/foo/(.*) /\1`, "/%66oo/bar", "/bar"],
    [String.raw`/foo(.*) \1`, "/foo", "/"],
    ["/foo/(.*) /\\1\r\n\r\n/bar/(.*) /baz/\\1\r\n", "/foo/bar/x", "/baz/x"],
    [String.raw`(.*) /%[req.hdr(x-tenant),lower]\1`, "/x", "/blue/x"],
    [String.raw`/pub(.*) /public/\1`, "/pub../admin", undefined],
  ])("path-rewrite %j of %s", async (value, sent, received) => {
    await apply(route("rewrite", { "path-rewrite": value }));
    const { status, echo } = await lab.proxy.request(`rewrite.test${sent}`, { headers: { "x-tenant": "BLUE" } });
    expect([status, echo?.url]).toEqual([received ? 200 : 400, received]);
  });

  test("request-set-header, response-set-header and set-host take text and samples, with no reload", async () => {
    const values = {
      "request-set-header": [
        "Ingress-ID abcd 123",
        'X-Quoted "a \\"b\\" 100%%"',
        "X-Client %ci via %[ssl_fc,iif(https,http)]",
        "X-Copy %{+Q}[req.hdr(x-a),upper]",
        "X-Start t=%Ts%ms",
        "X-Empty %[req.hdr(absent)]",
        'X-Text "a\\x20if { always_true } # b"',
      ].join("\n"),
      "response-set-header":
        'Cache-Control "no-store,no-cache,private"\nX-Status %ST %[hdr(server)] %[capture.req.uri]\nX-File attachment; filename="a"\n',
      "set-host": "%[req.hdr(x-a)].internal",
    };
    await apply(route("headers"));
    await expectNoReload(lab.proxy, () => apply(route("headers", values)));
    const { echo, headers } = await lab.proxy.request("headers.test/p?q", {
      headers: { "x-a": "a", "x-empty": "forged" },
    });
    expect(echo.headers).toMatchObject({
      "ingress-id": "abcd 123",
      "x-quoted": 'a "b" 100%',
      "x-client": `${CLIENT} via http`,
      "x-copy": '"A"',
      "x-start": expect.stringMatching(/^t=\d{13}$/),
      "x-empty": "",
      "x-text": "a if { always_true } # b",
      host: "a.internal",
    });
    expect(headers).toMatchObject({
      "cache-control": "no-store,no-cache,private",
      "x-status": "200 echo /p?q",
      "x-file": 'attachment; filename="a"',
    });
    expect(lab.proxy.config()).not.toContain("abcd");
  });

  test("forwarded-for: false leaves the client's header as it came", async () => {
    await apply(route("adding"), route("omitting", { "forwarded-for": "false" }));
    const seen = async (name, headers) => (await lab.seen(`${name}.test/`, { headers })).headers["x-forwarded-for"];
    const earlier = { "x-forwarded-for": ["192.0.2.1", "192.0.2.2"] };
    expect([await seen("adding", earlier), await seen("omitting", earlier), await seen("omitting")]).toEqual([
      `192.0.2.1, 192.0.2.2, ${CLIENT}`,
      "192.0.2.1, 192.0.2.2",
      undefined,
    ]);
  });

  describe("CORS", () => {
    const ask = async (origin, method) => {
      const { status, headers } = await lab.proxy.request("cors.test/", { method, headers: origin ? { origin } : {} });
      const own = Object.entries(headers).filter(([name]) => name.startsWith("access-control-"));
      return {
        status,
        ...Object.fromEntries(own.map(([name, value]) => [name.replace(/^access-control-(allow-)?/, ""), value])),
      };
    };

    test("cors-enable answers a request that has an Origin, and leaves OPTIONS to the pod", async () => {
      await apply(route("cors", { "cors-enable": "true" }));
      expect(await ask("https://a.test", "OPTIONS")).toEqual({
        status: 200,
        origin: "*",
        methods: "*",
        headers: "*",
        "max-age": "5",
      });
      expect(await ask()).toEqual({ status: 200 });
    });

    test("the other keys shape the headers", async () => {
      await apply(
        route("cors", {
          "cors-enable": "true",
          "cors-allow-origin": String.raw`^https://(.+\.)?(one|two)\.test(:\d{1,5})?$`,
          "cors-allow-methods": "get, POST",
          "cors-allow-headers": "X-A, X-B",
          "cors-allow-credentials": "true",
          "cors-max-age": "1m",
          "cors-respond-to-options": "true",
        }),
      );
      const origin = "https://a.two.test:8443";
      expect(await ask(origin, "OPTIONS")).toEqual({
        status: 204,
        origin,
        methods: "GET, POST",
        headers: "X-A,X-B",
        credentials: "true",
        "max-age": "60",
      });
      expect(await ask("https://three.test")).toEqual({ status: 200 });
    });

    test("an origin without anchors lets in no stranger's name", async () => {
      await apply(
        route("cors", {
          "cors-enable": "true",
          "cors-allow-origin": "https://app.one.test two.test https://*.three.test",
        }),
      );
      const good = [
        "https://app.one.test",
        "https://app.one.test:8443",
        "http://two.test",
        "https://a.two.test",
        "https://a.three.test",
      ];
      const bad = [
        "https://app.one.test.evil.test",
        "https://appxone.test",
        "https://eviltwo.test",
        "https://evilthree.test",
      ];
      expect(await Promise.all([...good, ...bad].map(async (one) => (await ask(one)).origin))).toEqual([
        ...good,
        ...bad.map(() => undefined),
      ]);
    });
  });

  test("request-capture and request-capture-len put values into the log", async () => {
    await apply(
      route("capture", {
        "request-capture": "cookie(id)\nreq.fhdr(user-agent)\nhdr(absent)",
        "request-capture-len": 6,
      }),
    );
    await lab.proxy.request("capture.test/", { headers: { cookie: "a=b; id=7", "user-agent": 'a|"b, long' } });
    expect((await lab.proxy.logged({ host: "capture.test" })).captures).toBe("{7|a#7C#22b, |}");
  });

  test("the ConfigMap's keys are defaults in the class alone, and an Ingress overrides or clears them", async () => {
    const keys = {
      "set-host": "from-map",
      whitelist: "198.19.1.0/24",
      "auth-type": "basic-auth",
      "auth-secret": "default/users",
    };
    await apply(
      settings(keys, more),
      route("inherits", {}, { namespace: "default" }),
      route("overrides", { "set-host": "own", "allow-list": "198.19.2.0/24", "auth-type": "" }),
      route(
        "dialect",
        { "auth-type": "" },
        { nginx: { "upstream-vhost": "nginx", "whitelist-source-range": "198.19.2.0/24" } },
      ),
      ingress("other"),
    );
    const signedIn = basic("bob", "secret");
    expect(await lab.statuses("inherits.test/", OFFICE, { ...STRANGER, ...signedIn })).toEqual([401, 403]);
    expect(await lab.statuses("overrides.test/", OFFICE)).toEqual([403]);
    expect(await lab.statuses("dialect.test/", OFFICE)).toEqual([403]);
    const asked = [
      ["inherits", { ...OFFICE, ...signedIn }],
      ["overrides", STRANGER],
      ["dialect", STRANGER],
      ["other", STRANGER],
    ];
    const hosts = await Promise.all(
      asked.map(async ([name, how]) => (await lab.seen(`${name}.test/`, how)).headers.host),
    );
    expect(hosts).toEqual(["from-map", "own", "nginx", "other.test"]);
  });

  test("ssl-redirect has one meaning for each controller, and a broken guard closes only the class", async () => {
    await apply(
      settings({ "ssl-redirect": "true", "deny-list": "not an address" }, more),
      route("closed"),
      ingress("other"),
    );
    expect([await lab.proxy.status("closed.test/"), await lab.proxy.status("other.test/")]).toEqual([503, 200]);
  });
});
