import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { text } from "node:stream/consumers";

export const MIB = 2 ** 20;

export const digestOf = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Text in which no stretch repeats, so that a piece out of place shows. */
export const textOf = (size) => randomBytes(size).toString("base64url").slice(0, size);

/** A pod that tells how a body was framed and what it held. `requests` has each from its first line on. */
export function bodyReader(requests = []) {
  return async (request, response) => {
    const { url, headers } = request;
    const seen = { url, host: headers.host, length: headers["content-length"], encoding: headers["transfer-encoding"] };
    requests.push(seen);
    const body = await text(request).catch(() => undefined);
    if (body !== undefined) response.end(JSON.stringify(Object.assign(seen, { digest: digestOf(body) })));
  };
}

/** Begins a POST, whose body the test writes to `stream`. `answer` has `status` and what `bodyReader` saw. */
export function beginUpload({ address }, url, { headers, overHttp2 } = {}) {
  const [, host, path] = /^([^/]*)(.*)$/.exec(url);
  const read = async (status, body) => {
    const said = await text(body).catch(() => "");
    return { status, ...(said.startsWith("{") && JSON.parse(said)) };
  };
  const settled = (answer) => answer.catch((error) => ({ error: error.code }));
  if (!overHttp2) {
    const stream = http.request({ host: address, path, method: "POST", agent: false, headers: { host, ...headers } });
    const answer = once(
      stream.on("error", () => {}),
      "response",
    ).then(([got]) => read(got.statusCode, got));
    stream.on("socket", (socket) => socket.on("error", () => {})).flushHeaders();
    return { stream, answer: settled(answer) };
  }
  const session = http2.connect(`https://${address}`, { rejectUnauthorized: false, servername: host });
  const stream = session
    .on("error", () => {})
    .request({ ":authority": host, ":method": "POST", ":path": path || "/", ...headers });
  const answer = once(
    stream.on("error", () => {}),
    "response",
  ).then(([got]) => read(got[":status"], stream));
  return { stream, answer: settled(answer).finally(() => session.destroy()) };
}

/** Sends the body without a length, unless the headers have one. */
export function upload(server, url, body, options) {
  const { stream, answer } = beginUpload(server, url, options);
  if (options?.trailers) stream.addTrailers(options.trailers);
  stream.end(body);
  return answer;
}

export async function workerOf(proxy) {
  return Number(/^Pid: (\d+)/m.exec(await proxy.runtimeApi("show info"))[1]);
}
