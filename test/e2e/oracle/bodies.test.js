import { setTimeout as pause } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { useOracle } from "../../lab/nginx.js";
import { controllerMap, HAPROXIES, nginxIngress } from "../../lab/suite.js";
import { beginUpload, bodyReader, digestOf, MIB, textOf, upload } from "../bodies/support.js";

const SILENCE_MS = 1000;
const route = (name, nginx) => nginxIngress(name, { service: "reader", nginx });

describe.each(HAPROXIES)("request bodies, under nginx and on $name", ({ haproxy }) => {
  const requests = [];
  const lab = useOracle({
    haproxy,
    apps: { reader: { handler: bodyReader(requests) } },
    objects: [
      controllerMap({}, { "client-body-timeout": String(SILENCE_MS / 1000) }),
      nginxIngress("echo"),
      route("usual"),
      route("tiny", { "proxy-body-size": "1k" }),
      route("raised", { "proxy-body-size": "8m" }),
      route("unlimited", { "proxy-body-size": "0" }),
      route("streamed", { "proxy-request-buffering": "off", "proxy-body-size": "0" }),
      route("office", { "whitelist-source-range": "10.0.0.0/8" }),
    ],
  });
  const fromBoth = (ask) => Promise.all([ask(lab.nginx), ask(lab.proxy)]);

  describe.each([
    ["chunked", {}],
    ["over HTTP/2", { overHttp2: true }],
  ])("a body of unknown length, %s,", (_, options) => {
    test.each([
      ["usual.test", 7],
      ["usual.test", 200_000],
      ["usual.test", MIB],
      ["raised.test", 8 * MIB],
      ["unlimited.test", 3 * MIB + 1],
    ])("reaches the pod of %s with its length of %d", async (host, size) => {
      const body = textOf(size);
      const [theirs, ours] = await fromBoth((server) => upload(server, host, body, options));
      expect(theirs).toEqual({ status: 200, url: "/", host, length: String(size), digest: digestOf(body) });
      expect(ours).toEqual(theirs);
    });

    test.each([
      ["tiny.test", 1025],
      ["usual.test", MIB + 1],
    ])("gets 413 from %s for %d bytes, and never reaches the pod", async (host, size) => {
      const answers = await fromBoth((server) => upload(server, `${host}/over`, textOf(size), options));
      expect(answers).toEqual([{ status: 413 }, { status: 413 }]);
      expect(requests.filter(({ url }) => url === "/over")).toEqual([]);
    });

    test("flows to the pod as it comes with proxy-request-buffering off", async () => {
      const [theirs, ours] = await fromBoth(async (server) => {
        const path = `/${server.address}/${textOf(8)}`;
        const { stream, answer } = beginUpload(server, `streamed.test${path}`, options);
        stream.write("start");
        await expect.poll(() => requests.some(({ url }) => url === path)).toBe(true);
        stream.end("end");
        return { ...(await answer), url: undefined };
      });
      expect(theirs).toMatchObject({ encoding: "chunked", digest: digestOf("startend") });
      expect(ours).toEqual(theirs);
    });
  });

  test.each([
    ["is empty", 0, {}],
    ["has trailers", 7, { trailers: { "x-sum": "1" } }],
    ["is large and has trailers", 300_000, { trailers: { "x-sum": "1" } }],
    ["expects 100", 300_000, { headers: { expect: "100-continue" } }],
    ["offers an upgrade", 7, { headers: { upgrade: "h2c", connection: "upgrade" } }],
  ])("a chunked body that %s has its length too", async (_, size, options) => {
    const body = textOf(size);
    const [theirs, ours] = await fromBoth((server) => upload(server, "usual.test", body, options));
    expect(theirs.length).toBe(String(size));
    expect(ours).toEqual(theirs);
  });

  test("the pod is not asked to expect a body that has come already", async () => {
    const headers = { expect: "100-continue", "content-length": 3 };
    const answers = await fromBoth((server) => server.request("echo.test", { body: "abc", headers }));
    expect(answers.map(({ echo }) => [echo.body, echo.headers.expect])).toEqual(answers.map(() => ["abc", undefined]));
  });

  test("a guard answers before a chunked body is waited for", async () => {
    const answers = await fromBoth((server) => beginUpload(server, "office.test").answer);
    expect(answers).toEqual([{ status: 403 }, { status: 403 }]);
  });

  // Time is the subject here, so all kinds share one wait.
  test("client-body-timeout limits a pause, and not the whole upload", async () => {
    const kinds = ["usual.test", "streamed.test"].flatMap((host) =>
      [2, 200_000].flatMap((size) =>
        [true, false].flatMap((isDeclared) =>
          [true, false].map((overHttp2) => ({ host, size, isDeclared, overHttp2 })),
        ),
      ),
    );
    const send = async (server, { host, size, isDeclared, overHttp2 }, stalls) => {
      const headers = isDeclared ? { "content-length": size + 7 } : {};
      const { stream, answer } = beginUpload(server, host, { headers, overHttp2 });
      stream.write("x".repeat(size));
      for (let left = stalls ? 0 : 7; left > 0; left -= 1) {
        await pause(SILENCE_MS / 5);
        stream.write("x");
      }
      if (!stalls) stream.end();
      return answer;
    };
    await Promise.all(
      kinds.map(async (kind) => {
        const [[theirs, ours], [theirEnd, ourEnd]] = await Promise.all(
          [false, true].map((stalls) => fromBoth((server) => send(server, kind, stalls))),
        );
        const name = JSON.stringify(kind);
        expect(theirs.status, name).toBe(200);
        expect(ours, name).toEqual(theirs);
        // nginx logs 408, and may close without sending it.
        expect(theirEnd.status ?? 408, name).toBe(408);
        expect(ourEnd, name).toEqual({ status: 408 });
      }),
    );
  });
});
