// Nothing that hawser prints about an object repeats a secret in it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { useScratch } from "../../lab/scratch.js";
import { configMap, controllerMap, hawser, nginxIngress, useProxy } from "../../lab/suite.js";

const scratch = useScratch();
const SECRET = "73914628";
const printed = (args, input) => {
  const { stdout, stderr } = hawser([...args, "-"], {
    input: typeof input === "string" ? input : JSON.stringify(input),
  });
  return stdout + stderr;
};

function expectSilence(output, ...named) {
  for (const words of named) expect(output).toContain(words);
  expect(output).not.toContain(SECRET);
}

const secretWith = (value) => `apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: ${value}\n`;
const header = `proxy_set_header X-Api-Key ${SECRET};`;
const tenants = [
  nginxIngress("idle", { nginx: { "configuration-snippet": `${header}\nproxy_buffering off;` } }),
  nginxIngress("broken", { nginx: { "server-snippet": `${header}\nsubs_filter a b;` } }),
  nginxIngress("auth", { nginx: { "auth-url": "http://web.default.svc/", "auth-snippet": `${header}\nroot /;` } }),
  nginxIngress("stream", { nginx: { "stream-snippet": `set $key ${SECRET};` } }),
  nginxIngress("url", { nginx: { "auth-url": `ftp://user:${SECRET}@sso.test/` } }),
];
const keys = { "ssl-session-ticket-key": SECRET, "ssl-session-tiket-key": SECRET, "http-snippet": header };

test.each([SECRET, `*${SECRET}`, `!${SECRET}!x y`, `!${SECRET}^ x`, `!!int x${SECRET}`, `"${SECRET}`, `${SECRET}: a`])(
  "a Secret with the value %s",
  (value) => expectSilence(printed(["check"], secretWith(value)), "InvalidManifest"),
);

test("an unquoted secret key of a ConfigMap", () => {
  const map = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {ssl-session-ticket-key: ${SECRET}, hsts: true}`;
  expectSilence(printed(["check"], map), "data.ssl-session-ticket-key", 'Write "true"');
});

test.each(["text", "json", "sarif", "github"])("check as %s", (format) => {
  const output = printed(["check", "--format", format], [controllerMap({}, keys), ...tenants]);
  expectSilence(
    output,
    "ssl-session-ticket-key",
    "line 2: proxy_buffering",
    "line 2: subs_filter",
    "root is for files",
  );
});

const nginxMap = configMap("ingress-nginx-controller", { ...keys, "worker-processes": "4321" });

test.each(["text", "json", "markdown", "html"])("migrate as %s", (format) => {
  const output = printed(["migrate", "--format", format], [nginxMap, ...tenants]);
  expectSilence(output, "ssl-session-ticket-key", "configuration-snippet", "4321");
});

test.each(["--print-values", "--print-settings"])("migrate %s", (flag) => {
  // What is printed must work, so it would hold the snippet whole.
  const { "http-snippet": _, ...data } = nginxMap.data;
  expectSilence(printed(["migrate", flag], { ...nginxMap, data }), "ssl-session-ticket-key");
});

test("render, with a ticket key that is in use", () => {
  const key = SECRET.repeat(8);
  const map = controllerMap({}, { "ssl-session-tickets": "true", "ssl-session-ticket-key": key });
  const out = join(scratch.folder, "rendered");
  expectSilence(printed(["render", "--out", out], [map]) + readFileSync(join(out, "certificates/ticket-keys"), "utf8"));
});

test.each(["text", "json"])("explain as %s", (format) => {
  expectSilence(printed(["explain", "--format", format, "http://idle.test/"], tenants), "configuration-snippet");
});

describe("the agent", () => {
  const lab = useProxy({ objects: [controllerMap({}, keys), ...tenants], args: ["--log-level", "debug"] });

  test("sends the key to the pod, and logs only where the faults are", async () => {
    const { proxy } = lab;
    expect((await proxy.request("idle.test/")).echo.headers["x-api-key"]).toBe(SECRET);
    proxy.writeFile("secret.yaml", secretWith(SECRET));
    await proxy.finding("InvalidManifest", "secret.yaml");
    expectSilence(proxy.lines.join("\n"), "ssl-session-ticket-key", "line 2: proxy_buffering");
  });
});
