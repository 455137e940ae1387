// An Ingress becomes a route, and an Ingress again, while clients keep asking.
import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { expect, onTestFinished, test } from "vitest";
import { withGateways } from "../../lab/routes.js";
import { selfSigned } from "../../lab/self-signed.js";
import { expectNoReload, ingress, nginxIngress, service, tlsSecret, useProxy } from "../../lab/suite.js";
import { toGateway } from "../../lab/to-gateway.js";
import { underTraffic } from "../../lab/traffic.js";

const at = (year, objects) =>
  objects.map((one) => ({ ...one, metadata: { ...one.metadata, creationTimestamp: `${year}-01-01T00:00:00Z` } }));
const specific = (path) => ({ path, type: "ImplementationSpecific" });
const INGRESSES = at(2020, [
  nginxIngress("shop", { tls: "tls", paths: ["/", specific("/cart")], nginx: { "ssl-redirect": "false" } }),
  nginxIngress("api", { tls: "tls", paths: [specific("/v1(/|$)(.*)")], nginx: { "rewrite-target": "/$2" } }),
  ingress("blog", { nginx: { "upstream-vhost": "inner.test", "server-alias": "news.test" } }),
]);
const COMMON = [withGateways(), tlsSecret("tls", selfSigned("ours", { names: ["shop.test", "api.test"] }))];
const lab = useProxy({ objects: [...COMMON, ...INGRESSES] });

test("moving fails no request, shows no other certificate and takes no reload", async () => {
  const { proxy } = lab;
  const { status, manifests } = toGateway([COMMON, service("web"), INGRESSES]);
  expect(status).toBe(0);
  const agents = {
    http: new HttpAgent({ keepAlive: true }),
    https: new HttpsAgent({ keepAlive: true, maxCachedSessions: 0 }),
  };
  onTestFinished(() => {
    for (const agent of Object.values(agents)) agent.destroy();
  });
  const urls = ["https://shop.test/cart.js", "http://shop.test/", "https://api.test/v1/a", "http://news.test/"];
  const clients = urls.flatMap((url) => [url, [url, { agent: agents[url.split(":")[0]] }]]);
  const servedBy = (kind) => () => {
    const last = proxy.accessLog().slice(-40);
    return last.length === 40 && last.every(({ backend }) => backend.includes(kind));
  };

  const answers = await underTraffic(proxy, clients, () =>
    expectNoReload(proxy, async () => {
      for (const object of at(2021, manifests)) await proxy.apply(object);
      for (const object of INGRESSES) await proxy.remove(object);
      await proxy.until("the routes to serve", servedBy("_httproute_"));
      await proxy.apply(at(2022, INGRESSES));
      await proxy.remove(manifests);
      await proxy.until("the Ingresses to serve", servedBy("_svc_"));
    }),
  );
  const distinct = (read) => [...new Set(answers.flatMap(read))].sort();
  expect(distinct(({ certificate }) => (certificate ? certificate.subject.CN : []))).toEqual(["ours"]);
  expect(distinct(({ echo }) => echo.headers.host + echo.url)).toEqual([
    "api.test/a",
    "inner.test/",
    "shop.test/",
    "shop.test/cart.js",
  ]);
});
