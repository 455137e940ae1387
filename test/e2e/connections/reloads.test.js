import { once } from "node:events";
import https from "node:https";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import {
  CLIENT,
  controllerMap,
  forThisTest,
  HAPROXIES,
  ingress,
  nginxIngress,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";
import { keptAlive } from "./support.js";

const SETTINGS = { reload: { minInterval: "1ms" }, timeouts: { connect: "3s" } };

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: [controllerMap(SETTINGS), ingress("plain"), nginxIngress("metered")] });
  let turn = 0;
  async function reload(...objects) {
    const before = await lab.proxy.reloads();
    turn += 1;
    await lab.proxy.apply(controllerMap({ ...SETTINGS, rateLimits: { maxClients: 1000 + turn } }), ...objects);
    expect(await lab.proxy.reloads()).toBeGreaterThan(before);
  }

  test("no POST on a kept-alive connection is lost or repeated", async () => {
    const outcomes = [];
    let isRunning = true;
    lab.web.requests.length = 0;
    const clients = Array.from({ length: 8 }, async (_, n) => {
      const ask = keptAlive(lab.proxy);
      const [url, body] = n % 4 ? ["plain.test", "x"] : ["metered.test", ["x", "y"]];
      while (isRunning) outcomes.push((await ask(url, { body })).status);
    });
    try {
      for (let count = 0; count < 4; count += 1) await reload();
    } finally {
      isRunning = false;
    }
    await Promise.all(clients);
    expect(outcomes.filter((status) => status !== 200)).toEqual([]);
    expect(lab.web.requests.length).toBe(outcomes.length);
  });

  test("an idle connection's next request meets the new pods, as its own client's, and is its last", async () => {
    const [first, second] = [await startApp("first"), await forThisTest(startApp("second"))];
    await lab.proxy.apply(ingress("moving", { service: "moving" }), service("moving", first));
    const ask = keptAlive(lab.proxy);
    expect((await ask("moving.test")).echo.app).toBe("first");
    await reload();
    await lab.proxy.apply(service("moving", second));
    first.stop();
    expect(await ask("moving.test/next", { body: "x" })).toMatchObject({
      headers: { connection: "close" },
      echo: { app: "second", body: "x", headers: { "x-forwarded-for": CLIENT, "x-forwarded-proto": "http" } },
    });
    await ask("moving.test/last");
    await lab.proxy.logged({ path: "/last" });
    expect(lab.proxy.accessLog().filter(({ path }) => path === "/next")).toHaveLength(1);
    await expect.poll(() => lab.proxy.master("show proc")).not.toMatch(/# old workers\n\d/);
  });

  test.each(["TLSv1.2", "TLSv1.3"])(
    "an idle %s connection meets a guard that came with the reload",
    async (version) => {
      const told = { "configuration-snippet": 'proxy_set_header X-Tls "$ssl_protocol $ssl_server_name";' };
      await lab.proxy.apply(ingress("office"), ingress("told", { nginx: told }));
      const agents = [1, 2].map(() => new https.Agent({ keepAlive: true, maxVersion: version }));
      onTestFinished(() => agents.map((agent) => agent.destroy()));
      const office = () => lab.proxy.request("https://office.test", { agent: agents[0] });
      const tell = () => lab.proxy.request("https://told.test", { agent: agents[1] });
      expect((await office()).status).toBe(200);
      const { echo } = await tell();
      expect(echo.headers["x-tls"]).toBe(`${version} told.test`);
      await reload(ingress("office", { nginx: { "allowlist-source-range": "10.0.0.0/8" } }));
      expect(await office()).toMatchObject({ status: 403, headers: { connection: "close" } });
      expect(await tell()).toMatchObject({ echo, headers: { connection: "close" } });
    },
  );

  test("beyond the cap the oldest worker is ended, with its WebSockets and its idle connections", async () => {
    const { proxy } = lab;
    new WebSocketServer({ server: lab.web.server });
    const sockets = [];
    onTestFinished(() => sockets.map((socket) => socket.terminate()));
    await keptAlive(proxy)("plain.test");
    for (const client of ["31s", "32s", "33s"]) {
      sockets.push(new WebSocket(`ws://${proxy.address}/held`, { headers: { host: "plain.test" } }));
      await once(sockets.at(-1), "open");
      await proxy.apply(controllerMap({ reload: { ...SETTINGS.reload, maxOldWorkers: 2 }, timeouts: { client } }));
    }
    await proxy.logged({ path: "/held" });
    await expect.poll(async () => (await proxy.master("show proc")).match(/^\d+\s+worker/gm).length).toBe(1 + 2);
    await expect.poll(() => proxy.metric("hawser_old_workers")).toBe(2);
    expect(await proxy.metric("hawser_old_workers_ended_total")).toBe(1);
    expect(sockets.map(({ readyState }) => readyState)).toEqual([WebSocket.CLOSED, WebSocket.OPEN, WebSocket.OPEN]);
    expect(await proxy.status("plain.test")).toBe(200);
  });
});
