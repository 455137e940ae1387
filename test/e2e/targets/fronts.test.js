import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { HAPROXIES, ingress, service, startApp, useProxy } from "../../lab/suite.js";
import { alias, useDns } from "./support.js";

function balanced(name, ip, { namespace, spec }) {
  const [own] = service(name, [], { namespace, spec: { type: "LoadBalancer", ...spec } });
  return { ...own, status: { loadBalancer: { ingress: [{ ip }] } } };
}

describe.each(HAPROXIES)("a Service's outer addresses, on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  useDns(lab);
  const apps = {};
  const spellings = (name) => [name, `${name}-by-name`];
  const statuses = (id) => Promise.all(["alias", "post", "get"].map((use) => lab.proxy.status(`${use}-${id}.test`)));

  function uses(id, host) {
    const url = `http://${host}:8080`;
    return [
      ...alias(`to-${id}`, host),
      ingress(`alias-${id}`, { service: `to-${id}` }),
      ingress(`post-${id}`, { nginx: { "auth-url": `${url}/post`, "auth-method": "POST" } }),
      ingress(`get-${id}`, { nginx: { "auth-url": `${url}/get` } }),
      ingress(`mirror-${id}`, { nginx: { "mirror-target": `${url}/mirror` } }),
    ];
  }

  beforeAll(async () => {
    for (const name of ["external", "balancer", "own"]) {
      apps[name] = await startApp(name);
      lab.dns.names[`${name}.example.com`] = apps[name].address;
    }
    const { external, balancer, own } = apps;
    await lab.proxy.apply(
      lab.settings(),
      balanced("admin", balancer.address, { namespace: "bank", spec: { externalIPs: [external.address] } }),
      balanced("hawser", own.address, { namespace: "hawser" }),
      // None of these makes an address its namespace's.
      balanced("sharing", own.address, { namespace: "bank" }),
      service("claim", external, { spec: { externalIPs: [balancer.address] } }),
      ...Object.entries(apps).flatMap(([name, { address }]) => [
        uses(name, address),
        uses(`${name}-by-name`, `${name}.example.com`),
      ]),
    );
  });
  afterAll(() => Promise.all(Object.values(apps).map((app) => app.stop())));

  test.each(["external", "balancer"])("the %s one takes only sign-on questions from other namespaces", async (name) => {
    for (const id of spellings(name)) expect(await lab.proxy.status(`mirror-${id}.test`)).toBe(200);
    expect(await statuses(name)).toEqual([503, 503, 200]);
    expect(await statuses(`${name}-by-name`)).toEqual([503, 500, 200]);
    expect(apps[name].requests.map(({ url }) => url)).toEqual(["/get", "/get"]);
    expect(await lab.proxy.finding("CrossNamespaceReference", `mirror-${name}`)).toContain("bank/admin");
  });

  test("hawser's own stays open to all", async () => {
    for (const id of spellings("own")) {
      expect(await statuses(id)).toEqual([200, 200, 200]);
      await lab.proxy.status(`mirror-${id}.test`);
    }
    await expect.poll(() => apps.own.requests.filter(({ url }) => url === "/mirror").length).toBe(2);
  });

  test("a grant opens them", async () => {
    await lab.proxy.apply(lab.settings({ security: { referenceGrants: [{ from: ["default"], to: ["bank"] }] } }));
    for (const id of ["external", "balancer"].flatMap(spellings)) expect(await statuses(id)).toEqual([200, 200, 200]);
  });
});
