import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  certificate,
  contour,
  echo,
  forThisTest,
  HAPROXIES,
  ingress,
  secret,
  service,
  startApp,
  startProxy,
  useProxy,
} from "../../lab/suite.js";
import { incidents } from "../subrequests/servers.js";
import { alias, useDns } from "./support.js";

const authority = certificate("authority", { isAuthority: true });
const PORT = { ports: [{ name: "http", port: 8080 }] };

async function startSecure(name, credentials) {
  const requests = [];
  return { ...(await startApp(name, { server: createServer(credentials, echo(name, requests)) })), requests };
}

const asking = (name, url) => ingress(name, { nginx: { "auth-url": url } });

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy });
  useDns(lab);
  const apps = {};
  const trusting = () => lab.settings({ tls: { caBundle: authority.cert } });
  beforeAll(async () => {
    const names = ["sso.example.com", "myco.dev", "myco.tools", "pods.default.svc"];
    apps.signed = await startSecure("signed", certificate("signed", { names, issuer: authority }));
    apps.forged = await startSecure("forged", certificate("forged.example.com"));
    const { signed, forged } = apps;
    for (const name of ["sso.example.com", "other.example.com", "myco.dev", "myco.tools"])
      lab.dns.names[name] = signed.address;
    lab.dns.names["forged.example.com"] = forged.address;
    await lab.proxy.apply(trusting());
  });
  afterAll(() => {
    for (const app of Object.values(apps)) app.stop();
  });

  describe("a name with two labels", () => {
    test.each(["dev", "tools"])("goes where DNS sends it, not to a Service in the namespace %s", async (namespace) => {
      await lab.proxy.apply(
        service("myco", apps.forged, { namespace, spec: PORT }),
        asking(namespace, `https://myco.${namespace}:8080/${namespace}`),
      );
      expect(await lab.proxy.status(`${namespace}.test`)).toBe(200);
      expect(apps.signed.requests.at(-1).url).toBe(`/${namespace}`);
      expect(apps.forged.requests).toEqual([]);
    });

    test("is a Service's if DNS does not know it", async () => {
      const sso = await forThisTest(startApp("sso"));
      const namespaces = ["auth", "qa"];
      await lab.proxy.apply(
        ...namespaces.map((namespace) => [
          ...service("sso", sso, { namespace }),
          asking(namespace, `http://sso.${namespace}/`),
        ]),
      );
      for (const namespace of namespaces) expect(await lab.proxy.status(`${namespace}.test`)).toBe(200);
      expect(sso.requests.map(({ headers }) => [headers.host, headers["x-hawser-hops"]])).toEqual([
        ["sso.auth", undefined],
        ["sso.qa", undefined],
      ]);
    });

    test("that looks public, or has TLS, is not a Service's merely because DNS is away", async () => {
      const sso = await forThisTest(startApp("sso"));
      await lab.proxy.apply(
        ...["login", "io"].map((namespace) => [
          ...service("away", sso, { namespace }),
          asking(namespace, `http://away.${namespace}/`),
        ]),
      );
      await lab.proxy.apply(
        service("away", apps.forged, { namespace: "tools", spec: PORT }),
        asking("secure", "https://away.tools:8080/"),
      );
      lab.dns.fault = "failing";
      const statuses = await Promise.all(["login", "io", "secure"].map((name) => lab.proxy.status(`${name}.test`)));
      lab.dns.fault = undefined;
      expect(statuses).toEqual([200, 500, 500]);
    });
  });

  describe("a server outside the cluster", () => {
    test("needs a trusted certificate for its own name", async () => {
      const hosts = {
        right: "sso.example.com",
        wrong: "other.example.com",
        forged: "forged.example.com",
        address: apps.signed.address,
        aliased: "far.default.svc",
      };
      await lab.proxy.apply(
        alias("far", "forged.example.com"),
        ...Object.entries(hosts).map(([name, host]) => asking(name, `https://${host}:8080/`)),
      );
      // Twice, since a kept connection or session must not vouch for another name.
      for (const name of [...Object.keys(hosts), ...Object.keys(hosts)]) {
        expect([name, await lab.proxy.status(`${name}.test`)]).toEqual([name, name === "right" ? 200 : 500]);
      }
      expect(apps.forged.requests).toEqual([]);
    });

    test("gets no mirrored request without one", async () => {
      await lab.proxy.apply(ingress("copy", { nginx: { "mirror-target": "https://forged.example.com:8080" } }));
      expect(await lab.proxy.status("copy.test")).toBe(200);
      await expect.poll(() => incidents(lab.proxy, "mirror", "unreachable")).toBe(1);
      expect(apps.forged.requests).toEqual([]);
    });
  });

  test("proxy-ssl-verify checks the name of the Service, or its ExternalName", async () => {
    const nginx = { "backend-protocol": "HTTPS", "proxy-ssl-secret": "default/ca", "proxy-ssl-verify": "on" };
    const statuses = { pods: 200, strangers: 503, named: 200, misnamed: 503 };
    await lab.proxy.apply(
      secret("ca", { "ca.crt": authority.cert }),
      service("pods", apps.signed),
      service("strangers", apps.signed),
      alias("named", "sso.example.com"),
      alias("misnamed", "other.example.com"),
      Object.keys(statuses).map((name) => ingress(name, { service: name, nginx })),
    );
    for (const [name, status] of Object.entries(statuses))
      expect([name, await lab.proxy.status(`${name}.test`)]).toEqual([name, status]);
  });

  test("proxy-ssl-verify holds where it is the Service that asks for TLS", async () => {
    const nginx = { "proxy-ssl-secret": "ca", "proxy-ssl-verify": "on", "proxy-ssl-name": "sso.example.com" };
    const annotations = contour({ "upstream-protocol.tls": "80" });
    await lab.proxy.apply(
      secret("ca", { "ca.crt": authority.cert }),
      ...["signed", "forged"].map((name) => [
        ...service(name, apps[name], { annotations }),
        ingress(name, { service: name, nginx }),
      ]),
      ingress("ungranted", { service: "forged", nginx: { ...nginx, "proxy-ssl-secret": "other/ca" } }),
      ingress("cleartext", { nginx: { "proxy-ssl-verify": "on" } }),
    );
    const statuses = { signed: 200, forged: 503, ungranted: 503, cleartext: 200 };
    for (const [name, status] of Object.entries(statuses))
      expect([name, await lab.proxy.status(`${name}.test`)]).toEqual([name, status]);
  });

  test("a canary's own proxy-ssl-verify holds under ingress-nginx too", async () => {
    const [main, own] = [{ "backend-protocol": "HTTPS" }, { "proxy-ssl-secret": "ca", "proxy-ssl-verify": "on" }];
    const common = { className: "hawser-nginx", host: "split.test" };
    const canary = { ...main, ...own, canary: "true", "canary-by-header": "x-canary" };
    const statusWith = async (name) => {
      await lab.proxy.apply(
        secret("ca", { "ca.crt": authority.cert }),
        ["stable", "next"].flatMap((one) => service(one, apps.signed)),
        ingress("split", { ...common, service: "stable", nginx: main }),
        ingress("split-next", { ...common, service: "next", nginx: { ...canary, "proxy-ssl-name": name } }),
      );
      return lab.proxy.status("split.test", { headers: { "x-canary": "always" } });
    };
    expect([await statusWith("sso.example.com"), await statusWith("other.example.com")]).toEqual([200, 502]);
    expect(await lab.proxy.status("split.test")).toBe(200);
  });

  test("the system's authorities count, and Node's where there are none, through the shared folder", async () => {
    const bundle = join(lab.proxy.folder, "bundle.pem");
    writeFileSync(bundle, authority.cert);
    const objects = [lab.settings(), ...service("web", lab.web), asking("system", "https://sso.example.com:8080/")];
    const startWith = (SSL_CERT_FILE) =>
      forThisTest(startProxy({ haproxy, objects, env: { SSL_CERT_FILE, SSL_CERT_DIR: `${bundle}.absent` } }));
    const [system, bare] = await Promise.all([bundle, `${bundle}.absent`].map(startWith));
    expect([await system.status("system.test"), await bare.status("system.test")]).toEqual([200, 500]);
    // HAProxy's container sees none of the agent's files but these.
    const shared = (name) => readFileSync(join(bare.stateDir, name), "utf8");
    expect([...new Set(shared("haproxy.cfg").match(/ca-file \S+/g))]).toEqual(["ca-file general/authorities.pem"]);
    expect(shared("general/authorities.pem")).toContain(rootCertificates.join("\n"));
  });
});
