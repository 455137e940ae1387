import { createServer } from "node:https";
import { expect, test } from "vitest";
import { gateway, listener, route, rule, to, withGateways } from "../../lab/routes.js";
import {
  certificate,
  controllerMap,
  echo,
  forThisTest,
  ingress,
  STATUS_PORT,
  service,
  startApp,
  until,
  useProxy,
} from "../../lab/suite.js";
import { annotated, custom, headerRule, validationRules } from "./rules.js";

const allow = {
  guard: true,
  section: "all",
  type: "string",
  rule: "value != 'bad'",
  template: "http-request deny unless { src {{.}} }",
};
const rules = validationRules({ allow, note: headerRule("note") });
const settings = { reload: { minInterval: "50ms" } };
const lab = useProxy({ objects: [rules, controllerMap(settings), ingress("open")] });
const statuses = () => Promise.all(["198.19.7.7", "198.19.8.8"].map((from) => lab.proxy.status("shop.test", { from })));
const shop = (value) => annotated("shop", lab.web, { allow: value, note: "hello" });

async function restart() {
  await lab.proxy.process.stop();
  await lab.proxy.start();
  await lab.proxy.settled();
}

test("a guard guards, and closes its route while its value is invalid, empty or refused by HAProxy", async () => {
  await lab.proxy.apply(shop("198.19.7.0/24"));
  expect(await statuses()).toEqual([200, 403]);
  for (const value of ["bad", "", "198.19.7.0/99"]) {
    await lab.proxy.apply(shop(value));
    expect(await statuses(), value).toEqual([503, 503]);
  }
  await lab.proxy.apply(shop("198.19.7.0/24"));
  expect(await statuses()).toEqual([200, 403]);
});

test("a guard that is misspelt, or on an Ingress that is not read, closes its route", async () => {
  const office = "198.19.7.0/24";
  await lab.proxy.apply(annotated("shop", lab.web, { alow: office }));
  expect(await statuses()).toEqual([503, 503]);
  expect(await lab.proxy.finding("InvalidAnnotation", "default/shop")).toContain("mean backend.example.com/allow?");
  await lab.proxy.apply(annotated("shop", lab.web, { alow: office, allow: office, not: "a guard" }));
  expect(await statuses()).toEqual([200, 403]);
  await lab.proxy.apply(annotated("shop", lab.web, {}, { annotations: custom({ allow: office }) }));
  expect(await statuses()).toEqual([503, 503]);
  await lab.proxy.apply(shop(office), controllerMap(settings, {}, custom({ alow: office }, "frontend")));
  expect(await statuses()).toEqual([503, 503]);
  await lab.proxy.apply(controllerMap(settings));
  expect(await statuses()).toEqual([200, 403]);
});

test("no mirror gets a request that a guard in the backend refuses", async () => {
  const copy = await forThisTest(startApp("copy"));
  const nginx = { "mirror-target": "http://copy.default.svc.cluster.local" };
  const filters = [{ type: "RequestMirror", requestMirror: { backendRef: to("copy") } }];
  const edge = gateway("edge", [listener("HTTP", 80)], { joins: true });
  const routed = route("routed", { rules: [rule("/", "mirrored", { filters })] });
  const mirrored = (values) => annotated("mirrored", lab.web, values, { nginx });
  const send = (path) =>
    Promise.all(["mirrored", "routed"].map((name) => lab.proxy.status(`${name}.test${path}`, { from: "198.19.8.8" })));

  await lab.proxy.apply(withGateways(settings), service("copy", copy), edge, routed);
  await lab.proxy.apply(mirrored({ allow: "198.19.7.0/24" }));
  expect(await send("/refused")).toEqual([403, 403]);
  for (const name of ["mirrored", "routed"])
    expect(await lab.proxy.finding("NoEffect", `default/${name}`)).toContain("nothing is mirrored");
  await lab.proxy.apply(mirrored({}));
  expect(await send("/open")).toEqual([200, 200]);
  await until("both copies", () => copy.requests.filter(({ url }) => url === "/open").length === 2);
  expect(copy.requests.map(({ url }) => url)).toEqual(["/open", "/open"]);
  await lab.proxy.remove(edge, routed, mirrored({}));
  await lab.proxy.apply(controllerMap(settings));
});

test("bad rules leave the last good ones in force, also after a restart", async () => {
  await lab.proxy.apply(validationRules({ allow: { ...allow, rule: "value >" } }));
  expect(await lab.proxy.finding("InvalidRule", "hawser/rules")).toContain("does not compile");
  await restart();
  expect(await statuses()).toEqual([200, 403]);
  expect(await lab.proxy.metric('hawser_configuration_valid{source="rules"}')).toBe(0);
});

test("the route stays closed when the rule is removed or renamed, also after a restart", async () => {
  await lab.proxy.apply(validationRules({ note: headerRule("note") }));
  expect(await statuses()).toEqual([503, 503]);
  await lab.proxy.finding("GuardRuleGone", "default/shop");
  await lab.proxy.apply(validationRules({ allow }, "example.org"));
  expect(await statuses()).toEqual([503, 503]);
  await lab.proxy.remove(rules);
  await restart();
  expect(await statuses()).toEqual([503, 503]);
  expect(await lab.proxy.status("open.test")).toBe(200);
});

test("a rule that comes back as no guard is forgotten when it goes", async () => {
  await lab.proxy.apply(validationRules({ allow: { ...allow, guard: false } }));
  expect(await statuses()).toEqual([200, 403]);
  await lab.proxy.apply(validationRules({}));
  expect(await statuses()).toEqual([200, 200]);
});

test("a rule that keeps clients out, and does not say so, outlives its object and a restart", async () => {
  await lab.proxy.apply(validationRules({ allow: { ...allow, guard: false } }));
  await lab.proxy.remove(rules);
  expect(await lab.proxy.finding("SettingsDeleted", "ValidationRules hawser/rules")).toContain("stay in force");
  await restart();
  expect(await statuses()).toEqual([200, 403]);
});

test("a guard that needs HTTP, or is on the frontends, closes a passthrough backend, which would skip it", async () => {
  const secure = await forThisTest(
    startApp("secure", { server: createServer(certificate("the pod"), echo("secure")) }),
  );
  const relayed = (values) => annotated("relayed", secure, values, { nginx: { "ssl-passthrough": "true" } });
  await lab.proxy.apply(rules, relayed({}));
  expect(await lab.proxy.status("https://relayed.test")).toBe(200);
  await lab.proxy.apply(relayed({ allow: "198.19.7.0/24" }));
  await expect(lab.proxy.status("https://relayed.test")).rejects.toThrow();
  expect(await lab.proxy.finding("InvalidAnnotation", "default/relayed")).toContain("needs HTTP");
  await lab.proxy.apply(relayed({}), controllerMap(settings, {}, custom({ allow: "198.19.7.0/24" }, "frontend")));
  await expect(lab.proxy.status("https://relayed.test")).rejects.toThrow();
  await lab.proxy.finding("GuardBypassed", "default/relayed");
});

test("a broken guard on the frontends closes them, but not the probes", async () => {
  await lab.proxy.apply(rules, controllerMap(settings, {}, custom({ allow: "bad" }, "frontend")));
  expect(await lab.proxy.status("open.test")).toBe(503);
  expect(await lab.proxy.status("/metrics", { port: STATUS_PORT })).toBe(503);
  expect(await lab.proxy.status("/healthz", { port: STATUS_PORT })).toBe(200);
});
