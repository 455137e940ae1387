import { createSocket } from "node:dgram";
import { once } from "node:events";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  CLIENT,
  controllerMap,
  freshAddress,
  HAPROXIES,
  HEALTH_PORT,
  ingress,
  STATUS_PORT,
  useProxy,
} from "../../lab/suite.js";

const FAST = { reload: { minInterval: 1 } };

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const fields = { tenant: "req.hdr(X-Tenant)", served_by: "res.hdr(x-echo),upper" };
  const lab = useProxy({
    haproxy,
    objects: [
      controllerMap({ ...FAST, accessLog: { fields } }),
      ingress("shop"),
      ingress("moved", { nginx: { "permanent-redirect": `https://new.test/${"long/".repeat(40)}` } }),
      ingress("closed", { nginx: { "allowlist-source-range": "192.0.2.1" } }),
    ],
  });
  const onStatus = (path, options) => lab.proxy.request(path, { port: STATUS_PORT, ...options });

  test("each request is one JSON record with its identity, timers and owner", async () => {
    await lab.proxy.request("shop.test/cart?token=secret", { headers: { "x-tenant": 'a"b\\c', "x-delay-ms": 30 } });
    const record = await lab.proxy.logged({ path: "/cart" });
    expect(record).toMatchObject({
      client_ip: CLIENT,
      frontend: "http",
      method: "GET",
      host: "shop.test",
      status: 200,
      backend: "default_shop_svc_web_80",
      server: "web",
      resource: "default/shop",
      namespace: "default",
      service: "web",
      denied_by: "",
      retries: 0,
      tenant: 'a"b\\c',
      served_by: "WEB",
    });
    expect(record.request_id).toMatch(/^[0-9a-f]{8}-[0-9a-f]{4}-7/);
    expect(new Date(record.time).toISOString()).toBe(record.time);
    expect(record.total_ms).toBeGreaterThanOrEqual(record.response_ms);
    expect(record.response_ms).toBeGreaterThan(0);
    expect(JSON.stringify(record)).not.toContain("secret");
  });

  test("a refusal names its guard", async () => {
    await lab.proxy.request("closed.test");
    expect(await lab.proxy.logged({ host: "closed.test" })).toMatchObject({
      status: 403,
      denied_by: "allowlist",
      resource: "default/closed",
    });
  });

  test("the status port has health and HAProxy's metrics; the traffic ports and the agent's have their own", async () => {
    expect([
      (await onStatus("/healthz")).status,
      (await onStatus("/ready")).status,
      (await onStatus("/else")).status,
    ]).toEqual([200, 200, 404]);
    expect((await onStatus("/metrics")).text).toMatch(
      /haproxy_backend_http_requests_total\{proxy="default_shop_svc_web_80"\} 1/,
    );
    expect(await lab.proxy.status("unknown.test/metrics")).toBe(404);
    expect(await lab.proxy.status("/healthz", { port: HEALTH_PORT })).toBe(200);
    expect(await lab.proxy.metric('hawser_reloads_total{result="loaded"}')).toBe(1);
  });

  test.each([
    { host: "closed.test", status: 403 },
    { host: "closed.test", status: 403, method: "HEAD" },
    { host: "unknown.test", status: 404 },
    { host: "moved.test", status: 301 },
    { host: "shop.test", status: 200 },
  ])("an answer's size is logged, whoever gave it: %j", async ({ host, status, method = "GET" }) => {
    const answer = await lab.proxy.request(`${host}/sized`, { method });
    const { bytes_out } = await lab.proxy.logged({ host, path: "/sized", method, status });
    const head = Object.entries(answer.headers).flat().join("").length;
    // HAProxy counts a head as it stores it: the names, the values and a status line.
    const statusLine = bytes_out - answer.bytes.length - head;
    expect(statusLine).toBeGreaterThan(0);
    expect(statusLine).toBeLessThan(50);
  });

  test("routing headers appear only when asked for; metrics can be limited to some networks", async () => {
    expect((await lab.proxy.request("shop.test")).headers).not.toHaveProperty("x-haproxy-backend");
    await lab.proxy.apply(
      controllerMap({
        ...FAST,
        diagnostics: { routingHeaders: { enabled: true } },
        metrics: { allowedSources: ["198.19.5.0/24"] },
      }),
    );
    expect((await lab.proxy.request("shop.test")).headers).toMatchObject({
      "x-haproxy-backend": "default_shop_svc_web_80",
      "x-haproxy-host-match": "shop.test",
      "x-haproxy-path-match": "BACKEND:default_shop_svc_web_80",
      "x-haproxy-path-match-qualifier": "BACKEND",
    });
    expect([(await onStatus("/metrics")).status, (await onStatus("/metrics", { from: "198.19.5.5" })).status]).toEqual([
      403, 200,
    ]);
  });

  test("a record is cut at maxLineBytes", async () => {
    await lab.proxy.apply(controllerMap({ ...FAST, accessLog: { maxLineBytes: 600 } }));
    await lab.proxy.request(`shop.test/${"long".repeat(500)}`);
    const line = await lab.proxy.until("the record", () => lab.proxy.lines.find((one) => one.includes("/longlong")));
    expect(line.length).toBeLessThanOrEqual(600);
  });

  test("after taking over from ingress-nginx, unknown hosts answer its health check", async () => {
    expect(await lab.proxy.status("unknown.test/healthz")).toBe(404);
    await lab.proxy.apply(controllerMap({ ...FAST, classes: { hawser: "standard", nginx: "ingress-nginx" } }));
    expect([await lab.proxy.status("unknown.test/healthz"), await lab.proxy.status("closed.test/healthz")]).toEqual([
      200, 403,
    ]);
  });

  test("records go to each target, and successes can be left out", async () => {
    const [address, received] = [await freshAddress(), []];
    const collector = createSocket("udp4", (message) => received.push(JSON.parse(message)));
    onTestFinished(() => collector.close());
    await once(collector.bind(514, address), "listening");
    const targets = [{ address: "stdout" }, { address: `${address}:514` }];
    await lab.proxy.apply(controllerMap({ ...FAST, accessLog: { targets, suppress: { successful: true } } }));
    await lab.proxy.request("shop.test/fine");
    await lab.proxy.request("shop.test/failed", { headers: { "x-status": 500 } });
    await lab.proxy.logged({ path: "/failed" });
    await expect.poll(() => received.map(({ path }) => path)).toEqual(["/failed"]);
  });
});

describe.each(HAPROXIES)("shm stats on $name", ({ haproxy, name }) => {
  const lab = useProxy({ haproxy, objects: [ingress("shop")] });

  test("counters survive a reload where HAProxy can keep them, and the setting does no harm elsewhere", async () => {
    const shmStats = { enabled: true, path: join(lab.proxy.folder, "stats"), maxObjects: 500 };
    await lab.proxy.apply(controllerMap({ ...FAST, shmStats }));
    for (const path of ["/1", "/2", "/3"]) await lab.proxy.request(`shop.test${path}`);
    await lab.proxy.apply(controllerMap({ ...FAST, shmStats, timeouts: { client: "31s" } }));
    const { text } = await lab.proxy.request("/metrics", { port: STATUS_PORT });
    const counted = [
      'frontend_http_requests_total{proxy="http"}',
      'server_sessions_total{proxy="default_shop_svc_web_80",server="web"}',
    ];
    for (const series of counted)
      expect(text.split("\n").find((line) => line.includes(series))).toBe(
        `haproxy_${series} ${name.includes("3.0") ? 0 : 3}`,
      );
  });
});
