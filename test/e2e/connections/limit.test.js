import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  controllerMap,
  FolderAgent,
  forThisTest,
  freshAddress,
  HAPROXIES,
  nginxIngress,
  STATUS_PORT,
  service,
  startApp,
} from "../../lab/suite.js";
import { startWaf } from "../../lab/waf.js";
import { keptAlive } from "./support.js";

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  /** `files` is what the container allows HAProxy. */
  async function startLimited({ files, tune, passthrough }) {
    const web = await forThisTest(startApp("web"));
    const proxy = await forThisTest(new FolderAgent(await freshAddress(), { haproxy }));
    if (files) {
      proxy.haproxy = join(proxy.folder, "haproxy");
      writeFileSync(proxy.haproxy, `#!/bin/sh\nulimit -n ${files}\nexec ${haproxy} "$@"\n`, { mode: 0o755 });
    }
    proxy.store(
      controllerMap({ tune: { threads: 2, ...tune }, timeouts: { httpRequest: "5m" }, waf: { timeout: "20s" } }),
      service("web", web),
      nginxIngress("plain"),
      nginxIngress("auth", { nginx: { "auth-url": "http://web.default.svc/" } }),
      nginxIngress("self", { nginx: { "auth-url": "http://$host/check" } }),
      nginxIngress("check", { host: "self.test", paths: ["/check"] }),
      nginxIngress("pages", { nginx: { "custom-http-errors": "504", "default-backend": "web" } }),
      nginxIngress("mirror", { nginx: { "mirror-target": "http://web.default.svc/copy" } }),
      nginxIngress("waf", { nginx: { "enable-modsecurity": "true", "modsecurity-snippet": "SecRuleEngine On" } }),
      passthrough ? nginxIngress("relayed", { nginx: { "ssl-passthrough": "true" } }) : [],
    );
    await proxy.start();
    await forThisTest(startWaf(proxy));
    const accepted = keptAlive(proxy);
    expect((await accepted("plain.test")).status).toBe(200);
    return { proxy, accepted, web };
  }

  function crowd(proxy, port, count) {
    const sockets = Array.from({ length: count }, () =>
      connect(port, proxy.address)
        .on("error", () => {})
        .resume(),
    );
    onTestFinished(() => sockets.map((socket) => socket.destroy()));
    return sockets;
  }

  const held = async (proxy) => Number(/^CurrConns: (\d+)/m.exec(await proxy.runtimeApi("show info"))[1]);

  async function expectReserve({ proxy, accepted, web }) {
    expect(await proxy.status("/healthz", { port: STATUS_PORT })).toBe(200);
    for (const host of ["auth", "self", "pages", "mirror", "waf"]) {
      expect([host, (await accepted(`${host}.test`, { body: ["x", "y"] })).status]).toEqual([host, 200]);
    }
    await expect.poll(() => web.requests.map(({ url }) => url)).toContain("/copy");
    await proxy.apply(nginxIngress("plain", { nginx: { "denylist-source-range": "0.0.0.0/0" } }));
    expect((await accepted("plain.test")).status).toBe(403);
  }

  test.each([false, true])("at tune.maxConnections only new clients wait (passthrough: %s)", async (passthrough) => {
    const limited = await startLimited({ tune: { maxConnections: 10 }, passthrough });
    const { proxy } = limited;
    const sockets = [...crowd(proxy, 80, 12), ...crowd(proxy, 443, 12)];
    await Promise.all(sockets.map((socket) => once(socket, "connect")));
    await expect.poll(() => held(proxy)).toBe(20);
    const waiting = proxy.status("auth.test/waiting");
    await expectReserve(limited);
    expect(proxy.accessLog().map(({ path }) => path)).not.toContain("/waiting");
    for (const socket of sockets) socket.destroy();
    expect(await waiting).toBe(200);
  });

  test("at HAProxy's own limit only new clients are turned away", async () => {
    const limited = await startLimited({ files: 500 });
    const { proxy } = limited;
    const sockets = [...crowd(proxy, 80, 150), ...crowd(proxy, 443, 150)];
    await expect.poll(() => sockets.filter(({ closed }) => closed).length).toBeGreaterThan(150);
    await expectReserve(limited);
    for (const socket of sockets) socket.destroy();
    await expect.poll(() => proxy.status("auth.test")).toBe(200);
  });
});
