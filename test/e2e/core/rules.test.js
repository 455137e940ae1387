// What the routing model can say beyond today's sources. A source of the test's own asks for it, and HAProxy serves it.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { luaFiles } from "../../../scripts/lua-files.js";
import { Cluster } from "../../../shared/app/cluster.ts";
import { Desired } from "../../../shared/app/desired.ts";
import { explain } from "../../../shared/app/explain.ts";
import { parseRequest } from "../../../shared/haproxy/explain/request.ts";
import { printFiles } from "../../../shared/haproxy/files.ts";
import { settingsSchema } from "../../../shared/settings/schema.ts";
import { haproxyVersion } from "../../lab/programs.js";
import { ask, freshAddress, HAPROXIES, ingress, send, service, start, startApp, until } from "../../lab/suite.js";
import { RUNTIME, store } from "../../unit/model.js";

const owner = { kind: "TestRoute", namespace: "default", name: "shop" };
const PORT = 7000;
const APPS = ["red", "green", "blue"];

function routingFor(cluster) {
  const backends = (id, weights, policy = {}) =>
    Object.entries(weights).map(([name, weight]) => ({
      name: `default_shop_rule${id}_${name}`,
      owner,
      target: { namespace: "default", name },
      policy,
      defaults: cluster.global.ownBackends,
      weight,
    }));
  const rules = (list) =>
    list.map(([match, path, weights, conditions, policy = {}], id) => ({
      ...{ owner, id: `TestRoute ${id}`, match, path, conditions, policy, setBy: [] },
      backends: backends(`${id}${match}${path.length}`, weights, policy),
    }));
  const header = (name, wanted) => ({ headers: [{ name, ...wanted }] });
  const cookie = { name: "session", secure: "never" };
  const hosts = {
    "rules.test": [
      ["exact", "/api/ping", { blue: 1 }, { method: "PUT" }],
      ["regex", "/items/[0-9]+", { blue: 1 }, header("X-Beta", { value: "on" })],
      ["prefix", "/api/v2", { blue: 1 }, { query: [{ name: "a b", value: "1/2" }] }],
      ["prefix", "/api", { blue: 1 }, { method: "POST", ...header("X-Team", { pattern: "^(a|b)$" }) }],
      [
        "prefix",
        "/api",
        { blue: 1 },
        header("X-Admin", { value: "1" }),
        { allowedSources: [{ address: "192.0.2.0", prefix: 24 }] },
      ],
      ["prefix", "/api", { green: 1 }],
      ["prefix", "/slow", { blue: 1 }, header("X-Text", { pattern: "^(a+)+$" })],
      ["prefix", "/", { red: 1 }],
    ],
    "only.test": [["prefix", "/", { blue: 1 }, { method: "DELETE" }]],
    "split.test": [
      ["prefix", "/sticky", { red: 1, green: 1 }, undefined, { affinity: { cookie, isPinned: true } }],
      ["prefix", "/none", { red: 0 }],
      ["prefix", "/", { red: 6, green: 3, blue: 1, absent: 0 }],
    ],
  };
  const virtual = Object.entries(hosts).map(([name, list]) => ({
    ...{ name, canonicalName: name, owner, created: "", policy: {}, setBy: [] },
    rules: rules(list),
  }));
  const port = { protocol: "tcp", port: PORT, rule: { backends: backends("tcp", { red: 3, green: 1, blue: 0 }) } };
  return { owner, findings: [], listeners: [{ protocol: "http", hosts: virtual }, port] };
}

