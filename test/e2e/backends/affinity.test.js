import { describe, expect, test } from "vitest";
import { expectNoReload, ingress, service } from "../../lab/suite.js";
import { appOf, appsOf, CLASSES, dead, NGINX_CLASS, openSession, repeat, useBackends } from "./support.js";

const lab = useBackends({ pods: ["a", "b", "c", "d"], objects: ({ pods }) => [service("two", [pods.a, pods.b])] });

function sticky(name, nginx, options) {
  return ingress(name, { className: NGINX_CLASS, service: "two", nginx: { affinity: "cookie", ...nginx }, ...options });
}

async function attributesOf(nginx, options, url = "cookie.test", request = {}) {
  await expectNoReload(lab.proxy, () => lab.proxy.apply(sticky("cookie", nginx, options)));
  return (await openSession(lab.proxy, url, request)).setCookie.split("; ").slice(1);
}

describe.each(CLASSES)("in class %s", (className) => {
  test("affinity keeps a client on one pod, and takes no reload on an existing route", async () => {
    await lab.proxy.apply(ingress(className, { className, service: "two" }));
    await expectNoReload(lab.proxy, () => lab.proxy.apply(sticky(className, {}, { className })));
    const url = `${className}.test`;
    const { app, setCookie, again } = await openSession(lab.proxy, url);
    expect(setCookie).toMatch(/^INGRESSCOOKIE=\w+\|\w+; Path=\/; HttpOnly$/);
    expect(await appsOf(lab.proxy, url, again)).toEqual([app]);
    const { headers, echo } = await lab.proxy.request(url, again);
    expect(headers["set-cookie"]).toBeUndefined();
    expect(echo.headers.cookie).toBe(again.headers.cookie);
    expect(await appsOf(lab.proxy, url, {}, 40)).toEqual(["a", "b"]);
  });

  test("the backend's own cookies pass, and a damaged session cookie is replaced where it must name a pod", async () => {
    const headers = { cookie: "INGRESSCOOKIE=%%", "x-respond": JSON.stringify({ "set-cookie": "own=1" }) };
    const answer = await lab.proxy.request(`${className}.test`, { headers });
    const reissued = className === NGINX_CLASS ? [] : [expect.stringMatching(/^INGRESSCOOKIE=\w+\|/)];
    expect(answer.headers["set-cookie"]).toEqual(["own=1", ...reissued]);
  });
});

test.each(["balanced", "persistent"])("every attribute reaches a %s cookie, without a reload", async (mode) => {
  const attributes = await attributesOf({
    "affinity-mode": mode,
    "session-cookie-name": "kc.route",
    "session-cookie-path": "/app",
    "session-cookie-domain": "example.test",
    "session-cookie-secure": "true",
    "session-cookie-samesite": "lax",
    "session-cookie-max-age": "60",
    "session-cookie-expires": "864000",
  });
  const [expires, ...rest] = attributes;
  expect(rest).toEqual(["Max-Age=60", "Domain=example.test", "Path=/app", "Secure", "HttpOnly", "SameSite=Lax"]);
  expect(Math.round((Date.parse(expires.slice("Expires=".length)) - Date.now()) / 86_400_000)).toBe(10);
  const { app, setCookie, again } = await openSession(lab.proxy, "cookie.test");
  expect(setCookie).toMatch(/^kc\.route=/);
  expect(await appsOf(lab.proxy, "cookie.test", again)).toEqual([app]);
});

test.each(["balanced", "persistent"])("a %s session holds for bodies of unknown length", async (mode) => {
  await lab.proxy.apply(sticky("chunked", { "affinity-mode": mode }));
  const { app, again } = await openSession(lab.proxy, "chunked.test", { body: ["a", "b"] });
  expect(await appsOf(lab.proxy, "chunked.test", { ...again, body: ["a", "b"] })).toEqual([app]);
});

test("affinity none sets no cookie, and is no fault", async () => {
  await lab.proxy.apply(sticky("unstuck", { affinity: "none" }));
  expect((await openSession(lab.proxy, "unstuck.test")).setCookie).toBeUndefined();
  expect(lab.proxy.lines.filter((line) => line.includes("InvalidAnnotation"))).toEqual([]);
});

test("the profiles differ in the path, Secure and Max-Age", async () => {
  const [nginx, url] = [{ "session-cookie-expires": "60" }, "https://cookie.test/shop"];
  const usual = await attributesOf(nginx, { paths: ["/shop"] }, url);
  expect(usual.slice(1)).toEqual(["Path=/shop", "Secure", "HttpOnly"]);
  const standard = await attributesOf(nginx, { paths: ["/shop"], className: "hawser" }, url);
  expect(standard.slice(1)).toEqual(["Max-Age=60", "Path=/", "HttpOnly"]);
});

test("SameSite=None is left out for old browsers on request", async () => {
  const nginx = { "session-cookie-samesite": "None", "session-cookie-conditional-samesite-none": "true" };
  const chrome = (version) => ({ headers: { "user-agent": `Mozilla/5.0 Chrome/${version}.0 Safari/537.36` } });
  expect(await attributesOf(nginx, {}, undefined, chrome(60))).not.toContain("SameSite=None");
  expect(await attributesOf(nginx, {}, undefined, chrome(120))).toContain("SameSite=None");
});

test.each([
  ["balanced", ["c", "d"]],
  ["persistent", []],
])("when pods are added, %s sessions move to %j", async (mode, expected) => {
  const { a, b, c, d } = lab.pods;
  await lab.proxy.apply(service(mode, [a, b]), sticky(mode, { "affinity-mode": mode }, { service: mode }));
  const sessions = await repeat(60, () => openSession(lab.proxy, `${mode}.test`));
  await lab.proxy.apply(service(mode, [a, b, c, d]));
  const now = await repeat(60, (turn) => appOf(lab.proxy, `${mode}.test`, sessions[turn].again));
  expect([...new Set(now.filter((app, turn) => app !== sessions[turn].app))].sort()).toEqual(expected);
});

test.each([
  ["true", "balanced", { app: "b", isReissued: true }],
  ["false", "persistent", { app: undefined, isReissued: false }],
])("change-on-failure %s with %s decides whether a session leaves a failing pod", async (value, mode, expected) => {
  const [name, { a, b }] = [`failure-${value}`, lab.pods];
  const nginx = { "session-cookie-change-on-failure": value, "affinity-mode": mode };
  await lab.proxy.apply(service(name, a), sticky(name, nginx, { service: name }));
  const { again } = await openSession(lab.proxy, `${name}.test`);
  await lab.proxy.apply(service(name, [dead(a, "a"), b]));
  const { app, setCookie } = await openSession(lab.proxy, `${name}.test`, again);
  expect({ app, isReissued: setCookie !== undefined }).toEqual(expected);
  expect(await appsOf(lab.proxy, `${name}.test`, {}, 4)).toEqual(["b"]);
});
