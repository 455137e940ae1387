import { once } from "node:events";
import { connect } from "node:tls";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ocspAuthority } from "../../lab/ocsp.js";
import {
  controllerMap,
  expectNoReload,
  HAPROXIES,
  ingress,
  service,
  startDns,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";

describe.each(HAPROXIES)("enable-ocsp, on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  const { issue, startResponder } = ocspAuthority();
  const [servers, pairs] = [{}, {}];

  const settings = (more, keys = { "enable-ocsp": "true" }) => {
    const usual = { reload: { minInterval: 1 }, dns: { nameservers: [servers.dns.address] } };
    return controllerMap({ ...usual, tls: { defaultSecret: "hawser/default" }, ...more }, keys);
  };
  function site(name, url, change = (pair) => pair) {
    pairs[name] = issue(`${name}.test`, url);
    return [tlsSecret(name, change(pairs[name])), ingress(name, { tls: name })];
  }

  /** The stapled response, after checking that the handshake brought the name's own certificate. */
  async function stapleOf(name, servername = `${name}.test`) {
    const options = { port: 443, servername, rejectUnauthorized: false, requestOCSP: true };
    const socket = connect({ host: lab.proxy.address, ...options });
    let staple;
    socket.on("OCSPResponse", (response) => (staple = response ?? undefined));
    await once(socket, "secureConnect");
    expect(socket.getPeerCertificate().subject.CN).toBe(`${name}.test`);
    socket.destroy();
    return staple;
  }
  const stapled = (name) =>
    lab.proxy.until(`a staple for ${name}`, async () => (await stapleOf(name))?.includes(pairs[name].serial));

  beforeAll(async () => {
    servers.outside = await startResponder("outside", { port: 80 });
    servers.bank = await startResponder("bank");
    servers.local = await startResponder("local", { address: "127.0.0.1", port: 0 });
    servers.dns = await startDns({
      "ocsp.example.com": servers.outside.address,
      "bank.example.com": servers.bank.address,
      "pki.bank.svc.cluster.local": servers.bank.address,
      "local.example.com": servers.local.address,
    });
    pairs.default = issue("default.test", "http://ocsp.example.com/default/");
    await lab.proxy.apply(
      settings(),
      tlsSecret("default", pairs.default, { namespace: "hawser" }),
      service("pki", [], { namespace: "bank", spec: { clusterIP: servers.bank.address } }),
      site("shop", "http://ocsp.example.com"),
      ingress("new"),
      site("named", "http://pki.bank.svc:8080/"),
      site("disguised", "http://bank.example.com:8080/"),
      site("literal", `http://127.0.0.1:${servers.local.port}/`),
      site("local", `http://local.example.com:${servers.local.port}/`),
      site("bare", "http://ocsp.example.com/", ({ leaf, key }) => ({ cert: leaf, key })),
    );
  });
  afterAll(() => {
    for (const server of Object.values(servers)) server.stop();
  });

  test("a handshake brings the responder's answer, for the default certificate too", async () => {
    await stapled("shop");
    await stapled("default");
    expect(servers.outside.asked.every((url) => url.startsWith("/"))).toBe(true);
  });

  test("a new and a renewed certificate get theirs without a reload", () =>
    expectNoReload(lab.proxy, async () => {
      // So long a URL has HAProxy ask by POST.
      const long = `http://${servers.outside.address}/${"a".repeat(200)}`;
      await lab.proxy.apply(site("new", long), site("shop", "http://OCSP.example.com:80/renewed"));
      await stapled("new");
      await stapled("shop");
      await lab.proxy.apply(site("new", long, ({ leaf, key }) => ({ cert: leaf, key })));
      expect(await stapleOf("new")).toBeUndefined();
    }));

  test("so do a second renewal, a further host of a renewed certificate, and the default's renewal", () =>
    expectNoReload(lab.proxy, async () => {
      pairs.default = issue("default.test", "http://ocsp.example.com/");
      await lab.proxy.apply(tlsSecret("default", pairs.default, { namespace: "hawser" }));
      await stapled("default");
      pairs.default = issue("default.test", "http://ocsp.example.com/");
      await lab.proxy.apply(
        site("shop", "http://ocsp.example.com/"),
        tlsSecret("default", pairs.default, { namespace: "hawser" }),
      );
      const rules = ["further.test", "default.test"].map((host) => ({ host }));
      const tls = [{ hosts: ["further.test"], secretName: "shop" }];
      await lab.proxy.apply(ingress("further", { nginx: { "ssl-ciphers": "HIGH" }, spec: { rules, tls } }));
      await stapled("shop");
      await stapled("default");
      expect(await stapleOf("shop", "further.test")).toEqual(await stapleOf("shop"));
    }));

  test("a certificate without its issuer is served all the same", async () => {
    expect(await lab.proxy.finding("NoEffect", "bare")).toContain("lacks its issuer");
    expect(await stapleOf("bare")).toBeUndefined();
    expect(await lab.proxy.status("https://bare.test")).toBe(200);
  });

  test("a responder on the proxy or in another namespace is not asked, however it is named", async () => {
    expect(await lab.proxy.finding("ForbiddenTarget", "literal")).toContain("no OCSP response is stapled");
    expect(await lab.proxy.finding("CrossNamespaceReference", "named")).toContain("annotations: [ocsp]");
    await lab.proxy.until("both disguised names to have been tried", async () => {
      const updates = (await lab.proxy.runtimeApi("show ssl ocsp-updates")).split("\n");
      return ["disguised", "local"].every((name) =>
        updates.some((line) => line.includes(`_${name}_`) && /HTTP error/.test(line)),
      );
    });
    expect([...servers.bank.asked, ...servers.local.asked]).toEqual([]);
    expect(await lab.proxy.status("https://literal.test")).toBe(200);
  });

  test("a grant opens the way to another namespace's responder", async () => {
    const referenceGrants = [{ from: ["default"], to: ["bank"], names: ["pki"], annotations: ["ocsp"] }];
    await lab.proxy.apply(settings({ security: { referenceGrants } }));
    await stapled("named");
  });

  test("the check for drift finds none in what staples", async () => {
    await lab.proxy.apply(settings({ driftRepair: { interval: 1 } }));
    const checks = () => lab.proxy.metric("hawser_drift_checks_total");
    const before = (await checks()) ?? 0;
    await lab.proxy.until("two checks", async () => (await checks()) > before + 1);
    expect((await lab.proxy.metric("hawser_drift_repairs_total")) ?? 0).toBe(0);
    await stapled("default");
  });

  test("nothing is stapled without the key", async () => {
    await lab.proxy.apply(settings({}, {}));
    await lab.proxy.until("the staples to go", async () => !(await stapleOf("shop")) && !(await stapleOf("default")));
  });
});
