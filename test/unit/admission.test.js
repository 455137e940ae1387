import { describe, expect, test } from "vitest";
import { Cluster } from "../../shared/app/cluster.ts";
import { readConfiguration } from "../../shared/app/controller-map.ts";
import { matchesAny } from "../../shared/base/globs.ts";
import { keyOf } from "../../shared/base/objects.ts";
import { isForNewerRelease } from "../../shared/settings/release.ts";
import { verdictOn } from "../../webhook/verdict.ts";
import { controllerMap, ingress, NGINX } from "../lab/objects.js";

const [OLD, YOUNG] = ["2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"];

function clusterOf(objects, settings = {}) {
  const cluster = new Cluster({ configMap: "hawser/hawser" });
  cluster.configuration.set(readConfiguration(controllerMap(settings).data, {}).configuration);
  for (const object of objects) cluster.set(object.kind, keyOf(object.metadata), object);
  cluster.graph.settle();
  return cluster;
}

function summary(findings) {
  return findings.filter(({ severity }) => severity !== "info").map(({ severity, code }) => `${severity} ${code}`);
}

describe("an update", () => {
  const update = (previous, next, ...others) =>
    summary(verdictOn(clusterOf([previous, ...others]), "", next, previous));
  const elder = (options) => ingress("elder", { host: "a.test", created: OLD, ...options });
  const younger = (options) => ingress("younger", { host: "a.test", created: YOUNG, ...options });

  test("of a route's owner passes in silence, though a rival was stored", () => {
    expect(update(elder(), elder({ paths: ["/", "/new"] }), younger())).toEqual([]);
  });

  test("of the rival gets a warning, also when the path moves in its list", () => {
    expect(update(younger(), younger({ paths: ["/new", "/"] }), elder())).toEqual(["warning RouteConflict"]);
  });

  test("may not turn one bad value into another", () => {
    const [before, after] = ["soon", "later"].map((value) => elder({ nginx: { "proxy-read-timeout": value } }));
    expect(update(before, after)).toEqual(["error InvalidAnnotation"]);
  });

  test("may not take a younger Ingress's alias", () => {
    const nginx = { "server-alias": "alias.test" };
    expect(update(elder(), elder({ nginx }), younger({ host: "b.test", nginx }))).toEqual(["error AliasIgnored"]);
  });

  test("may not take a path, or the whole host, from another namespace that shares it", () => {
    const shared = (options) => elder({ className: "hawser-nginx", ...options });
    const guest = younger({ namespace: "guests", paths: ["/guest"] });
    const settings = { profiles: { "ingress-nginx": { hostOwnership: "shared" } } };
    const update = (previous, next) => summary(verdictOn(clusterOf([previous, guest], settings), "", next, previous));
    expect(update(shared(), shared({ paths: ["/", "/free"] }))).toEqual([]);
    expect(update(shared(), shared({ paths: ["/", "/guest"] }))).toEqual(["error RouteConflict"]);
    expect(update(shared(), elder())).toEqual(["error HostConflict"]);
  });

  test("of the settings keeps a fault that has only moved to another line", () => {
    const [before, after] = [controllerMap("clases: {}"), controllerMap("retryNonIdempotent: true\nclases: {}")];
    expect(update(before, after)).toEqual(["warning UnknownSetting"]);
  });
});

describe("a policy", () => {
  const judged = (policy, object) =>
    summary(verdictOn(clusterOf([], { policies: [{ name: "p", ...policy }] }), "", object));

  test.each([
    ["no host", { host: "" }],
    ["a wider wildcard", { host: "*.test" }],
    ["an alias pattern", { host: "a.team.test", nginx: { "server-alias": "~^bank\\.test$|x.team.test" } }],
    ["a www counterpart", { host: "www.team.test", nginx: { "from-to-www-redirect": "true" } }],
  ])("on hosts is not escaped through %s", (_way, options) => {
    expect(judged({ hosts: ["*.team.test"] }, ingress("a", options))).toContain("error PolicyViolation");
  });

  test("does not hold its own default against the tenant", () => {
    const policy = { denyAnnotations: [`${NGINX}*`], defaults: { [`${NGINX}proxy-body-size`]: "1m" } };
    expect(judged(policy, ingress("a", { nginx: { "proxy-body-size": "1m" } }))).toEqual([]);
    expect(judged(policy, ingress("a", { nginx: { "proxy-body-size": "2m" } }))).toEqual(["error PolicyViolation"]);
  });

  test("hides a denied annotation from snippets too, on hawser's Ingresses only", () => {
    const annotations = { "example.com/debug": "on" };
    const objects = [ingress("ours", { annotations }), ingress("theirs", { annotations, className: "other" })];
    const cluster = clusterOf(objects, { policies: [{ name: "p", denyAnnotations: ["example.com/*"] }] });
    expect(cluster.objects.Ingress.entries().map(([, { metadata }]) => metadata.annotations)).toEqual([
      {},
      annotations,
    ]);
  });

  test("keeps its rules from Services unless it names them, and fails a rule that cannot be evaluated", () => {
    const policy = { rules: [{ rule: "object.spec.tls.size() > 0" }] };
    expect(judged(policy, { kind: "Service", metadata: { name: "a", namespace: "default" } })).toEqual([]);
    expect(judged(policy, ingress("a"))).toEqual(["error PolicyViolation"]);
    expect(judged(policy, ingress("a", { tls: "a" }))).toEqual([]);
  });

  test.each([
    ["In", ["default"], true],
    ["NotIn", ["default"], false],
    ["NotIn", ["other"], true],
    ["Exists", [], true],
    ["DoesNotExist", [], false],
  ])("selects by %s %j: %s", (operator, values, isSelected) => {
    const namespaceSelector = { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator, values }] };
    expect(judged({ namespaceSelector, hosts: [] }, ingress("a")).length > 0).toBe(isSelected);
  });
});

test.each([
  ["team-*", "team-", true],
  ["team-*", "my-team-a", false],
  ["a*a", "a", false],
  ["*-x-*-y", "a-x-b-y", true],
  ["a.b", "axb", false],
])("the glob %s on %s: %s", (glob, text, expected) => {
  expect(matchesAny([glob], text)).toBe(expected);
});

test.each([
  [{ "helm.sh/chart": "hawser-99.0.0" }, true],
  [{ "app.kubernetes.io/version": "v99.1.0-rc.1" }, true],
  [{ "helm.sh/chart": "hawser-0.0.99" }, false],
  [{ "app.kubernetes.io/version": "latest" }, false],
])("settings labelled %j are from a newer release: %s", (labels, expected) => {
  expect(isForNewerRelease({ metadata: { labels } })).toBe(expected);
});
