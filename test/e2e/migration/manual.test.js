// docs/migrating.md from start to end: its own commands move a public and an internal ingress-nginx.
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { helm, Release } from "../../lab/chart.js";
import {
  certificate,
  configMap,
  controllerMap,
  freshAddress,
  ingress,
  Kubernetes,
  namespace,
  service,
  startApp,
  tlsSecret,
  until,
} from "../../lab/cluster-suite.js";
import { send } from "../../lab/http.js";
import { ingressNginx } from "../../lab/ingress-nginx.js";
import { startNginx } from "../../lab/nginx.js";
import { ROOT } from "../../lab/prerequisites.js";
import { HAWSER, quickStart } from "../../lab/processes.js";

const MANUAL = readFileSync(join(ROOT, "docs/migrating.md"), "utf8");
const STAFF = "198.19.7.7";
const ALLOWLIST = { "whitelist-source-range": "198.19.7.0/24" };
const HIDDEN = { "server-snippet": "location ~* ^/actuator { deny all; }" };
const [fallback, running, ran] = [certificate("shop.test"), [], new Set()];
const edge = { name: "edge", className: "nginx", release: "hawser", namespace: "hawser" };
const office = { name: "office", className: "office", release: "hawser-office", namespace: "office" };
let kubernetes;
let folder;

const created = (name, options) => ingress(name, { className: "nginx", ...options });
const PUBLIC = [
  created("legacy"),
  created("shop", { tls: true }),
  created("checkout", { namespace: "pay", host: "shop.test", paths: ["/checkout"] }),
  created("young", { namespace: "pay" }),
];
const INTERNAL = [ingress("admin", { className: "office" })];

/** The `sh` blocks below each heading. */
const BLOCKS = new Map(
  MANUAL.split(/^#+ /m).map((section) => [
    section.split("\n")[0],
    [...section.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block),
  ]),
);

function follow(heading, { name, className, release, namespace, nginx, front }, { block = 0, env } = {}) {
  const script = BLOCKS.get(heading)[block];
  ran.add(script);
  const variables = {
    ...{ PATH: `${folder}/bin:${process.env.PATH}`, HOME: folder, KUBECONFIG: kubernetes.kubeconfig, NO_PROXY: "*" },
    ...{ GOGC: process.env.GOGC, ...quickStart() },
    ...{ CONFIGMAP: `${name}/controller`, RELEASE: release, NAMESPACE: namespace, IMAGE: "hawser", CLASS: className },
    ...{ OLD_RELEASE: name, OLD_NAMESPACE: name, OLD_CHART: name, SERVICE: "controller" },
    ...{ OLD: nginx.address, NEW: front, HAWSER_EXCLUDE: "alb", HAWSER_RATE: "1000", ...env },
  };
  return new Promise((resolve) => {
    const child = execFile("sh", ["-ec", script], { cwd: folder, env: variables }, (_, stdout, stderr) =>
      resolve({ status: child.exitCode, text: stdout + stderr }),
    );
  });
}

async function must(...step) {
  const { status, text } = await follow(...step);
  expect(status, text).toBe(0);
  return text;
}

/** A chart with the two values of ingress-nginx's that the manual sets. */
async function installOld({ name }, objects) {
  const text = objects.map((object) => JSON.stringify(object)).join("\n---\n");
  const more = '{{ range $key, $value := .Values.controller.extraArgs }},"--{{ $key }}={{ $value }}"{{ end }}';
  mkdirSync(join(folder, name, "templates"), { recursive: true });
  const files = {
    "Chart.yaml": "{apiVersion: v2, name: ingress-nginx, version: 4.15.1}",
    "values.yaml": "controller: {extraArgs: {}, service: {annotations: {}}}",
    "templates/all.yaml": text
      .replace('"/nginx-ingress-controller"', `$&${more}`)
      .replace('{"own":""}', "{{ toJson .Values.controller.service.annotations }}"),
  };
  for (const [file, content] of Object.entries(files)) writeFileSync(join(folder, name, file), content);
  expect(await helm(["install", name, join(folder, name), "-n", name], { kubernetes })).toMatchObject({ ok: true });
}

