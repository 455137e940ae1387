import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { controllerMap, nginxIngress, service, useProxy } from "../../lab/suite.js";
import { startWaf } from "../../lab/waf.js";
import { incidents, pageService, useService } from "../subrequests/servers.js";
import { beginUpload, bodyReader, digestOf, MIB, textOf, upload, workerOf } from "./support.js";

const [MOST_HELD, CROWD] = [8, 60];
const DOORS = Array.from({ length: MOST_HELD }, (_, door) => door);
const SETTINGS = {
  largeBodies: { maxHeld: MOST_HELD, queueTimeout: "1m" },
  mirror: { timeout: "1m" },
  // Or the kernel would take whole pages off HAProxy's hands.
  templateSnippets: { "global-settings-800-sockets": { template: "tune.sndbuf.client 65536" } },
  tune: { threads: 1 },
  waf: { timeout: "20s" },
};
const lab = useProxy({ objects: [controllerMap(SETTINGS)] });
useService(lab, "reader", bodyReader);
useService(lab, "pages", pageService);
useService(lab, "stuck", (requests) => (request) => requests.push(request));
useService(lab, "streaming", () => (request, response) => request.resume().on("end", () => response.write("a")));

const route = (name, nginx) => nginxIngress(name, { service: "reader", nginx });
const INSPECTED = { "enable-modsecurity": "true", "modsecurity-snippet": "SecRuleEngine On" };
const MIRRORED = { "mirror-target": "http://stuck.default.svc/" };
const BODY = textOf(MIB);
const DECLARED = { headers: { "content-length": MIB } };
const WHOLE = { status: 200, length: String(MIB), digest: digestOf(BODY) };

beforeAll(async () => {
  lab.waf = await startWaf(lab.proxy);
  await lab.proxy.apply(
    route("plain"),
    route("crowded", INSPECTED),
    route("other", INSPECTED),
    route("mirrored", MIRRORED),
    nginxIngress("streaming", { service: "streaming", nginx: INSPECTED }),
    nginxIngress("away", { namespace: "other", service: "reader", nginx: INSPECTED }),
    service("reader", lab.reader, { namespace: "other" }),
    ...DOORS.flatMap((door) => [route(`inspected${door}`, INSPECTED), route(`mirrored${door}`, MIRRORED)]),
    route("paged", { "custom-http-errors": "403", "default-backend": "pages", "denylist-source-range": "0.0.0.0/0" }),
  );
});
afterAll(() => lab.waf?.stop());

/** By HAProxy's own count. Freed buffers stay allocated for a while, so this is the most that were in use lately. */
async function largeBuffers() {
  const [, count] = /Pool large_buf\w* .*: (\d+) allocated/.exec(await lab.proxy.runtimeApi("show pools"));
  return Number(count);
}

