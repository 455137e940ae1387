import { describe, expect, test } from "vitest";
import {
  answers,
  CUSTOM_ON_INGRESS,
  configMap,
  controllerMap,
  ingress,
  NGINX,
  namespace,
  readers,
  service,
  useCluster,
} from "../../lab/cluster-suite.js";
import { testRollouts } from "./rollouts.js";

const lab = useCluster({ agent: [CUSTOM_ON_INGRESS, "--publish-address=192.0.2.7"], webhook: [CUSTOM_ON_INGRESS] });
const { get, ingressPath, addresses, events } = readers(lab);
const submit = (...args) => lab.kubernetes.submit(...args);
const BAD = { nginx: { "proxy-read-timeout": "soon" } };

describe("kubectl apply", () => {
  test("is refused with all of an object's errors at once", async () => {
    const nginx = { "proxy-read-timeout": "soon", "proxy-body-size": "big" };
    const { ok, text } = await submit(ingress("bad", { nginx }));
    expect(ok).toBe(false);
    expect(text).toContain("Ingress default/bad has 2 errors");
    expect(text).toContain(`[InvalidAnnotation] ${NGINX}proxy-read-timeout = "soon": not a time`);
    expect(text).toContain(`${NGINX}proxy-body-size = "big"`);
    expect(await get(ingressPath("bad"))).toBeUndefined();
    const { text: metrics } = await lab.webhook.health("/metrics");
    expect(metrics).toMatch(/hawser_admission_reviews_total{kind="Ingress",result="denied"} [1-9]/);
  });

  test("warns of a misspelt key, and the Ingress answers and gets a status and an Event", async () => {
    const text = await lab.kubernetes.apply(ingress("typo", { nginx: { "proxy-read-timeot": "30" } }));
    expect(text).toMatch(/Warning: Ingress default\/typo: .*Did you mean .*proxy-read-timeout\?/);
    expect((await answers(lab.agent, "typo.test/")).echo.app).toBe("web");
    await expect.poll(() => addresses("typo")).toEqual([{ ip: "192.0.2.7" }]);
    await expect.poll(() => events("typo")).toHaveLength(1);
    expect(await lab.kubernetes.must(["describe", "ingress", "typo"])).toMatch(/Warning +UnknownAnnotation .* hawser/);
  });

  test("gives the same verdict on a dry run, and stores nothing", async () => {
    const { text } = await submit([ingress("dry-bad", BAD), ingress("dry")], "--dry-run=server");
    expect(text).toMatch(/dry-bad has 1 error.*dry created \(server dry run\)/s);
    expect(await get(ingressPath("dry"))).toBeUndefined();
  });

  test("keeps many warnings whole, and says how many did not fit", async () => {
    const nginx = Object.fromEntries(Array.from({ length: 80 }, (_, index) => [`invented-${index}`, "x\ny"]));
    const lines = (await submit(ingress("noisy", { nginx }), "--dry-run=server")).text.match(/^Warning: .*/gm);
    const [, left] = /(\d+) more warnings/.exec(lines.pop());
    expect(lines.length + Number(left)).toBe(80);
    for (const line of lines) expect(line).toMatch(/[.?]$/);
  });

  test("judges an object of the largest size, and one with a key named __proto__", async () => {
    const data = JSON.parse(`{"__proto__": "x", "padding": "${"<".repeat(700_000)}"}`);
    const create = (settings) => ({ ...controllerMap(), data: { ...data, "settings.yaml": settings } });
    await lab.kubernetes.api("POST", "/api/v1/namespaces/hawser/configmaps", create("{}"));
    const update = lab.kubernetes.api("PUT", "/api/v1/namespaces/hawser/configmaps/hawser", create("clases: {}"));
    await expect(update).rejects.toThrow(/denied the request.*Did you mean classes/);
    await lab.kubernetes.remove(controllerMap());
  });
});

