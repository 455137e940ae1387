import { text } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { HAPROXIES, nginxIngress, service, startApp, useProxy } from "../../lab/suite.js";
import { withHttp2 } from "./support.js";

const SIZE = 120_000;

function handler(request, response) {
  request.resume().on("end", () => {
    if (request.url.includes("closed")) response.setHeader("connection", "close");
    if (request.url.includes("chunked")) response.flushHeaders();
    response.end("x".repeat(SIZE));
  });
}

const pod = await startApp("large", { handler });
afterAll(() => pod.stop());

describe.each(HAPROXIES)("a throttled answer on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [...service("large", pod), nginxIngress("large", { service: "large", nginx: { "limit-rate": "200" } })],
  });

  const overHttp1 = async (path, body) => (await lab.proxy.request(`large.test${path}`, { body })).text;
  const overHttp2 = (path, body) =>
    withHttp2(lab.proxy, (session) => {
      const stream = session.request({ ":method": body ? "POST" : "GET", ":authority": "large.test", ":path": path });
      return text(body ? stream.end(body.join("")) : stream);
    });

  test.each(["/", "/closed", "/chunked", "/chunked/closed"])("arrives whole: %s", async (path) => {
    const answers = [overHttp1, overHttp2].flatMap((ask) => [ask(path), ask(path, ["a", "b"])]);
    expect((await Promise.all(answers)).map(({ length }) => length)).toEqual(Array(4).fill(SIZE));
  });
});
