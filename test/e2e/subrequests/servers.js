// The other ends of subrequests.
import { afterAll, beforeAll } from "vitest";
import { echo, service, startApp } from "../../lab/suite.js";

export const NGINX_CLASS = { className: "hawser-nginx" };
export const AUTH_URL = "http://sso.default.svc.cluster.local/check";

/** The request headers x-auth-status, x-auth-headers (JSON) and x-auth-fault steer its answer. */
export function authService(requests) {
  return (request, response) => {
    const { method, url, headers, socket } = request;
    requests.push({ method, url, headers, port: socket.remotePort, servername: socket.servername });
    const fault = headers["x-auth-fault"];
    if (fault === "garbled") socket.end("200 fine\r\n\r\n");
    else if (fault === "endless") response.writeHead(200).write("x".repeat(100_000));
    else if (fault !== "silent") {
      response.writeHead(Number(headers["x-auth-status"] ?? 200), JSON.parse(headers["x-auth-headers"] ?? "{}"));
      response.end("a body that nobody reads");
    }
  };
}

export function answering(status, headers = {}, more = {}) {
  return { headers: { "x-auth-status": status, "x-auth-headers": JSON.stringify(headers), ...more } };
}

/** Starts an app as `lab[name]`, with a Service of that name. Call it after `useProxy`. */
export function useService(lab, name, handlerFor = (requests) => echo(name, requests)) {
  beforeAll(async () => {
    const requests = [];
    lab[name] = { ...(await startApp(name, { handler: handlerFor(requests) })), requests };
    // A pass that is still under way could read the next objects without their marker, which then would not wait for them.
    await lab.proxy.apply(service(name, lab[name]));
  });
  afterAll(() => lab[name]?.stop());
}

/** A page in which no stretch repeats. */
export function numbered(size) {
  return Array.from({ length: Math.ceil(size / 8) }, (_, n) => 10_000_000 + n)
    .join("")
    .slice(0, size);
}

/** Answers with a page that names the status. The request headers x-page-{status,size,text} steer it. */
export function pageService(requests) {
  return ({ method, url, headers }, response) => {
    requests.push({ method, url, headers });
    const size = headers["x-page-size"];
    response.writeHead(Number(headers["x-page-status"] ?? headers["x-code"] ?? 404), { "content-type": "text/x-page" });
    const text = headers["x-page-text"];
    if (size) response.end(text === "numbered" ? numbered(Number(size)) : "x".repeat(Number(size)));
    else response.end(text ?? `page ${headers["x-code"]}`);
  };
}

export function incidents(proxy, feature, cause) {
  return proxy.metric(`hawser_subrequest_failures_total{feature="${feature}",cause="${cause}"}`);
}
