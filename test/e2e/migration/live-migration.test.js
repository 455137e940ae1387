import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import {
  configMap,
  forThisTest,
  hawser,
  ingress,
  namespace,
  service,
  startProxy,
  useCluster,
} from "../../lab/cluster-suite.js";
import { output, ROOT } from "../../lab/prerequisites.js";
import { useScratch } from "../../lab/scratch.js";

const lab = useCluster({ crds: false });
const { write } = useScratch();
const old = (name, options) => ingress(name, { className: "nginx", ...options });
const RBAC = "rbac.authorization.k8s.io";
let kubeconfig;

/** An account that may list these, and nothing else: no Secret, and no write. */
function lister(name, resources, namespace) {
  const [kind, metadata] = [namespace ? "Role" : "ClusterRole", { name, namespace }];
  const subjects = [{ kind: "ServiceAccount", name, namespace: "hawser" }];
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: "hawser" } },
    { apiVersion: `${RBAC}/v1`, kind, metadata, rules: [{ apiGroups: ["*"], resources, verbs: ["list"] }] },
    { apiVersion: `${RBAC}/v1`, kind: `${kind}Binding`, metadata, subjects, roleRef: { apiGroup: RBAC, kind, name } },
  ];
}

beforeAll(async () => {
  const { kubernetes } = lab;
  const kinds = ["ingresses", "ingressclasses", "services", "endpointslices", "configmaps", "namespaces"];
  await kubernetes.apply(
    namespace("shop"),
    namespace("ingress-nginx"),
    lister("auditor", [
      ...kinds,
      "validationrules",
      "httpproxies",
      "tlscertificatedelegations",
      "deployments",
      "daemonsets",
      "horizontalpodautoscalers",
    ]),
    lister("tenant", ["ingresses"], "shop"),
    configMap(
      "ingress-nginx-controller",
      {
        "proxy-body-size": "1k",
        "large-client-header-buffers": "4 64k",
        "worker-processes": "2",
        "allow-snippet-annotations": "true",
      },
      { namespace: "ingress-nginx" },
    ),
    configMap("hawser", { "settings.yaml": "nginx: {snippets: off}" }, { namespace: "shop" }),
    // First, so that it owns the host whether or not both are made in one second.
    old("cart", {
      namespace: "shop",
      host: "a.test",
      paths: ["/cart"],
      nginx: { "configuration-snippet": "deny all;" },
    }),
    old("regex", {
      host: "a.test",
      paths: ["/v[12]"].map((path) => ({ path, type: "ImplementationSpecific" })),
      nginx: { "use-regex": "true" },
    }),
    old("broken", { nginx: { "limit-rps": "10r/s" } }),
  );
  const config = parse(readFileSync(kubernetes.kubeconfig, "utf8"));
  const names = ["auditor", "tenant"];
  config.users = await Promise.all(
    names.map(async (name) => ({ name, user: { token: await kubernetes.tokenFor(name) } })),
  );
  config.contexts = names.map((name) => ({ name, context: { cluster: "lab", user: name } }));
  kubeconfig = write("kubeconfig", JSON.stringify({ ...config, "current-context": "auditor" }));
});

const migrate = (...args) => hawser(["migrate", "--kubeconfig", kubeconfig, ...args]);
const reportOf = (...args) => JSON.parse(migrate("--format", "json", ...args).stdout);
const verdicts = ({ objects }) => objects.map(({ name, verdict }) => `${name} ${verdict}`);

test("the right to list is enough, and a tenant's ConfigMap is not taken for hawser's", () => {
  const { status, stdout } = migrate("--format", "json");
  const report = JSON.parse(stdout);
  expect(verdicts(report)).toEqual([
    "broken blocking",
    "ingress-nginx-controller dropped",
    "regex differs",
    "cart differs",
  ]);
  expect([status, report.remarks[0]]).toEqual([1, expect.stringContaining("ingress-nginx/ingress-nginx-controller")]);
  expect(report.remarks.join()).not.toContain("may not list");
});

test("every format names the cluster and the date", () => {
  const { origin } = reportOf();
  expect(origin.cluster).toEqual({ context: "auditor", server: expect.stringMatching(/^https:\/\/[\d.]+:\d+$/) });
  expect(origin.date).toMatch(/^\d{4}-\d\d-\d\dT[\d:]{8}Z$/);
  for (const format of ["text", "markdown", "html"]) {
    const [, server] = /Read from cluster auditor \((\S+)\) on \d{4}-\d\d-\d\d /.exec(
      migrate("--format", format).stdout,
    );
    expect(server.replaceAll("\\", "")).toBe(origin.cluster.server);
  }
});

test("one namespace's report still knows its neighbours", () => {
  expect(reportOf("-n", "shop").objects).toMatchObject([{ name: "cart", notes: [{ code: "RegexSpread" }] }]);
  expect(reportOf("-n", "default").objects.at(-1)).toMatchObject({ name: "regex", notes: [{ code: "NeedsGrant" }] });
});

test("a tenant gets their own namespace, and is told what they could not see", () => {
  const report = reportOf("--context", "tenant", "-n", "shop");
  expect(verdicts(report)).toEqual(["cart unchanged"]);
  expect(report.remarks.join(" ")).toMatch(/ingresses only in namespace shop.*may not list/);
});

test.each([
  [["--context", "tenant"], "cannot list resource"],
  [["--context", "absent"], "no context absent, only: auditor, tenant"],
  [["--configmap", "hawser/absent"], "hawser/absent does not exist"],
])("%j cannot run", (args, cause) => {
  expect(migrate(...args)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(cause) });
});

test("the printed settings can be applied, and make traffic behave as the old ConfigMap asked", async () => {
  const { stdout } = migrate("--print-settings");
  await lab.kubernetes.must(["apply", "--dry-run=server", "-f", "-"], stdout);
  const proxy = await forThisTest(startProxy({ objects: [parse(stdout), ...service("web", lab.web), old("a")] }));
  const large = { headers: { "x-large": "x".repeat(15_900) } };
  expect([await proxy.status("a.test", { body: "x".repeat(2000) }), await proxy.status("a.test", large)]).toEqual([
    413, 200,
  ]);
});

test("the printed values make the chart render the same settings", () => {
  const values = write("values.yaml", migrate("--print-values").stdout);
  const rendered = output(process.env.LAB_HELM, [
    "template",
    "hawser",
    join(ROOT, "deploy/chart"),
    "--kube-version",
    "1.34.0",
    "-f",
    values,
  ]);
  const { data } = parseAllDocuments(rendered)
    .map((one) => one.toJS())
    .find((one) => one?.data?.["settings.yaml"]);
  expect(data["proxy-body-size"]).toBe("1k");
  expect(parse(data["settings.yaml"])).toMatchObject({
    classes: { hawser: "standard", nginx: "ingress-nginx" },
    tune: { maxHeaderSize: "256k" },
  });
});
