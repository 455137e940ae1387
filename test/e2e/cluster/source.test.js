// The agent's source on its own, against a real API server.
import { pino } from "pino";
import { Registry } from "prom-client";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ClusterSource } from "../../../agent/sources/cluster.ts";
import { Cluster } from "../../../shared/app/cluster.ts";
import { idOf } from "../../../shared/haproxy/items.ts";
import { configMap, ingress, readers, secret, service, useCluster } from "../../lab/cluster-suite.js";

const lab = useCluster();
const { get, ingressPath, addresses } = readers(lab);
const cluster = new Cluster({ configMap: "hawser/hawser" });
const MORE_THAN_A_PAGE = 520;
const changes = [];
let source;

const add = (item) => source.listener(idOf(item), item, undefined);
const remove = (item) => source.listener(idOf(item), undefined, item);

beforeAll(async () => {
  const { kubernetes } = lab;
  await kubernetes.apply(
    ingress("shop"),
    service("public", [], { namespace: "hawser" }),
    secret("release", { release: "x" }, { type: "helm.sh/release.v1" }),
    secret("password", { auth: "x" }),
    secret("unrelated", { auth: "x" }),
    configMap("unrelated", {}),
  );
  for (let index = 0; index < MORE_THAN_A_PAGE; index += 10) {
    const create = (_, offset) =>
      kubernetes.api("POST", "/api/v1/namespaces/default/services", service(`many-${index + offset}`)[0]);
    await Promise.all(Array.from({ length: 10 }, create));
  }
  const options = {
    kubeconfig: await kubernetes.kubeconfigFor("hawser-agent"),
    stateDir: "state",
    watchTimeout: 30_000,
    leaseDuration: 15_000,
    publishService: "hawser/public",
    serviceSelector: {},
  };
  const parts = {
    cluster,
    log: pino({ level: "silent" }),
    registry: new Registry(),
    isInSync: () => true,
    settled() {},
  };
  source = new ClusterSource(options, parts);
  await source.start((kind, key, object) => {
    changes.push(`${kind} ${key}`);
    cluster.set(kind, key, object);
    cluster.graph.settle();
  });
});
afterAll(() => source?.stop());

test("lists every page, without the API server's bookkeeping", () => {
  expect(changes.filter((change) => change.startsWith("Service default/many-"))).toHaveLength(MORE_THAN_A_PAGE);
  expect(JSON.stringify(cluster.objects.Ingress.entries())).not.toMatch(/managedFields|last-applied/);
});

test("holds the Secrets that are read, follows them, and never takes a name for a path", async () => {
  const held = () => [...cluster.objects.Secret.untracked.keys()];
  expect([held(), [...cluster.objects.ConfigMap.untracked.keys()]]).toEqual([[], []]);
  const names = ["password", "release", "later", "..", "../default/unrelated", "default/unrelated"];
  const found = cluster.graph.single(() => names.filter((name) => cluster.objects.Secret.get(`default/${name}`)));
  cluster.graph.settle();
  expect(source.isFetching).toBe(true);
  await expect.poll(() => source.isFetching).toBe(false);
  expect(found.get("")).toEqual(["password"]);

  await lab.kubernetes.apply(secret("unrelated", { auth: "y" }), secret("later", { auth: "x" }));
  await expect.poll(() => found.get("")).toEqual(["password", "later"]);
  await lab.kubernetes.remove(secret("password", {}));
  await expect.poll(held).toEqual(["default/later"]);
});

test("forgets Secrets that nothing reads any more", async () => {
  const wanted = cluster.graph.cell(["unrelated"]);
  cluster.graph.single(() => wanted.get().map((name) => cluster.objects.Secret.get(`default/${name}`)));
  cluster.graph.settle();
  await expect.poll(() => cluster.objects.Secret.untracked.has("default/unrelated")).toBe(true);
  wanted.set(Array.from({ length: 100 }, (_, number) => `missing-${number}`));
  cluster.graph.settle();
  await expect.poll(() => [...cluster.objects.Secret.untracked.keys()]).toEqual(["default/later"]);
});

test("holds every Secret but Helm's releases once a template lists them", async () => {
  const listed = cluster.graph.single(() => cluster.objects.Secret.entries().map(([key]) => key));
  cluster.graph.settle();
  await expect.poll(() => source.isFetching).toBe(false);
  expect(listed.get("")).toEqual(["default/later", "default/unrelated"]);
});

test("keeps a change of an Ingress's status from routing", async () => {
  changes.length = 0;
  add({ kind: "served", key: "default/shop" });
  await expect.poll(() => addresses("shop")).toHaveLength(1);
  await lab.kubernetes.api("POST", ingressPath(""), ingress("next"));
  await expect.poll(() => changes).toContain("Ingress default/next");
  expect(changes).not.toContain("Ingress default/shop");
});

test("applies a status patch in place of the addresses, and takes it back", async () => {
  const usual = await addresses("shop");
  const status = { loadBalancer: { ingress: [{ hostname: "cdn.example.com" }] } };
  const target = { apiVersion: "networking.k8s.io/v1", resourceKind: "Ingress", namespace: "default" };
  const patches = ["shop", "next"].map((name) => ({ kind: "statusPatch", ...target, name, status }));
  const both = () => Promise.all([addresses("shop"), addresses("next")]);
  patches.forEach(add);
  await expect.poll(both).toEqual([status.loadBalancer.ingress, status.loadBalancer.ingress]);
  patches.forEach(remove);
  await expect.poll(both).toEqual([usual, []]);
});

test("adds the port that a renderer asks for, and takes it back", async () => {
  const port = { name: "tcp-5432", port: 5432, targetPort: 15_432, protocol: "TCP" };
  const ports = async () => (await get("/api/v1/namespaces/hawser/services/public")).spec.ports;
  add({ kind: "servicePort", ...port });
  await expect.poll(ports).toMatchObject([{ name: "http" }, port]);
  remove({ kind: "servicePort", ...port });
  await expect.poll(ports).toMatchObject([{ name: "http" }]);
});
