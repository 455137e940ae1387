// Where compare sends its requests, and what it makes of a side that fails. Plain servers stand for the proxies.
import { createServer } from "node:https";
import { expect, test } from "vitest";
import { compare } from "../../lab/compare.js";
import { ingressNginx } from "../../lab/ingress-nginx.js";
import { selfSigned } from "../../lab/self-signed.js";
import { controllerMap, forThisTest, freshAddress, ingress, startApp } from "../../lab/suite.js";

const site = (name, options) => ingress(name, { className: "nginx", ...options });
const pair = (options) => Promise.all(["old", "new"].map((name) => forThisTest(startApp(name, options?.(name)))));
const flags = (apps, scheme = "http") =>
  apps.flatMap(({ name, address, port }) => [`--${name}`, `${scheme}://${address}:${port}`]);

test.concurrent.for([
  [
    "nothing listens",
    "The new proxy gave no connection (ECONNREFUSED)",
    async () => `http://${await freshAddress()}:81`,
  ],
  ["both addresses are one", "both lead to", ({ address, port }) => `http://${address}:${port}/`],
  ["no scheme is shared", "no scheme in common", ({ address }) => `https://${address}:443`],
])("it cannot run if %s", async ([, cause, other], { expect }) => {
  const old = await startApp("old");
  const result = await compare([...flags([old]), "--new", await other(old)], [site("a")]).finally(old.stop);
  expect(result).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(cause) });
});

test("it sends three methods to two addresses, whatever hosts, redirects and proxy variables say", async () => {
  const bystander = await forThisTest(startApp("bystander", { port: 80 }));
  const [url, seen] = [`http://${bystander.address}/`, []];
  let connections = 0;
  bystander.server.on("connection", () => connections++);
  const apps = await pair((name) => ({
    port: 80,
    handler({ method, headers }, response) {
      seen.push({ name, method, host: headers.host });
      response.writeHead(302, { location: url }).end();
    },
  }));
  const nginx = { "enable-cors": "true", "whitelist-source-range": "10.0.0.0/8" };
  const objects = [site("a", { host: bystander.address, nginx }), site("b", { namespace: "other" }), site("c")];
  const args = [
    ...apps.flatMap(({ name, address }) => [`--${name}`, address]),
    "-n",
    "default",
    "--skip-url",
    "c.test",
  ];
  const env = { http_proxy: url, HTTP_PROXY: url, HTTPS_PROXY: url, NODE_USE_ENV_PROXY: "1" };

  const listed = await compare([...args, "--dry-run", "--format", "text"], objects);
  expect([listed.stdout.split("\n")[0], seen]).toEqual([`GET ${url}`, []]);

  const { status, report } = await compare(args, objects, { env });
  expect([status, connections]).toEqual([0, 0]);
  expect(new Set(seen.map(({ method }) => method))).toEqual(new Set(["GET", "HEAD", "OPTIONS"]));
  expect(new Set(seen.map(({ host }) => host))).toEqual(new Set([bystander.address, "hawser-compare.invalid"]));
  // One request finds out whether each is there.
  const { alike } = report.summary.requests;
  expect(apps.map((app) => seen.filter(({ name }) => name === app.name).length)).toEqual([2 * alike + 1, alike + 1]);
  expect(report.remarks).toContain("HTTPS was not compared, since neither proxy takes connections on its port.");
  expect(report.objects.map(({ name, verdict }) => `${name} ${verdict}`)).toEqual(["c untested", "a alike"]);
});

test("each handshake names the request's host, and a request without answers is not alike", async () => {
  const names = new Set();
  const handler = ({ socket, headers, url }, response) => {
    names.add(`${socket.servername} ${headers.host}`);
    if (url !== "/SLOW") response.end();
  };
  const apps = await pair((name) => ({ server: createServer(selfSigned(`${name}.invalid`), handler) }));
  const { status, report } = await compare(
    [...flags(apps, "https"), "--timeout", "1s"],
    [site("a", { paths: ["/slow"] })],
  );
  expect(names).toEqual(new Set(["a.test a.test", "hawser-compare.invalid hawser-compare.invalid"]));
  expect(report.objects[0].cases).toMatchObject([
    { url: "https://a.test/SLOW", reason: "both gave no answer in time" },
  ]);
  expect([status, report.summary.requests.untested]).toEqual([0, 1]);
  expect(report.remarks[0]).toBe("HTTP was not compared. Add --old http://ADDRESS:PORT and --new http://ADDRESS:PORT.");
});

test("a proxy that goes away ends the run, and is no difference", async () => {
  const apps = await pair();
  apps[1].server.on("request", () => apps[1].requests.length > 3 && apps[1].stop());
  const { status, report } = await compare(flags(apps), [site("a", { paths: ["/a", "/b", "/c", "/d"] })]);
  expect([status, report.summary.requests.differs]).toEqual([2, 0]);
  expect(report.stopped).toBe(`The new proxy stopped answering at http://${apps[1].address}:8080.`);
});

test("a port that drops every request, as for want of the PROXY protocol, is not alike", async () => {
  const apps = await pair(() => ({ handler: ({ socket }) => socket.destroy() }));
  const stderr = expect.stringContaining("PROXY protocol");
  expect(await compare(flags(apps), [site("a")])).toMatchObject({ status: 2, stdout: "", stderr });
});

test("without an Ingress it has nothing to compare", async () => {
  const stderr = expect.stringContaining("There is no Ingress to compare. 1 Ingress skipped");
  const result = await compare(flags(await pair()), [site("a", { className: "traefik" })]);
  expect(result).toMatchObject({ status: 2, stderr });
});

test("it asks about what ingress-nginx has today, which the installed release has lost", async () => {
  const apps = await pair((name) => ({
    handler({ url, headers }, response) {
      const lost = url.startsWith("/actuator")
        ? [403, 200]
        : headers.host === "classless.test"
          ? [200, 404]
          : [200, 200];
      response.writeHead(lost[Number(name === "new")]).end();
    },
  }));
  const data = { "server-snippet": "location /actuator { deny all; }" };
  const other = { annotations: { "kubernetes.io/ingress.class": "other" } };
  const objects = [
    ingressNginx("edge", { className: "nginx", data, flags: { "watch-ingress-without-class": true } }),
    controllerMap({ classes: { nginx: "ingress-nginx" } }),
    [site("a"), site("classless", { className: null }), site("annotated", other)],
  ];
  const { status, report } = await compare(flags(apps), objects);
  const casesOf = (name) =>
    report.objects.find((one) => one.name === name).cases.map(({ verdict, url }) => `${verdict} ${url}`);
  expect([status, casesOf("a"), casesOf("annotated")]).toEqual([
    1,
    ["opened http://a.test/actuator"],
    ["opened http://annotated.test/actuator"],
  ]);
  expect(casesOf("classless")).toContain("differs http://classless.test/");
});

test("two proxies that know none of the hosts have not been compared", async () => {
  const apps = await pair(() => ({ handler: (_, response) => response.writeHead(404).end() }));
  const { status, report } = await compare(flags(apps), [site("a")]);
  expect([status, report.objects[0].verdict]).toEqual([2, "untested"]);
});
