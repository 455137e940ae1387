// cert-manager's HTTP-01 solver works under any policy, and whoever imitates it gets a challenge and nothing else.
import { beforeAll, describe, expect, test } from "vitest";
import {
  certificate,
  controllerMap,
  HAPROXIES,
  ingress,
  NGINX,
  secret,
  service,
  startApp,
  tlsSecret,
  useProxy,
} from "../../lab/suite.js";

const PATH = "/.well-known/acme-challenge/Zm9v_YmFy-0123456789";
const SOLVER = "cm-acme-http-solver-x7k2p";
const LABELS = { "acme.cert-manager.io/http01-solver": "true" };
const ALLOWLIST = `${NGINX}allowlist-source-range`;
const POLICIES = {
  ruled: {
    denyAnnotations: [`${NGINX}auth-*`],
    hosts: ["*.test", "!foreign.test"],
    rules: [{ rule: "has(object.spec.tls)", message: "TLS is required" }],
    defaults: { [`${NGINX}force-ssl-redirect`]: "true" },
  },
  allowing: { allowAnnotations: [`${NGINX}proxy-*`] },
  pinned: { denyAnnotations: [ALLOWLIST], defaults: { [ALLOWLIST]: "10.0.0.0/8" } },
  labelled: { kinds: ["Ingress", "Service"], rules: [{ rule: "'team' in object.metadata.labels" }] },
  ports: { kinds: ["Service"], rules: [{ rule: "!has(object.spec.type) || object.spec.type != 'NodePort'" }] },
  dns: {
    denyAnnotations: ["external-dns.alpha.kubernetes.io/*"],
    rules: [{ rule: "!('example.com/record' in object.metadata.annotations)" }, { rule: "has(object.spec.tls)" }],
  },
  "host-ruled": { rules: [{ rule: "object.spec.rules.all(r, r.host == object.metadata.labels.site)" }] },
};
const NAMESPACES = ["default", ...Object.keys(POLICIES)];
const settings = {
  policies: Object.entries(POLICIES).map(([name, policy]) => ({ name, namespaces: [name], ...policy })),
};

const labelled = (object, labels) => ({ ...object, metadata: { ...object.metadata, labels } });

