// A client of HTTP/1.0 knows no chunks, so these tests look at the very bytes that it gets.
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { useOracle } from "../../lab/nginx.js";
import { HAPROXIES, nginxIngress } from "../../lab/suite.js";
import { bytePod, head } from "./wire-lab.js";

const route = (name, nginx) => nginxIngress(name, { service: "pod", nginx });
const start = (...lines) => head("HTTP/1.1 200 OK", "Content-Type: text/html", lines);
const REPLIES = {
  "in chunks": `${start("Transfer-Encoding: chunked")}6\r\nhello \r\n5\r\nworld\r\n0\r\n\r\n`,
  "that ends with its connection": `${start()}hello world`,
  "with a length": `${start("Content-Length: 11")}hello world`,
};

async function ask({ address }, host, ...lines) {
  const socket = connect({ host: address, port: 80 });
  socket.setTimeout(10_000, () => socket.destroy(new Error("the connection stays open")));
  socket.write(head("GET / HTTP/1.0", `Host: ${host}`, lines));
  const [start, body] = (await text(socket)).split(/\r\n\r\n(.*)/s);
  return { status: Number(start.split(" ")[1]), isChunked: /transfer-encoding/i.test(start), body };
}

describe.each(HAPROXIES)("HTTP/1.0 on $name", ({ haproxy, name }) => {
  const [pod, pages] = [bytePod(), bytePod()];
  const lab = useOracle({ apps: { pod: { server: pod }, pages: { server: pages } }, objects: [route("app")], haproxy });
  const plain = (body, status = 200) => ({ status, isChunked: false, body });

  test.each(Object.keys(REPLIES))("an answer %s arrives as plain bytes, as from nginx", async (kind) => {
    pod.reply = REPLIES[kind];
    for (const proxy of [lab.nginx, lab.proxy]) expect(await ask(proxy, "app.test")).toEqual(plain("hello world"));
  });

  test.each([
    ["throttled", { "limit-rate": "100", "limit-rate-after": "1" }, "hello world"],
    ["rewritten", { "configuration-snippet": "sub_filter world everyone;" }, "hello everyone"],
  ])("so does a %s one, which takes the meter's hop", async (name, nginx, body) => {
    await lab.proxy.apply(route(name, nginx));
    for (const reply of Object.values(REPLIES)) {
      pod.reply = reply;
      expect(await ask(lab.proxy, `${name}.test`)).toEqual(plain(body));
    }
    pod.reply = REPLIES["in chunks"];
    expect(await ask(lab.proxy, `${name}.test`, "Connection: keep-alive")).toEqual(plain(body));
    expect(pod.seen.at(-1).line).toBe("GET / HTTP/1.1");
    await lab.proxy.logged({ host: `${name}.test`, metered_server: "pod" });
  });

  test("and so does the largest kind of error page", async () => {
    const page = "p".repeat(name.includes("3.0") ? 20_000 : 300_000);
    pages.reply = head("HTTP/1.1 404 No", `Content-Length: ${page.length}`) + page;
    await lab.proxy.apply(route("paged", { "custom-http-errors": "404", "default-backend": "pages" }));
    for (const reply of Object.values(REPLIES)) {
      pod.reply = reply.replace("200 OK", "404 No");
      expect(await ask(lab.proxy, "paged.test")).toEqual(plain(page, 404));
    }
  });
});