const api = (...call) => kubernetes.api(...call);
const pathOf = ({ metadata }) =>
  `/apis/networking.k8s.io/v1/namespaces/${metadata.namespace}/ingresses/${metadata.name}`;
const setAddress = (path, ip) => api("PATCH", `${path}/status`, { status: { loadBalancer: { ingress: [{ ip }] } } });
const addressesOf = async (objects) => [
  ...new Set(
    await Promise.all(objects.map(async (one) => (await api("GET", pathOf(one))).status.loadBalancer.ingress?.[0].ip)),
  ),
];
const statusOf = async ({ pod }, url, options) => (await pod.request(url, options)).status;

/** What a cloud's load balancer does: an address of its own, whose ports lead to the pod's. */
async function provision(side) {
  const address = await freshAddress();
  for (const [port, name] of Object.entries({ 80: "http", 443: "https" })) {
    const server = createServer((client) => {
      const upstream = connect(side.pod.portOf(name), side.pod.ip).on("error", () => client.destroy());
      client
        .on("error", () => upstream.destroy())
        .pipe(upstream)
        .pipe(client);
    });
    running.push(await startApp(name, { server, address, port: Number(port) }));
  }
  side.front = address;
  await setAddress(`${side.helm.path}/services/${side.release}`, address);
}

beforeAll(async () => {
  kubernetes = new Kubernetes(await freshAddress());
  await kubernetes.start({ access: false, flags: { "enable-aggregator-routing": true } });
  folder = join(kubernetes.folder, "work");
  mkdirSync(join(folder, "bin"), { recursive: true });
  const programs = { hawser: HAWSER, helm: process.env.LAB_HELM, kubectl: process.env.LAB_KUBECTL };
  for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(folder, "bin", name));
  symlinkSync(join(ROOT, "deploy"), join(folder, "deploy"));

  const [web, pay] = await Promise.all(["web", "pay"].map((name) => startApp(name)));
  const services = [...service("web", web), ...service("web", pay, { namespace: "pay" })];
  await kubernetes.apply(
    ["edge", "office", "pay"].map((name) => namespace(name)),
    services,
    tlsSecret("fallback", fallback, { namespace: "edge" }),
  );
  const flags = {
    "default-ssl-certificate": "edge/fallback",
    "tcp-services-configmap": "edge/tcp",
    "udp-services-configmap": "edge/udp",
  };
  const own = { service: { annotations: { own: "" } } };
  await Promise.all([
    installOld(edge, [
      ...ingressNginx("edge", {
        ...own,
        className: "nginx",
        isDefault: true,
        flags,
        data: { ...HIDDEN, "add-headers": "edge/headers" },
      }),
      configMap("headers", { "X-Edge": "public" }, { namespace: "edge" }),
      configMap("tcp", { 5432: "default/web:80" }, { namespace: "edge" }),
    ]),
    installOld(
      office,
      ingressNginx("office", { ...own, kind: "DaemonSet", pod: { hostNetwork: true }, data: ALLOWLIST }),
    ),
  ]);
  const udp = configMap("udp", { 53: "default/dns:53" }, { namespace: "edge" });
  await kubernetes.apply(udp, PUBLIC.slice(0, 2), INTERNAL, ingress("other", { className: "alb" }));
  // Ages count in seconds.
  const { creationTimestamp } = (await api("GET", pathOf(PUBLIC[1]))).metadata;
  await until("the next second", () => Date.now() - Date.parse(creationTimestamp) > 1000);
  await kubernetes.apply(PUBLIC.slice(2));

  const headers = { "http-snippet": 'more_set_headers "X-Edge: public";' };
  edge.nginx = await startNginx([controllerMap({}, { ...HIDDEN, ...headers }), services, PUBLIC], fallback);
  office.nginx = await startNginx([controllerMap({}, ALLOWLIST), services, INTERNAL]);
  running.push(web, pay, edge.nginx, office.nginx);
  for (const [{ name, nginx }, served] of [
    [edge, PUBLIC],
    [office, INTERNAL],
  ]) {
    const paths = [`/api/v1/namespaces/${name}/services/controller`, ...served.map(pathOf)];
    await Promise.all(paths.map((path) => setAddress(path, nginx.address)));
  }
});

