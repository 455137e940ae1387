import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, test } from "vitest";
import { controllerMap, forThisTest, HAPROXIES, ingress, service, startApp, useProxy } from "../../lab/suite.js";
import { keptAlive } from "./support.js";

const SECONDS = 3;

describe.each(HAPROXIES)("connections to pods on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: [controllerMap({ tune: { threads: 2 }, reload: { minInterval: 1 } })] });

  /** Serves `name.test` from a pod that counts its connections. */
  async function countingPod(name, nginx) {
    const counts = { opened: 0, open: 0, mostOpen: 0 };
    const server = createServer((request, response) => request.resume().on("end", () => response.end()));
    server.on("connection", async (socket) => {
      counts.opened += 1;
      counts.mostOpen = Math.max(counts.mostOpen, ++counts.open);
      await once(socket, "close").catch(() => {});
      counts.open -= 1;
    });
    await lab.proxy.apply(
      service(name, await forThisTest(startApp(name, { server }))),
      ingress(name, { service: name, nginx }),
    );
    return counts;
  }

  test.each([
    ["usual", 40, {}],
    ["wary", 2, { "proxy-next-upstream": "error" }],
  ])("POSTs on the %s route renew them each second, not for each request", async (name, clients, nginx) => {
    const counts = await countingPod(name, nginx);
    const seconds = new Set();
    let requests = 0;
    async function keepPosting() {
      for (const ask = keptAlive(lab.proxy); seconds.size <= SECONDS; requests += 1) {
        const { status, headers } = await ask(`${name}.test`, { body: "x" });
        expect(status).toBe(200);
        seconds.add(headers.date);
      }
    }
    await Promise.all(Array.from({ length: clients }, keepPosting));
    // The purge of a past second's connections may take current ones along.
    const allowed = 2 * clients * (seconds.size + 1);
    expect(requests).toBeGreaterThan(allowed);
    expect(counts.opened).toBeLessThanOrEqual(allowed);
  });

  test.each([
    ["reusing", 8, {}],
    ["unretried", 40, { "proxy-next-upstream": "error" }],
  ])("clients that send one request each leave the %s route's pod at most %i", async (name, most, nginx) => {
    const counts = await countingPod(name, nginx);
    for (let turn = 0; turn < 200; turn += 1) expect(await lab.proxy.status(`${name}.test`)).toBe(200);
    expect(counts.mostOpen).toBeLessThanOrEqual(most);
  });
});
