import { randomBytes, randomUUID } from "node:crypto";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { compare } from "../../lab/compare.js";
import { useOracle } from "../../lab/nginx.js";
import { useScratch } from "../../lab/scratch.js";
import { selfSigned } from "../../lab/self-signed.js";
import { nginxIngress, secret, service, tlsSecret } from "../../lab/suite.js";

const CLASS = ["--class", "hawser-nginx=ingress-nginx"];
const site = (name, nginx, options) => nginxIngress(name, { nginx, ...options });
const snippet = (text) => ({ "configuration-snippet": text });
const SIGN_IN = { "auth-url": "http://gate.default.svc.cluster.local/", "auth-signin": "https://sso.test/start" };

let turn = 0;
const apps = {
  gate: { handler: (_, response) => response.writeHead(401).end() },
  fickle: {
    handler(_, response) {
      const [state, expires] = [randomBytes(12).toString("base64"), new Date(Date.now() + 3_600_000).toUTCString()];
      const location = `https://sso.test/authorize?client=shop&state=${state}&nonce=${randomUUID()}`;
      const cookies = [`session=${randomUUID()}; Expires=${expires}`, `csrf_${randomUUID()}=1`];
      response.writeHead(302, { location, expires, "set-cookie": cookies, "x-turn": turn++ }).end();
    },
  },
  endless: { handler: (_, response) => response.writeHead(200).write("x".repeat(100_000)) },
};

const ALIKE = [
  site("shop", {}, { paths: ["/", "/api", { path: "/exact", type: "Exact" }], tls: true }),
  site(
    "regex",
    { "rewrite-target": "/$2" },
    { paths: [{ path: "/v[0-9]+(/|$)(.*)", type: "ImplementationSpecific" }] },
  ),
  site("wild", {}, { host: "*.wild.test", paths: ["/app"] }),
  site("hostless", {}, { host: "", paths: ["/anywhere"] }),
  site("moved", { "permanent-redirect": "https://elsewhere.test/" }),
  site("office", { "whitelist-source-range": "10.0.0.0/8" }),
  site("sso", SIGN_IN),
  site("traced", snippet('more_set_headers "X-Trace: $req_id"; more_set_headers "X-At: $time_iso8601";')),
  site("fickle", {}, { service: "fickle" }),
  site("endless", {}, { service: "endless" }),
];

const basic = { "auth-type": "basic", "auth-secret": "users", "auth-realm": "staff" };
/** What nginx serves, and what hawser serves in its place. */
const SEEDED = {
  allowlist: [{ "whitelist-source-range": "10.0.0.0/8" }, {}],
  signin: [SIGN_IN, {}],
  location: [{ "server-snippet": "location /private { deny all; }" }, {}],
  password: [{}, basic],
  redirect: [{ "permanent-redirect": "https://a.test/" }, { "permanent-redirect": "https://b.test/" }],
  header: [snippet('more_set_headers "X-Team: blue";'), snippet('more_set_headers "X-Team: green";')],
  lost: [snippet('more_set_headers "X-Team: blue";'), {}],
  state: ["a", "b"].map((client) => snippet(`return 302 https://sso.test/?state=$req_id&client=${client};`)),
  cors: [{}, { "enable-cors": "true", "cors-allow-origin": "https://*.app.test" }],
  affinity: [{}, { affinity: "cookie", "session-cookie-name": "route" }],
  alias: [{}, { "server-alias": "other-name.test" }],
};
const before = Object.entries(SEEDED).map(([name, [nginx]]) => site(name, nginx));
const after = Object.entries(SEEDED).map(([name, [, nginx]]) => site(name, nginx));
before.push(site("certified", {}, { tls: true }), site("edge", {}, { paths: ["/docs"] }), site("main"));
after.push(
  site("certified", {}, { tls: "certified" }),
  site("edge", {}, { paths: [{ path: "/docs", type: "ImplementationSpecific" }] }),
  site("main"),
  site("canary", { canary: "true", "canary-by-header": "x-beta" }, { host: "main.test", service: "gate" }),
);
const limited = site("limited", { "limit-rps": "8", "limit-burst-multiplier": "1" }, { paths: ["/", "/a"] });

const lab = useOracle({ apps, objects: [...ALIKE, ...before, site("limited", {}, { paths: ["/", "/a"] })] });
const { write } = useScratch();
const sides = () => [...CLASS, "--old", lab.nginx.address, "--new", `http://${lab.proxy.address}`];

beforeAll(() =>
  lab.proxy.apply(
    after,
    limited,
    secret("users", { auth: "ann:{PLAIN}a" }),
    tlsSecret("certified", selfSigned("certified.test")),
  ),
);

test("proxies that serve the same are alike, whatever changes from one answer to the next", async () => {
  const { status, report, stderr } = await compare(sides(), ALIKE);
  expect(report.objects.flatMap(({ cases }) => cases)).toEqual([]);
  expect([status, report.summary.objects]).toEqual([0, { opened: 0, differs: 0, untested: 0, alike: ALIKE.length }]);
  expect(report.new).toEqual([`http://${lab.proxy.address}:80`, `https://${lab.proxy.address}:443`]);
  expect(report.remarks.join()).toMatch(/both answer 200 \(\d+\), 301 .*, 302 .*, 308 .*, 403 .*, 404/);
  expect(stderr).toContain(`${report.summary.requests.alike} requests to compare`);
  expect(stderr).not.toMatch(/(?!\n)\p{Cc}/u);
  const seen = lab.web.requests.map(({ headers, url }) => headers.host + url);
  expect(seen).toEqual(
    expect.arrayContaining(["regex.test/x", "hawser-compare.wild.test/app", "hawser-compare.invalid/anywhere"]),
  );
});