async function residentBytes() {
  return 1024 * Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${await workerOf(lab.proxy)}/status`, "utf8"))[1]);
}

async function unfinishedUploads(host, count, options) {
  const uploads = Array.from({ length: count }, () => beginUpload(lab.proxy, host, options));
  for (const { stream } of uploads) stream.write(BODY.slice(0, -1));
  await expect.poll(async () => (await lab.proxy.runtimeApi("show sess")).match(/fe=http /g)?.length).toBe(count);
  return uploads;
}

const finish = (uploads) => Promise.all(uploads.map(({ stream, answer }) => stream.end(BODY.slice(-1)) && answer));

test("a route that inspects, copies and replaces nothing takes no large buffer", async () => {
  for (const options of [DECLARED, {}])
    expect(await upload(lab.proxy, "plain.test", BODY, options)).toMatchObject(WHOLE);
  expect(await largeBuffers()).toBe(0);
});

test("a crowd gets half of the large buffers, leaves the rest to others, and is served in turn", async () => {
  const before = await residentBytes();
  const crowd = await unfinishedUploads("crowded.test", CROWD, DECLARED);
  await expect.poll(largeBuffers).toBe(MOST_HELD / 2);
  expect(await upload(lab.proxy, "other.test", BODY, DECLARED)).toMatchObject(WHOLE);
  expect((await upload(lab.proxy, "crowded.test", "short")).status).toBe(200);
  expect((await residentBytes()) - before).toBeLessThan((CROWD * MIB) / 2);
  expect(await finish(crowd)).toMatchObject(crowd.map(() => WHOLE));
  expect(await largeBuffers()).toBeLessThanOrEqual(MOST_HELD);
});

test("copies that their target does not take are bounded in bytes", async () => {
  for (let turn = 0; turn < MOST_HELD + 2; turn += 1) {
    expect(await upload(lab.proxy, "mirrored.test", BODY, DECLARED)).toMatchObject(WHOLE);
  }
  await expect.poll(() => incidents(lab.proxy, "mirror", "overloaded")).toBe(MOST_HELD / 2 + 2);
  expect(lab.stuck.requests).toHaveLength(MOST_HELD / 2);
  for (const { socket } of lab.stuck.requests) socket.destroy();
  await expect.poll(() => incidents(lab.proxy, "mirror", "unreachable")).toBe(MOST_HELD / 2);
});

test("pages for clients that do not read are bounded, and their room comes back", async () => {
  const request = `GET / HTTP/1.1\r\nhost: paged.test\r\nx-page-size: ${MIB}\r\n\r\n`;
  const deaf = Array.from({ length: 2 * MOST_HELD }, () => connect(80, lab.proxy.address).on("error", () => {}));
  for (const socket of deaf) socket.pause().write(request);
  const ask = () => lab.proxy.request("paged.test", { headers: { "x-page-size": MIB } });
  await expect.poll(() => incidents(lab.proxy, "error_page", "overloaded")).toBe(deaf.length - MOST_HELD / 2);
  await expect.poll(ask).toMatchObject({ status: 403, text: expect.stringContaining("Forbidden") });
  expect(await largeBuffers()).toBeLessThanOrEqual(MOST_HELD);
  for (const socket of deaf) socket.destroy();
  await expect.poll(async () => (await ask()).bytes.length).toBe(MIB);
});

async function places(key) {
  const table = await lab.proxy.runtimeApi(`show table hawser-large-bodies key ${key}`);
  return Number(/conn_cur=(\d+)/.exec(table)?.[1] ?? 0);
}

test.each([
  ["inspected", 6],
  ["mirrored", MOST_HELD / 2 - 1],
])("uploads that stall at all the %s routes of a namespace leave buffers to another", async (kind, share) => {
  const stalled = DOORS.map((door) => beginUpload(lab.proxy, `${kind}${door}.test`, DECLARED).stream);
  for (const stream of stalled) stream.write(BODY.slice(0, 50_000));
  await expect.poll(() => places("default/")).toBeGreaterThanOrEqual(share);
  expect(await upload(lab.proxy, "away.test", BODY, DECLARED)).toMatchObject(WHOLE);
  expect(await places("default/")).toBeLessThanOrEqual(share + 1);
  for (const stream of stalled) stream.destroy();
  await expect.poll(() => places("*")).toBe(0);
});

test("a request leaves its place when its body has gone, though its response streams on", async () => {
  const streams = [];
  for (let turn = 0; turn < 2 * MOST_HELD; turn += 1) {
    const { stream } = beginUpload(lab.proxy, "streaming.test");
    streams.push(stream.end(BODY.slice(0, 50_000)));
    expect((await once(stream, "response"))[0].statusCode).toBe(200);
  }
  expect(await lab.proxy.runtimeApi("show pools")).toMatch(/Pool large_buf.* allocated .*, [0-8] used/);
  for (const stream of streams) stream.destroy();
});

test("a blocking route does not keep a place for a body that trickles", async () => {
  await lab.proxy.apply(controllerMap({ ...SETTINGS, requestBuffering: { waitTimeout: "300ms" } }));
  const { stream, answer } = beginUpload(lab.proxy, "crowded.test", DECLARED);
  stream.write(BODY.slice(0, 50_000));
  const trickle = setInterval(() => stream.write("x"), 20);
  await answer.finally(() => clearInterval(trickle));
  expect(await lab.proxy.logged({ host: "crowded.test", status: 408 })).toBeDefined();
});

test("a body that gets no buffer in time is refused, and not passed uninspected", async () => {
  const settings = { ...SETTINGS, largeBodies: { maxHeld: 1, queueTimeout: "1ms" } };
  await lab.proxy.apply(controllerMap({ ...settings, waf: { ...SETTINGS.waf, oversizedBody: "inspect-start" } }));
  const holder = await unfinishedUploads("crowded.test", 1, DECLARED);
  await expect.poll(largeBuffers).toBe(1);
  await upload(lab.proxy, "crowded.test/late", BODY, DECLARED);
  await lab.proxy.logged({ path: "/late", status: 503, denied_by: "waf_unavailable" });
  expect(await finish(holder)).toMatchObject([WHOLE]);
});
