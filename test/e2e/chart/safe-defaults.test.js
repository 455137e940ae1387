import { test } from "vitest";
import { render } from "../../lab/chart.js";

test.concurrent.for([
  [{}, false],
  [{ settings: { loadBalancers: { grants: [] } }, tcpServices: { 5432: "shop/db:5432" } }, false],
  [{ settings: { loadBalancers: { grants: [{ namespaces: ["a"], ports: [5432] }] } } }, true],
  [{ rbac: { serviceStatus: true }, watch: { namespaces: ["a"] } }, true],
])("with %j, the agent's right to the status of Services is %s", async ([values, isGiven], { expect }) => {
  const resources = (await render(values)).flatMap(({ rules = [] }) => rules.flatMap((rule) => rule.resources));
  expect(resources.includes("services/status")).toBe(isGiven);
});

test("a LoadBalancer keeps the client's address, unless told otherwise", async ({ expect }) => {
  const extraServices = {
    second: {},
    spread: { externalTrafficPolicy: "Cluster" },
    nodes: { type: "NodePort" },
    inner: { type: "ClusterIP" },
  };
  const services = (await render({ haproxy: { extraServices } })).filter(({ kind }) => kind === "Service");
  const policies = services.flatMap(({ metadata, spec }) =>
    spec.externalTrafficPolicy ? [`${metadata.name} ${spec.externalTrafficPolicy}`] : [],
  );
  expect(policies).toEqual(["hawser Local", "hawser-second Local", "hawser-spread Cluster"]);
});
