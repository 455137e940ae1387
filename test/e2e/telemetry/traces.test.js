import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startCollector } from "../../lab/collector.js";
import {
  controllerMap,
  expectNoReload,
  forThisTest,
  freshAddress,
  HAWSER,
  ingress,
  records,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";

const [TRACE, PARENT] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const headers = { traceparent: `00-${TRACE}-${PARENT}-01`, tracestate: "a=b" };
const traced = { "enable-opentelemetry": "true" };

const objects = [
  ingress("plain"),
  ingress("traced", { nginx: { ...traced, "opentelemetry-operation-name": "HTTP $request_method" } }),
  ingress("shop", { paths: ["/cart"], nginx: { ...traced, "enable-access-log": "false" } }),
  ingress("edge", { nginx: { ...traced, "opentelemetry-trust-incoming-span": "false" } }),
  ingress("private", { nginx: { ...traced, "whitelist-source-range": "10.0.0.0/8" } }),
  ingress("moving", { nginx: { ...traced, "configuration-snippet": "rewrite ^/old /new last;" } }),
  ingress("moving-canary", { host: "moving.test", service: "next", nginx: { canary: "true", "canary-weight": "100" } }),
  ...service("next", await startApp("next")),
  ingress("signed", {
    nginx: { ...traced, "opentelemetry-trust-incoming-span": "false", "auth-url": "http://web.default.svc/check" },
  }),
  ingress("broken", { nginx: { "whitelist-source-range": "nobody" } }),
];
const lab = useProxy({ objects });

let collector;
beforeAll(async () => {
  collector = await startCollector();
});
afterAll(() => collector?.stop());

const exporting = (keys, settings = {}) =>
  controllerMap(settings, { "otlp-collector-host": collector.address, "otel-schedule-delay-millis": "20", ...keys });

/** The context that the pod was given. */
async function contextOf(url, options, proxy = lab.proxy) {
  const { echo } = await proxy.request(url, options);
  const [, traceId, spanId, flags] = echo.headers.traceparent.split("-");
  return { traceId, spanId, isSampled: flags === "01", state: echo.headers.tracestate };
}

const many = (count, url) => Promise.all(Array.from({ length: count }, () => contextOf(url)));
const spanWith = (name, value) =>
  lab.proxy.until(`a span with ${value}`, () => collector.spans.find(({ attributes }) => attributes[name] === value));

describe("without a collector", () => {
  test("the agent's own bundle has no exporter", () => {
    const hasExporter = (file) => readFileSync(join(dirname(HAWSER), file), "utf8").includes("OTLPTraceExporter");
    expect([hasExporter("agent.js"), hasExporter("modules/span-worker.js")]).toEqual([false, true]);
  });

  test("a trace is started where there is none, and logged with its name", async () => {
    expect((await lab.proxy.request("plain.test")).echo.headers.traceparent).toBeUndefined();
    const { echo } = await lab.proxy.request("traced.test", { headers: { traceparent: "garbage" } });
    const [, trace_id, span_id] = /^00-([0-9a-f]{32})-([0-9a-f]{16})-01$/.exec(echo.headers.traceparent);
    expect(await lab.proxy.logged({ trace_id })).toMatchObject({ span_id, span_name: "HTTP GET" });
  });

  test("the client's span stays the pod's parent, where it is trusted", async () => {
    expect((await lab.proxy.request("traced.test", { headers })).echo.headers).toMatchObject(headers);
    const { echo } = await lab.proxy.request("edge.test", { headers });
    expect(echo.headers.traceparent).not.toContain(TRACE);
    expect(echo.headers.tracestate).toBeUndefined();
  });
});

describe("with the OpenTelemetry Collector", () => {
  test("the pod's parent is hawser's span, under the client's, and naming the collector takes no reload", async () => {
    await expectNoReload(lab.proxy, () => lab.proxy.apply(exporting({ "otel-service-name": "edge" })));
    const sent = { ...headers, "x-delay-ms": "60", "user-agent": "a&b=c +%41 \xff" };
    const before = Date.now();
    const given = await contextOf("shop.test/cart/7?token=secret", { headers: sent });
    expect(given).toMatchObject({ traceId: TRACE, isSampled: true, state: "a=b" });
    const span = await collector.span(given.spanId);
    expect(span).toMatchObject({ traceId: TRACE, parentSpanId: PARENT, traceState: "a=b", name: "GET /cart", kind: 2 });
    expect(span.resource["service.name"]).toBe("edge");
    expect(span.attributes).toEqual({
      "http.request.method": "GET",
      "http.route": "/cart",
      "http.response.status_code": 200,
      "url.scheme": "http",
      "url.path": "/cart/7",
      "server.address": "shop.test",
      "client.address": "198.19.0.1",
      "network.protocol.version": "1.1",
      "user_agent.original": expect.stringMatching(/^a&b=c \+%41 .$/),
      "hawser.resource": "default/shop",
      "hawser.request_id": expect.stringMatching(/^[0-9a-f-]{36}$/),
    });
    const [start, end] = [span.startTimeUnixNano, span.endTimeUnixNano].map((time) => Number(time) / 1e6);
    expect(Math.abs(start - before)).toBeLessThan(30_000);
    expect(end - start).toBeGreaterThan(50);
  });

  test("a new trace has hawser's span as its root, with the name that the route gives", async () => {
    const span = await collector.span((await contextOf("traced.test")).spanId);
    expect([span.name, span.parentSpanId || undefined]).toEqual(["HTTP GET", undefined]);
    const untrusting = await collector.span((await contextOf("edge.test", { headers })).spanId);
    expect([untrusting.traceId === TRACE, untrusting.parentSpanId || undefined]).toEqual([false, undefined]);
  });

  test("a span has the path that was asked for, the canary, and all of a later version's context", async () => {
    const sent = { traceparent: `01-${TRACE}-${PARENT}-01-more`, tracestate: ["a=1", "b=2"] };
    const span = await collector.span((await contextOf("moving.test/old?a", { headers: sent })).spanId);
    expect(span).toMatchObject({ traceId: TRACE, traceState: "a=1,b=2" });
    expect(span.attributes).toMatchObject({ "url.path": "/old", "hawser.canary": "default-next-80" });
  });

  test("the authentication service is in the pod's trace, and gets no context that is not trusted", async () => {
    const { echo } = await lab.proxy.request("signed.test", { headers });
    const check = lab.web.requests.find(({ url }) => url === "/check").headers;
    expect([check.traceparent, check.tracestate]).toEqual([echo.headers.traceparent, undefined]);
  });

  test("refusals, closed routes and unknown hosts have spans, and only a 5xx is an error", async () => {
    await lab.proxy.apply(exporting(traced));
    const hosts = ["private.test", "broken.test", "unknown.test"];
    expect(await Promise.all(hosts.map((host) => lab.proxy.status(host)))).toEqual([403, 503, 404]);
    const spans = await Promise.all(hosts.map((host) => spanWith("server.address", host)));
    const seen = spans.map(({ status, attributes }) => [
      attributes["http.response.status_code"],
      attributes["hawser.denied_by"],
      status?.code ?? 0,
    ]);
    expect(seen).toEqual([
      [403, "allowlist", 0],
      [503, "route_closed", 2],
      [404, undefined, 0],
    ]);
  });

  test.each([
    [{}, 200, 200],
    [{ "otel-sampler": "AlwaysOff" }, 0, 0],
    [{ "otel-sampler": "AlwaysOn", "otel-sampler-ratio": "0.25" }, 200, 200],
    [{ "otel-sampler": "TraceIdRatioBased" }, 0, 20],
    [{ "otel-sampler-ratio": "0.01" }, 0, 20],
    [{ "otel-sampler-ratio": "0.25" }, 15, 90],
  ])("with %j, %i to %i of 200 traces are sampled, and just those are exported", async (keys, least, most) => {
    await lab.proxy.apply(exporting(keys));
    const given = await many(200, "traced.test");
    const sampled = given.filter(({ isSampled }) => isSampled);
    expect([sampled.length >= least, sampled.length <= most], String(sampled.length)).toEqual([true, true]);
    const last = await contextOf("traced.test", { headers });
    await Promise.all([...sampled, last].map(({ spanId }) => collector.span(spanId)));
    const ids = new Set(given.map(({ spanId }) => spanId));
    expect(collector.spans.filter(({ spanId }) => ids.has(spanId))).toHaveLength(sampled.length);
  });

  test("the client's decision holds, unless otel-sampler-parent-based is false", async () => {
    const unsampled = { headers: { traceparent: `00-${TRACE}-${PARENT}-00` } };
    await lab.proxy.apply(exporting({}));
    expect(await contextOf("traced.test", unsampled)).toMatchObject({ spanId: PARENT, isSampled: false });
    await lab.proxy.apply(exporting({ "otel-sampler-parent-based": "false" }));
    const { spanId } = await contextOf("traced.test", unsampled);
    expect(await collector.span(spanId)).toMatchObject({ parentSpanId: PARENT, resource: { "service.name": "nginx" } });
    await lab.proxy.apply(exporting({ "otel-sampler-parent-based": "false", "otel-sampler": "AlwaysOff" }));
    expect(await contextOf("traced.test", { headers })).toMatchObject({ spanId: PARENT, isSampled: false });
  });

  test("a collector that is away costs the spans beyond the queue, and no request", async () => {
    const address = await freshAddress();
    const keys = { "otlp-collector-host": address, "otlp-collector-port": "4400", "otel-max-queuesize": "10" };
    const late = await forThisTest(startCollector({ address, port: 4400 }));
    await lab.proxy.apply(exporting(keys));
    await lab.proxy.until("the first span", async () => {
      await contextOf("traced.test");
      return late.spans.length > 0;
    });
    const counts = () =>
      Promise.all(["sampled", "exported"].map((one) => lab.proxy.metric(`hawser_spans_${one}_total`)));
    const [sampled] = await counts();
    process.kill(late.pid, "SIGSTOP");
    const lost = new Set((await many(200, "traced.test")).map(({ spanId }) => spanId));
    await lab.proxy.until("the spans to be taken", async () => (await counts())[0] >= sampled + 200);
    process.kill(late.pid, "SIGCONT");
    await lab.proxy.until("spans again", async () => {
      await contextOf("shop.test/cart");
      return late.spans.some(({ name }) => name === "GET /cart");
    });
    // One batch was on its way, and one filled the queue.
    expect(late.spans.filter(({ spanId }) => lost.has(spanId)).length).toBeLessThanOrEqual(20);

    await late.stop();
    await contextOf("traced.test");
    const faults = () =>
      records(lab.proxy.lines).flatMap(({ msg, fault }) => (msg === "spans are being lost" ? fault : []));
    await lab.proxy.until("a warning", () => faults().some((fault) => fault.includes("UNAVAILABLE")));
    expect(faults()[0]).toContain("the queue is full");
  });
});
