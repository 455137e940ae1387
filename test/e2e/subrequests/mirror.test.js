import { beforeAll, expect, test } from "vitest";
import { controllerMap, expectNoReload, ingress, useProxy } from "../../lab/suite.js";
import { bodyReader, digestOf, MIB, textOf, upload } from "../bodies/support.js";
import { incidents, NGINX_CLASS, useService } from "./servers.js";

const SETTINGS = { mirror: { maxInFlight: 3, timeout: "1m" }, tune: { threads: 1 } };
const lab = useProxy({ objects: [controllerMap(SETTINGS)] });
useService(lab, "shadow");
useService(lab, "reader", bodyReader);
useService(lab, "stuck", (requests) => (request) => requests.push(request));

const TARGET = "http://shadow.default.svc:80$request_uri";
const mirrored = (name, nginx, options) =>
  ingress(name, { ...NGINX_CLASS, nginx: { "mirror-target": TARGET, ...nginx }, ...options });

const copyOf = (url) =>
  lab.proxy.until("the copy", () => lab.shadow.requests.find((seen) => seen.url === url && "body" in seen));

beforeAll(() =>
  expectNoReload(lab.proxy, () =>
    lab.proxy.apply(
      mirrored("copy", {
        "proxy-body-size": "8m",
        "rewrite-target": "/rewritten",
        "denylist-source-range": "198.19.9.9",
      }),
      mirrored("standard", { "mirror-target": "http://shadow.default.svc:80" }, { className: "hawser" }),
      mirrored("named", { "mirror-host": "test.$host", "mirror-target": "http://shadow.default/fixed" }),
      mirrored("bodiless", { "mirror-request-body": "off" }),
      mirrored("large", { "mirror-target": "http://reader.default.svc/copy$request_uri" }, { service: "reader" }),
      mirrored("stuck", { "mirror-target": "http://stuck.default.svc/" }),
    ),
  ),
);

test("the copy has the client's method, URI, headers and body, and nothing else", async () => {
  const { echo } = await lab.proxy.request("copy.test/a?b=c", {
    method: "PATCH",
    body: "hello",
    headers: { "x-a": "1" },
  });
  expect(echo).toMatchObject({ app: "web", body: "hello" });
  const copy = await copyOf("/a?b=c");
  expect(copy).toMatchObject({ method: "PATCH", body: "hello" });
  expect(copy.headers).toEqual({ host: "shadow.default.svc", "x-a": "1", "content-length": "5" });
});

test("a chunked body and a large one that fits are copied whole", async () => {
  await lab.proxy.request("copy.test/chunked", { body: ["one ", "two"] });
  await lab.proxy.request("copy.test/large", { body: "x".repeat(13_000) });
  expect((await copyOf("/chunked")).body).toBe("one two");
  expect((await copyOf("/large")).bodyLength).toBe(13_000);
});

test("a body of a mebibyte is copied whole, with or without a length", async () => {
  const body = textOf(MIB);
  for (const [path, headers] of Object.entries({ "/declared": { "content-length": MIB }, "/undeclared": {} })) {
    const whole = { length: String(MIB), digest: digestOf(body) };
    expect(await upload(lab.proxy, `large.test${path}`, body, { headers })).toMatchObject(whole);
    await expect.poll(() => lab.reader.requests.find(({ url }) => url === `/copy${path}`)).toMatchObject(whole);
  }
});

test("under standard, the URI is kept and Host has the port", async () => {
  await lab.proxy.request("standard.test/kept?q");
  expect((await copyOf("/kept?q")).headers.host).toBe("shadow.default.svc:80");
});

test("mirror-host names the copy's host", async () => {
  await lab.proxy.request("named.test/any");
  expect((await copyOf("/fixed")).headers.host).toBe("test.named.test");
});

test("with mirror-request-body off, a request of any size is copied without its body", async () => {
  await lab.proxy.request("bodiless.test/upload", { body: "x".repeat(100_000) });
  expect(await copyOf("/upload")).toMatchObject({ method: "POST", bodyLength: 0 });
});

test("a refused request is not copied, and a body that does not fit is counted and not copied", async () => {
  const body = "x".repeat(2 * MIB);
  expect(await lab.proxy.status("copy.test/skipped", { from: "198.19.9.9" })).toBe(403);
  for (const sent of [body, [body]]) {
    const { echo } = await lab.proxy.request("copy.test/skipped", { body: sent });
    expect(echo).toMatchObject({ bodyLength: 2 * MIB, headers: { "content-length": String(2 * MIB) } });
  }
  await expect.poll(() => incidents(lab.proxy, "mirror", "too_large")).toBe(2);
  expect(lab.shadow.requests.filter(({ url }) => url === "/skipped")).toEqual([]);
});

test("a target that never answers delays no client, and gets only so many copies", async () => {
  for (let turn = 0; turn < 8; turn += 1) expect(await lab.proxy.status("stuck.test")).toBe(200);
  await expect.poll(() => incidents(lab.proxy, "mirror", "overloaded")).toBe(5);
  expect(lab.stuck.requests).toHaveLength(3);
  await lab.proxy.request("copy.test/others-go-on");
  await copyOf("/others-go-on");
});
