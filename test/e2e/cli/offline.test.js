import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { configMap, controllerMap, HAWSER, hawser, ingress, NGINX, validationRules } from "../../lab/suite.js";

const cwd = mkdtempSync(join(tmpdir(), "hawser-"));
afterAll(() => rmSync(cwd, { recursive: true }));

function file(name, content) {
  mkdirSync(dirname(join(cwd, name)), { recursive: true });
  writeFileSync(join(cwd, name), content);
  return name;
}

const manifest = (annotation) => `kind: Deployment
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    ${NGINX}${annotation}
spec:
  rules:
    - host: shop.test
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
`;

const [clean, warned, bad] = ['proxy-body-size: "1m"', 'proxy-body-sise: "1m"', "proxy-body-size: lots"].map(manifest);
const run = (args, options) => hawser(args, { cwd, ...options });
const findings = (args, options) => JSON.parse(run(["check", "--format", "json", ...args], options).stdout).findings;

describe("check", () => {
  test("says what it could not judge", () => {
    const policy = { name: "p", namespaceSelector: { matchLabels: { a: "b" } }, denyAnnotations: ["auth-*"] };
    const settings = file("labels.yaml", JSON.stringify({ policies: [policy] }));
    const { status, stderr } = run(["check", "--settings", settings, "--configmap", "a/b", "-"], { input: clean });
    expect([status, ...stderr.trim().split("\n")]).toEqual([
      0,
      expect.stringContaining(`Did you mean ${NGINX}auth-*?`),
      expect.stringContaining("ConfigMap a/b is not among the inputs"),
      expect.stringContaining("namespace default counted as having none"),
      expect.stringContaining("passed over 1 Ingress"),
    ]);
  });

  test("places a lost claim at the host or the annotation that makes it", () => {
    const rival = (annotation) => manifest(annotation).replace("name: shop", "name: shop\n  namespace: rival");
    const alias = rival("server-alias: shop.test").replace("host: shop", "host: own");
    const placeIn = (text) =>
      findings([file("owner.json", JSON.stringify(ingress("shop"))), file("rival.yaml", text)]).map(({ line }) => line);
    expect([placeIn(rival('proxy-body-size: "1m"')), placeIn(alias)]).toEqual([[12], [9]]);
  });

  test("exits 0 when clean or warned, 1 on errors or under --strict, and 2 when it cannot run", () => {
    const status = (input, ...args) => run(["check", ...args], { input }).status;
    expect([status(clean, "-"), status(warned, "-"), status(warned, "--strict", "-"), status(bad, "-")]).toEqual([
      0, 0, 1, 1,
    ]);
    expect([status("", "absent.yaml"), status("", "--format", "xml", "-"), status("")]).toEqual([2, 2, 2]);
    expect(run(["check", "--settings", file("typo.yaml", "clases: {}"), "-"], { input: clean })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("Did you mean classes?"),
    });
  });

  test("a warning that only the admin can act on does not fail --strict", () => {
    const input = JSON.stringify(ingress("roomy", { nginx: { "proxy-buffer-size": "256k" } }));
    expect(run(["check", "--strict", "-"], { input })).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("ProxyBufferSizeExceeded"),
    });
  });

  test("flags have twins in the environment", () => {
    const status = (HAWSER_STRICT) => run(["check", "-"], { input: warned, env: { HAWSER_STRICT } }).status;
    expect([status("true"), status("false")]).toEqual([1, 0]);
  });

  test("each format points at the annotation's line", () => {
    const path = file("apps/shop.yaml", bad);
    const object = { kind: "Ingress", namespace: "default", name: "shop" };
    expect(findings(["apps"])).toEqual([
      {
        severity: "error",
        code: "InvalidAnnotation",
        message: expect.stringContaining('"lots"'),
        annotation: `${NGINX}proxy-body-size`,
        object,
        file: path,
        line: 8,
        column: 5,
      },
    ]);
    expect(run(["check", path]).stdout).toMatch(
      /^apps\/shop.yaml:8:5: error: Ingress default\/shop: .*\n1 error, 0 warnings\n$/,
    );
    expect(run(["check", "--format", "github", path]).stdout).toContain("::error file=apps/shop.yaml,line=8,col=5,");
    const [result] = JSON.parse(run(["check", "--format", "sarif", path]).stdout).runs[0].results;
    expect(result).toMatchObject({
      ruleId: "InvalidAnnotation",
      level: "error",
      locations: [{ physicalLocation: { region: { startLine: 8 } } }],
    });
  });

  test("reads UTF-16 with CRLF from standard input", () => {
    const input = Buffer.from(`\ufeff${bad.replaceAll("\n", "\r\n")}`, "utf16le");
    expect(findings(["-"], { input })).toMatchObject([{ code: "InvalidAnnotation", line: 8 }]);
  });

  test("what kubectl would refuse is an error: bad YAML, and a value that is not a string", () => {
    expect(findings(["-"], { input: "a: [1\nb: 2" })[0]).toMatchObject({ severity: "error", code: "InvalidManifest" });
    expect(findings(["-"], { input: manifest("use-regex: on") })).toMatchObject([
      { code: "InvalidManifest", line: 8, message: expect.stringContaining("quotes") },
    ]);
  });

  test("the later of two Ingresses loses a route, also within a List", () => {
    const items = ["second", "first"].map((name) => ingress(name, { host: "a.test" }));
    expect(findings(["-"], { input: JSON.stringify({ kind: "List", items }) })).toMatchObject([
      { code: "RouteConflict", object: { name: "first" } },
    ]);
  });

  test("a controller ConfigMap among the inputs is used, and another application's settings.yaml is not", () => {
    const snippet = ingress("a", { nginx: { "configuration-snippet": "deny all;" } });
    const codes = (settings) => {
      const items = [configMap("edge", { "settings.yaml": settings }), snippet];
      return findings(["-"], { input: JSON.stringify({ kind: "List", items }) }).map(({ code }) => code);
    };
    expect([codes('nginx: {snippets: "off"}'), codes("title: Home\ntheme: dark")]).toEqual([["InvalidAnnotation"], []]);
  });

  test("-n gives a namespace to objects that name none", () => {
    expect(findings(["-n", "shop", "-"], { input: bad })).toMatchObject([{ object: { namespace: "shop" } }]);
  });

  test("a finding in a snippet points at its line", () => {
    const input = manifest("configuration-snippet: |\n      deny all;\n      allow office;");
    expect(findings(["-"], { input })).toMatchObject([{ line: 10, column: 7 }]);
  });

  test("an input past the size limit is refused unread", () => {
    truncateSync(join(cwd, file("huge.yaml", "")), 2 ** 27 + 1);
    expect(run(["check", "huge.yaml"])).toMatchObject({ status: 2, stderr: expect.stringContaining("128 MiB") });
  });

  test("tenant text starts no workflow command, and controls no terminal", () => {
    const input = JSON.stringify(ingress("a", { annotations: { "a\n::stop-commands::\x1b[2J\u202e": "b" } }));
    for (const format of ["text", "github"]) {
      expect(run(["check", "--format", format, "-"], { input }).stdout).toContain(
        "a\\n::stop-commands::\\u{1b}[2J\\u{202e}",
      );
    }
  });

  test("it runs where Node refuses the build's bytecode", () => {
    const { stdout } = spawnSync(process.execPath, ["--no-opt", HAWSER, "check", "-"], {
      input: bad,
      encoding: "utf8",
    });
    expect(stdout).toContain("1 error, 0 warnings");
  });

  test("the pre-commit hook runs check, on manifests and not on templates", () => {
    const [hook] = parse(readFileSync(new URL("../../../.pre-commit-hooks.yaml", import.meta.url), "utf8"));
    const paths = [file("hook/a.yaml", bad), file("hook/templates/b.yaml", "{{ a }}: [")];
    const given = paths.filter((path) => new RegExp(hook.files).test(path) && !new RegExp(hook.exclude).test(path));
    expect(run([...hook.entry.split(" ").slice(1), ...given])).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/^hook\/a.yaml:8.*\n1 error/),
    });
  });

  test("with settings, only their classes are judged", () => {
    expect(findings(["--settings", file("settings.yaml", "classes: {hawser: standard}"), "-"], { input: bad })).toEqual(
      [],
    );
  });
});

