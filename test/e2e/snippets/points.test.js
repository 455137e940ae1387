import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  certificate,
  echo,
  forThisTest,
  HAPROXIES,
  ingress,
  STATUS_PORT,
  service,
  startApp,
  useProxy,
} from "../../lab/suite.js";
import { answering, snippets } from "./settings.js";

const STATIC = {
  "defaults-settings-300-timeouts":
    "timeout connect 5000\ntimeout client 30000\ntimeout server 30000\ntimeout tunnel 600000\ntimeout http-request 10000\n",
  "global-settings-500-tuning": "tune.bufsize 262144\nno-memory-trimming\n",
  "frontend-filters-custom-security":
    "http-request deny if { path_beg /admin } !{ src 10.0.0.0/8 }\nhttp-request deny if { path_beg /.env }\n",
  "global-top-custom-userlist": "userlist api_users\n  user apiuser password $2y$05$...\n",
  "backends-custom-maintenance": `backend maintenance_backend
    http-request return status 503 content-type text/html string "<h1>Under Maintenance</h1>"\n`,
  "features-050-ssl-initialization": "{# Initialize SSL infrastructure #}\n",
  "log-fields-900-my-feature": "%(my_field)[var(txn.my_var)]\n",
  "log-fields-900-scheme": "%(scheme:bool)[ssl_fc]\n",
};

