// The settings that give up HAProxy's stricter parsing and its lower-case names. wire.test.js has the defaults.
import { beforeAll, describe, expect, test } from "vitest";
import { controllerMap, HAPROXIES, ingress, nginxIngress, service, startApp, useProxy } from "../../lab/suite.js";
import { bytePod, head, OK, sendBytes, sendFrames, valuesOf } from "./wire-lab.js";

const RAW = "/find?q=gr\xc3\xbc\xc3\x9fe";
const KEYLESS = ["Upgrade: websocket", "Connection: upgrade"];

describe.each(HAPROXIES)("on $name", ({ haproxy, name }) => {
  const pod = bytePod();
  const lab = useProxy({
    haproxy,
    objects: [
      controllerMap({ http: { urls: "lenient", headerCase: ["X-AuthToken", "SOAPAction"] } }),
      nginxIngress("app", { service: "pod" }),
      nginxIngress("admin", { host: "app.test", paths: ["/admin"], nginx: { "whitelist-source-range": "10.0.0.0/8" } }),
      nginxIngress("strip", { service: "pod", paths: ["/p/(.*)"], nginx: { "rewrite-target": "/$1" } }),
      ingress("plain", { service: "pod" }),
    ],
  });
  beforeAll(async () => {
    const app = await startApp("pod", { server: pod });
    await lab.proxy.apply(service("pod", app));
    return app.stop;
  });

  async function ask(line, lines = [], { host = "app.test", reply = OK, body = "" } = {}) {
    Object.assign(pod, { seen: [], reply });
    return { ...(await sendBytes(lab.proxy, head(line, `Host: ${host}`, lines) + body)), pod: pod.seen[0] };
  }
  const get = (target, ...rest) => ask(`GET ${target} HTTP/1.1`, ...rest);

  test("lenient URLs reach the pod with their bytes", async () => {
    expect((await get(RAW)).pod.line).toBe(`GET ${RAW} HTTP/1.1`);
    expect((await get("/p/\xc3\xbc", [], { host: "strip.test" })).pod.line).toBe("GET /%C3%BC HTTP/1.1");
  });

  test("no lenient URL gets round a guard", async () => {
    expect((await get("/a?b#c")).pod.line).toBe("GET /a?b HTTP/1.1");
    for (const target of ["/admin#", "/admin#/../x", "/admin#?a"]) expect((await get(target)).status).toBe(403);
    expect((await sendFrames(lab.proxy, { ":authority": "app.test", ":path": "/admin#" })).status).toBe(403);
    expect((await get("http://app.test/admin", [], { host: "plain.test" })).status).toBe(403);
    expect(valuesOf((await get("http://plain.test/admin")).pod, "host")).toEqual(["plain.test"]);
  });

  test("the other checks stay", async () => {
    const answers = [await get("/", KEYLESS), await get("/", ["X-A: a\0b"]), await ask("GET / HTTP/1.15")];
    expect(answers.map(({ status }) => status)).toEqual([400, 400, 400]);
    expect((await get("/", [], { reply: head("HTTP/1.1 204 OK", "X[A]: 1") })).status).toBe(502);
  });

  test("listed header names keep their spelling both ways", async () => {
    const answer = await get("/", ["soapaction: a"], { reply: head("HTTP/1.1 204 OK", "X-AuthToken: 1") });
    expect(answer.pod.headers).toContainEqual(["SOAPAction", "a"]);
    expect(answer.headers).toContainEqual(["X-AuthToken", "1"]);
  });

  test("the standard profile passes on TRACE and HTTP/1.0, but no absolute target or X-Accel-Redirect", async () => {
    const options = {
      host: "plain.test",
      reply: head("HTTP/1.1 204 OK", "X-Accel-Redirect: /a", "X-Accel-Expires: 1"),
    };
    const answer = await ask("TRACE http://plain.test/a HTTP/1.0", [], options);
    expect(answer.pod.line).toBe("TRACE /a HTTP/1.0");
    expect([valuesOf(answer, "x-accel-redirect"), valuesOf(answer, "x-accel-expires")]).toEqual([[], ["1"]]);
    const withBody = await ask("GET / HTTP/1.0", ["Content-Length: 1"], { host: "plain.test", body: "a" });
    expect([withBody.status, withBody.pod]).toEqual([413, undefined]);
  });

  test("lenient header names and handshakes pass, and URLs are then strict again", async () => {
    const settings = { http: { headerNames: "lenient", webSockets: "lenient" } };
    await lab.proxy.apply(controllerMap(settings, { "ignore-invalid-headers": "false" }));
    await lab.proxy.until("the new settings", async () => (await get(RAW)).status === 400);
    expect((await get("/a#b")).status).toBe(400);
    const odd = await get("/", ["X[A]: 1", "X.B: 2"], { reply: head("HTTP/1.1 204 OK", "X[A]: 1") });
    expect([odd.status, valuesOf(odd.pod, "x.b")]).toEqual([204, ["2"]]);
    expect([valuesOf(odd.pod, "x[a]"), valuesOf(odd, "x[a]")]).toEqual([[], []]);
    const socket = await get("/", KEYLESS, { reply: head("HTTP/1.1 101 Switching", ...KEYLESS) });
    expect(socket.status).toBe(name.includes("3.0") ? 400 : 101);
  });
});
