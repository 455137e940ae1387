import { describe, expect, test } from "vitest";
import { controllerMap, HAPROXIES, ingress, nginxIngress, secret, service, useProxy } from "../../lab/suite.js";

const ADMINS_PAGE = "<h1>100% down %[src]</h1>";
const shownIn = ({ text }) => /Request ID: (?:<code>)?([^<\n]+)/.exec(text)?.[1];
const chunked = { body: ["a".repeat(2000), "b"] };

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const snippet = `
    if ($uri = /gone) { return 410; }
    if ($uri = /own) { return 403 "Ours"; }`;
  const lab = useProxy({
    haproxy,
    objects: [
      controllerMap({
        errorPages: { 504: ADMINS_PAGE },
        timeouts: { server: "100ms" },
        requestBuffering: { waitTimeout: "100ms" },
      }),
      service("empty"),
      secret("users", { auth: "ann:{PLAIN}x" }),
      ingress("slow"),
      nginxIngress("held"),
      nginxIngress("empty", { service: "empty", nginx: { "proxy-body-size": "1m", "proxy-request-buffering": "off" } }),
      nginxIngress("listed", { nginx: { "whitelist-source-range": "192.0.2.1/32" } }),
      nginxIngress("locked", { nginx: { "auth-type": "basic", "auth-secret": "users" } }),
      nginxIngress("small", { nginx: { "proxy-body-size": "1k", "proxy-request-buffering": "off" } }),
      ingress("limited", { nginx: { "limit-rpm": "1", "limit-burst-multiplier": "1" } }),
      nginxIngress("scripted", { nginx: { "configuration-snippet": snippet } }),
    ],
  });

  test.each([
    [400, "slow.test/%zz%00"],
    [400, "small.test/method", { method: "M1" }],
    [401, "locked.test/password"],
    [403, "listed.test/address"],
    [404, "unknown.test/nothing"],
    [405, "small.test/trace", { method: "TRACE" }],
    [408, "held.test/stalled", { method: "POST", headers: { "content-length": 5 } }],
    [410, "scripted.test/gone"],
    [413, "small.test/declared", { body: "a".repeat(2000) }],
    [413, "small.test/counted", chunked],
    [431, "slow.test/headers", { headers: { "x-large": "a".repeat(36_000) } }],
    [502, "small.test/broken", { headers: { "x-respond": '{"x-accel-redirect": "/a", "content-length": 0}' } }],
    [503, "empty.test/direct"],
    [503, "empty.test/metered", chunked],
  ])("the page for %i at %s shows the id of its log line", async (status, url, options) => {
    const answer = await lab.proxy.request(url, options);
    const { request_id: logged } = await lab.proxy.logged({ path: url.slice(url.indexOf("/")) });
    expect([answer.status, shownIn(answer)]).toEqual([status, logged]);
  });

  test("so does that of a rate limit", async () => {
    const answers = await Promise.all([1, 2, 3].map(() => lab.proxy.request("limited.test")));
    const refused = answers.find(({ status }) => status === 429);
    expect(await lab.proxy.logged({ request_id: shownIn(refused) })).toMatchObject({ status: 429 });
  });

  test.each(["listed.test", "scripted.test/gone"])("a client's id is shown at %s, but never as markup", async (url) => {
    const shown = async (id) => shownIn(await lab.proxy.request(url, { headers: { "x-request-id": id } }));
    expect(await shown("Root=1-5f8;a_b.c")).toBe("Root=1-5f8;a_b.c");
    expect(await shown("abc<script>")).toBe("abc");
    expect(await shown("abc&lt;")).toBe("abc");
    expect(await shown("a".repeat(5000))).toBe("a".repeat(128));
  });

  test("the admin's page and a tenant's stay as written", async () => {
    const late = await lab.proxy.request("slow.test", { headers: { "x-delay-ms": 5000 }, body: "once" });
    expect(late).toMatchObject({ status: 504, text: ADMINS_PAGE });
    expect(await lab.proxy.request("scripted.test/own")).toMatchObject({ status: 403, text: "Ours" });
  });
});