const mark = (name) => `http-request add-header x-passed ${name}`;

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({
    haproxy,
    objects: [ingress("shop"), ingress("vault", { nginx: { "allowlist-source-range": "192.0.2.1" } })],
  });

  test("HAPTIC's static examples work as written", async () => {
    await lab.proxy.apply(
      snippets({
        ...STATIC,
        "frontend-extra-mine": "http-request set-var(txn.my_var) str(mine)",
        "map-path-exact-maintenance": "shop.test/closed BACKEND:maintenance_backend",
      }),
    );
    expect(await lab.proxy.status("shop.test/.env")).toBe(403);
    expect(await lab.proxy.status("https://shop.test/admin")).toBe(403);
    expect(await lab.proxy.status("shop.test/", { headers: { cookie: "x".repeat(100_000) } })).toBe(200);
    expect(await lab.proxy.request("shop.test/closed")).toMatchObject({
      status: 503,
      text: "<h1>Under Maintenance</h1>",
    });
    await lab.proxy.logged({ path: "/admin", scheme: true, my_field: "mine" });
    await lab.proxy.logged({ path: "/closed", scheme: false, backend: "maintenance_backend" });
    const config = lab.proxy.config();
    expect(config).toContain("userlist api_users");
    expect(config).toMatch(/# defaults-settings-300-timeouts\n {2}timeout connect 5000\n/);
    expect(/^defaults hawser\n.*?\n\n/ms.exec(config)[0]).not.toContain("timeout http-keep-alive");
  });

  test("each point has its place, and a point's snippets go in name order", async () => {
    const { address } = lab.proxy;
    await lab.proxy.apply(
      snippets({
        "frontend-filters-510-b": mark("filters-b"),
        "frontend-filters-505-a": mark("filters-a"),
        "frontend-spoe-set-fail-headers-x": mark("fail"),
        "frontend-spoe-set-pass-headers-x": mark("pass"),
        "frontend-spoe-filters-x": mark("spoe"),
        "frontend-matchers-advanced-x": mark("matchers"),
        "frontend-routing-listener-port-x": mark("port"),
        "frontend-extra-x": mark("extra"),
        "backend-directives-x": `${mark("{{ .backend }}")}\n${mark("{{ .service.metadata.name }}")}`,
        "http-bind-extra-x": `bind ${address}:8081`,
        "https-bind-extra-x": `bind ${address}:8444 ssl crt-list certificates/crt-list`,
        "frontends-x": `frontend mine\n bind ${address}:8082\n http-request return status 202`,
        "status-extra-500-x": "http-request return status 203 if { path /mine }",
        "global-top-x": "userlist staff\n user ann insecure-password secret",
        "frontend-filters-600-staff": "http-request auth if { path /staff } !{ http_auth(staff) }",
      }),
    );
    const passed = "extra, port, matchers, spoe, pass, fail, filters-a, filters-b, default_shop_svc_web_80, web";
    expect((await lab.proxy.request("shop.test", { port: 8081 })).echo.headers["x-passed"]).toBe(passed);
    expect((await lab.proxy.request("https://shop.test", { port: 8444 })).echo.headers["x-passed"]).toBe(passed);
    expect(await lab.proxy.status("/", { port: 8082 })).toBe(202);
    expect(await lab.proxy.status("/mine", { port: STATUS_PORT })).toBe(203);
    expect(await lab.proxy.status("shop.test/staff")).toBe(401);
    expect(await lab.proxy.status("shop.test/staff", { auth: "ann:secret" })).toBe(200);
  });

  test("allow ends the admin's rules, and neither the routing nor an Ingress's guards", async () => {
    await lab.proxy.apply(
      snippets({
        "frontend-extra-staff": `http-request allow if { req.hdr(x-staff) -m found } # as if signed in
          http-request deny deny_status 410 if { path /a } || { path -m str or /b }
          http-request deny deny_status 405 unless METH_GET`,
        "frontend-filters-security": "http-request\tdeny\tdeny_status 429",
      }),
    );
    const statuses = (headers) =>
      Promise.all(
        [["shop.test/a"], ["shop.test/b"], ["shop.test", "PUT"], ["shop.test"], ["vault.test"]].map(([url, method]) =>
          lab.proxy.status(url, { method, headers }),
        ),
      );
    expect(await statuses()).toEqual([410, 410, 405, 429, 403]);
    expect(await statuses({ "x-staff": "1" })).toEqual([200, 200, 200, 200, 403]);
  });

  test("any kind of rule works at any point, and HAProxy has no warning", async () => {
    await lab.proxy.apply(
      snippets(
        {
          "backends-x": answering("other"),
          "global-top-x": "cache pages\n total-max-size 1",
          "defaults-settings-900-x": "compression algo gzip",
          "frontend-extra-x": `use_backend other if { path /other }
          stick-table type string size 1k store http_req_cnt`,
          "frontend-filters-100-x": `redirect location /new if { path /old }
          acl is_stranger src 198.19.7.7
          tcp-request connection reject if is_stranger
          .if defined(HAWSER_UNSET)
          tcp-request connection reject
          .endif`,
          "frontend-filters-security": `http-request\ttrack-sc0 path
          http-request\tdeny deny_status 429 if { path /once } { sc_http_req_cnt(0) gt 1 }
          http-request\tcache-use pages if { path /cached }
          http-response cache-store pages`,
        },
        { dns: { nameservers: ["127.0.0.1"] } },
      ),
    );
    const get = (path, options) => lab.proxy.request(`shop.test${path}`, options);
    expect((await get("/other")).text).toBe("other");
    expect(await lab.proxy.status("vault.test/other")).toBe(403);
    expect((await get("/old")).headers.location).toBe("/new");
    await expect(get("/", { from: "198.19.7.7" })).rejects.toThrow();
    expect([(await get("/once")).status, (await get("/once")).status]).toEqual([200, 429]);
    expect((await get("/", { headers: { "accept-encoding": "gzip" } })).headers["content-encoding"]).toBe("gzip");
    const check = spawnSync(haproxy, ["-c", "-f", join(lab.proxy.stateDir, "haproxy.cfg")], { encoding: "utf8" });
    expect(check).toMatchObject({ status: 0, stderr: expect.not.stringContaining("WARNING") });
  });

  test("ssl-tcp-bind-extra adds a port to the passthrough frontend", async () => {
    const secure = await forThisTest(
      startApp("secure", { server: createServer(certificate("the pod"), echo("secure")) }),
    );
    const relayed = ingress("relayed", { service: "secure", nginx: { "ssl-passthrough": "true" } });
    await lab.proxy.apply(
      snippets({ "ssl-tcp-bind-extra-x": `bind ${lab.proxy.address}:8445` }),
      service("secure", secure),
      relayed,
    );
    expect((await lab.proxy.request("https://relayed.test", { port: 8445 })).certificate.subject.CN).toBe("the pod");
    await lab.proxy.remove(relayed);
  });

  test("spoe-agents snippets make the file that a filter names", async () => {
    await lab.proxy.apply(
      snippets({
        "spoe-agents-100-check": `[check]
          spoe-agent check
            messages request
            option var-prefix check
            option set-on-error error
            timeout processing 50ms
            use-backend agents`,
        "spoe-agents-200-messages": "spoe-message request\n args path\n event on-frontend-http-request",
        "backends-agents": `{{ backend (dict "name" "agents" "mode" "tcp" "shape" "structural") }}`,
        "frontend-spoe-filters-check": "filter spoe engine check config general/spoe.conf",
        "frontend-spoe-set-fail-headers-check":
          "http-request set-header x-check failed if { var(txn.check.error) -m found }",
      }),
    );
    expect((await lab.proxy.request("shop.test")).echo.headers["x-check"]).toBe("failed");
    expect(readFileSync(join(lab.proxy.stateDir, "general/spoe.conf"), "utf8")).toContain("spoe-message request");
  });
});
