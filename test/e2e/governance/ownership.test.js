import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { controllerMap, ingress, NGINX, nginxIngress, secret, service, startApp, useProxy } from "../../lab/suite.js";
import { rivalCertificate, SHARING, takeovers } from "./takeovers.js";

const [OLD, NEW] = ["2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"];
const lab = useProxy({ objects: [controllerMap(SHARING), ...takeovers.map(({ owner }) => owner)] });
const app = async (url) => (await lab.proxy.request(url)).echo?.app;

beforeAll(async () => {
  lab.rival = await startApp("rival");
  const rivals = takeovers.map(({ rival }) => rival);
  await lab.proxy.apply(service("web", lab.rival, { namespace: "rival" }), rivalCertificate(), rivals);
});
afterAll(() => lab.rival?.stop());

describe("without a webhook, another namespace gains nothing through", () => {
  test.each(takeovers)("$way", async ({ url, gets, unserved, told, owner, rival }) => {
    expect(await app(url)).toBe("web");
    const secure = await lab.proxy.request(`https://${url}`);
    expect(secure.echo?.app).toBe("web");
    expect(secure.certificate.subject.CN).not.toBe("rival");
    if (gets) expect(await app(gets)).toBe("rival");
    if (unserved) expect(await lab.proxy.status(unserved)).toBe(404);
    const message = told && (await lab.proxy.finding(told.split(" ")[1], rival.metadata.name));
    if (told) expect(message).toContain(`default/${owner.metadata.name}`);
  });
});

describe("the admin chooses", () => {
  const guest = (name, options) => ingress(name, { namespace: "rival", created: NEW, ...options });
  const regex = { "use-regex": "true" };
  const urls = ["open.test/x", "drop-in.test/app/x", "drop-in.test/v2/x", "a.wild.test/"];
  const apps = () => Promise.all(urls.map(app));

  beforeAll(() =>
    lab.proxy.apply(
      ingress("open", { created: OLD }),
      guest("open", { paths: ["/x"] }),
      nginxIngress("drop-in", { created: OLD }),
      guest("drop-in", { className: "hawser-nginx", paths: ["/app(/|$)(.*)", "/(v1|v2)/.*"], nginx: regex }),
      ingress("wild", { host: "*.wild.test", created: OLD }),
      guest("below", { host: "a.wild.test" }),
    ),
  );

  test("by default, to keep each host and wildcard to its namespace", async () => {
    expect(await apps()).toEqual(["web", "web", "web", "web"]);
    expect(await lab.proxy.finding("HostConflict", "below")).toContain("*.wild.test in Ingress default/wild");
  });

  test("to share one host", async () => {
    await lab.proxy.apply(
      controllerMap({ security: { sharedHosts: [{ hosts: ["open.test"], namespaces: ["riv*"] }] } }),
    );
    expect(await apps()).toEqual(["rival", "web", "web", "web"]);
  });

  test("to share a profile's hosts, and to let a rule beat a wildcard", async () => {
    const profiles = { "ingress-nginx": { hostOwnership: "shared" } };
    await lab.proxy.apply(controllerMap({ security: { exclusiveWildcards: false }, profiles }));
    expect(await apps()).toEqual(["web", "rival", "rival", "rival"]);
  });
});

describe("without a webhook", () => {
  const tenant = (name, options) => ingress(name, { namespace: "rival", ...options });
  const signedIn = { headers: { authorization: `Basic ${btoa("ann:secret")}` } };
  const password = (name) => ({ "auth-type": "basic", "auth-secret": name });

  test("another namespace's Secret works only while a grant covers it", async () => {
    const users = ["staff", "admins"].map((name) => secret(name, { auth: "ann:{PLAIN}secret" }));
    const borrowers = ["staff", "admins"].map((name) => tenant(name, { nginx: password(`default/${name}`) }));
    const statuses = () => Promise.all(["staff.test/", "admins.test/"].map((url) => lab.proxy.status(url, signedIn)));
    const security = { referenceGrants: [{ from: ["riv*"], to: ["default"], names: ["staff"] }] };
    await lab.proxy.apply(users, borrowers, controllerMap({ security }));
    expect([await statuses(), await lab.proxy.status("staff.test/")]).toEqual([[200, 503], 401]);
    await lab.proxy.apply(controllerMap());
    expect(await statuses()).toEqual([503, 503]);
  });

  test("a denied feature cannot be had from another dialect, nor a pinned guard be lifted", async () => {
    const pinned = { [`${NGINX}allowlist-source-range`]: "10.0.0.0/8" };
    const policies = (action) => [
      { name: "plain", names: ["contour"], denyAnnotations: [`${NGINX}force-ssl-redirect`], action },
      { name: "office", names: ["lift-*"], denyAnnotations: Object.keys(pinned), defaults: pinned, action },
    ];
    const hosts = ["contour", "lift-any", "lift-snippet"];
    const statuses = () => Promise.all(hosts.map((host) => lab.proxy.status(`${host}.test/`, signedIn)));
    await lab.proxy.apply(
      secret("users", { auth: "ann:{PLAIN}secret" }, { namespace: "rival" }),
      tenant("contour", { annotations: { "ingress.kubernetes.io/force-ssl-redirect": "true" } }),
      tenant("lift-any", { nginx: { satisfy: "any", ...password("users") } }),
      tenant("lift-snippet", { nginx: { "configuration-snippet": "satisfy any; allow all;" } }),
      controllerMap({ policies: policies("warn") }),
    );
    expect(await statuses()).toEqual([301, 200, 200]);
    await lab.proxy.apply(controllerMap({ policies: policies("deny") }));
    expect(await statuses()).toEqual([200, 403, 503]);
  });

  test("a pinned password cannot be tuned away, nor be dodged where challenges lie", async () => {
    const pinned = { [`${NGINX}auth-type`]: "basic", [`${NGINX}auth-secret`]: "users" };
    const policy = { name: "staff", names: ["pinned-*"], denyAnnotations: Object.keys(pinned), defaults: pinned };
    const acme = "pinned-acme.test/.well-known/acme-challenge/app";
    await lab.proxy.apply(
      secret("users", { auth: "ann:{PLAIN}secret" }, { namespace: "rival" }),
      tenant("pinned-realm", { className: "hawser-nginx", nginx: { "auth-realm": "off" } }),
      tenant("pinned-page", { nginx: { "custom-http-errors": "401", "default-backend": "web" } }),
      tenant("pinned-acme", { paths: ["/.well-known/acme-challenge"] }),
      controllerMap({ policies: [policy] }),
    );
    expect(await lab.proxy.status("pinned-realm.test")).toBe(401);
    expect(await lab.proxy.request("pinned-page.test")).toMatchObject({ status: 401, echo: undefined });
    const asked = JSON.parse((await lab.proxy.request(`${acme}?q=1`, { headers: { cookie: "a=b" } })).text);
    expect([asked.url, asked.headers.cookie]).toEqual(["/.well-known/acme-challenge/app", undefined]);
    expect(await lab.proxy.status(acme, { body: "order" })).toBe(403);
    expect(await lab.proxy.status(`${acme}/%252e%252e/admin`)).toBe(403);
  });
});
