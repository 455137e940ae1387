import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { Cluster } from "../../shared/app/cluster.ts";
import { readConfiguration } from "../../shared/app/controller-map.ts";
import { Desired } from "../../shared/app/desired.ts";
import { judge } from "../../shared/app/judge.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { snippets } from "../e2e/snippets/settings.js";
import { configMap, controllerMap, ingress, secret, service } from "../lab/objects.js";
import { RUNTIME } from "./model.js";

function world(...objects) {
  const cluster = new Cluster({ configMap: "hawser/hawser" });
  const desired = new Desired(cluster, RUNTIME);
  const apply = (...changed) => {
    for (const object of changed.flat()) {
      const { configuration, findings } = object.metadata.name === "hawser" ? readConfiguration(object.data, {}) : {};
      expect(findings ?? []).toEqual([]);
      if (configuration) cluster.configuration.set(configuration);
      else cluster.set(object.kind, keyOf(object.metadata), object);
    }
    desired.settle();
  };
  apply(...objects);
  return { cluster, apply, all: (kind) => [...desired.items.values()].filter((item) => item.kind === kind) };
}

describe("admission", () => {
  const verdict = (name, ...lines) => {
    const text = `templateSnippets:\n  ${name}:\n    template: |\n${lines.map((line) => `      ${line}\n`).join("")}`;
    return judge(world().cluster, controllerMap(text)).map(({ message }) => message);
  };

  test.each([
    ["frontend-filter-x", ["# x"], "line 2, templateSnippets.frontend-filter-x: .*begins with frontend-filters-"],
    [
      "frontend-filters-x",
      ["# x", "{{ if }}"],
      "line 5, templateSnippets.frontend-filters-x.template: a value is missing",
    ],
    ["frontend-filters-x", ["# x", "http-reqest deny"], "line 5.*did you mean http-request"],
    ["frontend-filters-x", ['{{ range resources "Service" }}{{ end }}', "backend x"], "line 5.*starts a section"],
    ["frontend-filters-x", ["{{ .extraContext.nothing }}"], 'line 4.*"nothing" is missing'],
    ["frontend-filters-x", ["{% for k, v := range x %}"], "Scriggo"],
    ["defaults-settings-x", ["retries 1", "http-response set-header a b"], "line 5.*frontend-filters-"],
    ["util-x", ["{{ nothing }}"], "unknown function"],
    ["backends-x", ["server a 192.0.2.1:80"], "does not start a section"],
    ["backends-x", ['{{ backend (dict "name" "x" "sevrers" list) }}'], "did you mean servers"],
    ["features-x", ["maxconn 1"], "would go nowhere"],
    ["features-x", ['{{ $_ := registerMap "host.map" list }}'], "hawser's own maps"],
    ["features-x", ['{{ render_glob "features-*" }}'], "too deeply"],
    ["log-fields-x", ["%(a)ci", "%(scheme)[req.hdr(X-Forwarded-Proto)]"], "line 5.*uses req.hdr"],
    ["log-fields-x", ["http-request deny"], "named log items"],
    ["map-path-exact-x", ["a.test/ my_backend"], "line 4.*BACKEND:<backend>"],
    ["map-path-regex-x", ["^a( BACKEND:b"], "regular expression"],
    ["map-body-size-x", ["b 10m"], "<bytes>"],
    ["map-reqhdr-host-x", ["b a%0d%0aX:y"], "one line"],
  ])("refuses %s with %j", (name, lines, message) => {
    expect(verdict(name, ...lines)).toEqual([expect.stringMatching(new RegExp(message))]);
  });

  test("warns of a setting that stands under extraContext", () => {
    const extraContext = { timeout_http_request: "5000", routing: {}, mine: 1 };
    expect(judge(world().cluster, controllerMap({ extraContext }))).toMatchObject([
      { severity: "warning", message: expect.stringContaining("as timeouts.httpRequest") },
      { severity: "warning", message: expect.stringContaining("as routing") },
    ]);
  });

  test.each([
    [{ timeout_connect: "5000" }, "timeouts.connect"],
    [{ nginxHttpRedirectCode: "301" }, "nginx.httpRedirectCode"],
    [{ nginxDefaultBackendService: "a/b" }, "nginx.defaultBackendService"],
    [{ nginxCustomHTTPErrorsRefreshInterval: "1m" }, "for each request"],
    [{ tls: { ciphers: "HIGH" } }, "ssl-ciphers"],
    [{ httpPort: 80 }, "--http-port"],
  ])("points from HAPTIC's %j to its place here", (values, place) => {
    const message = expect.stringContaining(place);
    const templateSnippets = { "features-x": { template: `# ${Object.keys(values)}` } };
    expect(judge(world().cluster, controllerMap(values))).toMatchObject([{ severity: "error", message }]);
    expect(judge(world().cluster, controllerMap({ extraContext: values, templateSnippets }))).toMatchObject([
      { severity: "warning", message },
    ]);
  });

  test("takes a redirect code in quotes", () => {
    expect(judge(world().cluster, controllerMap({ nginx: { httpRedirectCode: "301" } }))).toEqual([]);
  });

  test("does not go by the objects that exist", () => {
    expect(verdict("features-x", '{{ if not (resource "Service" "a/b") }}{{ fail "none" }}{{ end }}')).toEqual([]);
  });

  test("refuses an object whose data a snippet refuses, and only warns where the snippet is at fault", () => {
    const { cluster } = world(
      snippets({
        "map-host-x": `{{ range resources "Service" }}{{ with index .metadata.annotations "host" }}{{ . }} group\n{{ end }}{{ end }}`,
        "backend-directives-x": "cookie {{ validateConfigValue .ingress.metadata.annotations.cookie }}",
      }),
    );
    const severities = (object) => judge(cluster, object).map(({ severity, code }) => `${severity} ${code}`);
    const hosted = (host) => service("a", [], { annotations: { host } })[0];
    expect([hosted("a.test"), ingress("a", { annotations: { cookie: "id" } })].flatMap(severities)).toEqual([]);
    for (const object of [hosted("a.test other"), hosted("#"), ingress("a", { annotations: { cookie: "a b" } })]) {
      expect(severities(object)).toEqual(["error RefusedBySnippet"]);
    }
    expect(severities(ingress("a"))).toEqual(["warning RefusedBySnippet"]);
  });
});

