import { execFileSync } from "node:child_process";
import { once } from "node:events";
import http2 from "node:http2";

export function basic(user, password) {
  const credentials = Buffer.concat([Buffer.from(`${user}:`), Buffer.from(password)]);
  return { headers: { authorization: `Basic ${credentials.toString("base64")}` } };
}

/** What the C library's crypt(3) gives for each `[password, setting]`. */
export function crypt(cases) {
  const input = cases.map(([password, setting]) => `${setting} ${Buffer.from(password).toString("hex")}\n`).join("");
  const script = 'print crypt(pack("H*", $F[1]), $F[0])';
  return execFileSync("perl", ["-lane", script], { input, encoding: "utf8" }).trim().split("\n");
}

/** The statuses of `count` requests, sent one after another. */
export async function statuses(proxy, url, count, options) {
  const seen = [];
  while (seen.length < count) seen.push(await proxy.status(url, options));
  return seen;
}

/** Runs `use` with an HTTP/2 connection to the plain port. */
export async function withHttp2(proxy, use) {
  const session = http2.connect(`http://${proxy.address}`);
  try {
    await once(session, "connect");
    return await use(session);
  } finally {
    session.destroy();
  }
}
