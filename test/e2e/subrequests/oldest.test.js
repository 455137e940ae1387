import { afterAll, beforeAll, expect, test } from "vitest";
import { controllerMap, ingress, useProxy } from "../../lab/suite.js";
import { startWaf } from "../../lab/waf.js";
import { AUTH_URL, answering, authService, pageService, useService } from "./servers.js";

const lab = useProxy({
  haproxy: process.env.LAB_OLDEST_HAPROXY,
  objects: [controllerMap({ waf: { timeout: "20s" } })],
});
useService(lab, "sso", authService);
useService(lab, "pages", pageService);
useService(lab, "shadow");

beforeAll(async () => {
  lab.waf = await startWaf(lab.proxy);
  const nginx = {
    "auth-url": AUTH_URL,
    "auth-response-headers": "X-User",
    "auth-cache-key": "$cookie_id",
    "mirror-target": "http://shadow.default.svc$request_uri",
    "custom-http-errors": "403,404",
    "default-backend": "pages",
    "enable-owasp-core-rules": "true",
    "modsecurity-snippet": "SecRuleEngine On",
  };
  await lab.proxy.apply(
    ingress("all", { nginx }),
    ingress("remote", { nginx: { "auth-url": `http://${lab.sso.address}:8080/` } }),
  );
});
afterAll(() => lab.waf?.stop());

test("HAProxy 3.0 authenticates, and caches the answer", async () => {
  expect(await lab.proxy.status("all.test", answering(401))).toBe(401);
  expect(await lab.proxy.status("remote.test", answering(401))).toBe(401);
  expect(
    (await lab.proxy.request("remote.test", answering(200, { "set-cookie": "a=b" }))).headers["set-cookie"],
  ).toEqual(["a=b"]);
  await lab.proxy.request("all.test", answering(200, { "x-user": "ann" }, { cookie: "id=1" }));
  expect((await lab.proxy.request("all.test", answering(401, {}, { cookie: "id=1" }))).echo.headers["x-user"]).toBe(
    "ann",
  );
});

test("HAProxy 3.0 checks a request with many headers, and refuses one with too many", async () => {
  const headers = (count) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`x-${n}`, "1"]));
  expect(await lab.proxy.status("remote.test", { headers: headers(1100) })).toBe(431);
  expect(await lab.proxy.status("remote.test", { headers: headers(900) })).toBe(200);
});

test("HAProxy 3.0 mirrors", async () => {
  await lab.proxy.request("all.test/copied", {
    body: "a=b",
    headers: { "content-type": "application/x-www-form-urlencoded" },
  });
  await expect.poll(() => lab.shadow.requests.find(({ url }) => url === "/copied")?.body).toBe("a=b");
});

test("HAProxy 3.0 replaces errors, and obeys the WAF", async () => {
  expect(await lab.proxy.request("all.test", { headers: { "x-status": 404 } })).toMatchObject({
    status: 404,
    text: "page 404",
  });
  expect(await lab.proxy.request("all.test/?foo=/etc/passwd")).toMatchObject({ status: 403, text: "page 403" });
});

test("on HAProxy 3.0, what is larger than a buffer gets a plain page, or 413 from the WAF", async () => {
  const { status, text } = await lab.proxy.request("all.test", {
    headers: { "x-status": 404, "x-page-size": 300_000 },
  });
  expect([status, text]).toEqual([404, expect.stringContaining("<h1>Error 404</h1>")]);
  expect(await lab.proxy.status("all.test", { body: "x".repeat(300_000) })).toBe(413);
});
