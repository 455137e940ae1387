import { expect, test } from "vitest";
import { controllerMap, ingress, nginxIngress, secret, useProxy } from "../../lab/suite.js";
import { basic } from "./support.js";

const ACME = "/.well-known/acme-challenge";
const OFFICE = { from: "198.19.5.1" };
const ANN = basic("ann", "pw");
const password = { "auth-type": "basic", "auth-secret": "users" };
const allowlist = { "allowlist-source-range": "198.19.5.0/24" };
const denylist = { "denylist-source-range": "198.19.5.0/24" };
const any = { satisfy: "any" };
const pattern = (path) => [{ path, type: "ImplementationSpecific" }];

const lab = useProxy({
  objects: [
    secret("users", { auth: "ann:{PLAIN}pw" }),
    ingress("all", { nginx: { ...password, ...allowlist } }),
    ingress("any", { nginx: { ...password, ...allowlist, ...any } }),
    ingress("list-only", { nginx: { ...allowlist, ...any } }),
    ingress("password-only", { nginx: { ...password, ...any } }),
    ingress("no-check", { nginx: any }),
    ingress("denied", { nginx: { ...password, ...denylist, ...any } }),
    nginxIngress("doubted", { nginx: { ...password, ...denylist, ...any } }),
    nginxIngress("doubted-only", { nginx: { ...denylist, ...any } }),
    ingress("acme", { paths: ["/", ACME, `${ACME}s`, "/public"], nginx: password }),
    ingress("acme-listed", { paths: [ACME], nginx: { ...password, ...allowlist } }),
    ingress("root", { nginx: password }),
    ingress("either", { paths: pattern(`${ACME}/x|/admin`), nginx: { ...password, "use-regex": "true" } }),
    ingress("rewritten", { paths: pattern(`${ACME}/(.*)`), nginx: { ...password, "rewrite-target": "/$1" } }),
  ],
});

/** For a stranger, the office, a signed-in stranger and the signed-in office. */
const verdicts = (url) => Promise.all([{}, OFFICE, ANN, { ...OFFICE, ...ANN }].map((as) => lab.proxy.status(url, as)));

test.each([
  ["all", [403, 401, 403, 200]],
  ["any", [401, 200, 200, 200]],
  ["list-only", [403, 200, 403, 200]],
  ["password-only", [401, 401, 200, 200]],
  ["no-check", [200, 200, 200, 200]],
  ["denied", [401, 403, 200, 403]],
  ["doubted", [401, 401, 200, 200]],
  ["doubted-only", [200, 403, 200, 403]],
])("checks combine on %s.test", async (name, expected) => {
  expect(await verdicts(`${name}.test`)).toEqual(expected);
});

test("an Ingress path for ACME challenges needs no password, but keeps its address lists", async () => {
  expect(await lab.proxy.status(`acme.test${ACME}/token`)).toBe(200);
  expect(await verdicts(`acme-listed.test${ACME}/token`)).toEqual([403, 200, 403, 200]);
});

test("a path that only passes through a guarded one reaches the pod as the challenge", async () => {
  const { text } = await lab.proxy.request(`acme.test/admin/%2e%2e${ACME}/token`);
  expect(JSON.parse(text).url).toBe(`${ACME}/token`);
});

test.each([
  [`root.test${ACME}/token`, 401],
  [`acme.test${ACME}s`, 401],
  [`acme.test${ACME}/../../admin`, 401],
  [`acme.test${ACME}/..;/..;/admin`, 400],
  [`acme.test${ACME}/x\\..\\..\\admin`, 400],
  ["either.test/admin", 401],
  [`rewritten.test${ACME}/admin`, 401],
])("the exemption does not open %s", async (url, status) => {
  expect(await lab.proxy.status(url)).toBe(status);
});

test("no-auth-locations replaces the exempt paths", async () => {
  await lab.proxy.apply(controllerMap({}, { "no-auth-locations": "/public" }));
  expect(await lab.proxy.status("acme.test/public/logo")).toBe(200);
  expect(await lab.proxy.status(`acme.test${ACME}/token`)).toBe(401);
});
