// A client and a pod that deal in bytes, since Node's own would mend or refuse what these tests are about.
import { once } from "node:events";
import http2 from "node:http2";
import { connect, createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { CLIENT } from "../../lab/addresses.js";

/** A message's head from its lines. Texts hold one character for each byte. */
export const head = (...lines) => `${lines.flat().join("\r\n")}\r\n\r\n`;

export const OK = `${head("HTTP/1.1 200 OK", "Content-Type: text/plain", "Content-Length: 3")}pod`;

function unchunked(text) {
  const [line, size] = /^([\da-f]+)\r\n/i.exec(text) ?? [];
  if (!line) return undefined;
  const end = line.length + Number.parseInt(size, 16);
  if (end === line.length) return text.endsWith("\r\n\r\n") ? "" : undefined;
  const rest = unchunked(text.slice(end + 2));
  return rest === undefined ? undefined : text.slice(line.length, end) + rest;
}

/** `headers` are pairs, in their order and spelling. `isWhole` is false while a body of known length is arriving. */
function parse(text) {
  const end = text.indexOf("\r\n\r\n");
  if (end < 0) return undefined;
  const [line, ...lines] = text.slice(0, end).split("\r\n");
  const headers = lines.map((one) => /^([^:]*):? *(.*)$/s.exec(one).slice(1));
  const value = (wanted) => headers.find(([name]) => name.toLowerCase() === wanted)?.[1];
  const body = value("transfer-encoding") ? unchunked(text.slice(end + 4)) : text.slice(end + 4);
  return { line, headers, body, isWhole: body?.length >= Number(value("content-length") ?? 0) };
}

/** For `startApp`. It keeps each request in `server.seen`, and answers with `server.reply`. */
export function bytePod() {
  const server = createServer((socket) => {
    let text = "";
    socket.setEncoding("latin1").on("error", () => {});
    socket.on("data", (more) => {
      text += more;
      const request = parse(text);
      if (!request?.isWhole) return;
      server.seen.push(request);
      // It announces the close, so that no proxy sends the next request down a connection that is ending.
      const reply = server.reply.replace("\r\n", "\r\nConnection: close\r\n");
      socket.end(request.line.startsWith("HEAD ") ? reply.replace(/(?<=\r\n\r\n).*/s, "") : reply, "latin1");
    });
  });
  return Object.assign(server, { seen: [], reply: OK });
}

/** Sends the text as it is, but for a body that awaits 100. Gives the last answer, and earlier statuses as `interim`. */
export async function sendBytes({ address }, text) {
  const socket = connect({ host: address, port: 80, localAddress: CLIENT }).setEncoding("latin1");
  let [received, answer, interim] = ["", undefined, []];
  const cut = /\r\nExpect: 100-continue\r\n/.test(text) ? text.indexOf("\r\n\r\n") + 4 : text.length;
  socket.on("error", () => {}).write(text.slice(0, cut), "latin1");
  socket.on("data", (more) => {
    received += more;
    for (answer = parse(received); /^\S+ 10[^1]/.test(answer?.line); answer = parse(received)) {
      if (interim.length === 0) socket.write(text.slice(cut), "latin1");
      interim.push(Number(answer.line.split(" ")[1]));
      received = received.slice(received.indexOf("\r\n\r\n") + 4);
    }
    const isFramed = answer?.headers.some(([name]) => /^(content-length|transfer-encoding)$/i.test(name));
    const isBodiless = text.startsWith("HEAD ") || /^\S+ (101|204|304)/.test(answer?.line);
    if (answer && (isBodiless || (isFramed && answer.isWhole))) socket.destroy();
  });
  await new Promise((resolve) => socket.on("close", resolve));
  return { ...answer, status: Number(answer?.line.split(" ")[1] ?? 0), interim };
}

/** The same over HTTP/2. `headers` include the pseudo-headers. A stream that is reset has the status 0. */
export async function sendFrames({ address }, headers, body) {
  const limits = {
    maxSendHeaderBlockLength: 2 ** 20,
    maxHeaderListPairs: 5000,
    settings: { maxHeaderListSize: 2 ** 20 },
  };
  const tls = { servername: headers[":authority"].replace(/\.?(:\d+)?$/, ""), rejectUnauthorized: false };
  const session = http2.connect(`https://${address}`, { ...limits, ...tls, localAddress: CLIENT });
  session.on("error", () => {});
  try {
    const stream = session.request(headers, { endStream: body === undefined });
    if (body !== undefined) stream.end(body);
    const [answer, , raw] = await Promise.race([once(stream, "response"), once(stream, "close")]);
    const pairs = raw.flatMap((name, at) => (at % 2 === 0 && name !== ":status" ? [[name, raw[at + 1]]] : []));
    return { status: answer[":status"], headers: pairs, body: (await buffer(stream)).toString("latin1"), interim: [] };
  } catch {
    return { status: 0 };
  } finally {
    session.destroy();
  }
}

/** The values of a parsed message's header. */
export function valuesOf(message, wanted) {
  return (message?.headers ?? []).flatMap(([name, value]) => (name.toLowerCase() === wanted ? value : []));
}
