import { expect, test } from "vitest";
import { contour, hawser } from "../../lab/suite.js";
import { route } from "./support.js";

const proxy = (name, values) => ({
  apiVersion: "projectcontour.io/v1",
  kind: "HTTPProxy",
  metadata: { name, annotations: contour(values) },
  spec: { virtualhost: { fqdn: `${name}.test` } },
});

function run(command, items, ...flags) {
  const { status, stdout } = hawser([command, "--format", "json", ...flags, "-"], {
    input: JSON.stringify({ kind: "List", items }),
  });
  return { status, ...JSON.parse(stdout) };
}

test("check says that an HTTPProxy is not served, and warns where hawser takes its class", () => {
  const { status, findings } = run("check", [
    proxy("a", { "ingress.class": "contour" }),
    proxy("b", { "ingress.class": "other" }),
  ]);
  expect(status).toBe(0);
  expect(findings).toMatchObject([
    { severity: "warning", code: "NotServed", annotation: "projectcontour.io/ingress.class" },
    { severity: "info", code: "NotServed" },
  ]);
});

test("migrate blocks on an HTTPProxy, and finds Contour's classes by its rules", () => {
  const { status, objects } = run("migrate", [
    proxy("proxy", { "kubernetes.io/ingress.class": "inner" }),
    route("named", { "ingress.class": "inner" }, { className: "other" }),
    route("loose", {}, { paths: [{ path: "/api/.*", type: "ImplementationSpecific" }] }),
    route("nameless", { "response-timeout": "infinity" }, { className: null }),
  ]);
  expect(status).toBe(1);
  expect(Object.fromEntries(objects.map((object) => [object.name, object]))).toMatchObject({
    proxy: { verdict: "blocking" },
    named: { class: "inner", verdict: "unchanged" },
    loose: { verdict: "unchanged" },
    nameless: { class: "contour", annotations: [{ verdict: "unchanged" }] },
  });
});
