import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { render } from "../../lab/chart.js";
import {
  answers,
  clusterAgent,
  controllerMap,
  ingress,
  Kubernetes,
  namespace,
  service,
  startApp,
  Webhook,
} from "../../lab/cluster-suite.js";
import { gatewayCrds, OLDEST_GATEWAY_API } from "../../lab/gateway-crds.js";
import { hawser } from "../../lab/processes.js";
import { toGateway } from "../../lab/to-gateway.js";

const GROUP = "gateway.networking.k8s.io";
const OURS = "hawser.dev/gateway-controller";
const AWS = "service.beta.kubernetes.io/aws-load-balancer-";
const SERVICES = "/api/v1/namespaces/hawser/services";
const WITHOUT = { reload: { minInterval: "100ms" } };
const SETTINGS = { ...WITHOUT, gateways: { enabled: true, namespaces: ["default"], podPorts: "20000-20003" } };
const kubernetes = new Kubernetes();
const auditLog = join(kubernetes.folder, "audit.log");
let [chart, web, first, second, webhook] = [];

const object = (kind, name, spec, metadata = {}, version = "v1") => ({
  apiVersion: `${GROUP}/${version}`,
  kind,
  metadata: { name, namespace: "default", ...metadata },
  spec,
});
const listener = (port, protocol = "HTTP") => ({ name: `port-${port}`, port, protocol });
const gateway = (name, listeners, more) => object("Gateway", name, { gatewayClassName: "hawser", listeners, ...more });
const toWeb = [{ backendRefs: [{ name: "web", port: 80 }] }];
const route = (name, parents, metadata) =>
  object(
    "HTTPRoute",
    name,
    { parentRefs: parents.map((parent) => ({ name: parent })), hostnames: [`${name}.test`], rules: toWeb },
    metadata,
  );
const pathOf = (plural, name = "", version = "v1") => `/apis/${GROUP}/${version}/namespaces/default/${plural}/${name}`;
const get = (path) => kubernetes.api("GET", path);
const statusOf = async (...place) => (await get(pathOf(...place))).status;
const condition = ({ conditions }, type) => conditions.find((one) => one.type === type);
const serviceOf = async (name) => (await get(`${SERVICES}?labelSelector=${GROUP}/gateway-name=${name}`)).items.at(0);
const podPortsOf = async (name) => (await serviceOf(name))?.spec.ports.map(({ targetPort }) => targetPort);
const eventsOf = async (name) => (await get(`/api/v1/events?fieldSelector=involvedObject.name=${name}`)).items;
const assign = (name, ip) =>
  kubernetes.api("PATCH", `${SERVICES}/${name}/status`, { status: { loadBalancer: { ingress: [{ ip }] } } });
const startAgent = async () => (await clusterAgent(kubernetes, ["--lease-duration=4s"])).start();
const serves = (agent, url, port) =>
  agent.until(`${url} on port ${port}`, async () => (await agent.status(url, { port })) === 200);

/** Only those that a test needs, since the API server takes seconds over a whole release. */
function install(...definitions) {
  const files = definitions.map(
    ([plural, options]) => `--filename=${join(gatewayCrds(options), `${GROUP}_${plural}.yaml`)}`,
  );
  return kubernetes
    .must(["apply", "--server-side", "--force-conflicts", "--validate=false", ...files])
    .then(() => kubernetes.must(["wait", "--for=condition=Established", ...files]));
}

/** What the agents have asked of the API server. */
function requests(pattern) {
  return readFileSync(auditLog, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line))
    .map(({ verb, requestURI }) => `${verb} ${requestURI}`)
    .filter((line) => pattern.test(line));
}

