import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  configMap,
  controllerMap,
  forThisTest,
  HAPROXIES,
  ingress,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";

const SETTINGS = { reload: { minInterval: 1 }, nginx: { tcpServicesConfigMap: "default/tcp" } };
const settings = (seconds) => controllerMap({ ...SETTINGS, timeouts: { client: `${seconds}s` } });
const masterOf = ({ stateDir }) => Number(readFileSync(join(stateDir, "haproxy.pid"), "utf8"));
/** The pods' names are those of their EndpointSlices, so each pair replaces the last. */
const twoPods = (app) => Promise.all(["a", "b"].map(async (name) => ({ ...(await forThisTest(startApp(app))), name })));

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [settings(30), ingress("shop", { service: "shop" }), configMap("tcp", { 2222: "default/shop:80" })],
  });

  test.each([
    ["HTTP", 80],
    ["TCP", 2222],
  ])("pods that are all replaced while a new worker loads cost no %s client", async (_, port) => {
    const { proxy } = lab;
    const master = masterOf(proxy);
    const app = async () => (await proxy.request("shop.test", { port })).echo?.app;
    let pods = await twoPods("first");
    await proxy.apply(settings(30), service("shop", pods));
    const statuses = [];
    for (let round = 1; round <= 3; round += 1) {
      const [leaving, name] = [pods, `round${round}`];
      pods = await twoPods(name);
      process.kill(master, "SIGSTOP");
      try {
        proxy.store(settings(30 + round));
        await expect.poll(() => existsSync(join(proxy.stateDir, "untried"))).toBe(true);
        proxy.store(service("shop", pods));
        // Both old pods must have left the rotation before they stop.
        await expect.poll(() => Promise.all([1, 2, 3, 4].map(app))).toEqual(Array(4).fill(name));
        await Promise.all(leaving.map((pod) => pod.stop()));
      } finally {
        process.kill(master, "SIGCONT");
      }
      let isSettled = false;
      async function keepAsking() {
        while (!isSettled) statuses.push(await proxy.status("shop.test", { port }).catch(({ code }) => code));
      }
      await Promise.all([proxy.settled().finally(() => (isSettled = true)), ...Array.from({ length: 8 }, keepAsking)]);
    }
    expect(new Set(statuses)).toEqual(new Set([200]));
  });

  test("without an agent, a new worker serves its clients all the same", async () => {
    const { proxy } = lab;
    await proxy.apply(settings(40), service("shop", await twoPods("lasting")));
    await proxy.process.kill("SIGTERM");
    const worker = async () => /^Pid: (\d+)/m.exec(await proxy.runtimeApi("show info").catch(() => ""))?.[1];
    const before = await worker();
    process.kill(masterOf(proxy), "SIGUSR2");
    await proxy.until("a new worker", async () => ![before, undefined].includes(await worker()));
    await expect.poll(() => proxy.status("shop.test")).toBe(200);
    await expect.poll(() => proxy.runtimeApi("show map maps/worker.map")).toContain("caught_up");
  });
});