test("a Service's haproxy.org annotations are judged under each prefix, and reach its Ingresses", async () => {
  const { kubernetes, agent } = lab;
  await kubernetes.apply(controllerMap({ classes: { hawser: "standard", haproxy: "haproxytech" } }));
  const annotated = (annotations) => service("staging", lab.web, { annotations });
  for (const name of ["check", "ingress.kubernetes.io/check", "haproxy.com/check", "haproxy.org/check"]) {
    const verdict = async () => (await submit(annotated({ [name]: "maybe" })[0], "--dry-run=server")).text;
    await expect.poll(verdict).toContain(`[InvalidAnnotation] ${name} = "maybe"`);
  }
  const lines = "http-request return status 202";
  await kubernetes.apply(annotated({ "route-acl": "path_end .new", "haproxy.org/backend-config-snippet": lines }));
  const split = ingress("split", { className: "haproxy", paths: ["/", { path: "/", service: "staging" }] });
  await expect.poll(async () => (await submit(split, "--dry-run=server")).text).not.toContain("Warning");
  await kubernetes.apply(split);
  await answers(agent, "split.test/a.new", 202);
  expect(await agent.status("split.test/a.old")).toBe(200);
  await kubernetes.remove(split);
  await kubernetes.apply(controllerMap());
  await kubernetes.remove(controllerMap());
});

describe("a rollout", () => testRollouts(lab));

