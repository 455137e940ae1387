import { readdirSync, readlinkSync, renameSync, statSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { controllerMap, HAPROXIES, ingress, nginxIngress, service, useProxy } from "../../lab/suite.js";
import { head } from "../oracle/wire-lab.js";
import { incidents, useService } from "../subrequests/servers.js";
import { beginUpload, bodyReader, digestOf, MIB, textOf, upload, workerOf } from "./support.js";

const ROOM = 16 * MIB;
const route = (name, nginx, pods = "reader") =>
  nginxIngress(name, { service: pods, nginx: { "proxy-body-size": "0", ...nginx } });

describe.each(HAPROXIES)("the spool on $name", ({ haproxy, name }) => {
  const lab = useProxy({ haproxy, objects: [controllerMap({ largeBodies: { maxSpooled: ROOM } })] });
  useService(lab, "reader", bodyReader);
  useService(lab, "hasty", () => (_, response) => response.writeHead(403).end());
  useService(lab, "terse", () => (request) => {
    request.resume().on("end", () => request.socket.end(`${head("HTTP/1.1 404 No")}gone`));
  });
  useService(lab, "pages", () => (_, response) => response.writeHead(404).end("p".repeat(300_000)));
  useService(lab, "deaf", (requests) => (request, response) => requests.push({ request, response }));
  beforeAll(() =>
    lab.proxy.apply(
      route("free"),
      route("limited", { "proxy-body-size": "10m" }),
      route("hasty", {}, "hasty"),
      route("deaf", {}, "deaf"),
      route("old", { "proxy-request-buffering": "off", "proxy-http-version": "1.0" }),
      ingress("standard", { service: "reader" }),
    ),
  );

  async function fileSizes() {
    const folder = `/proc/${await workerOf(lab.proxy)}/fd`;
    const paths = readdirSync(folder).map((name) => join(folder, name));
    return paths.filter((path) => readlinkSync(path).includes("/spool/")).map((path) => statSync(path).size);
  }
  async function claimed() {
    const entries = (await lab.proxy.runtimeApi("show map maps/spooled.map")).matchAll(/ \*\/\d+ (\d+)/g);
    return [...entries].reduce((sum, [, bytes]) => sum + Number(bytes), 0);
  }
  const openFiles = async () => (await fileSizes()).length;
  async function expectEmptySpool() {
    await expect.poll(openFiles).toBe(0);
    await expect.poll(() => lab.proxy.runtimeApi("show map maps/spooled.map")).not.toMatch(/ [1-9]\d*$/m);
  }

  test("keeps concurrent bodies apart, and leaves nothing behind", async () => {
    const bodies = Array.from({ length: 12 }, (_, n) => textOf(100_000 + n * 50_001));
    const answers = await Promise.all(bodies.map((body) => upload(lab.proxy, "free.test", body)));
    expect(answers).toMatchObject(bodies.map((body) => ({ length: String(body.length), digest: digestOf(body) })));
    await expectEmptySpool();
    expect(readdirSync(join(lab.proxy.stateDir, "spool"))).toEqual(["README"]);
  });

  /** Sends one chunk in two parts, since HAProxy marks its end with a block of its own only then. */
  function splitChunk(start, end) {
    const socket = connect({ host: lab.proxy.address, port: 80 });
    const lines = head("POST / HTTP/1.1", "Host: free.test", "Transfer-Encoding: chunked", "Connection: close");
    socket.write(`${lines}${(start.length + end.length).toString(16)}\r\n${start}`);
    return async () => {
      socket.write(`${end}\r\n0\r\n\r\n`);
      return /"digest":"(\w+)"/.exec(await text(socket))?.[1];
    };
  }

  // The file comes back in pieces of 8k, so some of these ends leave less room than a block takes, while bytes wait.
  test("keeps a body whatever room its last bytes leave in the buffer", async () => {
    const [start, rest] = [textOf(100_000), textOf(41_000)];
    for (let first = 32_000; first < 40_200; first += 256) {
      const ends = Array.from({ length: 32 }, (_, n) => rest.slice(0, first + n * 8));
      const finishers = ends.map((end) => splitChunk(start, end));
      await expect.poll(fileSizes).toEqual(ends.map(() => start.length));
      const digests = await Promise.all(finishers.map((finish) => finish()));
      expect(digests).toEqual(ends.map((end) => digestOf(start + end)));
    }
  });

  test("puts a whole page in the place of an answer that ends by closing", async () => {
    await lab.proxy.apply(route("paged", { "custom-http-errors": "404", "default-backend": "pages" }, "terse"));
    const answer = await lab.proxy.request("paged.test", { body: [textOf(100_000), "end"] });
    // HAProxy 3.0 has no large buffers, so a plain page stands in.
    expect([answer.status, answer.text.length === 300_000]).toEqual([404, !name.includes("3.0")]);
  });

  test("logs a spooled request once, with its pod", async () => {
    await upload(lab.proxy, "free.test/spooled", textOf(MIB));
    await lab.proxy.logged({ path: "/spooled", status: 200, metered_server: "reader" });
    expect(lab.proxy.accessLog().filter(({ path }) => path === "/spooled")).toHaveLength(1);
  });

  test("gives back the room of a client that leaves, and the pod hears nothing", async () => {
    const { stream } = beginUpload(lab.proxy, "free.test/left");
    stream.write(textOf(MIB));
    await expect.poll(openFiles).toBe(1);
    stream.destroy();
    await expectEmptySpool();
    expect(lab.reader.requests.filter(({ url }) => url === "/left")).toEqual([]);
  });

  test("outlives a pod that answers early, reads nothing or goes away", async () => {
    const worker = await workerOf(lab.proxy);
    expect([403, 502]).toContain((await upload(lab.proxy, "hasty.test", textOf(7 * MIB))).status);
    for (const end of [({ response }) => response.end(), ({ request }) => request.socket.destroy()]) {
      await expectEmptySpool();
      const answer = upload(lab.proxy, "deaf.test", textOf(7 * MIB));
      end(await lab.proxy.until("the pod", () => lab.deaf.requests.pop()));
      expect([200, 502]).toContain((await answer).status);
    }
    await expectEmptySpool();
    expect(await workerOf(lab.proxy)).toBe(worker);
  });

  test("passes on whole, in chunks, a body that it has no room for, and still limits it", async () => {
    const body = textOf(ROOM / 2 + MIB);
    expect(await upload(lab.proxy, "free.test", body)).toMatchObject({ encoding: "chunked", digest: digestOf(body) });
    expect((await upload(lab.proxy, "limited.test/over", textOf(10 * MIB + 1))).status).toBe(413);
    expect(lab.reader.requests.find(({ url }) => url === "/over").digest).toBeUndefined();
    await expect.poll(() => incidents(lab.proxy, "spool", "no_room")).toBe(2);
    await expectEmptySpool();
  });

  test("keeps room for small bodies and other namespaces, however many uploads of one namespace stall", async () => {
    const away = { namespace: "other" };
    await lab.proxy.apply(nginxIngress("away", { ...away, service: "reader" }), service("reader", lab.reader, away));
    const stalled = [];
    const isHeld = ({ path }) => !lab.reader.requests.some(({ url }) => url === path);
    const held = () => stalled.filter(isHeld).reduce((sum, { size }) => sum + size - 50_000, 0);
    async function stall(...mebibytes) {
      for (const size of mebibytes.map((count) => count * MIB)) {
        const path = `/stalled${stalled.length}`;
        const { stream } = beginUpload(lab.proxy, `free.test${path}`);
        onTestFinished(() => stream.destroy());
        stalled.push({ path, size, stream });
        stream.write("x".repeat(size));
        await expect.poll(async () => (await claimed()) >= held()).toBe(true);
      }
    }
    await stall(7, 4, 1.5, 1.25);
    expect((await upload(lab.proxy, "limited.test", textOf(100_000))).length).toBe("100000");
    await stall(0.75, 0.5, 0.25, 0.25, 0.125, 0.125, 0.125, 0.125);
    expect((await upload(lab.proxy, "away.test", textOf(MIB / 2))).length).toBe(String(MIB / 2));
    for (const { stream } of stalled) stream.destroy();
    await expectEmptySpool();
  });

  test("serves HTTP/1.0 pods even without buffering, and leaves the standard profile's streams alone", async () => {
    expect((await upload(lab.proxy, "old.test", textOf(MIB))).length).toBe(String(MIB));
    expect((await upload(lab.proxy, "standard.test", textOf(7))).encoding).toBe("chunked");
  });

  test("does without a folder that it cannot write to", async () => {
    const folder = join(lab.proxy.stateDir, "spool");
    renameSync(folder, `${folder}-away`);
    onTestFinished(() => renameSync(`${folder}-away`, folder));
    const body = textOf(MIB);
    expect(await upload(lab.proxy, "free.test", body)).toMatchObject({ encoding: "chunked", digest: digestOf(body) });
  });

  test("carries a body across a reload", async () => {
    const [body, { stream, answer }] = [textOf(MIB), beginUpload(lab.proxy, "free.test")];
    stream.write(body.slice(0, -1));
    await expect.poll(openFiles).toBe(1);
    expect(await lab.proxy.master("reload")).toContain("Success=1");
    stream.end(body.slice(-1));
    expect(await answer).toMatchObject({ length: String(MIB), digest: digestOf(body) });
  });
});
