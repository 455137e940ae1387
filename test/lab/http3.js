import { spawn } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { createInterface } from "node:readline";
import { CLIENT } from "./addresses.js";

function asAnswer({ headers: lists, certificate, ...answer }) {
  const headers = Object.fromEntries(
    Object.entries(lists).map(([name, list]) => [name.toLowerCase(), list.join(", ")]),
  );
  const isEcho = headers["x-echo"] !== undefined && answer.text.startsWith("{");
  return {
    ...answer,
    headers,
    certificate: certificate && new X509Certificate(Buffer.from(certificate, "base64")),
    echo: isEcho ? JSON.parse(answer.text) : undefined,
  };
}

/** A client on quic-go. It never falls back to TCP. See http3/main.go for the options of a request. */
export function startHttp3Client() {
  const env = { ...process.env, QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING: "true" };
  const child = spawn(process.env.LAB_HTTP3, { stdio: ["pipe", "pipe", "inherit"], env });
  const waiting = [];
  createInterface({ input: child.stdout }).on("line", (line) => {
    const answer = JSON.parse(line);
    waiting[answer.id](answer);
  });
  return {
    /** Like `send` in http.js. `url` is `host/path`, and `sni` defaults to that host. */
    async send(address, url, options = {}) {
      const [, authority, path] = /^([^/]*)(.*)$/.exec(url);
      const isIpv6 = address.includes(":");
      const request = {
        id: waiting.length,
        address: `${isIpv6 ? `[${address}]` : address}:${options.port ?? 443}`,
        from: isIpv6 ? "::" : CLIENT,
        sni: authority.replace(/:\d+$/, ""),
        method: options.body === undefined ? "GET" : "POST",
        authority,
        path: path || "/",
        timeoutMs: 20_000,
        ...options,
      };
      const answered = new Promise((resolve) => waiting.push(resolve));
      child.stdin.write(`${JSON.stringify(request)}\n`);
      const answer = await answered;
      if (answer.error) throw new Error(answer.error);
      return asAnswer(answer);
    },
    stop: () => void child.stdin.end(),
  };
}
