// Manifests that ingress-nginx serves, in the spellings that it allows.
import https from "node:https";
import { afterAll, describe, expect, test } from "vitest";
import {
  backend,
  certificate,
  controllerMap,
  expectNoReload,
  HAPROXIES,
  ingress,
  nginxIngress,
  secret,
  service,
  startDns,
  tlsSecret,
} from "../../lab/suite.js";
import { useBackends } from "../backends/support.js";
import { alias } from "../targets/support.js";

const authority = certificate("authority", { isAuthority: true });
const podPair = certificate("pod", { names: ["pod.internal"], issuer: authority });
const clientPair = certificate("proxy", { issuer: authority });
const certificates = [
  tlsSecret("own", certificate("own.test")),
  tlsSecret("wild", certificate("*.wild.test")),
  tlsSecret("rsa", certificate("rsa.wild.test", { rsaBits: 2048 })),
  tlsSecret("mutual", certificate("mutual.test")),
  secret("ca", { "ca.crt": authority.cert }),
  secret("both", { "ca.crt": authority.cert, "tls.crt": clientPair.cert, "tls.key": clientPair.key }),
];

const pathless = (name, nginx, options) =>
  nginxIngress(name, { nginx, ...options, spec: { rules: [{ host: `${name}.test` }], ...options?.spec } });

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const servers = {};
  const settings = (more, keys) => {
    const dns = {
      nameservers: [servers.dns.address],
      searchDomains: ["hawser.svc.cluster.local", "corp.example", "local"],
    };
    const sharedHosts = [{ hosts: ["secure.test"] }];
    const all = { reload: { minInterval: 1 }, dns, security: { sharedHosts, ...more } };
    return controllerMap(all, { "use-forwarded-headers": "true", ...keys });
  };
  const withPorts = (name, ports, slicePorts) => {
    const [own, slice] = service(name, servers.app, { spec: { ports } });
    return [own, { ...slice, ports: slicePorts }];
  };
  const lab = useBackends({
    haproxy,
    async objects({ start }) {
      for (const name of ["app", "inner", "office"]) servers[name] = await start(name);
      const tell = ({ socket }, response) => response.end(socket.getPeerCertificate().subject?.CN ?? "nobody");
      const secure = await start("secure", {
        server: https.createServer({ ...podPair, requestCert: true, rejectUnauthorized: false }, tell),
      });
      servers.dns = await startDns({
        "inner.other.svc.cluster.local": servers.inner.address,
        "first.inner.other.svc.cluster.local": servers.inner.address,
        "unseen.other.svc.cluster.local": servers.inner.address,
        "private.hawser.svc.cluster.local": servers.inner.address,
        "wiki.corp.example": servers.office.address,
        "db.eu.corp.example": servers.office.address,
      });
      return [
        settings(),
        ...certificates,
        service("app", servers.app),
        service("inner", [], { namespace: "other" }),
        service("secure", secure),
        service("secure", secure, { namespace: "other" }),
      ];
    },
  });
  afterAll(() => servers.dns?.stop());

  async function answer(url, options) {
    const { status, headers, echo, text } = await lab.proxy.request(url, options);
    return headers.location
      ? `${status} ${headers.location}`
      : status === 200
        ? echo
          ? echo.app + echo.url
          : text
        : status;
  }

  test("a backend may name its Service's targetPort, which also fills in for a slice's port", async () => {
    const http = { name: "http", port: 80, targetPort: 8080 };
    await lab.proxy.apply(
      withPorts("number", [http], [{ name: "http", port: 8080 }]),
      withPorts("name", [{ ...http, targetPort: "web" }], [{ name: "http", port: 8080 }]),
      withPorts(
        "both",
        [
          { ...http, targetPort: 81 },
          { name: "alt", port: 81, targetPort: 8080 },
        ],
        [
          { name: "http", port: 81 },
          { name: "alt", port: 8080 },
        ],
      ),
      withPorts("renamed", [http], [{ name: "other", port: 9 }]),
      withPorts("portless", [http], []),
      withPorts("unnamed", [{ port: 80 }], [{ name: "http", port: 8080 }]),
      Object.entries({ number: 8080, name: "web", both: 81, renamed: 80, portless: 80, unnamed: 80 }).map(
        ([name, port]) => nginxIngress(name, { service: name, port }),
      ),
      nginxIngress("neither", { service: "number", port: 8081 }),
    );
    for (const name of ["number", "name", "both", "renamed", "portless", "unnamed"])
      expect(await answer(`${name}.test`), name).toBe("app/");
    expect(await answer("neither.test")).toBe(503);
  });

  test("an ImplementationSpecific path is a prefix of the text", async () => {
    const paths = [{ path: "/" }, { path: "/config", service: "app" }].map((one) => ({
      ...one,
      type: "ImplementationSpecific",
    }));
    await lab.proxy.apply(nginxIngress("loose", { paths }));
    expect([await answer("loose.test/configs/a"), await answer("loose.test/confi")]).toEqual([
      "app/configs/a",
      "web/confi",
    ]);
  });

  test("a rule without paths redirects its whole host", async () => {
    await lab.proxy.apply(
      pathless("rewritten", { "rewrite-target": "https://new.example.org/" }),
      pathless("grouped", { "rewrite-target": "https://new.example.org/$1" }),
      pathless("permanent", { "permanent-redirect": "https://new.example.org$request_uri" }),
      nginxIngress("beside", { host: "permanent.test", paths: ["/kept"], created: "2999-01-01T00:00:00Z" }),
      pathless("temporal", { "temporal-redirect": "https://new.example.org/" }),
      pathless("standard", { "rewrite-target": "https://new.example.org/" }, { className: "hawser" }),
      pathless("inward", { "rewrite-target": "/inner" }, { spec: { defaultBackend: backend("app") } }),
      pathless("idle", { "rewrite-target": "/inner" }),
    );
    expect(await answer("rewritten.test/a?b")).toBe("302 https://new.example.org/?b");
    expect(await answer("grouped.test/a")).toBe("302 https://new.example.org/");
    expect(await answer("permanent.test/a?b")).toBe("301 https://new.example.org/a?b");
    expect(await answer("permanent.test/kept")).toBe("web/kept");
    expect(await answer("temporal.test/a")).toBe("302 https://new.example.org/");
    expect(await answer("standard.test/a")).toBe("302 https://new.example.org/");
    expect(await answer("inward.test/a?b")).toBe("app/inner?b");
    expect(await answer("idle.test/a")).toBe(404);
  });

  test("the redirect to HTTPS goes to a trusted X-Forwarded-Host", async () => {
    await lab.proxy.apply(nginxIngress("own", { tls: "own" }));
    const behind = (host) => answer("own.test/a?b", { headers: { "x-forwarded-host": host } });
    expect(await behind("public.test:8080, inner.test")).toBe("308 https://public.test/a?b");
    expect(await behind("[2001:db8::1]:80")).toBe("308 https://[2001:db8::1]/a?b");
    expect(await behind("evil.test/@")).toBe("308 https://own.test/a?b");
    expect(await answer("own.test/a")).toBe("308 https://own.test/a");
  });

  test("an SNI with a final dot gets the host's certificate and its check of clients", async () => {
    await lab.proxy.apply(
      nginxIngress("wild", { host: "*.wild.test", tls: "wild" }),
      nginxIngress("rsa", { host: "rsa.wild.test", tls: "rsa" }),
      nginxIngress("mutual", { tls: "mutual", nginx: { "auth-tls-secret": "default/ca" } }),
    );
    const served = async (host) => (await lab.proxy.request(`https://${host}`)).certificate.subject.CN;
    const names = await Promise.all(["own.test.", "OWN.test.", "a.wild.test.", "rsa.wild.test."].map(served));
    expect(names).toEqual(["own.test", "own.test", "*.wild.test", "rsa.wild.test"]);
    expect([await answer("https://mutual.test.", clientPair), await answer("https://mutual.test.")]).toEqual([
      "web/",
      400,
    ]);
    await expectNoReload(lab.proxy, () => lab.proxy.apply(nginxIngress("own")));
    expect(await served("own.test.")).toBe("hawser default certificate");
  });

  describe("a short ExternalName", () => {
    const names = {
      service: "inner.other",
      member: "first.inner.other",
      unseen: "unseen.other",
      spliced: "inner.other.svc.cluster",
      word: "wiki",
      public: "db.eu",
      complete: "wiki.",
      private: "private",
    };
    const answers = async (...ids) => Promise.all(ids.map((id) => answer(`${id}.test`)));

    test("is completed by the search domains, but not into another namespace", async () => {
      await lab.proxy.apply(
        ...Object.entries(names).map(([id, name]) => [...alias(id, name), ingress(id, { service: id })]),
      );
      expect(await answers("word", "public", "complete")).toEqual(["office/", "office/", 503]);
      expect(await answers("service", "member", "unseen", "spliced", "private")).toEqual([503, 503, 503, 503, 503]);
      expect(servers.inner.requests).toEqual([]);
      expect(await lab.proxy.finding("CrossNamespaceReference", "member")).toContain("names: [inner]");
    });

    test("reaches that namespace with a grant", async () => {
      await lab.proxy.apply(settings({ referenceGrants: [{ from: ["default"], to: ["other"] }] }));
      expect(await answers("service", "member", "unseen", "private")).toEqual(["inner/", "inner/", "inner/", 503]);
    });
  });

  describe("proxy-ssl-secret", () => {
    const secure = (name, nginx, options) =>
      nginxIngress(name, {
        host: "secure.test",
        paths: [`/${name}`],
        service: "secure",
        created: "2021-01-01T00:00:00Z",
        nginx: { "backend-protocol": "HTTPS", "proxy-next-upstream": "off", ...nginx },
        ...options,
      });
    const lender = (name) =>
      secure(
        "lender",
        { "proxy-ssl-secret": "default/both", "proxy-ssl-verify": "on", "proxy-ssl-name": name },
        { created: "2020-01-01T00:00:00Z" },
      );
    const answers = async (...names) => Promise.all(names.map((name) => answer(`secure.test/${name}`)));

    test("holds for its namespace's other paths on the host, and nowhere else", async () => {
      const twice = secure("twice");
      twice.spec.rules.push({ ...twice.spec.rules[0], host: "elsewhere.test" });
      await lab.proxy.apply(
        secure("stale", { "proxy-ssl-secret": "default/gone" }, { created: "2019-01-01T00:00:00Z" }),
        lender("pod.internal"),
        secure("plain"),
        secure("asking", { "proxy-ssl-verify": "on" }),
        secure("own", { "proxy-ssl-secret": "default/ca" }),
        secure("foreign", {}, { namespace: "other" }),
        secure("alone", { "proxy-ssl-verify": "on" }, { namespace: "other" }),
        twice,
      );
      expect(await answers("lender", "plain", "asking", "twice")).toEqual(["proxy", "proxy", "proxy", "proxy"]);
      expect(await answers("own", "foreign", "stale", "alone")).toEqual(["nobody", "nobody", 503, 503]);
      expect(await answer("elsewhere.test/twice")).toBe("nobody");
      expect(await lab.proxy.finding("InvalidAnnotation", "alone")).toContain("no authority");
    });

    test("brings its verification along, unless proxy-ssl-location-only is set", async () => {
      await lab.proxy.apply(lender("wrong.internal"));
      expect(await answers("lender", "plain")).toEqual([502, 502]);
      await lab.proxy.apply(settings({}, { "proxy-ssl-location-only": "true" }));
      expect(await answers("lender", "plain", "asking")).toEqual([502, "nobody", 503]);
    });
  });
});
