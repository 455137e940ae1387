// The API server fails at single Secrets and ConfigMaps.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, expect, test } from "vitest";
import { startFaultyApi } from "../../lab/cluster-faults.js";
import {
  answers,
  certificate,
  clusterAgent,
  configMap,
  controllerMap,
  forThisTest,
  HEALTH_PORT,
  ingress,
  STATUS_PORT,
  secret,
  service,
  startApp,
  tlsSecret,
  useCluster,
} from "../../lab/cluster-suite.js";

const lab = useCluster();
const apply = (...objects) => lab.kubernetes.apply(...objects);
const password = (name) => secret(name, { auth: "ann:{PLAIN}opensesame", unrelated: "not-for-haproxy" });
const locked = (name, more) => ingress(name, { nginx: { "auth-type": "basic", "auth-secret": name }, ...more });
const AS_ANN = { headers: { authorization: `Basic ${btoa("ann:opensesame")}` } };
let api;
let agent;

beforeAll(async () => {
  api = await startFaultyApi(lab.kubernetes);
  await apply(
    controllerMap({}, { "add-headers": "hawser/headers" }),
    configMap("headers", { "x-from": "the map" }, { namespace: "hawser" }),
    tlsSecret("shop-tls", certificate("shop.test")),
    password("shop"),
    locked("shop", { tls: "shop-tls" }),
    ingress("open"),
  );
  agent = await (await clusterAgent(lab.kubernetes, [], api.port)).start();
  return () => Promise.all([agent.stop(), api.stop()]);
});
afterEach(() => api.mend());

async function expectEndpointsToFollow(name) {
  const pod = await forThisTest(startApp(name));
  await apply(service(name, pod), ingress(name, { service: name }));
  await answers(agent, `${name}.test`);
}

test.each([429, 504, "hang"])(
  "a new Secret that gets %s closes only its own route, until it is read",
  async (fault) => {
    const name = `locked-${fault}`;
    await apply(password(name));
    await expectEndpointsToFollow(`before-${fault}`);
    api.faults.set(new RegExp(`/secrets/${name}`), fault);
    await apply(locked(name));
    await expectEndpointsToFollow(`after-${fault}`);
    expect(await agent.status(`${name}.test`)).toBe(503);
    api.mend();
    await answers(agent, `${name}.test`, 401);
  },
);

test("more hanging Secrets than are fetched at once keep no other from being read", async () => {
  await apply(password("sound"));
  api.faults.set(/\/secrets\/stuck-/, "hang");
  const tls = Array.from({ length: 20 }, (_, number) => ({ hosts: ["stuck.test"], secretName: `stuck-${number}` }));
  await apply(ingress("stuck", { spec: { tls } }), locked("sound"));
  await expect.poll(() => agent.status("sound.test")).toBe(401);
  await lab.kubernetes.remove(ingress("stuck"));
});

test("a host keeps its certificate until the Secret that replaces it is read", async () => {
  const served = async () => (await agent.request("https://moved.test")).certificate.subject.CN;
  const named = (name) => tlsSecret(name, certificate(name, { names: ["moved.test"] }));
  await apply(named("first"), named("second"), ingress("moved", { tls: "first" }));
  await expect.poll(served).toBe("first");
  api.faults.set(/\/secrets\/second/, 429);
  await apply(ingress("moved", { tls: "second" }));
  await expectEndpointsToFollow("after-the-move");
  expect(await served()).toBe("first");
  api.mend();
  await expect.poll(served).toBe("second");
});

test("an agent that restarts while nothing can be read keeps certificates, passwords and headers", async () => {
  const saved = () => readFileSync(join(agent.stateDir, "referenced.json"), "utf8");
  await expect.poll(saved).toContain("default/sound");
  expect(saved()).not.toContain("not-for-haproxy");
  await answers(agent, "stuck.test", 404);
  await agent.process.kill("SIGTERM");
  api.faults.set(/\/secrets\//, 429).set(/\/configmaps\//, "hang");
  await agent.start();
  await expectEndpointsToFollow("restarted");
  const { status, headers, certificate: served } = await agent.request("https://shop.test", AS_ANN);
  expect([status, headers["x-from"], served.subject.CN]).toEqual([200, "the map", "shop.test"]);
  expect(await agent.status("https://shop.test")).toBe(401);
});

test("a new pod waits while no Secret can be read, and starts without a single one", async () => {
  api.faults.set(/\/secrets\/shop$/, 504).set(/\/secrets\/./, 429);
  const pod = await forThisTest(clusterAgent(lab.kubernetes, [], api.port));
  pod.launch();
  await pod.until("a second probe", () => api.refused.filter((path) => path.endsWith("hawser-probe")).length > 1);
  expect(await pod.status("/ready", { port: STATUS_PORT })).toBe(503);
  api.faults.delete([...api.faults.keys()][1]);
  await pod.until("readiness", async () => (await pod.status("/readyz", { port: HEALTH_PORT })) === 200);
  expect([await pod.status("open.test"), await pod.status("https://shop.test", AS_ANN)]).toEqual([200, 503]);
});
