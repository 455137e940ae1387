import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { output } from "../../lab/prerequisites.js";
import { useScratch } from "../../lab/scratch.js";
import { configMap, controllerMap, hawser, ingress } from "../../lab/suite.js";

const { folder, write } = useScratch();
const yaml = (...objects) => objects.map((one) => stringify(one, { compat: "yaml-1.1" })).join("---\n");
const run = (args, input, cwd = folder) => hawser([...args, "-"], { cwd, input });

function check(input, ...flags) {
  const { status, stdout } = run(["check", "--format=json", ...flags], input);
  const { findings } = JSON.parse(stdout);
  return { status, findings, codes: findings.map(({ code }) => code) };
}

const service = (name, spec) => ({ apiVersion: "v1", kind: "Service", metadata: { name }, spec });
const web = service("web", { ports: [{ name: "http", port: 80 }] });
const classed = (className) => ingress(className.toLowerCase(), { className });

describe("--strict", () => {
  test("fails when nothing was judged, and says so in every format", () => {
    const input = yaml(classed("traefik"), web);
    expect(check(input)).toMatchObject({ status: 0, codes: [] });
    expect(check("", "--strict")).toMatchObject({ status: 1, codes: ["NothingJudged"] });
    for (const format of ["text", "sarif", "github"]) {
      const result = run(["check", "--strict", `--format=${format}`], input);
      expect(result).toMatchObject({ status: 1, stdout: expect.stringContaining("NothingJudged") });
    }
  });

  test("is not satisfied by hawser's own configuration beside an empty render, or another's Ingress", () => {
    const own = write("own.yaml", yaml(controllerMap()));
    expect(check(yaml(controllerMap()), "--strict").codes).toEqual([]);
    for (const input of ["\n", yaml(classed("traefik"))])
      expect(check(input, "--strict", own).codes).toEqual(["NothingJudged"]);
  });

  test("takes no second --settings, which would replace the first", () => {
    const flags = ["a", "b"].flatMap((name) => ["--settings", write(`${name}.yaml`, "classes: {}")]);
    expect(run(["check", "--strict", ...flags], "")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("Give one file"),
    });
  });

  test("fails on a class that looks mistyped, and on no other", () => {
    const classes = { nginx: "ingress-nginx", "nginx-internal": "ingress-nginx", "shard-1": "standard" };
    const declared = { apiVersion: "networking.k8s.io/v1", kind: "IngressClass", metadata: { name: "nginxs" } };
    const annotated = ingress("annotated", { annotations: { "kubernetes.io/ingress.class": "Nginx" } });
    const others = ["nginx", "ngnix", "nginxs", "nginx2", "nginx-1", "nginx-external", "shard-2", "traefik"].map(
      classed,
    );
    const settings = write("classes.yaml", stringify({ classes }));
    const { status, findings } = check(yaml(declared, annotated, ...others), "--strict", "--settings", settings);
    const slip = (name) => ({
      code: "MistypedClass",
      object: { name },
      message: expect.stringContaining("mean nginx?"),
    });
    expect([status, findings]).toMatchObject([1, [slip("annotated"), slip("ngnix")]]);
  });

  test("fails when a policy could apply and the labels are not known, or when named settings are absent", () => {
    const policy = { name: "tenants", namespaces: ["shop"], namespaceSelector: { matchLabels: { tier: "tenant" } } };
    const input = yaml(controllerMap({ policies: [{ ...policy, hosts: ["*.shop.test"] }] }), classed("hawser"));
    const labelled = yaml({ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } });
    const strict = (text, ...flags) => check(text.replaceAll("  namespace: default\n", ""), "--strict", ...flags);
    expect(strict(input, "-n", "shop")).toMatchObject({ status: 1, codes: ["PolicyNotEvaluated"] });
    expect(strict(`${input}---\n${labelled}`, "-n", "shop")).toMatchObject({ status: 0, codes: [] });
    expect(strict(input, "-n", "other")).toMatchObject({ status: 0, codes: [] });
    expect(strict(input, "--configmap", "a/b")).toMatchObject({ status: 1, codes: ["PolicyNotEvaluated"] });
  });
});

