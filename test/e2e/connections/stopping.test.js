// The chart's start script, around an HAProxy that the agent does not start itself.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT } from "../../lab/prerequisites.js";
import {
  FolderAgent,
  forThisTest,
  freshAddress,
  HAPROXIES,
  nginxIngress,
  service,
  start,
  startApp,
} from "../../lab/suite.js";
import { keptAlive, openHttp2, overHttp2 } from "./support.js";

const SCRIPT = readFileSync(join(ROOT, "deploy/chart/files/haproxy.sh"), "utf8");

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  async function startPod() {
    const web = await forThisTest(startApp("web"));
    const proxy = await forThisTest(new FolderAgent(await freshAddress(), { haproxy: "" }));
    const { stateDir, lines } = proxy;
    proxy.store(
      service("web", web),
      nginxIngress("plain"),
      nginxIngress("guarded", { nginx: { "auth-url": "http://web.default.svc/" } }),
    );
    const command = [haproxy, "-W", "-db", "-S", `${stateDir}/master.sock`, "-f", `${stateDir}/haproxy.cfg`];
    const script = SCRIPT.replace("/var/lib/hawser", stateDir);
    const container = await forThisTest(start("sh", ["-c", script, "sh", ...command], { lines }));
    await proxy.start();
    // As in the chart, the agent goes first.
    await proxy.process.kill("SIGTERM");
    return { proxy, container };
  }

  test("a pod that stops answers each kept-alive client once more, with all its inner hops", async () => {
    const { proxy, container } = await startPod();
    const [guarded, metered] = [keptAlive(proxy), keptAlive(proxy)];
    for (const ask of [guarded, metered]) expect((await ask("plain.test")).status).toBe(200);
    // It gets its GOAWAY from the soft stop, so it must not hold that up.
    await overHttp2(await openHttp2(proxy), "plain.test", "/");

    const ending = container.kill("SIGTERM");
    const inUse = () => existsSync(join(proxy.stateDir, "in-use"));
    await proxy.until("HAProxy to ask for time", inUse);
    const last = { status: 200, headers: { connection: "close" } };
    expect(await guarded("guarded.test", { body: "x" })).toMatchObject(last);
    expect(await metered("plain.test", { body: ["x", "y"] })).toMatchObject(last);
    await ending;
    expect((await container.exited)[0]).toBe(0);
  });

  test("a bare soft stop answers a kept-alive client too", async () => {
    const { proxy, container } = await startPod();
    const ask = keptAlive(proxy);
    expect((await ask("plain.test")).status).toBe(200);
    process.kill(Number(/^(\d+)\s+master/m.exec(await proxy.master("show proc"))[1]), "SIGUSR1");
    await expect.poll(() => proxy.status("plain.test").catch(({ code }) => code)).toBe("ECONNREFUSED");
    expect(await ask("plain.test", { body: "x" })).toMatchObject({ status: 200, headers: { connection: "close" } });
    expect((await container.exited)[0]).toBe(0);
  });
});
