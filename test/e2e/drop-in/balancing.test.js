// What ingress-nginx's end-to-end suite shows of affinity, canaries and the choice of a pod.
import { describe, expect, test } from "vitest";
import { backend, nginxIngress, service } from "../../lab/suite.js";
import { appOf, appsOf, openSession, repeat, useBackends } from "../backends/support.js";
import { expectExchange, play, SECURE, sending } from "./scenes.js";

const SIX = ["a", "b", "c", "d", "e", "f"];
const lab = useBackends({
  pods: ["next", ...SIX],
  objects: ({ pods }) => [
    service("next", pods.next),
    service(
      "six",
      SIX.map((name) => pods[name]),
    ),
    service("empty"),
  ],
});

describe("the affinity cookie", () => {
  const sticky = (more) => ({ affinity: "cookie", "session-cookie-name": "seat", ...more });
  const sets = (attributes) => ({ client: { "set-cookie": [expect.stringMatching(`^seat=[^;]+; ${attributes}$`)] } });
  const usual = sets("Path=/; HttpOnly");
  play(lab, {
    named: { nginx: sticky(), shows: [["/", usual]] },
    "for-each-path": {
      nginx: sticky(),
      paths: ["/a", "/b"],
      shows: [
        ["/a", sets("Path=/a; HttpOnly")],
        ["/b", sets("Path=/b; HttpOnly")],
      ],
    },
    lifetime: {
      nginx: sticky({ "session-cookie-expires": "3600", "session-cookie-max-age": "7200" }),
      shows: [
        ["/", sets(String.raw`Expires=\w{3}, \d\d-\w{3}-\d\d \d\d:\d\d:\d\d GMT; Max-Age=7200; Path=/; HttpOnly`)],
      ],
    },
    domain: {
      nginx: sticky({ "session-cookie-domain": "a.test" }),
      shows: [["/", sets("Domain=a.test; Path=/; HttpOnly")]],
    },
    pattern: {
      nginx: sticky({ "use-regex": "true", "session-cookie-path": "/a/b" }),
      paths: ["/a/.*"],
      shows: [["/a/b", sets("Path=/a/b; HttpOnly")]],
    },
    "pattern-without-path": { nginx: sticky({ "use-regex": "true" }), paths: ["/a/.*"], shows: [["/a/b", 200]] },
    "own-ingress-only": {
      nginx: sticky(),
      paths: ["/a/b"],
      beside: [{ paths: ["/a"] }],
      shows: [
        ["/a", { client: { "set-cookie": undefined } }],
        ["/a/b", sets("Path=/a/b; HttpOnly")],
      ],
    },
    hostless: { nginx: sticky(), host: "", paths: ["/any"], shows: [["/any", sets("Path=/any; HttpOnly")]] },
    aliased: {
      nginx: sticky({ "server-alias": "x.test,y.test" }),
      shows: [
        ["/", usual],
        [{ host: "y.test" }, usual],
      ],
    },
    secure: { nginx: sticky({ "session-cookie-secure": "true" }), shows: [["/", sets("Path=/; Secure; HttpOnly")]] },
    "not-secure": {
      nginx: sticky({ "session-cookie-secure": "false" }),
      shows: [
        ["/", usual],
        [SECURE, sets("Path=/; Secure; HttpOnly")],
      ],
    },
  });

  test("follows a change of its name", async () => {
    await lab.proxy.apply(nginxIngress("named", { nginx: sticky({ "session-cookie-name": "place" }) }));
    expect((await openSession(lab.proxy, "named.test")).setCookie).toMatch(/^place=/);
  });

  test("may be the application's own, which picks the pod and is left as it is", async () => {
    await lab.proxy.apply(nginxIngress("own", { nginx: sticky(), service: "six" }));
    const withSession = (id) => sending({ cookie: `seat=node-${id}_A%3D` });
    expect((await openSession(lab.proxy, "own.test", withSession(0))).setCookie).toBeUndefined();
    const apps = await repeat(12, (id) => appsOf(lab.proxy, "own.test", withSession(id), 3));
    expect(apps.flat()).toHaveLength(12);
    expect(new Set(apps.flat()).size).toBeGreaterThan(1);
  });

  test("holds a persistent session while pods come, and lets it go with its pod", async () => {
    const { a, b, c } = lab.pods;
    const nginx = sticky({ "affinity-mode": "persistent", "session-cookie-hash": "sha1" });
    await lab.proxy.apply(service("scaled", a), nginxIngress("scaled", { nginx, service: "scaled" }));
    const { again } = await openSession(lab.proxy, "scaled.test");
    await lab.proxy.apply(service("scaled", [a, b, c]));
    expect(await appsOf(lab.proxy, "scaled.test", again)).toEqual(["a"]);
    await lab.proxy.remove(service("scaled", [a, b, c]).slice(1));
    expect(await appOf(lab.proxy, "scaled.test", again)).toBe(503);
    await lab.proxy.apply(service("scaled", b));
    expect(await appOf(lab.proxy, "scaled.test", again)).toBe("b");
  });
});

