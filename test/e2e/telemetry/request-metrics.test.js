import { once } from "node:events";
import { readdirSync, rmSync } from "node:fs";
import { Agent } from "node:http";
import { connect as connectHttp2, constants } from "node:http2";
import { connect } from "node:net";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { startCollector } from "../../lab/collector.js";
import {
  controllerMap,
  forThisTest,
  HAPROXIES,
  HEALTH_PORT,
  ingress,
  send,
  service,
  startApp,
  sumOf,
  useProxy,
} from "../../lab/suite.js";

const SETTINGS = { tune: { threads: 2 }, reload: { minInterval: "1ms" } };
const canary = { canary: "true", "canary-by-header": "x-canary" };

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: [controllerMap(SETTINGS)] });
  const scrape = async (options) => (await send(lab.proxy.address, "/metrics", { port: HEALTH_PORT, ...options })).text;
  const ask = (count, url, options) => Promise.all(Array.from({ length: count }, () => lab.proxy.status(url, options)));

  /** Status to count, for the series with this label. */
  const statusesIn = (text, label, metric = "hawser_requests_total") => {
    const series = text.split("\n").filter((line) => line.startsWith(`${metric}{`) && line.includes(label));
    return Object.fromEntries(series.map((line) => [/status="(\d+)"/.exec(line)[1], Number(line.split(" ").at(-1))]));
  };
  /** Waits until the Ingress has as many answers as expected, and returns the scrape. */
  async function expectCounts(name, expected) {
    const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);
    let text = "";
    const counts = () => statusesIn(text, `,name="${name}"`);
    await lab.proxy.until(`${JSON.stringify(expected)} for ${name}`, async () => {
      text = await scrape();
      return total(counts()) >= total(expected);
    });
    expect(counts()).toEqual(expected);
    expect(sumOf(`hawser_request_duration_seconds_count{name="${name}"}`, text)).toBe(total(expected));
    return text;
  }

  beforeAll(async () => {
    const [next, pages] = await Promise.all([startApp("next"), startApp("pages")]);
    const handler = (request, response) => (request.url === "/drop" ? request.socket.destroy() : response.end());
    const dropping = await startApp("dropping", { handler });
    lab.pages = pages;
    new WebSocketServer({ server: lab.web.server });
    await lab.proxy.apply(
      ...service("next", next),
      ...service("pages", pages),
      ...service("nobody"),
      ...["plain", "slow", "left", "socket", "steady", "main"].map((name) => ingress(name)),
      ingress("main-canary", { host: "main.test", service: "next", nginx: canary }),
      ingress("quiet", { nginx: { "enable-access-log": "false" } }),
      ingress("private", { nginx: { "whitelist-source-range": "10.0.0.0/8" } }),
      ingress("broken", { nginx: { "whitelist-source-range": "nobody" } }),
      ingress("moved", { nginx: { "permanent-redirect": "https://example.com" } }),
      ingress("empty", { service: "nobody" }),
      ingress("standby", { service: "nobody", nginx: { "default-backend": "pages" } }),
      ingress("paged", { nginx: { "custom-http-errors": "500,504", "default-backend": "pages" } }),
      ingress("metered", { nginx: { "limit-rate": "1000" } }),
      ingress("signed", { nginx: { "auth-url": "http://pages.default.svc/check" } }),
      ingress("hesitant", { nginx: { "auth-url": "http://pages.default.svc/hesitate" } }),
      ingress("limited", { nginx: { "proxy-body-size": "1k" } }),
      ingress("dropping", { service: "dropping" }),
      ...service("dropping", dropping),
      ingress("dropper", { nginx: { "configuration-snippet": "return 444;" } }),
      ingress("upload"),
      ingress("answered", { nginx: { "configuration-snippet": "return 410 gone;" } }),
      ingress("edited", { nginx: { "configuration-snippet": "sub_filter_types *; sub_filter web site;" } }),
      ingress("old", {
        host: "site.test",
        paths: ["/old"],
        nginx: { "configuration-snippet": "rewrite ^ /new last;" },
      }),
      ingress("new", { host: "site.test", paths: ["/new"], service: "next" }),
    );
    return () => [next, pages, dropping].map((app) => app.stop());
  });

  test("answers are counted by route and exact status, over HTTP/1 and HTTP/2", async () => {
    await ask(7, "plain.test");
    await ask(2, "plain.test/tea", { headers: { "x-status": "418" } });
    const session = connectHttp2(`https://${lab.proxy.address}`, { rejectUnauthorized: false });
    const streams = Array.from({ length: 20 }, () => session.request({ ":authority": "plain.test" }).resume());
    await Promise.all(streams.map((stream) => once(stream, "end")));
    session.close();
    const text = await expectCounts("plain", { 200: 27, 418: 2 });
    expect(text).toContain(
      'hawser_requests_total{kind="Ingress",namespace="default",name="plain",service="web",status="418"} 2\n',
    );
  });

  test("a duration lands in Prometheus's default buckets, and in the sum", async () => {
    await ask(2, "slow.test", { headers: { "x-delay-ms": "120" } });
    const text = await expectCounts("slow", { 200: 2 });
    const bounds = [...text.matchAll(/_bucket\{.*name="slow".*le="(.*)"\}/g)].map(([, bound]) => bound);
    expect(bounds.join(" ")).toBe("0.005 0.01 0.025 0.05 0.1 0.25 0.5 1 2.5 5 10 +Inf");
    const upTo = (bound) => sumOf(`hawser_request_duration_seconds_bucket{name="slow",le="${bound}"}`, text);
    expect([upTo("0.1"), upTo("10")]).toEqual([0, 2]);
    const logged = lab.proxy.accessLog().filter(({ host }) => host === "slow.test");
    const sum = sumOf('hawser_request_duration_seconds_sum{name="slow"}', text);
    expect(sum).toBe((logged[0].total_ms + logged[1].total_ms) / 1000);
  });

  test.each([
    ["private", 403],
    ["broken", 503],
    ["moved", 301],
    ["empty", 503],
    ["standby", 200],
    ["metered", 200],
    ["signed", 200],
    ["paged", 200],
    ["answered", 410],
    ["edited", 200],
    ["quiet", 200],
  ])("the route %s counts its %i once", async (name, status) => {
    expect(await ask(3, `${name}.test`)).toEqual([status, status, status]);
    const text = await expectCounts(name, { [status]: 3 });
    expect(text).not.toContain('service="pages"');
  });

  test("a failure behind an error page counts for the route that failed", async () => {
    const { status, echo: page } = await lab.proxy.request("paged.test", { headers: { "x-status": "500" } });
    expect([status, page.app]).toEqual([500, "pages"]);
    await expectCounts("paged", { 200: 3, 500: 1 });
  });

  test("a request counts whose script refuses it, or is still waiting when the client leaves", async () => {
    await ask(2, "hesitant.test", { headers: { "x-status": "401" } });
    await expectCounts("hesitant", { 401: 2 });
    // HAProxy 3.0 takes a closed connection for a half-close, and waits on.
    const ways = ["cancel", "reset", ...(haproxy === process.env.LAB_HAPROXY ? ["close"] : [])];
    for (const way of ways) {
      const socket = connect(443, lab.proxy.address);
      const session = connectHttp2(`https://${lab.proxy.address}`, { rejectUnauthorized: false, socket });
      const stream = session.request({ ":authority": "hesitant.test", "x-delay-ms": "60000", "x-way": way });
      for (const emitter of [session, stream]) emitter.on("error", () => {});
      await lab.proxy.until("the check", () => lab.pages.requests.some(({ headers }) => headers["x-way"] === way));
      if (way === "cancel") stream.close(constants.NGHTTP2_CANCEL, () => session.close());
      else if (way === "close") socket.destroy();
      else socket.resetAndDestroy();
    }
    await expectCounts("hesitant", { 401: 2, 499: ways.length });
  });

  test("answers that a script gives in the middle of a request count with their status", async () => {
    expect(await ask(3, "limited.test", { body: ["x".repeat(3000)] })).toEqual([413, 413, 413]);
    const agent = new Agent({ keepAlive: true });
    const post = (path) => lab.proxy.status(`dropping.test${path}`, { agent, body: "x" });
    expect([await post("/"), await post("/drop")]).toEqual([200, 502]);
    agent.destroy();
    await expectCounts("dropping", { 200: 1, 502: 1 });
    await expectCounts("limited", { 413: 3 });
    await lab.proxy.logged({ host: "limited.test", status: 413 });
  });

  test("a dropped scanner and a broken upload are no failures of their routes", async () => {
    await expect(lab.proxy.request("dropper.test")).rejects.toMatchObject({ code: "ECONNRESET" });
    await expectCounts("dropper", { 444: 1 });
    const client = connect(80, lab.proxy.address).on("error", () => {});
    client.write(`POST /upload HTTP/1.1\r\nhost: upload.test\r\ncontent-length: 900000\r\n\r\n${"x".repeat(300_000)}`);
    await lab.proxy.until("the pod to be asked", () => lab.web.requests.some(({ url }) => url === "/upload"));
    client.end();
    await expectCounts("upload", { 499: 1 });
  });

  test("what is kept out of the access log stays out", async () => {
    await lab.proxy.request("main.test/after");
    await lab.proxy.logged({ path: "/after" });
    expect(lab.proxy.accessLog().map(({ host }) => host)).not.toContain("quiet.test");
  });

  test("a canary counts apart from its main route", async () => {
    await ask(4, "main.test", { headers: { "x-canary": "always", "x-status": "500" } });
    await expectCounts("main", { 200: 1 });
    expect(await expectCounts("main-canary", { 500: 4 })).toContain('name="main-canary",service="next",status="500"');
  });

  test("a request that a rewrite moves counts for the route that the client asked for", async () => {
    expect((await lab.proxy.request("site.test/old")).echo.app).toBe("next");
    expect(await expectCounts("old", { 200: 1 })).not.toContain('name="new"');
  });

  test("a client that leaves is a 499, and a WebSocket's life is no latency", async () => {
    const socket = new WebSocket(`ws://${lab.proxy.address}`, { headers: { host: "socket.test" } });
    await once(socket, "open");
    const client = connect(80, lab.proxy.address);
    // HAProxy 3.0 goes on waiting for the pod.
    const [delay, status] = haproxy === process.env.LAB_HAPROXY ? [60_000, 499] : [0, 200];
    client.write(`GET /left HTTP/1.1\r\nhost: left.test\r\nx-delay-ms: ${delay}\r\n\r\n`);
    await lab.proxy.until("the pod to be asked", () => lab.web.requests.some(({ url }) => url === "/left"));
    client.resetAndDestroy();
    await expectCounts("left", { [status]: 1 });
    await lab.proxy.request("slow.test", { headers: { "x-delay-ms": "100" } });
    socket.close();
    const text = await expectCounts("socket", { 101: 1 });
    const { total_ms } = await lab.proxy.logged({ host: "socket.test" });
    expect(sumOf('hawser_request_duration_seconds_sum{name="socket"}', text) * 1000).toBeLessThan(total_ms - 90);
  });

  test("no count is lost or doubled over reloads, with kept-alive and slow requests", async () => {
    const agent = new Agent({ keepAlive: true });
    let [sent, isOver] = [0, false];
    const clients = ["0", "0", "0", "150"].map(async (delay) => {
      for (; !isOver; sent += 1)
        expect(await lab.proxy.status("steady.test", { agent, headers: { "x-delay-ms": delay } })).toBe(200);
    });
    const before = await lab.proxy.reloads();
    for (const client of ["51s", "52s", "53s"])
      await lab.proxy.apply(controllerMap({ ...SETTINGS, timeouts: { client } }));
    isOver = true;
    await Promise.all(clients);
    agent.destroy();
    expect(await lab.proxy.reloads()).toBe(before + 3);
    await expectCounts("steady", { 200: sent });
    await expectCounts("plain", { 200: 27, 418: 2 });
  });

  test("an agent that stands still holds no request up, and misses no count", async () => {
    process.kill(lab.proxy.process.pid, "SIGSTOP");
    try {
      for (let round = 0; round < 10; round += 1) expect(new Set(await ask(30, "plain.test"))).toEqual(new Set([200]));
      const waiting = readdirSync(join(lab.proxy.stateDir, "reports")).filter((name) => /-\d+$/.test(name));
      // One for each thread, also of the three workers before.
      expect(waiting.length).toBeLessThanOrEqual(8);
    } finally {
      process.kill(lab.proxy.process.pid, "SIGCONT");
    }
    await expectCounts("plain", { 200: 327, 418: 2 });
  });

  test("series go with their route, and outlast an edit of its paths", async () => {
    await ask(2, "plain.test");
    await lab.proxy.apply(ingress("plain", { paths: ["/other"] }));
    await ask(1, "plain.test/other");
    await expectCounts("plain", { 200: 330, 418: 2 });
    await ask(2, "plain.test/other");
    await ask(2, "main.test", { headers: { "x-canary": "always" } });
    await lab.proxy.remove(ingress("plain"), ingress("main-canary"));
    await ask(1, "main.test");
    expect(await expectCounts("main", { 200: 2 })).not.toMatch(/name="(plain|main-canary)"/);
  });

  test("a new agent begins with what was counted without one, also for a path that has changed", async () => {
    await lab.proxy.process.kill("SIGTERM");
    await ask(3, "steady.test");
    await ask(2, "main.test");
    lab.proxy.store(ingress("steady", { paths: ["/other"] }));
    await lab.proxy.start();
    await expectCounts("steady", { 200: 3 });
    await expectCounts("main", { 200: 2 });
  });

  test("counts that cannot be written wait, and HAProxy says so", async () => {
    const folder = join(lab.proxy.stateDir, "reports");
    process.kill(lab.proxy.process.pid, "SIGSTOP");
    try {
      rmSync(folder, { recursive: true });
      await ask(2, "steady.test/other");
      await lab.proxy.until("a warning", () => lab.proxy.lines.some((line) => line.includes("counts have to wait")));
    } finally {
      process.kill(lab.proxy.process.pid, "SIGCONT");
    }
    await expectCounts("steady", { 200: 5 });
  });

  test("no client makes a series, under either set of names", async () => {
    expect(await scrape()).not.toContain("nginx_ingress");
    await lab.proxy.apply(
      controllerMap({ ...SETTINGS, metrics: { ingressNginxNames: true } }),
      ingress("wild", { host: "*.wild.test", paths: [{ path: '/a"b\\.', type: "ImplementationSpecific" }, "/"] }),
    );
    for (const word of ["LINK", "PURGE", "MERGE"]) {
      await lab.proxy.request(`${word}.wild.test/${word}`, { method: word });
      await lab.proxy.request(`${word}.test/${word}`, { method: word });
    }
    await lab.proxy.request("a.wild.test", { method: "PATCH", body: "x".repeat(5000) });
    // Neither is a request, but HAProxy evaluates the same formats for their log lines.
    for (const port of [80, 443]) {
      const client = connect(port, lab.proxy.address).end("\0 no request\r\n\r\n").resume();
      await new Promise((resolve) => client.on("error", resolve).on("close", resolve));
    }
    await expectCounts("", { 404: 3 });
    const text = await expectCounts("wild", { 200: 4 });
    const series = text.split("\n").filter((line) => line.startsWith("nginx_ingress_controller_requests{"));
    expect(series.map((line) => line.replace(/.*,namespace=/, "")).sort()).toEqual([
      '"",ingress="",service="",host="_",path="",canary="",method="OTHER",status="404"} 3',
      '"default",ingress="wild",service="web",host="*.wild.test",path="/",canary="",method="OTHER",status="200"} 3',
      '"default",ingress="wild",service="web",host="*.wild.test",path="/",canary="",method="PATCH",status="200"} 1',
    ]);
    const { bytes_in, bytes_out } = await lab.proxy.logged({ method: "PATCH" });
    const sums = ["request_size_sum", "response_size_sum", "response_duration_seconds_count"].map((name) =>
      sumOf(`nginx_ingress_controller_${name}{method="PATCH"}`, text),
    );
    expect(sums).toEqual([bytes_in, bytes_out, 1]);
    const unrouted = await lab.proxy.logged({ method: "MERGE", status: 404 });
    expect(unrouted.bytes_out).toBeGreaterThan(0);
    expect(sumOf('nginx_ingress_controller_response_size_sum{host="_"}', text)).toBe(3 * unrouted.bytes_out);
  });

  test("the admin's logging costs no count, and counting changes no log line", async () => {
    const templateSnippets = {
      "global-settings-100-logging": { template: "log stdout format rfc5424 local0" },
      "defaults-settings-900-sd": { template: 'log-format-sd "[own@1 a=\\"b\\"]"' },
      "frontend-filters-900-quiet": { template: "http-request set-log-level silent if { path /hush }" },
    };
    await lab.proxy.apply(controllerMap({ ...SETTINGS, templateSnippets }));
    for (const url of ["main.test/hush", "quiet.test/hush", "main.test/loud"]) await lab.proxy.request(url);
    const line = await lab.proxy.until("the line", () => lab.proxy.lines.find((one) => one.includes('"/loud"')));
    expect(line).toMatch(/ - \[own@1 a="b"\] \{"time"/);
    await expectCounts("main", { 200: 4 });
    expect(lab.proxy.lines.join()).not.toContain('"/hush"');

    await lab.proxy.apply(controllerMap({ ...SETTINGS, accessLog: { targets: [] } }));
    await ask(1, "main.test");
    await expectCounts("main", { 200: 5 });
  });

  test("metrics.allowedSources hides the routes from others, and metrics.requests turns counting off", async () => {
    await lab.proxy.apply(controllerMap({ ...SETTINGS, metrics: { allowedSources: ["198.19.0.7"] } }));
    expect(await scrape({ from: "198.19.0.7" })).toContain('name="main"');
    const others = await scrape({ from: "198.19.0.8" });
    expect([others.includes("hawser_in_sync"), others.includes('name="main"')]).toEqual([true, false]);
    await lab.proxy.apply(controllerMap({ ...SETTINGS, metrics: { requests: false } }));
    expect(await scrape()).not.toContain("hawser_requests_total");
    expect(lab.proxy.config()).not.toContain("lua.count");
  });

  test("spans need no counting, and the last of a worker outlive it", async () => {
    const collector = await forThisTest(startCollector());
    const keys = {
      "enable-opentelemetry": "true",
      "otlp-collector-host": collector.address,
      "otel-max-export-batch-size": "1",
    };
    const settings = { ...SETTINGS, metrics: { requests: false } };
    await lab.proxy.apply(controllerMap(settings, keys));
    const slow = lab.proxy.request("main.test/last", { headers: { "x-delay-ms": "1000" } });
    await lab.proxy.until("the pod to be asked", () => lab.web.requests.some(({ url }) => url === "/last"));
    await lab.proxy.apply(controllerMap({ ...settings, timeouts: { client: "54s" } }, keys));
    const { attributes } = await collector.span((await slow).echo.headers.traceparent.split("-")[2]);
    expect(attributes).toMatchObject({ "url.path": "/last", "http.response.status_code": 200 });
  });
});