beforeAll(async () => {
  const policy = join(kubernetes.folder, "audit.json");
  const users = ["system:serviceaccount:hawser:hawser-agent"];
  const rules = [{ level: "Metadata", users, omitStages: ["ResponseStarted", "ResponseComplete"] }];
  writeFileSync(policy, JSON.stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", rules }));
  const annotations = { [`${AWS}scheme`]: "internal", [`${AWS}name`]: "main" };
  const haproxy = { service: { annotations, loadBalancerSourceRanges: ["192.0.2.0/24"] } };
  [chart, web] = await Promise.all([
    render({ settings: SETTINGS, gatewayClasses: "always", haproxy }),
    startApp("web"),
    kubernetes.start({ crds: false, flags: { "audit-policy-file": policy, "audit-log-path": auditLog } }),
  ]);
  const main = chart.find(({ kind, metadata }) => kind === "Service" && metadata.name === "hawser");
  await kubernetes.apply(main, controllerMap(SETTINGS), service("web", web), ingress("plain"));
  first = await startAgent();
});

afterAll(async () => {
  web?.stop();
  await Promise.all([first?.stop(), second?.stop(), webhook?.stop(), kubernetes.stop()]);
});

test("missing rights give a warning, and Ingresses are served", async () => {
  await answers(first, "plain.test/");
  expect(first.lines.filter((line) => line.includes("rights for Gateway API are missing"))).toHaveLength(1);
  await kubernetes.apply(
    chart.filter(({ kind, metadata }) => /Role/.test(kind) && !/registration/.test(metadata.name)),
  );
  await expect.poll(() => first.metric('hawser_watch_up{kind="CustomResourceDefinition"}')).toBe(1);
});

test("a cluster without the CRDs is not polled for them", async () => {
  const asked = () => requests(/^(get|list) .*(gateway|validationrules|tlscertificatedelegations)/).length;
  // The leader's renewals tell the time.
  const renewals = () => requests(/^(update|patch) .*leases/).length;
  const [before, start] = [asked(), renewals()];
  await expect.poll(renewals).toBeGreaterThan(start + 3);
  expect([asked(), requests(/^\w+ \/apis\/gateway/)]).toEqual([before, []]);
});

test("older CRDs that come later are read and written at their own versions", async () => {
  const version = OLDEST_GATEWAY_API;
  await install(...["gatewayclasses", "gateways", "httproutes"].map((plural) => [plural, { version }]), [
    "tcproutes",
    { version, channel: "experimental" },
  ]);
  const infrastructure = {
    labels: { "app.kubernetes.io/component": "loadbalancer", team: "a" },
    annotations: { a: "b" },
  };
  await kubernetes.apply(
    chart.filter(({ kind }) => kind === "GatewayClass"),
    gateway("edge", [listener(80), listener(5432, "TCP")], { infrastructure }),
    route("shop", ["edge", "foreign"]),
    object("TCPRoute", "raw", { parentRefs: [{ name: "edge" }], rules: toWeb }, {}, "v1alpha2"),
  );
  await expect
    .poll(async () => condition((await statusOf("tcproutes", "raw", "v1alpha2")).parents[0], "Accepted"))
    .toMatchObject({ status: "True", observedGeneration: 1 });
  await serves(first, "shop.test/", 20_000);
  await serves(first, "any.test/", 20_001);
});

test("a Gateway's Service takes after the main one, and gives the Gateway its address", async () => {
  const [main, { metadata, spec }] = [await get(`${SERVICES}/hawser`), await serviceOf("edge")];
  const { selector, type, externalTrafficPolicy, loadBalancerSourceRanges } = main.spec;
  expect(spec).toMatchObject({ selector, type, externalTrafficPolicy, loadBalancerSourceRanges });
  expect(metadata.annotations).toEqual({ a: "b", [`${AWS}scheme`]: "internal", "hawser.dev/gateway": "default/edge" });
  expect(metadata).toMatchObject({ labels: { team: "a" }, ownerReferences: [{ uid: main.metadata.uid }] });

  await assign(metadata.name, "192.0.2.2");
  await assign("hawser", "192.0.2.1");
  await expect.poll(() => statusOf("gateways", "edge")).toMatchObject({ addresses: [{ value: "192.0.2.2" }] });
  await expect
    .poll(async () => (await get("/apis/networking.k8s.io/v1/namespaces/default/ingresses/plain")).status.loadBalancer)
    .toEqual({ ingress: [{ ip: "192.0.2.1" }] });
});

test("a Gateway that joins the main address gets no Service, and follows that address", async () => {
  const metadata = { name: "joined", namespace: "hawser", annotations: { "hawser.dev/join-main-address": "true" } };
  const path = `/apis/${GROUP}/v1/namespaces/hawser/gateways`;
  const addresses = async () => (await get(`${path}/joined`)).status.addresses;
  await kubernetes.api("POST", path, { ...gateway("joined", [listener(80)]), metadata });
  await expect.poll(addresses).toMatchObject([{ value: "192.0.2.1" }]);
  await assign("hawser", "192.0.2.3");
  await expect.poll(addresses).toMatchObject([{ value: "192.0.2.3" }]);
  expect(await serviceOf("joined")).toBeUndefined();
});

test("an upgrade of the CRDs is followed, and takes no route away", async () => {
  const reloads = await first.reloads();
  await install(["tcproutes"], ["listenersets"]);
  await kubernetes.api("PATCH", pathOf("tcproutes", "raw"), { spec: { parentRefs: [{ name: "edge", port: 5432 }] } });
  await expect
    .poll(async () => (await statusOf("tcproutes", "raw")).parents)
    .toMatchObject([{ parentRef: { port: 5432 } }]);
  expect(requests(/^watch .*\/v1\/listenersets/)).not.toEqual([]);
  expect(await first.reloads()).toBe(reloads);
});

const foreignCondition = {
  type: "example.com/Audited",
  status: "True",
  reason: "Audited",
  message: "",
  lastTransitionTime: "2020-01-01T00:00:00Z",
};
const foreignEntry = {
  parentRef: { group: GROUP, kind: "Gateway", name: "foreign" },
  controllerName: "example.com/other",
  conditions: [{ ...foreignCondition, type: "Accepted" }],
};

test("status keeps its times, and what others have written", async () => {
  const [ours] = (await statusOf("httproutes", "shop")).parents;
  const { lastTransitionTime } = foreignCondition;
  const conditions = [foreignCondition, ...ours.conditions.map((one) => ({ ...one, lastTransitionTime }))];
  const status = { parents: [foreignEntry, { ...ours, conditions }] };
  await kubernetes.api("PATCH", pathOf("httproutes", "shop/status"), { status });
  await kubernetes.api("PATCH", pathOf("httproutes", "shop"), { spec: { hostnames: ["shop.test", "store.test"] } });
  const renewed = conditions.map((one) => (one.observedGeneration ? { ...one, observedGeneration: 2 } : one));
  await expect
    .poll(() => statusOf("httproutes", "shop"))
    .toEqual({ parents: [foreignEntry, { ...ours, controllerName: OURS, conditions: renewed }] });
});

test("a freed pod port is given last, and a Service that cannot be written is an Event", async () => {
  await kubernetes.apply(gateway("brief", [listener(80)]));
  await expect.poll(() => podPortsOf("brief")).toEqual([20_002]);
  await kubernetes.api("DELETE", pathOf("gateways", "brief"));
  await expect.poll(() => serviceOf("brief")).toBeUndefined();
  await kubernetes.apply(gateway("inner", [listener(80)]));
  await expect.poll(() => podPortsOf("inner")).toEqual([20_003]);

  const infrastructure = { annotations: { [`${AWS}scheme`]: "internet-facing" } };
  await kubernetes.apply(
    gateway("wide", [listener(80), listener(81)]),
    gateway("public", [listener(80)], { infrastructure }),
  );
  const refusalOf = async (name) => (await eventsOf(name)).find(({ reason }) => reason === "GatewayServiceNotWritten");
  await expect.poll(async () => (await refusalOf("wide"))?.message).toMatch(/gateways.podPorts/);
  await expect.poll(async () => (await refusalOf("public"))?.message).toMatch(/scheme has another value/);
  expect([await serviceOf("wide"), await serviceOf("public")]).toEqual([undefined, undefined]);
});

test("the next leader keeps the ports, and clears up what ended while none led", async () => {
  await kubernetes.apply(route("moved", ["edge"]));
  await expect.poll(async () => (await statusOf("httproutes", "moved"))?.parents).toHaveLength(1);
  await first.stop();
  await kubernetes.api("DELETE", "/apis/coordination.k8s.io/v1/namespaces/hawser/leases/hawser-leader");
  await kubernetes.apply(route("moved", ["foreign"]));
  await kubernetes.api("DELETE", pathOf("gateways", "inner"));
  const writes = requests(/^patch .*(shop|raw|edge)\/status/).length;

  second = await startAgent();
  expect(await second.status("shop.test/", { port: 20_000 })).toBe(200);
  await expect.poll(() => statusOf("httproutes", "moved")).toEqual({ parents: [] });
  await expect.poll(() => podPortsOf("wide")).toEqual([20_002, 20_003]);
  expect([await podPortsOf("edge"), await serviceOf("inner")]).toEqual([[20_000, 20_001], undefined]);
  // The Gateway has lost a route. Nothing else has changed.
  await expect
    .poll(() => requests(/^patch .*(shop|raw|edge)\/status/).slice(writes))
    .toEqual([expect.stringMatching(/edge/)]);
});

test("a replica that does not lead follows the ports", async () => {
  first = await startAgent();
  await kubernetes.apply(route("late", ["wide"]));
  await serves(first, "late.test/", 20_002);
  expect([await first.status("late.test/", { port: 20_000 }), await first.metric("hawser_leader")]).toEqual([404, 0]);
  await first.stop();
});

test("admission refuses a bad annotation, and only warns of what status would report", async () => {
  webhook = await new Webhook(kubernetes).start();
  const annotations = { "nginx.ingress.kubernetes.io/proxy-read-timeout": "soon" };
  const bad = (name, parent) => route(name, [parent], { annotations });
  for (const version of ["v1", "v1beta1"]) {
    const refused = await kubernetes.submit({ ...bad("bad", "edge"), apiVersion: `${GROUP}/${version}` });
    expect(refused).toMatchObject({ ok: false, text: expect.stringContaining("InvalidAnnotation") });
  }
  const leadingTo = (backend, name) => {
    const { spec, ...rest } = route(name, ["edge"]);
    return { ...rest, spec: { ...spec, rules: [{ backendRefs: [{ name: backend, port: 80 }] }] } };
  };
  const [stranger, others, good, lost] = await Promise.all([
    kubernetes.submit([
      namespace("other"),
      object("HTTPRoute", "stranger", { parentRefs: [{ name: "edge", namespace: "default" }] }, { namespace: "other" }),
    ]),
    kubernetes.submit(bad("others", "foreign")),
    kubernetes.submit([service("new"), leadingTo("new", "good")], "--warnings-as-errors"),
    kubernetes.submit(leadingTo("absent", "lost")),
  ]);
  expect(stranger).toMatchObject({ ok: true, text: expect.stringContaining("Warning: HTTPRoute other/stranger") });
  expect(lost).toMatchObject({ ok: true, text: expect.stringContaining("default/absent does not exist") });
  expect([others, good]).toMatchObject([{ ok: true }, { ok: true }]);

  const disabling = await kubernetes.submit(controllerMap(WITHOUT), "--dry-run=server");
  expect(disabling.text).toContain("would break Gateway default/edge");
});

test("routes are admitted while the webhook is down, and such a fault blocks no later update", async () => {
  const annotations = { "nginx.ingress.kubernetes.io/proxy-read-timeout": "soon" };
  await webhook.stop();
  await kubernetes.apply(route("old", ["edge"], { annotations }));
  await expect
    .poll(() => eventsOf("old"))
    .toMatchObject([{ reason: "InvalidAnnotation", involvedObject: { kind: "HTTPRoute", apiVersion: `${GROUP}/v1` } }]);
  await webhook.start();
  const update = await kubernetes.submit(route("old", ["edge"], { annotations, labels: { a: "b" } }));
  expect(update).toMatchObject({ ok: true, text: expect.stringContaining("it was already so") });
});

test("explain reads the routes of a running cluster", () => {
  const { stdout } = hawser(["explain", "http://shop.test/", `--kubeconfig=${kubernetes.kubeconfig}`]);
  expect(stdout).toContain("default_shop_httproute_web_80");
});

test("the current CRDs take what migrate writes, also at their limits, and the routes are served", async () => {
  const many = (count, make) => Array.from({ length: count }, (_, n) => make(n));
  const rulesOf = (...options) => options.flatMap((one) => ingress("any", one).spec.rules);
  const canary = { canary: "true", "canary-weight": "1", "canary-by-header": "X_New", "canary-by-cookie": "new" };
  const stripped = { path: "/a(/|$)(.*)", type: "ImplementationSpecific" };
  const files = toGateway([
    service("web"),
    ingress("hosts", { spec: { rules: rulesOf(...many(70, (n) => ({ host: `*.h${n}.test` }))) } }),
    ingress("matches", { paths: many(200, (n) => `/${n}`), tls: true }),
    ingress("rules", { paths: many(20, (n) => ({ path: `/${n}`, service: `web-${n}` })), tls: "tls" }),
    ingress("n".repeat(253), {
      spec: { rules: rulesOf({ host: "" }, { host: "odd.test", paths: ["/a b/é|[c]//d/"] }) },
    }),
    ingress("api", { paths: [stripped], nginx: { "rewrite-target": "/$2", "from-to-www-redirect": "true" } }),
    ingress("api-new", { host: "api.test", paths: [stripped], service: "new", nginx: canary }),
    ingress("gone", { nginx: { "permanent-redirect": "https://new.test/a" } }),
  ]);
  await Promise.all([
    install(["gateways"], ["httproutes"], ["referencegrants"]),
    kubernetes.apply(ingress("leaving", { tls: "tls", port: "http" })),
  ]);
  const live = toGateway(undefined, `--kubeconfig=${kubernetes.kubeconfig}`, "--exclude=default/plain");
  expect([files, live]).toMatchObject([{ status: 0 }, { status: 0 }]);
  expect(live.manifests.map(({ kind }) => kind)).toEqual(["ReferenceGrant", "Gateway", "HTTPRoute"]);
  expect(live.stdout).not.toMatch(/uid|resourceVersion|generation|creationTimestamp|last-applied|status/);

  const apply = (objects, ...flags) => kubernetes.must(["apply", "--server-side", "--filename=-", ...flags], objects);
  await Promise.all([apply(files.manifests, "--dry-run=server"), apply(live.manifests)]);
  await kubernetes.api("DELETE", "/apis/networking.k8s.io/v1/namespaces/default/ingresses/leaving");
  await second.until("the route to serve", async () => {
    await second.request("https://leaving.test/");
    return second.accessLog().some(({ backend }) => backend === "default_leaving_httproute_web_80");
  });
});

test("turning Gateways off gives no address up, and deleting their class does", async () => {
  await kubernetes.apply(controllerMap(WITHOUT));
  await expect.poll(() => second.metric('hawser_watch_up{kind="Gateway"}')).toBeUndefined();
  await kubernetes.apply(controllerMap(SETTINGS));
  await expect.poll(() => second.metric('hawser_watch_up{kind="Gateway"}')).toBe(1);
  await serves(second, "shop.test/", 20_000);
  expect(requests(/^delete .*gateway-default-edge/)).toEqual([]);

  await kubernetes.api("DELETE", `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/listenersets.${GROUP}`);
  await expect.poll(() => second.metric('hawser_watch_up{kind="ListenerSet"}')).toBeUndefined();
  await kubernetes.api("DELETE", `/apis/${GROUP}/v1/gatewayclasses/hawser`);
  const pending = { reason: "Pending" };
  await expect
    .poll(() => statusOf("gateways", "edge"))
    .toEqual({
      conditions: [expect.objectContaining(pending), expect.objectContaining(pending)],
    });
  await expect.poll(() => serviceOf("edge")).toBeUndefined();
  await expect.poll(() => statusOf("httproutes", "shop")).toEqual({ parents: [foreignEntry] });
});
