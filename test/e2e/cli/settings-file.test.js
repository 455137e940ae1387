import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { readValues } from "../../../cli/chart-values.ts";
import { configurationFromFile } from "../../../cli/settings-file.ts";
import { objectsIn } from "../../lab/access.js";
import { freshAddress } from "../../lab/addresses.js";
import { CHART, helm } from "../../lab/chart.js";
import { Agent } from "../../lab/proxy.js";
import { useScratch } from "../../lab/scratch.js";
import { forThisTest, hawser, ingress } from "../../lab/suite.js";

const { folder, write } = useScratch();
const VALUES = `ingressClasses:
  - {name: edge, profile: ingress-nginx, default: true}
settings:
  classes: {legacy: contour}
  dns: {nameservers: [127.0.0.1]}
  policies: [{name: plain, denyAnnotations: ["*/server-alias"]}]
nginxConfig:
  use-gzip: yes
  proxy-read-timeout: soon
tcpServices:
  5432: default/web:80
  9000: default/web:80
customAnnotations:
  onIngress: true
  rules:
    prefix: example.com
    validation_rules:
      wait: {type: duration, rule: "value <= duration('1m')", template: "timeout queue {{.}}"}
  global: {backend.example.com/wait: 7s}
watch: {namespaces: [default]}
http3: {enabled: true, maxAge: 2h}
haproxy:
  service: {https: {port: 4443}}
  containerPorts: {stats: 9000}
  resources: {limits: {cpu: 2500m}}
  shmStats: {enabled: true}
`;
const aliased = (name, more) => ingress(name, { nginx: { "server-alias": `${name}.example` }, ...more });
const apps = write("apps.json", [
  aliased("classless", { className: "" }),
  ...["edge", "legacy", "hawser", "hawser-nginx", "nginx"].map((className) => aliased(className, { className })),
  aliased("unwatched", { className: "edge", namespace: "far" }),
  ingress("slow", { className: "edge", annotations: { "backend.example.com/wait": "2m" } }),
]);

/** The arguments that give a command all that the chart gives the webhook. */
async function asRendered(values) {
  const { ok, text } = await helm(["template", "hawser", CHART, "-n", "hawser", "--kube-version=1.34.0", "-f", values]);
  if (!ok) throw new Error(text);
  const objects = objectsIn(text);
  const { spec } = objects.find(({ kind, metadata }) => kind === "Deployment" && metadata.name === "hawser-webhook");
  const flags = spec.template.spec.containers[0].args.filter((one) =>
    /^--(configmap|tcp|custom|enable|agent)/.test(one),
  );
  const configuration = objects.filter(
    ({ metadata }) => metadata.labels["app.kubernetes.io/component"] === "configuration",
  );
  return [...flags, "--settings", write("none.yaml", ""), write("chart.json", configuration)];
}

function verdict(...args) {
  const { findings } = JSON.parse(hawser(["check", "--format=json", ...args, apps]).stdout);
  return findings.map(({ code, object, message }) => `${object.name} ${code} ${message}`).sort();
}

const names = (lines) => lines.map((line) => line.split(" ", 2).join(" "));

test("the chart's values give the verdict and the configuration of the rendered chart", async () => {
  const values = write("values.yaml", VALUES);
  const rendered = await asRendered(values);
  const own = verdict("--settings", values);
  // `check` has no flag for a shard.
  expect(own).toEqual(verdict(...rendered).filter((line) => !line.startsWith("unwatched")));
  expect(names(own)).toEqual([
    "classless PolicyViolation",
    "edge PolicyViolation",
    "hawser InvalidSettings",
    "hawser-tcp InvalidTcpService",
    "legacy PolicyViolation",
    "slow InvalidAnnotation",
  ]);
  const one = write("one.json", [ingress("one", { className: "" })]);
  const render = (...args) => hawser(["render", ...args.filter((arg) => !arg.startsWith("--agent-ports")), one]).stdout;
  const configuration = render("--settings", values);
  expect(configuration).toBe(render(...rendered));
  for (const line of ["nbthread 3", "timeout queue 7s", ":5432", "shm-stats-file", ':4443\\"; ma=7200'])
    expect(configuration).toContain(line);
});

