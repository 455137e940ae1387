import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { text } from "node:stream/consumers";
import grpc from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { CLIENT, freshAddress } from "../../lab/suite.js";

/** One HTTP/2 connection for the running test. With `tls`, it goes to the HTTPS port. */
export async function openHttp2(proxy, tls) {
  const url = `${tls ? "https" : "http"}://${proxy.address}`;
  const session = http2.connect(url, { rejectUnauthorized: false, ...tls }).on("error", () => {});
  onTestFinished(() => session.destroy());
  await once(session, "connect");
  return session;
}

/** One stream, whose body has no declared length. */
export async function overHttp2(session, host, path, { headers, body } = {}) {
  const method = body === undefined ? "GET" : "POST";
  const stream = session.request({ ":authority": host, ":path": path, ":method": method, ...headers });
  const answer = await new Promise((resolve, reject) => {
    stream.on("response", resolve).on("error", reject);
    stream.on("close", () => reject(new Error(`the stream ended with code ${stream.rstCode} and no answer`)));
    if (body !== undefined) stream.end(body);
  });
  return { status: answer[":status"], headers: answer, text: await text(stream) };
}

/** A client that keeps one HTTP/1.1 connection and never sends a request twice. An error's code is the `status`. */
export function keptAlive(proxy) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  const ask = (url, options) => proxy.request(url, { agent, from: CLIENT, ...options });
  return (url, options) => ask(url, options).catch((error) => ({ status: error.code }));
}

const method = (name, isStream) => ({
  path: `/lab.Echo/${name}`,
  requestStream: isStream,
  responseStream: isStream,
  requestSerialize: Buffer.from,
  requestDeserialize: String,
  responseSerialize: Buffer.from,
  responseDeserialize: String,
});
const ECHO = { say: method("Say", false), chat: method("Chat", true) };

/** A pod that answers each message with the same and a `!`. */
export async function startGrpc() {
  const [server, address] = [new grpc.Server(), await freshAddress()];
  server.addService(ECHO, {
    say: ({ request }, answer) => answer(null, `${request}!`),
    chat: (call) => call.on("data", (message) => call.write(`${message}!`)).on("end", () => call.end()),
  });
  await new Promise((resolve) => server.bindAsync(`${address}:9000`, grpc.ServerCredentials.createInsecure(), resolve));
  return { name: "grpc", address, port: 9000, stop: () => server.forceShutdown() };
}

/** One channel for the running test. */
export function openGrpc(proxy, host) {
  const Client = grpc.makeGenericClientConstructor(ECHO, "Echo");
  const options = { "grpc.default_authority": host, "grpc.enable_http_proxy": 0 };
  const client = new Client(`${proxy.address}:80`, grpc.credentials.createInsecure(), options);
  onTestFinished(() => client.close());
  return client;
}
