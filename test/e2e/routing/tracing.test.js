import { expect, test } from "vitest";
import { controllerMap, ingress, useProxy } from "../../lab/suite.js";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const headers = { traceparent: `00-${TRACE}-00f067aa0ba902b7-01`, tracestate: "a=b" };
const traced = { "enable-opentelemetry": "true" };

const lab = useProxy({
  objects: [
    ingress("plain"),
    ingress("quiet", { nginx: { "enable-access-log": "false" } }),
    ingress("traced", { nginx: { ...traced, "opentelemetry-operation-name": "HTTP $request_method" } }),
    ingress("edge", { nginx: { ...traced, "opentelemetry-trust-incoming-span": "false" } }),
  ],
});

test("enable-access-log false leaves the Ingress out of the log", async () => {
  expect(await lab.proxy.status("quiet.test")).toBe(200);
  for (const path of ["/one", "/two"]) {
    await lab.proxy.request(`plain.test${path}`);
    await lab.proxy.logged({ path });
  }
  expect(lab.proxy.accessLog().map(({ host }) => host)).not.toContain("quiet.test");
});

test("a trace is started where there is none, and logged with its name", async () => {
  expect((await lab.proxy.request("plain.test")).echo.headers.traceparent).toBeUndefined();
  const { echo } = await lab.proxy.request("traced.test", { headers: { traceparent: "garbage" } });
  const [, trace_id, span_id] = /^00-([0-9a-f]{32})-([0-9a-f]{16})-01$/.exec(echo.headers.traceparent);
  expect(await lab.proxy.logged({ trace_id })).toMatchObject({ span_id, span_name: "HTTP GET" });
});

test("the client's trace continues only where it is trusted", async () => {
  expect((await lab.proxy.request("traced.test", { headers })).echo.headers).toMatchObject(headers);
  const { echo } = await lab.proxy.request("edge.test", { headers });
  expect(echo.headers.traceparent).not.toContain(TRACE);
  expect(echo.headers.tracestate).toBeUndefined();
});

test.each([
  [{}, 200, 200],
  [{ "otel-sampler": "AlwaysOff" }, 0, 0],
  [{ "otel-sampler": "AlwaysOn", "otel-sampler-ratio": "0.25" }, 200, 200],
  [{ "otel-sampler": "TraceIdRatioBased" }, 0, 20],
  [{ "otel-sampler-ratio": "0.25" }, 15, 90],
])("with %j, %i to %i of 200 new traces are sampled", async (keys, least, most) => {
  await lab.proxy.apply(controllerMap({}, keys));
  const answers = await Promise.all(Array.from({ length: 200 }, () => lab.proxy.request("traced.test")));
  const sampled = answers.filter(({ echo }) => echo.headers.traceparent.endsWith("-01")).length;
  expect([sampled >= least, sampled <= most], String(sampled)).toEqual([true, true]);
});
