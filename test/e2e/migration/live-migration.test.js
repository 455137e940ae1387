import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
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
import { customResource, haproxytech } from "../../lab/haproxytech-installation.js";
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

function renderedWith(values) {
  const flags = ["--kube-version", "1.34.0", "-f", write("values.yaml", values)];
  const text = output(process.env.LAB_HELM, ["template", "hawser", join(ROOT, "deploy/chart"), ...flags]);
  return parseAllDocuments(text).map((one) => one.toJS());
}

test("the printed values make the chart render the same settings", () => {
  const { data } = renderedWith(migrate("--print-values").stdout).find((one) => one?.data?.["settings.yaml"]);
  expect(data["proxy-body-size"]).toBe("1k");
  expect(parse(data["settings.yaml"])).toMatchObject({
    classes: { hawser: "standard", nginx: "ingress-nginx" },
    tune: { maxHeaderSize: "256k" },
  });
});

describe("beside HAProxy Technologies' controller", () => {
  const definition = (apiVersion, kind) => {
    const [[group, name], plural] = [apiVersion.split("/"), `${kind.toLowerCase()}s`];
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${group}` },
      spec: {
        group,
        scope: "Namespaced",
        names: { kind, plural },
        versions: [{ name, served: true, storage: true, schema }],
      },
    };
  };
  const resources = [
    customResource("Backend", "shop/tuned", { balance: { algorithm: "first" } }),
    customResource("Global", "lb/main", { config: { maxconn: 9 } }, { apiVersion: "core.haproxy.org/v1alpha2" }),
    customResource("TCP", "shop/queue", [], {
      apiVersion: "ingress.v1.haproxy.org/v1",
      annotations: { "ingress.class": "haproxy" },
    }),
  ];
  const asAdmin = (...args) => hawser(["migrate", "--kubeconfig", lab.kubernetes.kubeconfig, ...args]);
  const chosen = ["--installation", "lb/lb-kubernetes-ingress"];

  beforeAll(async () => {
    const { kubernetes } = lab;
    await kubernetes.apply(resources.map(({ apiVersion, kind }) => definition(apiVersion, kind)));
    await kubernetes.must(["wait", "--for=condition=Established", "crd", "--all"]);
    await kubernetes.apply(
      namespace("lb"),
      haproxytech("lb", {
        data: { "timeout-server": "7s", "cr-global": "main" },
        args: ["--configmap-tcp-services=lb/tcp", "--configmap-patternfiles=lb/lists", "--namespace-blacklist=default"],
        ports: [{ name: "db", port: 5432 }],
      }),
      configMap("tcp", { 5432: "shop/db:5432" }, { namespace: "lb" }),
      configMap("lists", { office: "192.0.2.0/24\n" }, { namespace: "lb" }),
      ingress("store", { namespace: "shop", className: "haproxy", annotations: { "haproxy.org/cr-backend": "tuned" } }),
      resources,
    );
  });

  test("each gets a release, and the custom resources of all three groups are named", () => {
    const { status, stdout } = asAdmin("--format", "json");
    const { releases, objects } = JSON.parse(stdout);
    expect(releases.map(({ name, classes }) => `${name} ${classes}`).sort()).toEqual([
      "hawser nginx",
      "hawser-haproxy haproxy",
    ]);
    const named = objects.filter(({ notes }) => notes.some(({ code }) => code === "NotServed"));
    expect([status, verdicts({ objects: named })]).toEqual([1, ["tuned blocking", "main blocking", "queue blocking"]]);
  });

  test("an account that may not list them is told", () => {
    expect(reportOf(...chosen).remarks).toContain("You may not list tcps, so none are taken into account.");
  });

  test("the chart takes the values", () => {
    const rendered = renderedWith(asAdmin("--print-values", ...chosen).stdout);
    const { data } = rendered.find((one) => one?.data?.["settings.yaml"]);
    expect(data["haproxy.timeout-server"]).toBe("7s");
    expect(parse(data["settings.yaml"])).toMatchObject({
      classes: { haproxy: "haproxytech" },
      haproxytech: { patternFiles: { office: "192.0.2.0/24\n" } },
    });
    const front = rendered.find((one) => one?.spec?.type === "LoadBalancer");
    expect(front.spec.ports.map(({ port }) => port)).toEqual([80, 443, 5432]);
  });
});
