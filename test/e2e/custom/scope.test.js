import { expect, test } from "vitest";
import { controllerMap, expectNoReload, ingress, useProxy } from "../../lab/suite.js";
import { annotated, custom, expectBlock, headerRule, validationRules } from "./rules.js";

const step = (order_priority) => ({ ...headerRule("order"), order_priority });
const rules = validationRules({
  from: headerRule("from"),
  team: headerRule("team", { namespaces: ["team"] }),
  named: headerRule("named", { resources: ["by-name", "default_svc_by-alias_http"] }),
  door: headerRule("door", { ingresses: ["front"] }),
  a: step(1),
  b: step(100),
  c: step(1),
  text: { type: "string", rule: "true", template: "http-response set-header x-text {{.}} if { method GET }" },
  balance: { type: "string", rule: "true" },
});
const settings = { reload: { minInterval: "50ms" } };
const lab = useProxy({ args: ["--enable-custom-annotations-on-ingress"], objects: [rules, controllerMap(settings)] });
const header = async (url, name) => (await lab.proxy.request(url)).headers[`x-${name}`];

test("a Service beats an Ingress, which beats the ConfigMap, also with an empty value", async () => {
  const onIngress = { annotations: custom({ from: "ingress" }) };
  await lab.proxy.apply(
    controllerMap(settings, {}, custom({ from: "map", team: "map" })),
    annotated("one", lab.web, { from: "service" }, onIngress),
    annotated("two", lab.web, {}, onIngress),
    annotated("three", lab.web, {}),
    annotated("four", lab.web, { from: "" }),
  );
  const seen = await Promise.all(["one", "two", "three", "four"].map((name) => header(`${name}.test`, "from")));
  expect(seen).toEqual(["service", "ingress", "map", undefined]);
});

test("new routes get the ConfigMap's annotations, within their scope, without a reload", async () => {
  await expectNoReload(lab.proxy, () =>
    lab.proxy.apply(ingress("fresh"), annotated("ours", lab.web, {}, { namespace: "team" })),
  );
  expect([await header("fresh.test", "from"), await header("fresh.test", "team")]).toEqual(["map", undefined]);
  expect([await header("ours.test", "from"), await header("ours.test", "team")]).toEqual(["map", "map"]);
  await expectBlock(lab.proxy, "backend default_fresh_").toContain(
    "# in defaults: http-response add-header x-from map",
  );
});

test("namespaces, resources and ingresses limit a rule, and a breach is reported", async () => {
  await lab.proxy.apply(
    annotated("by-name", lab.web, { named: "1", team: "1" }),
    annotated("by-alias", lab.web, { named: "2" }),
    annotated("other", lab.web, { named: "3" }),
    annotated("front", lab.web, { door: "4" }),
    ingress("back", { service: "front" }),
  );
  const named = await Promise.all(["by-name", "by-alias", "other"].map((name) => header(`${name}.test`, "named")));
  expect(named).toEqual(["1", "2", undefined]);
  expect(await header("by-name.test", "team")).toBeUndefined();
  expect([await header("front.test", "door"), await header("back.test", "door")]).toEqual(["4", undefined]);
  expect(await lab.proxy.finding("AnnotationOutOfScope", "/by-name")).toContain(
    "its rule is not for namespace default",
  );
  expect(await lab.proxy.finding("AnnotationOutOfScope", "/front")).toContain("not applied for Ingress back");
});

test("a higher priority comes first, and equal ones go by name", async () => {
  await lab.proxy.apply(annotated("ordered", lab.web, { c: "c", a: "a", b: "b" }));
  expect(await header("ordered.test", "order")).toBe("b, a, c");
});

test("whatever a value holds, the client gets it back as text", async () => {
  const text = `a "b" 'c' # \\ $HOME \${HOME} %[src] 100% if { always_false }`;
  await lab.proxy.apply(
    annotated("text", lab.web, { text }),
    annotated("lines", lab.web, { text: "x\n  http-request deny" }),
  );
  expect(await header("text.test", "text")).toBe(text);
  expect(await lab.proxy.status("lines.test")).toBe(200);
  expect(await lab.proxy.finding("InvalidAnnotation", "/lines")).toContain("line break");
});

test("a line that HAProxy refuses is set aside alone", async () => {
  await lab.proxy.apply(annotated("refused", lab.web, { balance: "sideways", from: "kept" }));
  expect(await header("refused.test", "from")).toBe("kept");
  expect(await lab.proxy.finding("RefusedByHAProxy", "/refused")).toContain("backend.example.com/balance");
  await expectBlock(lab.proxy, "backend default_refused_").toContain(
    "# ERROR: HAProxy refused the lines of rule 'balance':",
  );
});

test("a ConfigMap line that HAProxy refuses leaves every route serving", async () => {
  await lab.proxy.apply(controllerMap(settings, {}, custom({ from: "still", balance: "backwards" })));
  expect(await header("three.test", "from")).toBe("still");
  await lab.proxy.finding("RefusedByHAProxy", "hawser/hawser");
});

test("emptying the rules removes their lines", async () => {
  await lab.proxy.apply(validationRules({}));
  expect((await lab.proxy.request("one.test")).headers).not.toHaveProperty("x-from");
  expect(await lab.proxy.finding("UnknownAnnotation", "Service default/one")).toContain("has no effect");
});
