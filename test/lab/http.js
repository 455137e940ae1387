import http from "node:http";
import https from "node:https";
import { createSecureContext } from "node:tls";

/** Node's own `buffer` goes through a Blob, which costs more than the rest of a request. */
export const bytesOf = async (stream) => Buffer.concat(await stream.toArray());

/** For the requests with no options of TLS. It keeps no session, so each has a full handshake. */
const secureContext = createSecureContext();

/**
 * One request on a connection of its own to `address`. The URL gives the scheme, the Host and the SNI,
 * and its path is sent as written. `body` may be a list of chunks, which is sent without a length.
 */
export function send(address, url, { port, method, headers = {}, body, from, ...tls } = {}) {
  const [, scheme, host, path] = /^(?:(https?):\/\/)?([^/]*)(.*)$/.exec(url);
  const isSecure = scheme === "https";
  return new Promise((resolve, reject) => {
    const options = {
      host: address,
      port: port ?? (isSecure ? 443 : 80),
      path: path || "/",
      method: method ?? (body === undefined ? "GET" : "POST"),
      headers: { ...(host && { host }), ...headers },
      localAddress: from,
      agent: false,
      servername: host.replace(/:\d+$/, ""),
      rejectUnauthorized: false,
      ...(Object.keys(tls).length > 0 ? tls : { secureContext }),
    };
    const request = (isSecure ? https : http).request(options, (response) => {
      const certificate = isSecure ? response.socket.getPeerCertificate() : undefined;
      bytesOf(response).then((bytes) => {
        const text = bytes.toString();
        const isEcho = response.headers["x-echo"] !== undefined && text.startsWith("{");
        resolve({
          status: response.statusCode,
          headers: response.headers,
          text,
          bytes,
          certificate,
          echo: isEcho ? JSON.parse(text) : undefined,
        });
      }, reject);
    });
    request.on("error", reject);
    if (Array.isArray(body)) for (const chunk of body) request.write(chunk);
    request.end(Array.isArray(body) ? undefined : body);
  });
}