describe("canaries", () => {
  const [MAIN, NEXT] = [{ app: "web" }, { app: "next" }];
  const canary = (nginx, more) => ({
    service: "next",
    nginx: { canary: "true", "canary-by-header": "Try-Next", ...nginx },
    ...more,
  });
  const header = (value, more) => sending({ "try-next": value, ...more });
  const cookie = (value) => ({ cookie: `Try-It=${value}` });
  const BY_COOKIE = { "canary-by-cookie": "Try-It" };
  const PATTERN = { "canary-by-header-pattern": "^v[2-9]$" };
  const VALUE = { "canary-by-header-value": "beta" };
  const keywords = [
    ["/", MAIN],
    [header("always"), NEXT],
    [header("never"), MAIN],
    [header("sure"), MAIN],
  ];
  play(lab, {
    younger: { beside: [canary()], shows: keywords },
    older: { ...canary(), beside: [{}], shows: keywords },
    alone: { ...canary(), shows: [[header("always"), 404]] },
    "other-paths": {
      paths: ["/a"],
      beside: [canary({}, { paths: ["/b", "/c"], service: "absent" })],
      shows: [
        ["/a", MAIN],
        ["/b", 404],
      ],
    },
    "main-without-pods": { service: "empty", beside: [canary()], shows: [[header("always"), 503]] },
    "canary-without-pods": { beside: [canary({}, { service: "empty" })], shows: [[header("never"), MAIN]] },
    value: {
      beside: [canary(VALUE)],
      shows: [[header("beta"), NEXT], ...["always", "never", "x"].map((one) => [header(one), MAIN])],
    },
    matched: {
      beside: [canary(PATTERN)],
      shows: [
        [header("v2"), NEXT],
        [header("V2"), MAIN],
      ],
    },
    "value-over-pattern": { beside: [canary({ ...VALUE, ...PATTERN })], shows: [[header("v2"), MAIN]] },
    "broken-pattern": {
      isFaulty: true,
      beside: [canary({ "canary-by-header-pattern": "v[2**", ...BY_COOKIE })],
      shows: [
        [header("v2", cookie("always")), MAIN],
        [sending(cookie("always")), NEXT],
      ],
    },
    "value-then-cookie": {
      beside: [canary({ ...VALUE, ...BY_COOKIE })],
      shows: [[header("x", cookie("always")), NEXT]],
    },
    cookie: {
      beside: [canary(BY_COOKIE)],
      shows: [
        [sending(cookie("always")), NEXT],
        [sending(cookie("never")), MAIN],
        [sending(cookie("sure")), MAIN],
      ],
    },
    underscore: { beside: [canary({ "canary-by-header": "try_next" })], shows: [[header("always"), NEXT]] },
    "cookie-in-any-case": { beside: [canary(BY_COOKIE)], shows: [[sending({ cookie: "try-it=always" }), NEXT]] },
    none: { beside: [canary({ "canary-weight": "0" })], shows: [["/", MAIN]] },
    all: { beside: [canary({ "canary-weight": "100" })], shows: [["/", NEXT]] },
    "all-of-more": { beside: [canary({ "canary-weight": "500", "canary-weight-total": "500" })], shows: [["/", NEXT]] },
  });

  const pair = (name, main, nginx) =>
    lab.proxy.apply(nginxIngress(name, main), nginxIngress(`${name}-next`, canary(nginx, { host: `${name}.test` })));

  test("either Ingress may change", async () => {
    await pair("edited", {}, {});
    await pair("edited", { annotations: { note: "new" } }, { "canary-by-header": "Try-More" });
    await expectExchange(lab.proxy, "edited.test", header("always"), MAIN);
    await expectExchange(lab.proxy, "edited.test", sending({ "try-more": "always" }), NEXT);
  });

  test.each([
    [{}, ["next"]],
    [{ "affinity-canary-behavior": "sticky" }, ["next"]],
    [{ "affinity-canary-behavior": "legacy", "canary-weight": "50" }, ["next", "web"]],
  ])("with %j, a session that a header began on the canary goes on at %j", async (nginx, apps) => {
    await pair("session", { nginx: { affinity: "cookie" } }, { ...VALUE, "canary-weight": "1", ...nginx });
    const { app, setCookie, again } = await openSession(lab.proxy, "session.test", header("beta"));
    expect([app, setCookie !== undefined]).toEqual(["next", apps.length === 1]);
    expect(await appsOf(lab.proxy, "session.test", again, 30)).toEqual(apps);
  });

  test("one without rules does not take the place of its main", async () => {
    const catchAll = (name) => ({ spec: { rules: [], defaultBackend: backend(name) } });
    const objects = [
      nginxIngress("a-canary", canary({}, catchAll("next"))),
      nginxIngress("catch-all", catchAll("web")),
    ];
    await lab.proxy.apply(objects);
    await expectExchange(lab.proxy, "nobody.test", "/", MAIN);
    await expectExchange(lab.proxy, "nobody.test", header("always"), NEXT);
    await lab.proxy.remove(objects);
  });
});

describe("of six pods", () => {
  const hashed = { "upstream-hash-by": "$request_uri" };
  test.each([
    [1, hashed],
    [1, { "upstream-hash-by": "$client_ip" }],
    [3, { ...hashed, "upstream-hash-by-subset": "true", "upstream-hash-by-subset-size": "3" }],
    [4, { ...hashed, "upstream-hash-by-subset": "true", "upstream-hash-by-subset-size": "4" }],
  ])("%i answer under %j", async (count, nginx) => {
    await lab.proxy.apply(nginxIngress("hashed", { service: "six", nginx }));
    for (const path of ["a", "b", "c"])
      expect(await appsOf(lab.proxy, `hashed.test/${path}`, {}, 60)).toHaveLength(count);
  });

  test("each gets an equal share by default", async () => {
    await lab.proxy.apply(nginxIngress("turns", { service: "six" }));
    expect((await repeat(18, () => appOf(lab.proxy, "turns.test"))).sort()).toEqual([...SIX, ...SIX, ...SIX].sort());
  });
});
