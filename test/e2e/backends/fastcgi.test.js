import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import {
  configMap,
  controllerMap,
  expectNoReload,
  freshAddress,
  HAPROXIES,
  ingress,
  service,
  start,
} from "../../lab/suite.js";
import { MIB, textOf, upload } from "../bodies/support.js";
import { head, sendBytes, valuesOf } from "../oracle/wire-lab.js";
import { NGINX_CLASS, QUICK, useBackends } from "./support.js";

const root = mkdtempSync(join(tmpdir(), "hawser-php-"));
mkdirSync(join(root, "www"));
for (const file of ["www/index.php", "www/other.php"]) {
  writeFileSync(join(root, file), '<?php echo json_encode($_SERVER + ["body" => file_get_contents("php://input")]);');
}
afterAll(() => rmSync(root, { recursive: true }));

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const nginx = { "backend-protocol": "FCGI", "fastcgi-index": "index.php", "fastcgi-params-configmap": "php" };
  const parameters = (data) =>
    configMap("php", { SCRIPT_FILENAME: `${root}/www$fastcgi_script_name`, TENANT: "$namespace@$host", ...data });
  let php;
  let address;
  const lab = useBackends({
    haproxy,
    async objects() {
      address = await freshAddress();
      php = start(process.env.LAB_PHP_CGI, ["-n", "-b", `${address}:9000`]);
      return [
        service("php", { name: "php", address, port: 9000 }),
        parameters(),
        ingress("php", { service: "php", className: NGINX_CLASS, nginx }),
      ];
    },
  });
  afterAll(() => php.stop());

  const seenBy = (url, options) =>
    lab.proxy.until("PHP", async () => JSON.parse((await lab.proxy.request(url, options)).text));

  test("a chunked body, which passes the meter, keeps its parameters", async () => {
    await lab.proxy.apply(ingress("php", { service: "php", nginx: { ...nginx, "proxy-body-size": "1m" } }));
    expect(await seenBy("php.test/", { body: ["hel", "lo"] })).toMatchObject({ TENANT: "default@php.test" });
  });

  test.each([
    ["path", `/index.php/${"a%20%01%03b".repeat(700)}`, {}],
    ["query", `/?${"q=%22".repeat(4000)}`, {}],
    ["rewritten URL", `/${"a".repeat(30_000)}`, { "rewrite-target": "/index.php" }],
  ])("a long %s gives the same parameters through the meter", async (_, target, more) => {
    const own = { ...nginx, "proxy-body-size": "1m", ...more };
    await lab.proxy.apply(ingress("php", { service: "php", nginx: own }));
    const seen = async (body) => {
      const all = await seenBy(`php.test${target}`, { body });
      return ["DOCUMENT_URI", "REQUEST_URI", "SCRIPT_NAME", "SCRIPT_FILENAME", "QUERY_STRING"].map((name) => all[name]);
    };
    const direct = await seen("hello");
    expect(direct[1]).toBe(target);
    expect(await seen(["hel", "lo"])).toEqual(direct);
  });

  test.each(["0", "1m"])("a body without a length is read whole, under the limit %s", async (limit) => {
    await lab.proxy.apply(ingress("php", { service: "php", nginx: { ...nginx, "proxy-body-size": limit } }));
    expect(await seenBy("php.test/", { body: ["hel", "lo"] })).toMatchObject({ body: "hello" });
    for (const overHttp2 of [false, true]) {
      const body = textOf(MIB);
      const seen = await upload(lab.proxy, "php.test/", body, { overHttp2 });
      expect([seen.CONTENT_LENGTH, seen.TENANT, seen.body === body]).toEqual([String(MIB), "default@php.test", true]);
    }
  });

  test.each([5, MIB / 2])("a client of HTTP/1.0 sends %i bytes, and gets no chunks", async (size) => {
    const body = textOf(size);
    const start = head("POST / HTTP/1.0", "Host: php.test", `Content-Length: ${size}`);
    const answer = await sendBytes(lab.proxy, start + body);
    expect([valuesOf(answer, "transfer-encoding"), JSON.parse(answer.body).body === body]).toEqual([[], true]);
  });

  test("a Service without endpoints answers 503, and serves once it has one", async () => {
    await lab.proxy.apply(service("idle"), ingress("idle", { service: "idle", nginx }));
    expect(await lab.proxy.status("idle.test/")).toBe(503);
    expect(lab.proxy.lines.filter((line) => line.includes("RefusedByHAProxy"))).toEqual([]);
    await expectNoReload(lab.proxy, () => lab.proxy.apply(service("idle", { name: "php", address, port: 9000 })));
    expect(await seenBy("idle.test/")).toMatchObject({ TENANT: "default@idle.test" });
  });

  test("PHP gets the script, the parameters, the credentials and the body", async () => {
    const headers = { authorization: "Bearer x", proxy: "http://proxy.test" };
    const seen = await seenBy("https://php.test/?a=b", { body: "hello", headers });
    expect(seen).toMatchObject({
      SCRIPT_NAME: "/index.php",
      REQUEST_URI: "/?a=b",
      QUERY_STRING: "a=b",
      HTTPS: "on",
      TENANT: "default@php.test",
      HTTP_AUTHORIZATION: "Bearer x",
      body: "hello",
    });
    expect(seen.HTTP_PROXY).toBeUndefined();
  });

  test("the script's name comes from the normalised path", async () => {
    const seen = await seenBy("php.test/a/../%6fther.php");
    expect(seen).toMatchObject({ SCRIPT_NAME: "/other.php", SCRIPT_FILENAME: `${root}/www/other.php` });
    expect(seen.HTTPS).toBeUndefined();
  });

  test("a request of unknown length keeps its parameters", async () => {
    expect(await seenBy("php.test/", { body: ["a", "b"] })).toMatchObject({ TENANT: "default@php.test" });
  });

  test("a parameter's value changes without a reload", async () => {
    await expectNoReload(lab.proxy, () => lab.proxy.apply(parameters({ TENANT: "50% #1" })));
    expect((await seenBy("php.test/")).TENANT).toBe("50% #1");
  });

  test("a bad ConfigMap closes the route", async () => {
    await lab.proxy.apply(parameters({ TENANT: "$nonsense" }));
    expect(await lab.proxy.status("php.test/")).toBe(503);
    expect(await lab.proxy.finding("InvalidFastCgiParameters")).toContain("$nonsense");
  });

  test("a large body arrives unharmed through buffers that are larger than a record", async () => {
    await lab.proxy.apply(parameters(), controllerMap({ ...QUICK, tune: { bufsize: "128k" } }));
    const body = textOf(MIB);
    for (const headers of [{ "content-length": MIB }, {}]) {
      expect((await upload(lab.proxy, "php.test/", body, { headers })).body === body).toBe(true);
    }
  });
});