describe("routes", () => {
  test("stay with their owner, against a new Ingress and against an update of an older one", async () => {
    await lab.kubernetes.apply(ingress("a-elder", { host: "shop.test", paths: ["/old"] }), namespace("other"));
    await lab.kubernetes.apply(ingress("b-younger", { host: "shop.test", paths: ["/cart"] }));
    await answers(lab.agent, "shop.test/cart");
    const { text } = await submit([
      ingress("rival", { host: "shop.test", paths: ["/cart"] }),
      ingress("a-elder", { host: "shop.test", paths: ["/old", "/cart"] }),
      ingress("stranger", { host: "shop.test", paths: ["/free"], namespace: "other" }),
    ]);
    expect(text).toMatch(/default\/rival has 1 error:\n.*RouteConflict.*belongs to Ingress default\/b-younger/);
    expect(text).toMatch(/default\/a-elder has 1 error:\n.*RouteConflict.*belongs to Ingress default\/b-younger/);
    expect(text).toMatch(/other\/stranger has 1 error:\n.*HostConflict.*belongs to namespace default/);
  });

  test("go to one of several Ingresses that are created at the same moment", async () => {
    const create = (name) => lab.kubernetes.api("POST", ingressPath(""), ingress(name, { host: "race.test" }));
    const outcomes = await Promise.allSettled(["first", "second", "third"].map(create));
    expect(outcomes.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected", "rejected"]);
  });

  test("can be handed over within one apply", async () => {
    await lab.kubernetes.apply(ingress("giver", { host: "gift.test" }));
    expect((await submit([ingress("giver"), ingress("taker", { host: "gift.test" })])).ok).toBe(true);
  });
});

describe("classes", () => {
  test("are read from the annotation, the field or the default IngressClass; others are left alone", async () => {
    const byAnnotation = { className: "other", annotations: { "kubernetes.io/ingress.class": "hawser" } };
    expect((await submit(ingress("annotated", { ...byAnnotation, ...BAD, className: null }))).ok).toBe(false);
    const text = await lab.kubernetes.apply(
      ingress("foreign", { className: "other", nginx: { invented: "1", ...BAD.nginx } }),
      ingress("classless", { className: null, ...BAD }),
      ingress("annotated", { ...byAnnotation, className: null }),
    );
    expect(text).not.toContain("Did you mean");
    await answers(lab.agent, "annotated.test/");
    expect(await lab.agent.status("classless.test/")).toBe(404);

    const annotations = { "ingressclass.kubernetes.io/is-default-class": "true" };
    const metadata = { name: "hawser", annotations };
    const spec = { controller: "hawser.dev/controller" };
    await lab.kubernetes.apply({ apiVersion: "networking.k8s.io/v1", kind: "IngressClass", metadata, spec });
    await answers(lab.agent, "classless.test/");
    await expect.poll(() => addresses("classless")).toHaveLength(1);
    expect(await lab.agent.status("foreign.test/")).toBe(404);
    expect([await addresses("foreign"), await events("foreign")]).toEqual([[], []]);
  });

  test("an Ingress that arrives with a fault may be updated, but not made worse, and may be deleted", async () => {
    const update = (nginx) => submit(ingress("classless", { className: null, paths: ["/", "/more"], nginx }));
    const worse = async () => (await update({ ...BAD.nginx, "proxy-body-size": "big" })).text;
    const touch = { metadata: { annotations: { [`${NGINX}proxy-body-size`]: "big" } } };
    const tryOut = () => lab.kubernetes.api("PATCH", `${ingressPath("classless")}?dryRun=All`, touch).catch(String);
    await expect.poll(tryOut).toEqual(expect.stringContaining("denied"));
    expect(await worse()).toMatch(/has 1 error:\n.*proxy-body-size/);
    expect(await update(BAD.nginx)).toEqual({ ok: true, text: expect.stringMatching(/Warning.*"soon".*already so/) });

    const patch = (metadata) => lab.kubernetes.api("PATCH", ingressPath("classless"), { metadata });
    await patch({ finalizers: ["example.com/hold", "example.com/other"] });
    await lab.kubernetes.api("DELETE", ingressPath("classless"));
    await expect(patch(touch.metadata)).rejects.toThrow(/denied the request.*proxy-body-size/);
    await lab.kubernetes.apply(ingress("younger"));
    const claim = { spec: { rules: ingress("younger").spec.rules } };
    const claiming = lab.kubernetes.api("PATCH", ingressPath("classless"), claim);
    await expect(claiming).rejects.toThrow(/denied the request.*belongs to Ingress default.younger/);
    // Not being asked, a dead webhook would not hold it up either.
    const reviews = async () => (await lab.webhook.health("/metrics")).text.match(/^.*reviews_total.*"Ingress".*/gm);
    const before = await reviews();
    await patch({ finalizers: ["example.com/hold"] });
    expect([before.length > 0, await reviews()]).toEqual([true, before]);
    await patch({ finalizers: null, annotations: { [`${NGINX}proxy-body-size`]: "big" } });
    await answers(lab.agent, "classless.test/", 404);
  });
});

describe("the controller ConfigMap", () => {
  test("is refused with key and line", async () => {
    const { ok, text } = await submit(controllerMap("timeouts:\n  client: 5s\n  conect: 1s\n"));
    expect(ok).toBe(false);
    expect(text).toContain("settings.yaml, line 3, timeouts.conect: unknown key. Did you mean connect?");
  });

  test("from a newer chart gets a warning for an unknown key, and takes effect", async () => {
    const newer = controllerMap("fromTheFuture: true\nclasses: {hawser: standard, later: standard}\n");
    newer.metadata.labels = { "helm.sh/chart": "hawser-99.0.0" };
    expect(await lab.kubernetes.apply(newer, ingress("later", { className: "later" }))).toMatch(/Warn.*fromTheFuture/);
    await answers(lab.agent, "later.test/");
    const probe = ingress("later-bad", { className: "later", ...BAD });
    await expect.poll(async () => (await submit(probe, "--dry-run=server")).text).toContain("denied");
  });
});

test.each([
  ["no JSON", "{", "application/json"],
  ["no body", "", "application/json"],
  ["another media type", "<review/>", "application/xml"],
  ["no request", '{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}', "application/json"],
  ["null", "null", "application/json"],
])("a review with %s gets a 400", async (_what, body, type) => {
  for (const path of ["/validate", "/mutate"]) expect((await lab.webhook.post(path, body, type)).status).toBe(400);
});

test("a dead webhook blocks hawser's Ingresses and annotated Services, and nothing else", async () => {
  await lab.webhook.stop();
  const annotations = { "backend.example.com/timeout": "1s" };
  const [own] = service("own", [], { namespace: "hawser", annotations });
  own.metadata.labels = { "app.kubernetes.io/name": "hawser" };
  const { text } = await submit([ingress("blocked"), service("blocked", [], { annotations })]);
  expect(text).toMatch(/failed calling webhook "ingresses.hawser.dev".*failed calling webhook "services.hawser.dev"/s);
  await lab.kubernetes.apply(
    ingress("unblocked", { className: "other" }),
    ingress("system", { namespace: "kube-system" }),
    service("plain"),
    own,
    configMap("unrelated", {}),
    controllerMap({ timeouts: { client: "9s" } }),
  );
  await lab.kubernetes.remove(ingress("typo"));
  await answers(lab.agent, "typo.test/", 404);
});
