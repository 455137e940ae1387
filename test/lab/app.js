import { once } from "node:events";
import { createServer } from "node:http";
import { freshAddress } from "./addresses.js";
import { bytesOf } from "./http.js";

/** Answers with what it received. The request headers x-status, x-delay-ms and x-respond (JSON headers) steer it. */
export function echo(name, requests = []) {
  return async (request, response) => {
    const { method, url, headers, httpVersion } = request;
    const seen = { app: name, method, url, headers, httpVersion };
    requests.push(seen);
    const body = await bytesOf(request).catch(() => undefined);
    if (!body) return;
    Object.assign(seen, { bodyLength: body.length, body: body.subarray(0, 1000).toString() });
    const text = JSON.stringify(seen);
    const answer = () =>
      response
        .writeHead(Number(headers["x-status"] ?? 200), {
          "content-type": "application/json",
          "content-length": Buffer.byteLength(text),
          server: "echo",
          "x-echo": name,
          ...JSON.parse(headers["x-respond"] ?? "{}"),
        })
        .end(text);
    if (headers["x-delay-ms"]) setTimeout(answer, Number(headers["x-delay-ms"])).unref();
    else answer();
  };
}

/** A pod: an echo server on an address of its own, unless `handler` or a whole `server` is given. */
export async function startApp(name, { handler, server, address, port = 8080 } = {}) {
  const requests = [];
  const listener = server ?? createServer({ maxHeaderSize: 2 ** 18 }, handler ?? echo(name, requests));
  const sockets = new Set();
  listener.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  const host = address ?? (await freshAddress());
  await once(listener.listen(port, host).unref(), "listening");
  const stop = () => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  };
  return { name, address: host, port: listener.address().port, server: listener, requests, stop };
}