afterAll(async () => {
  await Promise.all(running.map((one) => one.stop()));
  await kubernetes?.stop();
});

test("the audit fails until UDP is gone and the other controller's Ingress is excluded", async () => {
  expect((await follow("1. Audit", edge, { env: { HAWSER_EXCLUDE: "none" } })).status).toBe(1);
  const page = readFileSync(join(folder, "migration.html"), "utf8");
  expect(page).toMatch(/1 of \d+ objects must be fixed before the move. 1 Ingress was skipped/);
  expect(page).toContain(`${kubernetes.address}:${kubernetes.port}`);
  await kubernetes.apply(configMap("udp", {}, { namespace: "edge" }));
  await must("1. Audit", edge);
});

test("the printed values install as they are, and each release serves only its own", async () => {
  const start = async (side, workload) => {
    await must("2. Run side by side", side);
    side.helm = new Release(kubernetes, side.release, side.namespace);
    running.push(side.helm);
    side.pod = await side.helm.run(`${workload}/${side.release}-haproxy`);
    await provision(side);
    await expect
      .poll(async () => (await api("GET", `${side.helm.path}/configmaps/${side.release}-last-good`)).data)
      .toBeDefined();
    const own = `Its settings are those of ConfigMap ${side.namespace}/${side.release}.`;
    expect(await must("2. Run side by side", side, { block: 1 })).toContain(own);
  };
  await Promise.all([start(edge, "deployments"), start(office, "daemonsets")]);

  const shop = await edge.pod.request("https://shop.test/checkout");
  expect([shop.echo.app, shop.headers["x-edge"], shop.certificate.subject.CN]).toEqual(["pay", "public", "shop.test"]);
  expect([await statusOf(edge, "legacy.test/actuator"), await statusOf(edge, "admin.test", { from: STAFF })]).toEqual([
    403, 404,
  ]);
  expect((await edge.pod.request("/", { port: 5432 })).echo.app).toBe("web");
  const [inside, outside] = [
    await statusOf(office, "admin.test", { from: STAFF }),
    await statusOf(office, "admin.test"),
  ];
  expect([inside, outside, await statusOf(office, "legacy.test", { from: STAFF })]).toEqual([200, 403, 404]);
  expect(await statusOf(office, "/healthz")).toBe(200);
  expect([await addressesOf(PUBLIC), await addressesOf(INTERNAL)]).toEqual([
    [edge.nginx.address],
    [office.nginx.address],
  ]);
}, 120_000);

test("on the node's port 80, HAProxy runs as the pod's user, and can only bind", async () => {
  const status = readFileSync(`/proc/${office.pod.pidIn("haproxy", 1)}/status`, "utf8");
  expect([office.pod.portOf("http"), /^CapEff:\s+0*(\w+)/m.exec(status)[1]]).toEqual([80, "400"]);
  expect((await office.pod.exec("haproxy", ["stat", "-c", "%u", "/var/lib/hawser/master.sock"])).lines).toEqual(["99"]);
});

test("in warn-only mode, an older Ingress that is edited does not take another's host", async () => {
  await edge.helm.run("deployments/hawser-webhook");
  await edge.helm.publish("hawser-webhook");
  const thief = created("legacy", { host: "young.test" });
  await expect.poll(async () => (await kubernetes.submit(thief, "--dry-run=server")).text).toMatch(/would be refused/);
  await kubernetes.apply(thief);
  await expect.poll(() => statusOf(edge, "legacy.test")).toBe(404);
  expect((await edge.pod.request("young.test")).echo.app).toBe("pay");
  const { text } = await follow("2. Run side by side", edge, { block: 1 });
  expect(text).toMatch(/Ingress pay\/young: unchanged.*Ingress default\/legacy: blocking/s);
  await kubernetes.apply(created("legacy"));
  await expect.poll(() => statusOf(edge, "legacy.test")).toBe(200);
});

