import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { HAPROXIES, ingress, NGINX, STATUS_PORT, service, startApp, useProxy } from "../../lab/suite.js";
import { incidents } from "../subrequests/servers.js";
import { alias, useDns } from "./support.js";

const PORT = { ports: [{ name: "http", port: 8080 }] };

describe.each(HAPROXIES)("another namespace's Service, on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  useDns(lab);
  const apps = {};
  const hosts = {};
  const visits = () => [...apps.pod.requests, ...apps.clusterIp.requests].map(({ url }) => url);
  const spellings = ["full", "svc", "short", "member", "pod", "clusterIp", "podIp", "toClusterIp", "toPod", "chain"];
  const idOf = (spelling) => spelling.toLowerCase();
  const uses = {
    backend: (id, host) => [alias(`to-${id}`, host), ingress(`backend-${id}`, { service: `to-${id}` })],
    post: (id, host) =>
      ingress(`post-${id}`, { nginx: { "auth-url": `http://${host}:8080/post-${id}`, "auth-method": "POST" } }),
    get: (id, host) => ingress(`get-${id}`, { nginx: { "auth-url": `http://${host}:8080/get-${id}` } }),
    mirror: (id, host) => ingress(`mirror-${id}`, { nginx: { "mirror-target": `http://${host}:8080/mirror-${id}` } }),
  };

  beforeAll(async () => {
    for (const name of ["pod", "clusterIp", "own"]) apps[name] = await startApp(name);
    const dashed = apps.pod.address.replaceAll(".", "-");
    Object.assign(hosts, {
      full: "admin.bank.svc.cluster.local",
      svc: "admin.bank.svc",
      short: "admin.bank",
      member: "first.admin.bank.svc.cluster.local",
      pod: `${dashed}.default.pod.cluster.local`,
      clusterIp: apps.clusterIp.address,
      podIp: apps.pod.address,
      toClusterIp: "service.example.com",
      toPod: "pod.example.com",
      chain: "to-full.default.svc.cluster.local",
    });
    Object.assign(lab.dns.names, {
      [hosts.full]: apps.clusterIp.address,
      [hosts.member]: apps.pod.address,
      [hosts.pod]: apps.pod.address,
      [hosts.toClusterIp]: apps.clusterIp.address,
      [hosts.toPod]: apps.pod.address,
      [hosts.chain]: apps.clusterIp.address,
      "own.example.com": apps.own.address,
      "metrics.hawser.svc.cluster.local": apps.own.address,
    });
    await lab.proxy.apply(
      lab.settings(),
      service("admin", apps.pod, { namespace: "bank", spec: { ...PORT, clusterIP: apps.clusterIp.address } }),
      ingress("admin", {
        namespace: "bank",
        service: "admin",
        port: 8080,
        nginx: { "allowlist-source-range": "10.0.0.0/8" },
      }),
      service("metrics", apps.own, { namespace: "hawser", spec: PORT }),
      ...Object.values(uses).flatMap((use) => spellings.flatMap((spelling) => use(idOf(spelling), hosts[spelling]))),
      ...[uses.backend, uses.get].flatMap((use) =>
        [use("own", "metrics.hawser.svc"), use("own-outside", "own.example.com")].flat(),
      ),
      ingress("pages", { nginx: { "custom-http-errors": "404", "default-backend": "to-topod" } }),
      ingress("fallback", { service: "absent", nginx: { "default-backend": "to-full" } }),
    );
  });
  afterAll(() => {
    for (const app of Object.values(apps)) app.stop();
  });

  test("is out of reach without a grant, however it is spelt", async () => {
    expect(await lab.proxy.status("admin.test")).toBe(403);
    for (const id of spellings.map(idOf)) {
      expect([id, await lab.proxy.status(`backend-${id}.test`)]).toEqual([id, 503]);
      expect([500, 503], id).toContain(await lab.proxy.status(`post-${id}.test`));
      expect([id, await lab.proxy.status(`mirror-${id}.test`)]).toEqual([id, 200]);
    }
    expect((await lab.proxy.request("pages.test", { headers: { "x-status": 404 } })).text).toContain("Error 404");
    expect(await lab.proxy.status("fallback.test")).toBe(503);
    // The short name and the two outside ones are refused only once DNS has answered.
    await expect.poll(() => incidents(lab.proxy, "mirror", "unreachable")).toBe(3);
    expect(visits()).toEqual([]);
    expect(await lab.proxy.finding("CrossNamespaceReference", "backend-full")).toContain(
      "{from: [default], to: [bank], names: [admin], annotations: [externalName]}",
    );
    expect(await lab.proxy.finding("CrossNamespaceReference", "backend-short")).toContain(
      "leads to bank/admin, around the guards of that namespace, unless DNS knows admin.bank",
    );
  });

  test.each(spellings.map(idOf))("answers a sign-on question by GET: %s", async (id) => {
    expect(await lab.proxy.status(`get-${id}.test`)).toBe(200);
    expect(visits()).toContain(`/get-${id}`);
  });

  test("is reached with a grant", async () => {
    const annotations = ["externalName", `${NGINX}auth-url`, `${NGINX}mirror-target`];
    const referenceGrants = [{ from: ["default"], to: ["bank"], names: ["admin"], annotations }];
    await lab.proxy.apply(lab.settings({ security: { referenceGrants } }));
    for (const id of spellings.map(idOf)) {
      for (const use of ["backend", "post", "mirror"]) {
        expect([use, id, await lab.proxy.status(`${use}-${id}.test/${use}-${id}`)]).toEqual([use, id, 200]);
        await expect.poll(visits).toContain(`/${use}-${id}`);
      }
    }
  });

  test("is out of reach in hawser's own namespace, whatever is granted", async () => {
    await lab.proxy.apply(lab.settings({ security: { allowCrossNamespaceReferences: true } }));
    const statuses = ["backend-own", "backend-own-outside", "get-own", "get-own-outside"].map((name) =>
      lab.proxy.status(`${name}.test`),
    );
    expect(await Promise.all(statuses)).toEqual([503, 503, 503, 500]);
    expect(apps.own.requests).toEqual([]);
  });
});

describe("the pod's own ports", () => {
  const SECOND_FAMILY = "2001:db8:1::1";
  const lab = useProxy();
  useDns(lab);

  test("are barred on each of its addresses, and its other ports are not", async () => {
    const [own, other] = await Promise.all(
      [STATUS_PORT, 0].map((port) => startApp("six", { address: SECOND_FAMILY, port })),
    );
    Object.assign(lab.dns.names, { "six.example.com": SECOND_FAMILY, "self.example.com": lab.proxy.address });
    const targets = {
      named: ["six.example.com", own.port],
      literal: [SECOND_FAMILY, own.port],
      traffic: ["self.example.com", 80],
      other: ["six.example.com", other.port],
    };
    await lab.proxy.apply(
      lab.settings(),
      ...Object.entries(targets).map(([name, [host, port]]) => [
        ...alias(name, host, { port }),
        ingress(name, { service: name, nginx: { "upstream-vhost": "plain.test" } }),
      ]),
      ingress("plain"),
      ingress("auth", { nginx: { "auth-url": `http://[${SECOND_FAMILY}]:${own.port}/` } }),
    );
    const statuses = await Promise.all(
      [...Object.keys(targets), "auth"].map((name) => lab.proxy.status(`${name}.test`)),
    );
    own.stop();
    other.stop();
    expect(statuses).toEqual([503, 503, 503, 200, 500]);
    expect(own.requests).toEqual([]);
  });
});