test("a snippet is rendered again only when something that it read changes", () => {
  const templates = {
    "features-reader": `# {{ .extraContext.mine }} {{ resource "ConfigMap" "default/read" | empty }} {{ render_glob "util-*" }}`,
    "util-a": "a",
  };
  const settings = (more, extraContext) =>
    snippets({ ...templates, ...more }, { extraContext: { mine: 1, ...extraContext } });
  const { cluster, apply } = world(settings({ "features-other": "# 1" }));
  let renderings = 0;
  const table = cluster.objects.ConfigMap;
  const get = table.get.bind(table);
  table.get = (key) => {
    renderings += key === "default/read" ? 1 : 0;
    return get(key);
  };
  apply(configMap("unread", {}), ingress("shop"), settings({ "features-other": "# 2" }, { theirs: 2 }));
  expect(renderings).toBe(0);
  apply(configMap("read", {}));
  apply(settings({ "features-other": "# 2" }, { mine: 2 }));
  apply(settings({ "features-other": "# 2", "util-a": "b" }, { mine: 2 }));
  expect(renderings).toBe(3);
});

test("snippets declare status patches and Service ports, and see only hawser's Ingresses", () => {
  const { all } = world(
    snippets({
      "status-patches-x": `{{ range resources "Ingress" }}{{ statusPatch . (dict "loadBalancer" (dict "ingress" (list (dict "hostname" "lb.test")))) }}{{ end }}`,
      "features-x": `{{ servicePort (dict "name" "postgres" "port" 5432) }}`,
    }),
    ingress("ours"),
    ingress("theirs", { className: "other" }),
  );
  const status = { loadBalancer: { ingress: [{ hostname: "lb.test" }] } };
  expect(all("statusPatch")).toMatchObject([
    { apiVersion: "networking.k8s.io/v1", resourceKind: "Ingress", namespace: "default", name: "ours", status },
  ]);
  expect(all("servicePort")).toMatchObject([{ name: "postgres", port: 5432, targetPort: 5432, protocol: "TCP" }]);
});

test("the text helpers make a host condition and a server's name", () => {
  const template = `http-request deny if {{ hostMatchCondition (list "A.test" "*.b.test") }} # {{ serverName "pod/1" }}`;
  expect(
    world(snippets({ "frontend-filters-x": template }))
      .all("config")[0]
      .lines.map(({ code }) => code),
  ).toContain("http-request deny if { var(txn.host_match) -m str a.test .b.test } # pod-1");
});

test("a finding never quotes what came from a Secret", () => {
  const template = `userlist a\n user a insecure-password {{ (resource "Secret" "default/a").data.password | b64dec }}`;
  const { all } = world(snippets({ "global-top-x": template }), secret("a", { password: "hunter2\nx" }));
  expect(all("finding").map(({ finding }) => finding.message)).toEqual([
    expect.stringMatching(/a value holds a line break/),
  ]);
});

test("the manual's examples render", () => {
  const manual = readFileSync(new URL("../../docs/snippets.md", import.meta.url), "utf8");
  const examples = [...manual.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);
  expect(examples.length).toBeGreaterThan(5);
  const annotations = {
    "example.com/upstream-host": "a b",
    "example.com/allow": "10.0.0.0/8",
    "set.example.com/X-A": "a",
  };
  const objects = [
    ingress("shop", { annotations }),
    service("web"),
    service("my-service", { name: "p", address: "192.0.2.9", port: 80 }),
  ];
  for (const text of examples) expect(world(controllerMap(text), ...objects).all("finding"), text).toEqual([]);
});