const sourceFor = (cluster) => ({
  compile: (use) => [cluster.graph.single(() => use(routingFor(cluster)))],
  judge: () => [],
});

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = {};
  beforeAll(async () => {
    lab.apps = await Promise.all(APPS.map((name) => startApp(name)));
    [lab.address, lab.stateDir] = [await freshAddress(), mkdtempSync(join(tmpdir(), "hawser-"))];
    const [major, minor] = haproxyVersion(haproxy).split(".").map(Number);
    const runtime = { ...RUNTIME, version: major * 100 + minor, stateDir: lab.stateDir, bindAddresses: [lab.address] };
    lab.desired = new Desired(new Cluster({}, (cluster) => [sourceFor(cluster)]), { ...runtime, luaFiles: luaFiles() });
    lab.desired.cluster.configuration.set({
      settings: settingsSchema.parse({ gateways: { enabled: true } }),
      configMap: {},
    });
    store(lab.desired.cluster, ...lab.apps.map((app) => service(app.name, app)), ingress("shop", { service: "green" }));
    lab.desired.settle();
    for (const [path, content] of printFiles(lab.desired.items)) {
      mkdirSync(dirname(join(lab.stateDir, path)), { recursive: true });
      writeFileSync(join(lab.stateDir, path), content);
    }
    lab.haproxy = start(haproxy, ["-db", "-f", join(lab.stateDir, "haproxy.cfg")]);
    await until(
      () => `HAProxy:\n${lab.haproxy.lines.join("\n")}`,
      () => send(lab.address, "rules.test/"),
    );
  });
  afterAll(async () => {
    await lab.haproxy?.stop();
    for (const app of lab.apps) app.stop();
    rmSync(lab.stateDir, { recursive: true });
  });

  const answerTo = async (url, options) => {
    const { status, echo } = await send(lab.address, url, options);
    return echo?.app ?? status;
  };
  async function sharesOf(count, request) {
    const shares = {};
    for (let sent = 0; sent < count; sent += 20) {
      for (const one of await Promise.all(Array.from({ length: 20 }, request)))
        shares[one] = (shares[one] ?? 0) + 1 / count;
    }
    return shares;
  }

  test.each([
    ["/api/ping", { method: "PUT" }, "blue"],
    ["/api/ping", {}, "green"],
    ["/api/x", { method: "POST", headers: { "x-team": "b" } }, "blue"],
    ["/api", { method: "POST", headers: { "x-team": "a" } }, "blue"],
    ["/api/x", { method: "POST", headers: { "x-team": "c" } }, "green"],
    ["/api/x", { method: "POST", headers: { "x-team": ["a", "b"] } }, "green"],
    ["/api/x", { headers: { "x-team": "a" } }, "green"],
    ["/api/v2/x?z&a+b=1%2F2", {}, "blue"],
    ["/api/v2/x?a%20b=0&a+b=1/2", {}, "green"],
    ["/api/v2/x?A+b=1/2", {}, "green"],
    ["/api/v2/x", { method: "POST", headers: { "x-team": "a" } }, "blue"],
    ["/items/7", { headers: { "x-beta": "on" } }, "blue"],
    ["/items/7", { headers: { "x-beta": "ON" } }, "red"],
    ["/apis", { method: "POST", headers: { "x-team": "a" } }, "red"],
    ["/x/../%61pi//x", { headers: { "x-admin": "1" } }, 403],
  ])("%s with %j goes to %s", async (path, options, expected) => {
    expect(await answerTo(`rules.test${path}`, options)).toBe(expected);
    const { method = "GET", headers = {} } = options;
    const lines = Object.entries(headers).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
    const { backend, guards } = explain(lab.desired, parseRequest(`rules.test${path}`, { method, headers: lines }));
    expect(guards.length > 0 ? 403 : backend.service.replace("default/", "")).toBe(expected);
  });

  test("a request that meets no rule's conditions gets 404", async () => {
    expect([await answerTo("only.test/", { method: "DELETE" }), await answerTo("only.test/")]).toEqual(["blue", 404]);
  });

  test("a condition that cannot be decided closes the path, and gives it to no later rule", async () => {
    const asking = (text) => answerTo("rules.test/slow", { headers: { "x-text": text } });
    expect([await asking("aaa"), await asking("b"), await asking(`${"a".repeat(60)}b`)]).toEqual(["blue", "red", 503]);
  });

  test("only a path with conditions needs more than its one lookup", async () => {
    const recordOf = (key) => ask(join(lab.stateDir, "admin.sock"), `get map maps/path-prefix.map ${key}`);
    expect(await recordOf("rules.test/x")).toMatch(/value="BACKEND:\w+_red\|0\|/);
    expect(await recordOf("rules.test/api/x")).toContain('value="CANDIDATES:');
  });

  test("explain agrees", () => {
    const backendFor = (url) => explain(lab.desired, parseRequest(url)).backend?.service;
    const urls = ["rules.test/api/v2?a+b=1/2", "rules.test/api/v2", "rules.test/items/7", "only.test/"];
    expect(urls.map(backendFor)).toEqual(["default/blue", "default/green", "default/red", undefined]);
  });

  test("requests are shared by weight, and a weight of 0 gets none", async () => {
    const shares = await sharesOf(2000, () => answerTo("split.test/"));
    expect(shares).toEqual({
      red: expect.closeTo(0.6, 0.9),
      green: expect.closeTo(0.3, 0.9),
      blue: expect.closeTo(0.1, 1),
    });
    expect(await answerTo("split.test/none")).toBe(503);
  });

  test("a session stays with its backend", async () => {
    const { echo, headers } = await send(lab.address, "split.test/sticky");
    const cookie = headers["set-cookie"][0].split(";")[0];
    const shares = await sharesOf(40, () => answerTo("split.test/sticky", { headers: { cookie } }));
    expect(Object.keys(shares)).toEqual([echo.app]);
  });

  test("a port's connections are shared by weight", async () => {
    const shares = await sharesOf(1000, () => answerTo("any/", { port: PORT }));
    expect(shares).toEqual({ red: expect.closeTo(0.75, 0.8), green: expect.closeTo(0.25, 0.8) });
  });

  test("an Ingress of the same name stays apart", async () => {
    expect([await answerTo("shop.test/"), await answerTo("rules.test/")]).toEqual(["green", "red"]);
  });
});