test.each([
  ["haproxy: {replicas: 3}", ["hawser-nginx UnknownAnnotation"]],
  ["ingressClasses:\nwaf: {enabled: true}", []],
])("%j has the classes of the rendered chart", async (text, expected) => {
  const values = write("classes.yaml", text);
  const typo = write(
    "typo.json",
    ["hawser-nginx", "nginx"].map((className) =>
      ingress(className, { className, host: `${className}.example.com`, nginx: { "use-regexp": "true" } }),
    ),
  );
  const own = verdict("--settings", values, typo);
  expect(own).toEqual(verdict(...(await asRendered(values)), typo));
  expect(names(own).filter((line) => line.includes("Unknown"))).toEqual(expected);
});

test("a finding on the values stands at its line there, also in UTF-16", () => {
  write("wide.yaml", Buffer.from(`\ufeff${VALUES.replaceAll("\n", "\r\n")}`, "utf16le"));
  const { stdout } = hawser(["check", "--settings", "wide.yaml", apps], { cwd: folder });
  expect(stdout.match(/^wide.yaml:\d+:\d+/gm)).toEqual(["wide.yaml:9:3", "wide.yaml:12:3"]);
});

test("every key of the chart is known as one of its values", () => {
  const { properties } = JSON.parse(readFileSync(join(CHART, "values.schema.json"), "utf8"));
  const defaults = parse(readFileSync(join(CHART, "values.yaml"), "utf8"));
  const isKnown = (key) => readValues(stringify({ [key]: defaults[key] ?? {} }));
  expect(Object.keys(properties).filter((key) => !isKnown(key))).toEqual([]);
  expect(configurationFromFile("waf: {timeout: 5s}").settings.waf.timeout).toBe(5000);
});

test.each([
  ["settings:\n  nginx:\n    snipets: raw", "line 3, settings.nginx.snipets: unknown key. Did you mean snippets?"],
  ["ingresClasses: []", "line 1, ingresClasses: unknown key. Did you mean ingressClasses?"],
  [
    "nginxConfig: {}\npolicies: []",
    "line 2, policies: unknown key. Among the chart's values, it belongs below `settings`.",
  ],
  ["ingressClasses:\n  - name: a\n    profile: ngnix", "line 3, ingressClasses.0.profile: "],
  ["logLevel: info\n---\nsettings:\n  admission: {mode: lax}", "line 4, settings.admission.mode: "],
  ["admission:\n  mode: “warn”", 'Type " in place of the typographic quotes'],
  ...["settings", "nginx"].flatMap((top) => [
    [`${top}:\n\tclasses: {}`, "line 2: the line is indented with a tab"],
    [`${top}:\n\u00a0\u00a0classes: {}`, "line 2: a no-break or invisible space"],
    [`${top}:\n  classes: {{ .Values.classes }}`, "line 2: this is a template"],
    [`${top}:\n<<<<<<< HEAD\n  a: 1\n=======\n  a: 2\n>>>>>>> b`, "line 2: a merge conflict"],
  ]),
])("%j is explained", (text, message) => {
  expect(() => configurationFromFile(text)).toThrow(message);
});

test("the agent serves by the chart's values", async () => {
  const values = write("agent.yaml", `${VALUES.split("settings:")[0]}nginxConfig: {proxy-body-size: 1k}`);
  write("served/a.json", [
    ingress("a", { className: "", nginx: { "permanent-redirect": "https://example.com/" } }),
    ingress("b", { className: "edge" }),
  ]);
  const args = ["--settings", values, "--manifests", join(folder, "served")];
  const agent = await forThisTest(new Agent(await freshAddress(), { args }));
  await agent.start();
  await expect.poll(() => agent.status("a.test")).toBe(301);
  expect(await agent.status("b.test", { body: "x".repeat(2000) })).toBe(413);
});