describe("annotations", () => {
  const keys = (...args) => JSON.parse(run(["annotations", "--format", "json", ...args]).stdout).map(({ key }) => key);

  test("lists what a namespace may use under the rules and policies in manifests", () => {
    const policies = [
      {
        name: "teams",
        namespaceSelector: { matchLabels: { team: "yes" } },
        denyAnnotations: [`${NGINX}app-root`],
        hosts: ["*.team.test"],
      },
    ];
    const items = [
      controllerMap({ policies }),
      validationRules({
        tier: { type: "string", rule: "value in ['gold']", description: "The plan.", message: "Use gold." },
      }),
      { apiVersion: "v1", kind: "Namespace", metadata: { name: "a", labels: { team: "yes" } } },
    ];
    const list = (...args) =>
      run(["annotations", "--from", "-", "-n", "a", ...args], { input: JSON.stringify({ kind: "List", items }) });
    const rows = JSON.parse(list("--format=json").stdout);
    expect(rows[0]).toMatchObject({
      key: "backend.example.com/tier",
      dialect: "custom",
      note: "The plan.",
      type: "string",
      on: ["Service"],
      use: "allowed",
    });
    expect(rows.map(({ key }) => key)).not.toContain(`${NGINX}app-root`);
    expect(list().stdout).toMatch(
      /Policy teams\n.*Hosts: +\*.team.test.*Values: +text, where value in \['gold'\].*1 denied annotation/s,
    );
    expect(list("app-root").stdout).toMatch(/Use: +denied/);
    items[0] = controllerMap("policies: 5");
    expect(list()).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("are invalid") });
  });

  test("does not pass off a part of the manifests as the whole answer", () => {
    const items = [
      controllerMap({ policies: [{ name: "teams", namespaces: ["a"], hosts: ["a.test"] }] }),
      validationRules({ tier: { type: "string", rule: "true", namespaces: ["a"] } }),
    ];
    const input = JSON.stringify({ kind: "List", items });
    const list = (...args) => run(["annotations", "--from", "-", ...args], { input });
    expect(list("tier").stderr).toContain("namespace default, which leaves out 1 policy and 1 custom annotation");
    expect(list("tier", "-n", "a")).toMatchObject({ status: 0, stderr: "" });
    writeFileSync(join(cwd, "second.json"), input);
    expect(list("second.json")).toMatchObject({ status: 2, stderr: expect.stringContaining("--from second.json") });
    expect(run(["annotations", "--from", "-"], { input: "" })).toMatchObject({ status: 2, stdout: "" });
  });

  test("asks no cluster unless a flag says so", () => {
    const env = { ...process.env, HAWSER_NAMESPACE: "a", HAWSER_KUBECONFIG: "/absent" };
    const [row] = JSON.parse(run(["annotations", "--format=json"], { env }).stdout);
    expect(Object.keys(row)).toEqual(["key", "dialect", "status", "note"]);
  });

  test("searches keys and descriptions, and filters", () => {
    expect(keys("request", "BODIES", "413")).toEqual([`${NGINX}proxy-body-size`]);
    const idle = keys("buffer", "--dialect", "nginx", "--status", "no-effect");
    expect([idle.includes(`${NGINX}proxy-buffers-number`), idle.includes(`${NGINX}proxy-buffer-size`)]).toEqual([
      true,
      false,
    ]);
  });

  test("shows a few in full, and offers the nearest where none matches", () => {
    expect(run(["annotations", `${NGINX}denylist-source-range`]).stdout).toMatch(
      /Values: .*CIDR.*\n.*closes its routes/,
    );
    expect(run(["annotations", "proxy-body-sise"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("proxy-body-size?"),
    });
  });
});

test.each(["check", "migrate", "render", "annotations"])("the examples of %s use only its own flags", (command) => {
  const [usage, examples] = run([command, "--help"]).stdout.split("Examples:");
  const own = [...examples.matchAll(new RegExp(`hawser ${command} ([^|>&)\\n]*)`, "g"))].map(([, args]) => args);
  const flags = own.flatMap((args) => args.match(/(?<=^| )--?[a-z][\w-]*/g) ?? []);
  expect([flags.length > 0, flags.filter((name) => !usage.includes(` ${name}`))]).toEqual([true, []]);
});

test("hawser check finds the rules among its files, and a number needs quotes", () => {
  const example = readFileSync(new URL("../../../deploy/examples/validation-rules.yaml", import.meta.url), "utf8");
  const codes = (input) =>
    JSON.parse(hawser(["check", "--format", "json", "-"], { input }).stdout).findings.map(({ code }) => code);
  expect(codes(example)).toEqual([]);
  expect(codes(example.replace("90s", "90m"))).toEqual(["InvalidAnnotation"]);
  expect(codes(example.replace("90s", "90"))).toEqual(["InvalidManifest", "InvalidAnnotation"]);
});