describe("a seeded difference", () => {
  let run;
  beforeAll(async () => {
    // The snippet is read from the old side's Ingress, as it would be if hawser had lost it.
    const objects = after.map((one, at) => (one.metadata.name === "location" ? before[at] : one));
    run = await compare(sides(), [...objects, ...service("web", lab.web)]);
  });
  const objectOf = (name) => run.report.objects.find((one) => one.name === name);
  const caseOf = (name, url, method = "GET") =>
    objectOf(name).cases.find((one) => one.url === url && one.method === method);

  test("fails the command, and lost guards come first", () => {
    expect(run.status).toBe(1);
    expect(run.report.objects.slice(0, 4).map(({ name, verdict }) => `${name} ${verdict}`)).toEqual([
      "allowlist opened",
      "location opened",
      "signin opened",
      "affinity differs",
    ]);
  });

  test.each([
    ["allowlist", "https://allowlist.test/", "status", "403", "200"],
    ["signin", "http://signin.test/", "status", "302", "200"],
    ["location", "http://location.test/private", "status", "403", "200"],
    ["password", "http://password.test/", "status", "200", "401"],
    ["edge", "http://edge.test/docs-hawser-compare", "status", "404", "200"],
    ["alias", "http://other-name.test/", "status", "404", "200"],
    ["canary", "http://main.test/", "status", "200", "401"],
    ["redirect", "http://redirect.test/", "header location", "https://a.test/", "https://b.test/"],
    [
      "state",
      "http://state.test/",
      "header location",
      "https://sso.test/?state=*&client=a",
      "https://sso.test/?state=*&client=b",
    ],
    ["header", "https://header.test/", "header x-team", "blue", "green"],
    ["lost", "http://lost.test/", "header x-team", "sent", undefined],
    ["affinity", "http://affinity.test/", "cookie route", undefined, "set; httponly; path=/"],
  ])("is found and named: %s", (name, url, aspect, old, now) => {
    expect(caseOf(name, url).differences).toContainEqual({ aspect, old, new: now });
  });

  test("is found in a certificate, and in a preflight", () => {
    expect(caseOf("certified", "https://certified.test/").differences).toEqual([
      {
        aspect: "certificate",
        old: "self-signed, for another name",
        new: expect.stringMatching(/^certified.test from /),
      },
    ]);
    expect(caseOf("cors", "http://cors.test/", "OPTIONS")).toMatchObject({
      headers: { origin: "https://hawser-compare.app.test" },
      differences: [{ aspect: "status", old: "200", new: "204" }],
    });
  });

  test("names its rule, which no absent Secret closes", () => {
    expect(caseOf("password", "http://password.test/").rule).toEqual({
      route: { kind: "Ingress", ingress: "default/password", path: "/", match: "prefix" },
      guards: [expect.stringMatching(/^password \(.*auth-secret/)],
      result: "forwards to Service default/web",
      errors: [],
    });
  });
});

test.concurrent("a rate limit is not tripped", async ({ expect }) => {
  const { status, report } = await compare(sides(), [limited]);
  expect([status, report.summary.objects.alike]).toEqual([0, 1]);
  // The limit holds 9, so the 11 that go to hawser must wait. One that was refused would be missing here.
  const passed = lab.web.requests.filter(({ headers }) => headers.host === "limited.test");
  expect([report.objects[0].requests.alike, passed.length]).toEqual([11, 33]);
});

test.concurrent("an access log adds requests, and its secrets stay out of the report", async ({ expect }) => {
  const line = (request, upstream) =>
    `[pod/nginx-1/controller] 10.0.0.1 - - [01/Jan/2026:00:00:00 +0000] "${request} HTTP/1.1" 200 5 "-" "curl" 80 0.002 [${upstream}] [] 10.1.0.1:80 5 0.001 200 abc`;
  const lines = [
    line(
      `GET /verify/${"a1".repeat(16)}/Zx9_kLm2Qp8vTr4-Yw7Hn3Bs6Df1Gj5a/how-to-move-in-2026-safely`,
      "default-web-80",
    ),
    line("GET /orders/7?page=2&token=hunter2&email=annabel%40mail.test", "default-web-80"),
    line("POST /checkout", "default-web-80"),
    JSON.stringify({ method: "HEAD", vhost: "signin.test", path: "/from-json" }),
    "I0101 controller.go:190] Backend successfully reloaded",
  ];
  const args = [...sides(), "--access-log", write("access.log.gz", gzipSync(lines.join("\n")))];
  const formats = ["json", "text"];
  const runs = await Promise.all(formats.map((format) => compare([...args, "--format", format], [site("signin")])));
  for (const { stdout } of runs) {
    expect(stdout).toContain("http://signin.test/orders/7?page=…");
    expect(stdout).not.toMatch(/hunter2|annabel/);
  }
  expect(runs[0].report.remarks).toContain(
    "The access log gave 3 requests from 5 lines. Not used: 1 with another method than GET, HEAD, OPTIONS; 1 in no known format.",
  );
  expect(runs[1].stdout).toContain("status: was 302, now 200\n");
  expect(runs[1].stdout).toContain("Rule: Ingress default/signin, / (prefix), forwards to Service default/web\n");
  const seen = lab.web.requests.map(({ method, url }) => `${method} ${url}`);
  expect(seen).toContain("GET /verify/hawser-compare/hawser-compare/how-to-move-in-2026-safely");
  expect(seen).toContain("GET /orders/7?page=2&token=hawser-compare&email=annabel%40mail.test");
  expect(seen).toContain("HEAD /from-json");
  expect(seen.filter((one) => one.includes("checkout") || !/^(GET|HEAD|OPTIONS) /.test(one))).toEqual([]);
});
