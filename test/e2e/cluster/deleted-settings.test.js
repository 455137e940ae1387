import { expect, test } from "vitest";
import {
  answers,
  clusterAgent,
  controllerMap,
  forThisTest,
  ingress,
  readers,
  STATUS_PORT,
  useCluster,
  Webhook,
} from "../../lab/cluster-suite.js";

const lab = useCluster();
const { get, events } = readers(lab);

test("bad first settings give an Event and no ready pod, and good ones outlive their ConfigMap", async () => {
  const { kubernetes } = lab;
  await kubernetes.apply(controllerMap("policies: none"), ingress("shop"));
  const first = await forThisTest(clusterAgent(kubernetes));
  first.launch();
  await expect.poll(async () => (await events("hawser")).map(({ reason }) => reason)).toContain("NoUsableSettings");
  expect([await first.status("/ready", { port: STATUS_PORT }), await first.status("shop.test")]).toEqual([503, 503]);

  const policies = [{ name: "plain", denyAnnotations: ["*/rewrite-target"] }];
  const good = controllerMap({ policies }, { "allowlist-source-range": "192.0.2.0/24" });
  await kubernetes.apply(good);
  await answers(first, "shop.test", 403);
  await expect.poll(async () => (await get("/api/v1/namespaces/hawser/configmaps/hawser-last-good")).data).toBeTruthy();

  await kubernetes.remove(good);
  await first.finding("SettingsDeleted");
  const second = await forThisTest((await clusterAgent(kubernetes)).start());
  expect([await first.status("shop.test"), await second.status("shop.test")]).toEqual([403, 403]);
  await forThisTest(new Webhook(kubernetes).start());
  const { text } = await kubernetes.submit(ingress("moved", { nginx: { "rewrite-target": "/" } }));
  expect(text).toMatch(/denied the request.*policy plain/s);
});
