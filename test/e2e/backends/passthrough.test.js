import https from "node:https";
import { connect } from "node:net";
import tls from "node:tls";
import { describe, expect, test } from "vitest";
import { certificate, controllerMap, echo, expectNoReload, HAPROXIES, ingress, service } from "../../lab/suite.js";
import { appOf, NGINX_CLASS, QUICK, useBackends } from "./support.js";

const identity = certificate("the pod");

function relayed(name, nginx, options) {
  return ingress(name, { service: "secure", nginx: { "ssl-passthrough": "true", ...nginx }, ...options });
}

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useBackends({
    haproxy,
    objects: async ({ start }) => [
      service("secure", await start("secure", { server: https.createServer(identity, echo("secure")) })),
      ingress("ended"),
      relayed("argo", { "force-ssl-redirect": "true" }),
    ],
  });
  const isRelayed = async (host, options) =>
    (await lab.proxy.request(`https://${host}`, options)).certificate.subject.CN === "the pod";

  test("the pod ends TLS itself, and plain HTTP is still redirected", async () => {
    expect(await isRelayed("argo.test")).toBe(true);
    expect(await appOf(lab.proxy, "https://argo.test")).toBe("secure");
    expect(await lab.proxy.status("argo.test")).toBe(308);
  });

  test("turned off, hawser ends TLS, and begins it anew with the pod", async () => {
    await lab.proxy.apply(controllerMap({ ...QUICK, nginx: { sslPassthrough: false } }));
    expect([await isRelayed("argo.test"), await appOf(lab.proxy, "https://argo.test")]).toEqual([false, "secure"]);
    await lab.proxy.apply(controllerMap(QUICK));
    expect(await isRelayed("argo.test")).toBe(true);
  });

  test("other hosts keep the client's address through the extra hop", async () => {
    const { echo: seen } = await lab.proxy.request("https://ended.test", { from: "198.19.4.4" });
    expect(seen.headers).toMatchObject({ "x-forwarded-for": "198.19.4.4", "x-forwarded-proto": "https" });
    expect(await lab.proxy.status("https://ended.test", { servername: "" })).toBe(200);
  });

  test("further hosts take no reload, and a wildcard yields to a host's own rule", async () => {
    const add = () =>
      lab.proxy.apply(
        relayed("wild", {}, { host: "*.wild.test", className: NGINX_CLASS }),
        ingress("own", { host: "own.wild.test" }),
      );
    await (haproxy === process.env.LAB_OLDEST_HAPROXY ? add() : expectNoReload(lab.proxy, add));
    expect([await isRelayed("a.wild.test"), await isRelayed("own.wild.test")]).toEqual([true, false]);
  });

  test("address lists apply to the connection", async () => {
    await lab.proxy.apply(
      relayed("argo", { "allowlist-source-range": "198.19.5.0/24", "denylist-source-range": "198.19.5.9" }),
    );
    expect(await isRelayed("argo.test", { from: "198.19.5.1" })).toBe(true);
    await expect(isRelayed("argo.test", { from: "198.19.5.9" })).rejects.toThrow();
    await expect(isRelayed("argo.test", { from: "198.19.6.1" })).rejects.toThrow();
    await lab.proxy.apply(relayed("argo", { "allowlist-source-range": "nonsense" }));
    expect(await lab.proxy.status("https://argo.test")).toBe(503);
  });

  test("another namespace cannot take a shared host's TLS", async () => {
    const shared = { host: "shared.test", className: NGINX_CLASS };
    await lab.proxy.apply(
      controllerMap({ ...QUICK, security: { sharedHosts: [{ hosts: ["shared.test"] }] } }),
      ingress("elder", { ...shared, paths: ["/app"], created: "2020-01-01T00:00:00Z" }),
      relayed("younger", {}, { ...shared, namespace: "other", created: "2021-01-01T00:00:00Z" }),
      service("secure", lab.pods.secure, { namespace: "other" }),
    );
    expect(await appOf(lab.proxy, "https://shared.test/app")).toBe("web");
    await lab.proxy.finding("PassthroughIgnored", "younger");
  });

  test("a load balancer's PROXY header reaches address lists and the inner frontend", async () => {
    const guarded = relayed("listed", { "allowlist-source-range": "192.0.2.1" });
    await lab.proxy.apply(controllerMap(QUICK, { "use-proxy-protocol": "true" }), guarded);
    const fromBalancer = (servername) => ({
      agent: undefined,
      createConnection() {
        const socket = connect(443, lab.proxy.address);
        socket.write("PROXY TCP4 192.0.2.1 192.0.2.2 1000 443\r\n");
        return tls.connect({ socket, servername, rejectUnauthorized: false });
      },
    });
    expect(await isRelayed("listed.test", fromBalancer("listed.test"))).toBe(true);
    const { echo: seen } = await lab.proxy.request("https://ended.test", fromBalancer("ended.test"));
    expect(seen.headers["x-forwarded-for"]).toBe("192.0.2.1");
    lab.proxy.store(controllerMap(QUICK));
    await lab.proxy.remove(guarded);
  });

  test("a snippet adds a bind to the passthrough frontend", async () => {
    const templateSnippets = { "ssl-tcp-bind-extra-second": { template: `bind ${lab.proxy.address}:9443` } };
    await lab.proxy.apply(controllerMap({ ...QUICK, templateSnippets }));
    expect(await isRelayed("a.wild.test", { port: 9443 })).toBe(true);
  });

  test("the hop goes with the last passthrough host", async () => {
    expect(lab.proxy.config()).toContain("frontend ssl-tcp");
    await lab.proxy.remove(relayed("wild"));
    expect(lab.proxy.config()).not.toContain("frontend ssl-tcp");
    expect(await appOf(lab.proxy, "https://ended.test")).toBe("web");
  });
});
