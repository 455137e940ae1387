import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  certificate,
  controllerMap,
  expectNoReload,
  forThisTest,
  ingress,
  service,
  startApp,
  tlsSecret,
  useProxy,
  validationRules,
} from "../../lab/suite.js";

const PACED = { reload: { minInterval: "1h" } };
const rules = validationRules({
  deny: { type: "string", rule: "true", template: "http-request deny deny_status {{.}}" },
});
const issue = (label) => tlsSecret("site", certificate(label, { names: ["site.test"] }));

const lab = useProxy({
  objects: [controllerMap(PACED), rules, ingress("site", { tls: "site" }), issue("first"), ingress("doomed")],
});
const statuses = (...urls) => Promise.all(urls.map((url) => lab.proxy.status(url)));

/** The marker would wait with the change, so the agent's own count tells that it has been taken up. */
async function storeAndSee(...objects) {
  const passes = () => lab.proxy.metric("hawser_reconcile_seconds_count");
  const before = await passes();
  lab.proxy.store(...objects);
  await expect.poll(passes).toBeGreaterThan(before);
}

test("while one Ingress waits for a reload, others come and go, and none overtakes it on its host", () =>
  expectNoReload(lab.proxy, async () => {
    const guarded = service("guarded", lab.web, { annotations: { "backend.example.com/deny": "403" } });
    await storeAndSee(guarded, ingress("admin", { host: "shop.test", paths: ["/admin"], service: "guarded" }));
    await storeAndSee(ingress("shop"));
    await storeAndSee(ingress("new", { nginx: { "denylist-source-range": "198.19.6.6" } }));
    lab.proxy.objects.delete("Ingress default doomed");
    await storeAndSee();
    expect(await statuses("new.test", "doomed.test", "shop.test/admin")).toEqual([200, 404, 404]);
    expect(await lab.proxy.status("new.test", { from: "198.19.6.6" })).toBe(403);
    expect(await lab.proxy.metric("hawser_in_sync")).toBe(0);
  }));

test("while the shared configuration waits, pods and certificates change, and routes wait until the reload", async () => {
  const moved = await forThisTest(startApp("moved"));
  const changed = { timeouts: { client: "31s" } };
  await expectNoReload(lab.proxy, async () => {
    await storeAndSee(controllerMap({ ...PACED, ...changed }));
    await storeAndSee(service("web", { ...moved, name: "web" }), issue("second"), ingress("late"));
    expect(await lab.proxy.request("https://site.test")).toMatchObject({
      echo: { app: "moved" },
      certificate: { subject: { CN: "second" } },
    });
    expect(await statuses("late.test")).toEqual([404]);
  });
  await lab.proxy.apply(controllerMap({ reload: { minInterval: 1 }, ...changed }));
  expect(await statuses("late.test", "shop.test", "shop.test/admin", "doomed.test")).toEqual([200, 200, 403, 404]);
});

test("pods move during a reload that is held up, also where the backend changes, and the new worker has them", async () => {
  const { proxy } = lab;
  const moved = await forThisTest(startApp("latest"));
  const master = Number(readFileSync(join(proxy.stateDir, "haproxy.pid"), "utf8"));
  const [reloads, app] = [await proxy.reloads(), async () => (await proxy.request("late.test")).echo?.app];
  const begun = () => proxy.lines.filter((line) => line.includes("reloading HAProxy")).length;
  const before = begun();
  process.kill(master, "SIGSTOP");
  try {
    proxy.store(controllerMap({ reload: { minInterval: 1 } }), ingress("late", { nginx: { affinity: "cookie" } }));
    await expect.poll(() => existsSync(join(proxy.stateDir, "untried"))).toBe(true);
    proxy.store(service("web", { ...moved, name: "web" }));
    await expect.poll(app).toBe("latest");
    expect((await proxy.request("late.test")).headers["set-cookie"]).toBeUndefined();
  } finally {
    process.kill(master, "SIGCONT");
  }
  await proxy.settled();
  expect(await proxy.request("late.test")).toMatchObject({
    echo: { app: "latest" },
    headers: { "set-cookie": expect.anything() },
  });
  expect([(await proxy.reloads()) - reloads, begun() - before]).toEqual([1, 1]);
});