describe("sources", () => {
  const bad = (name) => ingress(name, { nginx: { "proxy-body-size": "lots" } });
  const sources = (input) => check(input).findings.map(({ object, source }) => [object.name, source]);

  test("Helm's templates are named, with none of their lines", () => {
    for (const path of ["charts/shop", "charts/shop/charts/cart"])
      write(`${path}/Chart.yaml`, stringify({ apiVersion: "v2", name: path.slice(-4), version: "1.0.0" }));
    write("charts/shop/templates/two.yaml", `{{/* a */}}\n# Source: x/templates/y.yaml\n${yaml(bad("a"), bad("b"))}`);
    write("charts/shop/charts/cart/templates/in.yaml", yaml(bad("c")));
    write("charts/shop/crds/both.yaml", yaml(bad("d"), bad("e")));
    const input = output(process.env.LAB_HELM, ["template", join(folder, "charts/shop"), "--include-crds"]);
    expect(Object.fromEntries(sources(input))).toEqual({
      a: "shop/templates/two.yaml",
      b: "shop/templates/two.yaml",
      c: "shop/charts/cart/templates/in.yaml",
      d: "shop/crds/both.yaml",
      e: "shop/crds/both.yaml",
    });
    const printed = (format, cwd) => run(["check", `--format=${format}`], input, cwd).stdout;
    const [, line] = /^-:(\d+):5: error: Ingress default\/a from shop\/templates\/two.yaml: /m.exec(printed("text"));
    expect(input.split("\n")[line - 1]).toContain("lots");
    expect(printed("github")).toContain("::error file=charts/shop/templates/two.yaml,title=InvalidAnnotation::");
    expect(JSON.parse(printed("sarif", join(folder, "charts/shop"))).runs[0].results.at(-1).locations).toEqual([
      { physicalLocation: { artifactLocation: { uri: "templates/two.yaml" } } },
    ]);
    write("umbrella/Chart.yaml", "name: umbrella");
    write("umbrella/templates/two.yaml", "");
    expect(printed("github", join(folder, "umbrella"))).not.toContain("file=");
  });

  test("Kustomize's files are named if it is asked to tell them", () => {
    write("base/ingress.yaml", yaml(bad("a")));
    write("base/kustomization.yaml", "resources: [ingress.yaml]");
    const build = (more) => {
      write("prod/kustomization.yaml", `resources: [../base]\n${more}`);
      return output(process.env.LAB_KUBECTL, ["kustomize", join(folder, "prod")]);
    };
    expect(sources(build("buildMetadata: [originAnnotations]"))).toEqual([["a", "../base/ingress.yaml"]]);
    write("prod/own.yaml", yaml(bad("b")));
    write("base/own.yaml", "");
    write("prod/kustomization.yaml", "resources: [own.yaml]\nbuildMetadata: [originAnnotations]");
    const input = output(process.env.LAB_KUBECTL, ["kustomize", join(folder, "prod")]);
    const isMarked = (cwd) =>
      run(["check", "--format=github"], input, join(folder, cwd)).stdout.includes("file=own.yaml");
    expect(["prod", "base"].map(isMarked)).toEqual([true, false]);
    expect(sources(build(""))).toEqual([["a", undefined]]);
  });
});

test("a port that a Service among the inputs lacks is a warning at that port", () => {
  const backend = (name, port) => ({ service: { name, port } });
  const backends = [
    ...[{ number: 80 }, { name: "http" }, { number: 81 }].map((port) => backend("web", port)),
    ...["absent", "outside"].map((name) => backend(name, { number: 81 })),
  ];
  const paths = backends.map((one, index) => ({ path: `/${index}`, pathType: "Prefix", backend: one }));
  const spec = { rules: [{ host: "a.test", http: { paths } }], defaultBackend: backend("web", { name: "https" }) };
  const outside = service("outside", { type: "ExternalName", externalName: "example.com" });
  const input = yaml({ ...ingress("a"), spec }, web, outside, configMap("tcp", { 5432: "default/web:5432" }));
  const { status, findings } = check(input, "--tcp-services-configmap=default/tcp");
  const told = findings.map(({ code, message }) => `${code} ${/has no TCP port (".*")/.exec(message)[1]}`);
  expect([status, told]).toEqual([0, ['ServiceNotFound "81"', 'ServiceNotFound "https"', 'ServiceNotFound "5432"']]);
  expect([findings[0].message, input.split("\n")[findings[0].line]]).toEqual([
    expect.stringContaining("Use 80 (http)"),
    expect.stringContaining("number: 81"),
  ]);
});

test("render exits 1 on an error that only rendering finds", () => {
  const input = yaml(ingress("a", { nginx: { "auth-type": "basic", "auth-secret": "absent" } }), web);
  expect(run(["render"], input)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^error: Ingress default\/a: .*\[InvalidAuthSecret\]/m),
    stdout: expect.stringContaining("frontend "),
  });
});