test("compare finds each pair alike, and tells the wrong release from the right one", async () => {
  await Promise.all([must("3. Compare", edge), must("3. Compare", office)]);
  const { status, text } = await follow("3. Compare", { ...office, front: edge.front });
  expect([status, text]).toEqual([1, expect.stringMatching(/default\/admin: differs.*was 403, now 404/s)]);
});

test("the cutover moves one installation's addresses, and can be undone", async () => {
  await must("4. Cut over", edge);
  await expect.poll(() => addressesOf(PUBLIC)).toEqual([edge.front]);
  expect(await addressesOf(INTERNAL)).toEqual([office.nginx.address]);

  await must("Rolling back", edge);
  await Promise.all(PUBLIC.map((one) => setAddress(pathOf(one), edge.nginx.address)));
  await kubernetes.apply(created("later"));
  await expect.poll(() => statusOf(edge, "later.test")).toBe(200);
  expect(await addressesOf(PUBLIC)).toEqual([edge.nginx.address]);
  await must("4. Cut over", edge);
  await expect.poll(() => addressesOf(PUBLIC)).toEqual([edge.front]);
}, 120_000);

test("the old Service keeps its address, leads to hawser, and outlives its release", async () => {
  const path = `${office.helm.path}/services/controller`;
  const { uid } = (await api("GET", path)).metadata;
  await must("Keeping the address", office);
  await office.pod.stop();
  office.pod = await office.helm.run("daemonsets/hawser-office-haproxy");
  await must("Keeping the address", office, { block: 1 });
  await must("1. Audit", office);
  await must("5. Remove ingress-nginx", office);
  await must("1. Audit", office);

  await office.helm.publish("controller");
  const { endpoints, ports } = await api(
    "GET",
    "/apis/discovery.k8s.io/v1/namespaces/office/endpointslices/controller",
  );
  const answer = await send(endpoints[0].addresses[0], "admin.test", { port: ports[0].port, from: STAFF });
  expect([(await api("GET", path)).metadata.uid, answer.status]).toEqual([uid, 200]);
  await api("PATCH", `${pathOf(INTERNAL[0])}/status`, { status: { loadBalancer: null } });
  await expect.poll(() => addressesOf(INTERNAL)).toEqual([office.nginx.address]);
}, 120_000);

test("the class is taken over only once the old one is gone, and traffic goes on", async () => {
  const { text } = await kubernetes.kubectl([
    "patch",
    "ingressclass",
    "nginx",
    "-p",
    '{"spec":{"controller":"hawser.dev/controller"}}',
  ]);
  expect(text).toContain("field is immutable");

  const [seen, removal] = [new Set(), must("5. Remove ingress-nginx", edge, { env: { IS_DEFAULT: "true" } })];
  let isDone = false;
  const done = () => (isDone = true);
  removal.then(done, done);
  while (!isDone) {
    const { status, headers } = await edge.pod.request("https://shop.test");
    seen.add(`${status} ${headers["x-edge"]}`);
    await sleep(10);
  }
  await removal;
  expect([...seen]).toEqual(["200 public"]);

  expect((await api("GET", "/apis/networking.k8s.io/v1/ingressclasses/nginx")).spec.controller).toBe(
    "hawser.dev/controller",
  );
  await kubernetes.apply(ingress("classless", { className: null }));
  await expect.poll(() => statusOf(edge, "classless.test")).toBe(200);
  expect((await edge.pod.request("/", { port: 5432 })).echo.app).toBe("web");
  const bad = created("bad", { nginx: { "proxy-body-size": "lots" } });
  await expect.poll(async () => (await kubernetes.submit(bad, "--dry-run=server")).text).toMatch(/denied the request/);
}, 120_000);

test("no command of the manual was left out", () => {
  expect([...BLOCKS.values()].flat().filter((block) => !ran.has(block))).toEqual([]);
});
