// What release 0.1.0 stored must go on serving, although some of it would be refused today.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  answers,
  clusterAgent,
  configMap,
  controllerMap,
  forThisTest,
  ingress,
  useCluster,
  Webhook,
} from "../../lab/cluster-suite.js";

const lab = useCluster();
const DEAD = { name: "dead", namespaces: ["team-{a,b}"], denyAnnotations: ["*/ssl-redirect"] };
const LIVE = { name: "live", denyAnnotations: ["*/rewrite-target"] };
const settings = (more) => ({ classes: { hawser: "standard", old: "standard" }, policies: [DEAD, LIVE], ...more });
const stored = controllerMap(settings(), { "block-user-agents": "robot" });
const lastGood = (data) =>
  configMap(
    "hawser-last-good",
    { "last-good.json": JSON.stringify({ format: 1, configMap: data, rules: { guards: {} } }) },
    { namespace: "hawser" },
  );
const shop = ingress("shop", { className: "old" });
const startAgent = async (args) => forThisTest((await clusterAgent(lab.kubernetes, args)).start());

async function expectWhole(agent) {
  const robot = { headers: { "user-agent": "robot" } };
  expect([await agent.status("shop.test"), await agent.status("shop.test", robot)]).toEqual([200, 403]);
}

test("a settings file with a glob that can match nothing still starts the agent", async () => {
  await lab.kubernetes.apply(lastGood({}), controllerMap(), shop);
  const agent = await clusterAgent(lab.kubernetes);
  const file = join(agent.folder, "settings.yaml");
  writeFileSync(file, JSON.stringify(settings()));
  agent.args.push("--settings", file);
  await forThisTest(agent.start());
  expect(await agent.status("shop.test")).toBe(200);
  expect(await agent.finding("InvalidSettings")).toContain("no namespace can match");
});

test("last good settings with such a glob serve while the stored ones are bad", async () => {
  await lab.kubernetes.apply(lastGood(stored.data), controllerMap("policies: none"), shop);
  await expectWhole(await startAgent());
});

test("stored settings with such a glob are reported, serve, and can be edited, but take no new one", async () => {
  const { kubernetes } = lab;
  await kubernetes.apply(lastGood(stored.data), stored, shop, ingress("new", { className: "new" }));
  const agent = await startAgent();
  await expectWhole(agent);
  expect(await agent.finding("InvalidSettings")).toContain("team-{a,b}");
  await forThisTest(new Webhook(kubernetes).start());
  const moved = ingress("moved", { className: "old", nginx: { "rewrite-target": "/" } });
  expect((await kubernetes.submit(moved)).text).toMatch(/denied the request.*policy live/s);

  await kubernetes.apply(
    controllerMap(settings({ classes: { hawser: "standard", old: "standard", new: "standard" } })),
  );
  await answers(agent, "new.test");
  const worse = controllerMap(settings({ policies: [DEAD, { ...LIVE, names: ["a?"] }] }));
  expect((await kubernetes.submit(worse)).text).toMatch(/denied the request.*can match "a\?"/s);
});
