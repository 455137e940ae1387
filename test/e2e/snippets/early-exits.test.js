// A request leaves the rules as soon as hawser has none left for it. The admin's must still run, each once and in order.
import { describe, expect, test } from "vitest";
import { HAPROXIES, ingress, nginxIngress, useProxy } from "../../lab/suite.js";
import { snippets } from "./settings.js";

const mark = (name) => `http-request add-header x-passed ${name}\nhttp-after-response add-header x-passed ${name}`;
const ROUTES = [
  ingress("plain"),
  nginxIngress("nginx"),
  ingress("early", { nginx: { "enable-cors": "true" } }),
  ingress("late", { nginx: { "rewrite-target": "/moved", "limit-rate": "100m", hsts: "true" } }),
  ingress("vault", { nginx: { "allowlist-source-range": "192.0.2.1" } }),
];
const OPEN = ["plain", "nginx", "early", "late"];

/** How many request rules stand before the first place where a request without features leaves. */
function rulesOfPlainRequest(config) {
  const frontend = config.split("\n\n").find((section) => section.startsWith("frontend http "));
  const rules = frontend
    .split("\n")
    .filter((line) => line.startsWith("  http-request ") && !line.includes("handed_over"));
  const exit = rules.findIndex((line) => line.startsWith("  http-request allow "));
  return exit < 0 ? rules.length : exit + 1;
}

describe.each(HAPROXIES)("on $name", ({ haproxy }) => {
  const lab = useProxy({ haproxy, objects: ROUTES });

  test("the manual's first example costs a plain request a few rules, and holds on every route", async () => {
    const { proxy } = lab;
    await proxy.apply(snippets({}));
    const before = rulesOfPlainRequest(proxy.config());
    const template = "http-request deny if { path_beg /admin } !{ src 10.0.0.0/8 }";
    await proxy.apply(snippets({ "frontend-filters-custom-security": template }));
    expect(rulesOfPlainRequest(proxy.config()) - before).toBeLessThanOrEqual(5);
    for (const name of ["plain", "nginx", "early"]) {
      expect([await proxy.status(`${name}.test/admin`), await proxy.status(`${name}.test/`)], name).toEqual([403, 200]);
    }
    expect(await proxy.status("vault.test/")).toBe(403);
  });

  test("rules at any place run once and in order, with their ACLs, conditions and allows", async () => {
    const { proxy } = lab;
    await proxy.apply(
      snippets({
        "frontend-filters-050-a": mark("a"),
        "frontend-filters-310-b": `acl wants_b req.hdr(x-b) -m found\n${mark("b").replaceAll("\n", " if wants_b || FALSE\n")}`,
        "frontend-filters-600-c": `.if version_atleast(2.0)\n${mark("c")}\n.else\n${mark("never")}\n.endif`,
        "frontend-filters-d": "http-request allow if { req.hdr(x-stop) -m found }",
        "frontend-filters-e": mark("e").replace("\n", " unless FALSE\n"),
      }),
    );
    for (const name of OPEN) {
      for (const body of [undefined, "text"]) {
        const all = await proxy.request(`${name}.test/`, { body, headers: { "x-b": "1" } });
        expect([all.echo.headers["x-passed"], all.headers["x-passed"]], name).toEqual(["a, b, c, e", "a, b, c, e"]);
        const some = await proxy.request(`${name}.test/`, { body, headers: { "x-stop": "1" } });
        expect(some.echo.headers["x-passed"], name).toBe("a, c");
      }
    }
    expect(await proxy.status("vault.test/", { headers: { "x-stop": "1" } })).toBe(403);
  });

  test.each(["unless { sc2_inc_gpc0 le 3 }", "if { sc2_inc_gpc0 gt 3 }"])(
    "%s counts each request once",
    async (rule) => {
      const { proxy } = lab;
      await proxy.apply(
        snippets({
          "backends-counts": "backend counts\n  stick-table type string size 100 expire 1h store gpc0",
          "frontend-filters-050-a": "http-request track-sc2 req.fhdr(x-client) table counts",
          "frontend-filters-b": `http-request deny deny_status 429 ${rule}`,
        }),
      );
      for (const name of OPEN) {
        const [statuses, headers] = [[], { "x-client": `${name}-${rule.length}` }];
        for (let n = 0; n < 4; n += 1) statuses.push(await proxy.status(`${name}.test/`, { headers }));
        expect(statuses, name).toEqual([200, 200, 200, 429]);
      }
    },
  );

  test("the word if can be an argument", async () => {
    const { proxy } = lab;
    const rules = [
      "http-request del-header if",
      "http-request set-header x-word if",
      "http-request return content-type text/plain string unless if { path /word }",
    ];
    await proxy.apply(snippets({ "frontend-filters-a": rules.join("\n") }));
    for (const name of OPEN) {
      const { headers } = (await proxy.request(`${name}.test/`, { headers: { if: "(<a>)" } })).echo;
      expect([headers.if, headers["x-word"]], name).toEqual([undefined, "if"]);
    }
    expect((await proxy.request("plain.test/word")).text).toBe("unless");
  });

  test("a capture keeps its slot, and a rule of nearly the most words loads", async () => {
    const { proxy } = lab;
    const many = Array.from({ length: 57 }, (_, n) => `192.0.2.${n}`).join(" ");
    await proxy.apply(
      snippets({
        "frontend-filters-a": `http-request deny if { src ${many} }`,
        "frontend-filters-b":
          "http-request capture req.hdr(x-note) len 9\nhttp-response set-header x-note %[capture.req.hdr(0)]",
      }),
    );
    for (const name of OPEN) {
      expect((await proxy.request(`${name}.test/`, { headers: { "x-note": name } })).headers["x-note"]).toBe(name);
    }
    await proxy.apply(
      snippets({ "frontend-filters-a": `http-request deny if { src ${many} }`, "frontend-filters-b": mark("b") }),
    );
    for (const name of OPEN) expect((await proxy.request(`${name}.test/`)).echo.headers["x-passed"]).toBe("b");
  });
});
