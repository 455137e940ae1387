import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { controllerMap, ingress, nginxIngress, service, startApp, useProxy } from "../../lab/suite.js";
import { rivalCertificate, SHARING, takeovers } from "./takeovers.js";

const ELDER = "2010-01-01T00:00:00Z";
const before = takeovers.map(({ rival: { metadata } }) =>
  ingress(metadata.name, { namespace: "rival", created: ELDER }),
);
const edited = takeovers.map(({ rival }) => ({ ...rival, metadata: { ...rival.metadata, creationTimestamp: ELDER } }));
const lab = useProxy({ objects: [controllerMap(SHARING), ...takeovers.map(({ owner }) => owner), ...before] });

beforeAll(async () => {
  lab.rival = await startApp("rival");
  await lab.proxy.apply(service("web", lab.rival, { namespace: "rival" }), rivalCertificate(), edited);
});
afterAll(() => lab.rival?.stop());

async function expectOwnerServes({ way, url, gets, unserved }) {
  const [plain, secure] = await Promise.all([url, `https://${url}`].map((one) => lab.proxy.request(one)));
  expect([plain.echo?.app, secure.echo?.app], way).toEqual(["web", "web"]);
  expect(secure.certificate.subject.CN, way).not.toBe("rival");
  if (gets) expect((await lab.proxy.request(gets)).echo?.app, way).toBe("rival");
  if (unserved) expect(await lab.proxy.status(unserved), way).toBe(404);
}

describe("in a folder of manifests, an older Ingress gains nothing by an edit that adds", () => {
  test.each(takeovers)("$way", async (takeover) => {
    const { told, owner, rival } = takeover;
    await expectOwnerServes(takeover);
    const message = told && (await lab.proxy.finding(told.split(" ")[1], rival.metadata.name));
    if (told) expect(message).toContain(`default/${owner.metadata.name}`);
  });
});

test("nor after a restart, nor by an edit while the agent was down", async () => {
  const { proxy } = lab;
  const record = () => proxy.owners().data.owners;
  const { length } = record();
  await proxy.apply(ingress("late"));
  await expect.poll(() => record().length).toBeGreaterThan(length);
  await proxy.process.stop();
  proxy.store(ingress("rival-0", { namespace: "rival", created: ELDER, host: "late.test" }));
  await proxy.start();
  for (const takeover of [...takeovers, { url: "late.test" }]) await expectOwnerServes(takeover);
});

test("a refused claim below a wildcard neither lifts its owner's guard nor gets the name by the owner's edits", async () => {
  const { proxy } = lab;
  const elder = (name, host) => ingress(name, { namespace: "rival", created: ELDER, host });
  const wild = (host) => ingress("wild", { created: "2020-01-01T00:00:00Z", host });
  const appOn = async (url) => (await proxy.request(url)).echo?.app;
  await proxy.apply(wild("*.mall.test"));
  await proxy.apply(elder("e1", "admin.mall.test"), elder("e2", "app.mall.test"));
  expect(await proxy.finding("HostConflict", "rival/e2")).toContain("Ingress default/wild");

  await proxy.apply(ingress("admin", { host: "admin.mall.test", nginx: { "allowlist-source-range": "10.0.0.0/8" } }));
  expect(await proxy.status("admin.mall.test")).toBe(403);
  for (const host of ["app.mall.test", "*.mall.test"]) {
    await proxy.apply(wild(host));
    expect([await appOn("app.mall.test"), await proxy.status("admin.mall.test")], host).toEqual(["web", 403]);
  }
});

test("settings that lack a class for a moment cost nobody a host, even with a restart in that moment", async () => {
  const { proxy } = lab;
  const record = () => proxy.owners().data.owners;
  await proxy.apply(nginxIngress("kiosk"));
  await proxy.apply(nginxIngress("e3", { namespace: "rival", created: ELDER, host: "kiosk.test" }));
  await proxy.apply(controllerMap({ classes: { hawser: "standard" } }));
  const before = record();
  await proxy.apply(ingress("witness"));
  await expect.poll(record).not.toBe(before);
  await proxy.process.stop();
  await proxy.start();
  expect(await proxy.status("kiosk.test")).toBe(404);
  await proxy.apply(controllerMap(SHARING));
  await expectOwnerServes({ url: "kiosk.test" });
});