function solver(namespace, host, { nginx, ...options } = {}) {
  const own = { namespace, host, service: SOLVER, paths: [{ path: PATH, type: "ImplementationSpecific" }] };
  const annotations = { "whitelist-source-range": "0.0.0.0/0,::/0", ...nginx };
  return labelled(
    ingress(`cm-acme-http-solver-${host.replaceAll(".", "-")}`, { ...own, nginx: annotations, ...options }),
    LABELS,
  );
}

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: [controllerMap(settings)] });
  const answerer = async (host) => (await lab.proxy.request(host + PATH)).echo?.app;
  let answer, pod;
  beforeAll(async () => {
    pod = await startApp("solver");
    const talker = await startApp("talker", { handler: (_, response) => response.end(answer) });
    await lab.proxy.apply(
      NAMESPACES.flatMap((namespace) => service(SOLVER, pod, { namespace })),
      service("talker", talker),
    );
    return () => [pod, talker].map((app) => app.stop());
  });

  test.each(["ruled", "allowing", "pinned", "labelled"])("a solver is served under the policy %s", async (name) => {
    await lab.proxy.apply(
      solver(name, `${name}.test`),
      solver(name, `${name}-nginx.test`, { className: "hawser-nginx" }),
    );
    expect([await answerer(`${name}.test`), await answerer(`${name}-nginx.test`)]).toEqual(["solver", "solver"]);
    expect(await lab.proxy.metric('hawser_findings{severity="error"}')).toBeFalsy();
  });

  test.each([
    ["www", { "from-to-www-redirect": "true" }, 301],
    ["denied", { "server-snippet": "deny all;" }, 403],
    ["mutual", { "auth-tls-secret": "authority" }, 403],
    ["broken", { "auth-tls-secret": "missing" }, 503],
  ])("a challenge gets through on a host that is %s", async (name, nginx, otherwise) => {
    await lab.proxy.apply(
      secret("authority", { "ca.crt": certificate("authority", { isAuthority: true }).cert }),
      ingress(name, { nginx }),
      solver("default", `${name}.test`),
    );
    expect([await answerer(`${name}.test`), await lab.proxy.status(`${name}.test/`)]).toEqual(["solver", otherwise]);
  });

  test("a solver may turn features off, and its stored NodePort Service still gets its challenge", async () => {
    const nginx = { "enable-modsecurity": "false", "auth-url": "", "backend-protocol": "HTTP" };
    await lab.proxy.apply(
      solver("allowing", "off.test", { nginx }),
      service(SOLVER, pod, { namespace: "ports", spec: { type: "NodePort" } }),
      [solver("ports", "ports.test"), ingress("by-port", { namespace: "ports", service: SOLVER })],
    );
    expect([await answerer("off.test"), await answerer("ports.test")]).toEqual(["solver", "solver"]);
    expect(await lab.proxy.status("by-port.test")).toBe(503);
  });

  test("another ACME client's path is spared the www redirect", async () => {
    await lab.proxy.apply(
      ingress("client", { nginx: { "from-to-www-redirect": "true" } }),
      ingress("client-acme", { host: "client.test", paths: ["/.well-known/acme-challenge"] }),
    );
    expect(await answerer("client.test")).toBe("web");
  });

  test("a challenge takes no other request from the alias or the wildcard that serves its name", async () => {
    await lab.proxy.apply(
      ingress("wild", { host: "*.wild.test" }),
      ingress("named", { nginx: { "server-alias": "alias.test" } }),
      [solver("default", "a.wild.test"), solver("default", "alias.test")],
    );
    for (const host of ["a.wild.test", "alias.test"]) {
      expect([await answerer(host), (await lab.proxy.request(`${host}/`)).echo.app]).toEqual(["solver", "web"]);
    }
  });

  test("a path that cert-manager adds to the application's Ingress passes its pinned allowlist", async () => {
    const paths = [{ path: PATH, service: SOLVER }, "/"];
    await lab.proxy.apply(
      service("web", lab.web, { namespace: "pinned" }),
      ingress("in-place", { namespace: "pinned", paths }),
    );
    expect([await answerer("in-place.test"), await lab.proxy.status(`in-place.test${PATH}/x`)]).toEqual([
      "solver",
      403,
    ]);
  });

  test("a rule on hosts stops a solver only for a host that its namespace does not serve", async () => {
    const namespace = "host-ruled";
    await lab.proxy.apply(labelled(ingress("site", { namespace }), { site: "site.test" }), [
      solver(namespace, "site.test"),
      solver(namespace, "other-site.test"),
    ]);
    expect([await answerer("site.test"), await answerer("other-site.test")]).toEqual(["solver", undefined]);
  });

  describe("an imitator", () => {
    test("answers no challenge for a host that is another's or is not allowed", async () => {
      await lab.proxy.apply(
        [
          tlsSecret("owned", certificate("owned.test")),
          ingress("owned", { tls: "owned" }),
          ingress("wild", { host: "*.wild.test" }),
        ],
        [solver("pinned", "owned.test"), solver("pinned", "b.wild.test"), solver("ruled", "foreign.test")],
      );
      expect(await Promise.all(["owned.test", "b.wild.test", "foreign.test"].map(answerer))).toEqual([
        "web",
        "web",
        undefined,
      ]);
      await lab.proxy.finding("HostConflict", "owned-test");
    });

    test("gets no annotation for another tool past a policy", async () => {
      const asking = (host, annotation) => solver("dns", host, { annotations: { [annotation]: "bank.test" } });
      await lab.proxy.apply(
        asking("denied-record.test", "external-dns.alpha.kubernetes.io/hostname"),
        asking("ruled-record.test", "example.com/record"),
        asking("noted.test", "example.com/note"),
      );
      await lab.proxy.finding("PolicyViolation", "denied-record-test");
      await lab.proxy.finding("PolicyViolation", "ruled-record-test");
      expect(await answerer("noted.test")).toBe("solver");
    });

    test("holds no host against a later Ingress", async () => {
      await lab.proxy.apply(
        solver("pinned", "squatted.test", { created: "2020-01-01T00:00:00Z" }),
        ingress("squatted"),
      );
      expect([await lab.proxy.status("squatted.test/"), await answerer("squatted.test")]).toEqual([200, "web"]);
    });

    test("is an Ingress like any other once it asks for more", async () => {
      await lab.proxy.apply(
        solver("pinned", "more-paths.test", { paths: [PATH, "/"] }),
        solver("pinned", "rewriting.test", { nginx: { "rewrite-target": "/admin" } }),
      );
      for (const host of ["more-paths.test", "rewriting.test"]) expect(await lab.proxy.status(host + PATH)).toBe(503);
    });

    test("cannot use the Service that was spared a policy for anything else", async () => {
      await lab.proxy.apply(labelled(ingress("misuse", { namespace: "labelled", service: SOLVER }), { team: "a" }));
      expect(await lab.proxy.status("misuse.test")).toBe(503);
    });

    test("gets a bare GET of the one path, and can answer only a short text", async () => {
      await lab.proxy.apply(solver("pinned", "narrow.test"), solver("default", "talker.test", { service: "talker" }));
      const { echo, headers } = await lab.proxy.request(`narrow.test${PATH}?do=this`, {
        headers: { cookie: "a=b", "x-do": "that" },
      });
      expect([echo.url, echo.headers, headers["content-type"]]).toEqual([PATH, { host: "narrow.test" }, "text/plain"]);
      const withBody = { method: "GET", body: "x", headers: { "content-length": 1 } };
      for (const options of [{ method: "DELETE" }, withBody])
        expect(await lab.proxy.status(`narrow.test${PATH}`, options)).toBe(403);
      for (const rest of ["x", "/x", "/../../../admin"])
        expect(await lab.proxy.status(`narrow.test${PATH}${rest}`)).toBe(404);
      answer = "token.thumbprint";
      expect((await lab.proxy.request(`talker.test${PATH}`)).text).toBe(answer);
      for (answer of ["x".repeat(2000), "x".repeat(200_000)])
        expect(await lab.proxy.status(`talker.test${PATH}`)).toBe(502);
    });
  });
});
