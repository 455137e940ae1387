// A migration's warn-only step: the webhook refuses nothing, and status writes are off.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseRecord } from "../../../shared/app/owners-record.ts";
import {
  clusterAgent,
  controllerMap,
  HAWSER,
  ingress,
  namespace,
  readers,
  service,
  startApp,
  useCluster,
} from "../../lab/cluster-suite.js";

const lab = useCluster({ agent: ["--lease-duration=1s"], webhook: [] });
const { get, events } = readers(lab);
const agents = [];
// Names begin with "a", so these also win a tie within the second of their creation.
const elder = (name, options) => ingress(name, { namespace: "attic", ...options });
const record = async () => (await get("/api/v1/namespaces/hawser/configmaps/hawser-owners"))?.data.owners;
const appOn = async (agent, url) => (await agent.request(url)).echo?.app;
const serves = (agent, url, app) => agent.until(`${app} on ${url}`, async () => (await appOn(agent, url)) === app);

async function newPod() {
  agents.push(await clusterAgent(lab.kubernetes));
  return agents.at(-1).start();
}

/** Waits for the record to have this many holdings. */
function recorded(count) {
  return lab.agent.until(`${count} holdings`, async () => parseRecord(await record())?.marks.length === count);
}

beforeAll(async () => {
  lab.attic = await startApp("attic");
  await lab.kubernetes.apply(
    controllerMap({ admission: { mode: "warn" }, statusPatches: { enabled: false } }),
    namespace("attic"),
    service("web", lab.attic, { namespace: "attic" }),
    elder("edited"),
    elder("sleeper", { className: "other", host: "bank.test" }),
    ingress("shop"),
    ingress("bank"),
  );
  await lab.webhook.until("warn-only mode", async () => (await lab.webhook.probe()) === "admitted");
  await recorded(3);
});
afterAll(async () => {
  lab.attic?.stop();
  await Promise.all(agents.map((agent) => agent.stop()));
});

test("an older Ingress that is edited to claim a host is warned and told, and the holder is not", async () => {
  const warning = await lab.kubernetes.apply(elder("edited", { host: "shop.test" }));
  expect(warning).toContain("would be refused: [HostConflict]");
  await expect
    .poll(() => events("edited"))
    .toMatchObject([{ reason: "HostConflict", message: expect.stringContaining("Ingress default/shop") }]);
  expect(await appOn(lab.agent, "shop.test")).toBe("web");

  const update = await lab.kubernetes.apply(ingress("shop", { paths: ["/", "/cart"] }));
  expect(update).toBe("ingress.networking.k8s.io/shop configured\n");
  expect(await events("shop")).toEqual([]);
});

test("a deleted record is written again", async () => {
  await recorded(2);
  const before = await record();
  await lab.kubernetes.api("DELETE", "/api/v1/namespaces/hawser/configmaps/hawser-owners");
  await expect.poll(record).toBe(before);
});

test("new pods agree, also on a change of class that was made while no agent ran", async () => {
  await lab.agent.stop();
  await lab.kubernetes.apply(elder("sleeper", { host: "bank.test" }));
  for (const agent of [await newPod(), await newPod()]) {
    expect([await appOn(agent, "shop.test"), await appOn(agent, "bank.test")]).toEqual(["web", "web"]);
    expect(await agent.finding("HostConflict", "sleeper")).toContain("Ingress default/bank");
  }
});

test("explain and migrate name the same owner", async () => {
  const hawser = (...args) =>
    promisify(execFile)(process.execPath, [HAWSER, ...args, "--kubeconfig", lab.kubernetes.kubeconfig, "--format=json"])
      .catch((failure) => failure)
      .then(({ stdout }) => stdout);
  const [explained, report] = await Promise.all([hawser("explain", "http://shop.test/"), hawser("migrate")]);
  expect(JSON.parse(explained).route.ingress).toBe("default/shop");
  const blocked = JSON.parse(report).objects.filter(({ verdict }) => verdict === "blocking");
  expect(blocked.map(({ namespace, name }) => `${namespace}/${name}`)).toEqual(["attic/edited", "attic/sleeper"]);
});

test("when the holder leaves, the next claimant gets the host, and keeps it", async () => {
  const before = await record();
  await lab.kubernetes.apply(ingress("shop", { host: "moved.test" }));
  for (const agent of agents) await serves(agent, "shop.test", "attic");
  await expect.poll(record).not.toBe(before);
  await lab.kubernetes.apply(ingress("shop"));
  for (const agent of agents) {
    expect(await agent.finding("HostConflict", "default/shop")).toContain("Ingress attic/edited");
    expect(await appOn(agent, "shop.test")).toBe("attic");
  }
});
